import pytest

from truepage import logs
from truepage.config.reading import Source
from truepage.errors import UserError

SITES = "sites: [https://www.example.com]\n"
WHOLE = f"""{SITES}# Réglages
page:
  interval: 2h
origin:
  bypass: {{header: X-Let-In, value: ${{SECRET}}}}
render:
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "s3: {cret} #1")
    monkeypatch.chdir(tmp_path)

    def reader(content, **overrides):
        (tmp_path / "truepage.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Source(tmp_path / "truepage.yaml", overrides).read().settings

    return reader


@pytest.mark.parametrize(
    "content",
    [
        WHOLE,
        WHOLE.replace("\n", "\r\n"),
        WHOLE.encode("utf-8-sig"),
        WHOLE.encode("utf-16"),
        f"---\n{WHOLE}\n\n",
        WHOLE.replace("\n", "  \n"),
    ],
    ids=range(6),
)
def test_a_file_as_people_save_it(read, content):
    settings = read(content)
    assert (settings.page.interval, settings.origin.bypass.value.get_secret_value()) == (7200, "s3: {cret} #1")


def test_values_and_defaults(read, tmp_path):
    settings = read(
        "sites: [HTTPS://Example.com:443/]\ndiscovery: {maxBytes: 1.5GB}\nlisten: '[::1]:80'\n"
        "render: {locale: no, timeout: 300ms}\nadmin: {token: 007}"
    )
    assert (settings.sites, settings.discovery.max_bytes, str(settings.listen)) == (
        ("https://example.com",),
        1.5e9,
        "[::1]:80",
    )
    assert (settings.render.locale, settings.render.timeout, settings.page.max_age) == ("no", 0.3, 7 * 86400)
    assert (settings.store.get_secret_value(), settings.admin.token.get_secret_value()) == (
        str(tmp_path / "truepage-data"),
        "007",
    )


def test_the_command_line_overrides_the_file(read):
    settings = read(f"{SITES}admin: {{token: abc}}", admin={"listen": "127.0.0.1:9"})
    assert (settings.admin.listen.port, settings.admin.token.get_secret_value()) == (9, "abc")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("page:\n  intervall: 2h", ":3: page.intervall: unknown setting; did you mean `interval`?"),
        ("page:\n  max_age: 2h", "did you mean `maxAge`?"),
        ("renderWait: 2s", "did you mean `ingress.renderWait`?"),
        ("page: {interval: 60}", ":2: page.interval: 60 is not a duration"),
        ("page: {interval: 0s}", "longer than zero"),
        ("workers: 0", ":2: workers: must be greater than or equal to 1"),
        ("devices: [tablet]", "devices[0]: must be 'desktop' or 'mobile'"),
        ("sitemaps: https://www.example.com/sitemap.xml", "sitemaps: must be a list"),
        ("render: {timeout: 3m}", "render.lease: must be longer than render.timeout"),
        ("render: {timezone: Paris}", "not an IANA time zone"),
        ("store: mysql://db", "a folder or a postgresql:// URL"),
        ("store: ~no-such-user/data", ":2: store: starts with a ~ that names no home folder"),
        ('store: "a\\0b"', ":2: store: must be a folder"),
        ("workers: !!bool maybe", ":2: not valid YAML: a value does not suit its !!tag"),
        ("workers: !!int [1]", ":2: not valid YAML: a value does not suit its !!tag"),
        ("admin:\n  token: {{ a: [b] }}", ":3: not valid YAML: a key can't be a list or a map; put quotes round"),
        ("admin:\n  token: {{ a: {b: c} }}", ":3: not valid YAML: a key can't be a list or a map"),
        ("admin:\n  token: {{ a }}", ":3: admin.token: must be text; put it in quotes"),
        ("sitemaps: !!set a", "not valid YAML"),
        ("page: !!omap [a: 1, a: 2]", "not valid YAML"),
        ("page: &a {<<: *a}", "not valid YAML"),
        ('store: "\\U99999999"', "not valid YAML"),
        ('render: {locale: "\\ud800"}', ":2: render.locale: is not valid Unicode"),
        (f"page: {'[' * 900}{']' * 900}", "nested too deeply"),
        ("ingress: {routes: [{label: a, pathPattern: 'a{99999999999}'}]}", "is not a regular expression"),
        ("admin: {token: '${UNSET}'}", ":2: admin.token: the environment variable UNSET is not set"),
        ("admin:\n  token: ${TOKEN:-abc}", ":3: admin.token: write a variable as ${NAME}"),
        ("ingress: {token: '${{ TOKEN }}'}", ":2: ingress.token: write a variable as ${NAME}"),
        ("origin: {bypass: {header: X-A}}", "needs both"),
        ("ingress:\n  routes:\n  - {label: a, pathPattern: '('}", ":4: ingress.routes[0].pathPattern: '(' is not a"),
        ("ingress:\n  routes:\n  - {label: all, pathPattern: a}", ":4: ingress.routes[0].label: `all` is reserved"),
        ("ingress: {routes: [{label: a, pathPattern: a, site: 'https://b.test'}]}", "is not in `sites`"),
        ("ingress: {routes: [{label: a}]}", "ingress.routes[0].pathPattern: is required"),
        ("page:\n\tinterval: 2h", ":3: not valid YAML"),
        (SITES, ':2: not valid YAML: found duplicate key "sites"'),
        (
            "a: &a [x, x, x, x, x, x, x, x]\n"
            + "".join(f"{chr(98 + n)}: &{chr(98 + n)} [{f'*{chr(97 + n)}, ' * 9}]\n" for n in range(9)),
            "aliases expand too far",
        ),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_gets_one_line_with_its_place(read, content, said):
    with pytest.raises(UserError) as raised:
        read(SITES + content)
    assert said in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "sites: is required, such as"),
        ("sites: [www.example.com]", "write it with its scheme"),
        ("sites: [https://example.com/shop]", "write https://example.com"),
        ("- a", "expected settings"),
        (f"%YAML 1.3\n---\n{SITES}", "not valid YAML: check its %directives"),
        (f"{SITES}# é".encode("cp1252"), ":2: not UTF-8"),
    ],
)
def test_a_file_without_usable_sites(read, content, said):
    with pytest.raises(UserError, match=said):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "admin: {token: hunter2, token: hunter2}",
        "admin: {token:hunter2}",
        'admin: {token: "hunter2\\nmore"}',
        "admin: {token: [hunter2]}",
        "admin: {token: 'hunter2}",
        "admin:\n  token: *hunter2",
        "admin:\n  token: !hunter2",
        "admin: hunter2",
        "store: mysql://user:hunter2@db",
        "sitemaps: ['https://user:hunter2@example.com/']",
        "sitemaps: ['htps://user:hunter2@example.com/']",
        "sitemaps: ['user:hunter2@example.com/']",
        "sitemaps: ['example.com/map.xml?key=hunter2']",
        "sitemaps: ['htps://example.com/${PASSWORD}/map.xml']",
        "admin:\n  token: {{ hunter2: [hunter2] }}",
        "admin:\n  token:\u00a0hunter2",
        "render: {allowPrivate: ['https://example.com/?key=hunter2']}",
    ],
)
def test_no_message_quotes_a_secret(read, content, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    with pytest.raises(UserError) as raised:
        read(SITES + content)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("sites:\u00a0[https://www.example.com]", ":1: the no-break space (U+00A0) in column 7"),
        (f"{SITES}# a\u00a0b\npage:\n\u00a0\u00a0interval: 2h", ":4: the no-break space (U+00A0) in column 1"),
        (f"{SITES}page:\n  interval:\u00a02h\n  maxAge:\u00a09d", "ordinary space, and likewise on 1 more line"),
        (f"{SITES}devices:\n-\u202fdesktop", ":3: the narrow no-break space (U+202F)"),
        (f"{SITES}workers\u200b: 2", "zero width space (U+200B) in column 8 is read as a letter; delete it"),
    ],
)
def test_a_space_that_yaml_takes_for_a_letter_is_named(read, content, said):
    with pytest.raises(UserError) as raised:
        read(content)
    assert said in str(raised.value) and "\n" not in str(raised.value)


def test_a_no_break_space_is_blamed_only_for_what_it_changes(read, tmp_path):
    def notes(content):
        read(SITES + content)
        return Source(tmp_path / "truepage.yaml").read().notes

    assert notes("# Réglages\u00a0: aucun") == []
    [note] = notes("render: {block: [ads,\u00a0chat]}")
    assert ":2: the no-break space" in note
    with pytest.raises(UserError) as raised:
        read(f"{SITES}# Réglages\u00a0: aucun\nworkers: 0")
    assert "space" not in str(raised.value).partition("truepage.yaml")[2]


def test_a_child_does_not_show_the_keys_of_an_index_that_is_one_variable(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_hidden", {})
    monkeypatch.setenv("MAP", "https://www.example.com/Zq7x9/index.xml?k=Ab3dEf9h")
    (file := tmp_path / "truepage.yaml").write_text(f"{SITES}sitemaps: [${{MAP}}]")
    logs.hide(Source(file).read().secrets_in_sitemaps)
    shown = logs.masked("https://www.example.com/Zq7x9/1.xml?k=Ab3dEf9h&page=2")
    assert shown == "https://www.example.com/${MAP}/1.xml?${MAP}&page=2"


def test_sitemaps_that_were_filled_in_are_known_as_written(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "a b")
    monkeypatch.setenv("WHOLE", "https://www.example.com/private.xml")
    written = ["HTTPS://www.example.com:443/${KEY}/map.xml?v=${KEY}", "${WHOLE}"]
    plain = "https://www.example.com/map.xml"
    (file := tmp_path / "truepage.yaml").write_text(f"{SITES}sitemaps: [{plain}, {plain}, {', '.join(written)}]")
    configuration = Source(file).read()
    assert configuration.settings.sitemaps[1] == "https://www.example.com/a%20b/map.xml?v=a%20b"
    assert [configuration.secrets_in_sitemaps[url] for url in configuration.settings.sitemaps[1:]] == written
    assert "a b" not in configuration.secrets_in_sitemaps
    assert Source(file, {"sitemaps": [plain]}).read().secrets_in_sitemaps == {}
