import json

import pytest
from support.ports import until
from support.service import truepage

from truepage.config.reading import Source

SITES = "sites: [https://www.example.com]\n"
DOCUMENT = "label: r, pathPattern: a, source: document"
REQUEST = "label: r, pathPattern: a, request: {urlTemplate: 'https://a.test/'}, extract: [a]"
SKUS = "{slot: 0, fact: product.offers, compare: skus}"
RULES = f"rules: [{{{DOCUMENT}}}]"


def route(options, more=""):
    return f"ingress: {{routes: [{{label: a, pathPattern: a, {options}}}], {more}}}\n"


def rule(options):
    return f"changeProbe: {{rules: [{{{options}}}]}}"


@pytest.fixture
def notes(tmp_path):
    def read(content):
        (tmp_path / "truepage.yaml").write_text(SITES + content)
        return Source(tmp_path / "truepage.yaml").read().notes

    return read


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (route("entityPrefix: a, entityServe: true"), ":2: ingress.routes[0].entityServe: only counts"),
        (route("entityPrefix: a, entityServe: true", "entityServe: {enabled: false}"), "enabled is false"),
        (route("entityPrefix: a", "entityServe: {dryRun: false}"), "entityServe.dryRun: has no effect"),
        ("ingress: {entityGate: {dryRun: false}}", "entityGate.dryRun: has no effect"),
        ("entities: {adopt: {dryRun: false}}", "no route has an `entityPrefix`"),
        (route("entityPrefix: a") + "entities: {enabled: false, adopt: {maxPerHour: 5}}", ":3: entities.adopt.max"),
        (route("mode: passthrough, rawCache: true"), "rawCache: has no effect, since a `passthrough` route"),
        ("ingress: {routes: [{label: a, pathPattern: ^/}, {label: b, pathPattern: b}]}", "`a` comes first"),
        ("page: {interval: 30d}", "page.interval: is longer than page.maxAge, 7d"),
        ("page: {maxAge: 1h}", "page.maxAge: is shorter than page.interval, 1d"),
        (route("interval: 8d"), "routes[0].interval: is longer than page.maxAge"),
        ("rawCache: {keepFor: 1h}", "no route has `rawCache: true`"),
        ("negativeCache: {keepFor: 1h}", "no route has `negativeCache: true`"),
        (route("negativeCache: true") + "negativeCache: {freshFor: 1d}", "freshFor: is longer than `keepFor`"),
        ("devices: [desktop]\nrender: {waitFor: [{selector: a, devices: [mobile]}]}", "names none of `devices`"),
        ("changeProbe: {renderCheck: false}", "there are no changeProbe.rules"),
        ("changeProbe: {ratePerSecond: 1, inputs: {enabled: false}}", "there are no changeProbe.rules"),
        ("changeProbe: {deployCheck: {interval: 5m}, inputs: {enabled: false}}", "inputs.enabled is false"),
        ("changeProbe: {canary: {size: 20}}", "canary.size: is below `minSample`, 50"),
        ("changeProbe: {sweep: {timezone: Europe/Paris}}", "sweep.timezone: has no effect without `at`"),
        (f"changeProbe: {{canary: {{minSample: 501}}, {RULES}}}", "canary.minSample: is above `size`, 500"),
        (f"changeProbe: {{serveCheck: {{enabled: false, wait: 2s}}, {RULES}}}", "serveCheck.wait: has no effect"),
        (rule(f"{DOCUMENT}, availableValues: [yes]"), "availableValues: has no effect, since `source: document`"),
        (rule(f"{DOCUMENT}, pageCheck: {{unavailableValues: [no]}}"), "unavailableValues: has no effect"),
        (rule(f"{REQUEST}, availableValues: [yes]"), "compares availability"),
        (rule(f"{REQUEST}, pageCheck: {{enabled: false, priceFrom: 0}}"), "pageCheck.priceFrom: has no effect"),
        (rule(f"{REQUEST}}}, {{label: s, pathPattern: a, source: document"), "rules[1].pathPattern: has no effect"),
        (
            rule(f"{REQUEST}, statusSignals: [{{status: 404, signal: a}}, {{status: 404, contains: b, signal: b}}]"),
            "statusSignals[1]: has no effect",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_setting_with_no_effect_is_named(notes, content, said):
    assert any(said in note for note in notes(content))


@pytest.mark.parametrize(
    "content",
    [
        "",
        route("entityPrefix: a, entityServe: true", "entityServe: {dryRun: false}, entityGate: {dryRun: false}"),
        route("mode: passthrough, onMiss: render, rawCache: false"),
        route("negativeCache: true") + "negativeCache: {keepFor: 10m}",
        "page: {interval: 7d}\nrawCache: {keepFor: 6h}\nchangeProbe: {enabled: false, sweep: {interval: 24h}}",
        "ingress: {routes: [{label: b, pathPattern: b}, {label: a, pathPattern: ^/}]}",
        f"changeProbe: {{sweep: {{at: '00:15', timezone: Europe/Paris}}, canary: {{size: 50}}, {RULES}}}",
        rule(f"{REQUEST}, availableValues: [yes], pageCheck: {{availableFrom: 0}}"),
        rule(f"{REQUEST}, availableValues: [yes], pageCheck: {{fields: [{SKUS}]}}"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_setting_that_works_or_is_at_its_default_is_not(notes, content):
    assert notes(content) == []


def test_check_and_the_log_name_it_and_go_on(host, serve):
    said = "page.interval: is longer than page.maxAge"
    service = serve(host(), "watch", page={"interval": "30d"})
    until(lambda: said in service.log)
    checked = service.cli("check")
    assert checked.returncode == 0 and said in checked.stdout and "is valid" in checked.stdout
    report = json.loads(service.cli("check", "--json").stdout)
    assert (report["ok"], report["problems"], [said in note for note in report["notes"]]) == (True, [], [True])


@pytest.mark.parametrize("content", ["admin:\n  token: {{ a: [b] }}", '"\\ud800": 1'])
def test_check_reports_a_strange_file_as_json(tmp_path, content):
    (tmp_path / "truepage.yaml").write_text(SITES + content)
    checked = truepage("check", "--json", cwd=tmp_path)
    assert (checked.returncode, checked.stderr, json.loads(checked.stdout)["ok"]) == (1, "", False)
