import gzip
import json

import pytest
from support.pages import priced
from support.service import truepage
from support.site import Reply


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_render(host, tmp_path):
    result = truepage("render", f"{host(priced()).url}/item", "--json", "--screenshot", "page.png")
    rendered = json.loads(result.stdout)
    assert (rendered["status"], rendered["outcome"], rendered["facts"]["h1"]) == (200, "stored", "Costs 10")
    assert [path.name for path in tmp_path.iterdir()] == ["page.png"]
    assert (tmp_path / "page.png").read_bytes().startswith(b"\x89PNG")


def test_facts_of_a_file_and_of_a_url(host, tmp_path):
    document = "<meta charset=windows-1252><title>Café</title><link rel=canonical href=/a>".encode("cp1252")
    (tmp_path / "page.html").write_bytes(document)
    site = host({"/page": Reply(document, type="text/html")})
    for arguments in (["page.html", "--url", site.url], [f"{site.url}/page"]):
        facts = json.loads(truepage("facts", *arguments).stdout)
        assert (facts["title"], facts["canonical"]) == ("Café", f"{site.url}/a")


def test_a_sitemap_is_filtered_only_by_a_file(tmp_path):
    (tmp_path / "map").write_bytes(gzip.compress(b"https://a.test/1\nhttps://b.test/\x1b[2J2\n"))
    assert len(json.loads(truepage("sitemap", "map", "--json").stdout)["urls"]) == 2
    assert "\x1b" not in truepage("sitemap", "map").stdout
    (tmp_path / "truepage.yaml").write_text("sites: [https://a.test]")
    assert truepage("sitemap", "map").stdout == "https://a.test/1\n"


def test_a_mistake_gets_one_line(host, tmp_path):
    site, closed = host({"/shell": Reply("<!doctype html><html></html>")}), host()
    closed.close()
    for arguments, said in [
        (["render", "example.com"], "write it with its scheme"),
        (["render", f"{closed.url}/"], "was not rendered"),
        (["facts", "missing.html"], "cannot read missing.html"),
        (["sitemap", f"{closed.url}/map"], "connection refused"),
        (["sitemap", f"{site.url}/shell"], "HTML"),
        (["sitemap", f"{site.url}/none"], "answered 404"),
        (["check"], "cannot read truepage.yaml"),
        (["serve"], "name a site"),
        (["serve", site.url, "--roles", "serve,paint"], "unknown role 'paint'"),
        (["status"], "start `truepage serve`"),
        (["status", "--admin", "nowhere"], "--admin: 'nowhere' is not host:port"),
    ]:
        result = truepage(*arguments)
        assert (result.returncode, len(result.stderr.splitlines()), said in result.stderr) == (1, 1, True), (
            result.stderr
        )
    assert list(tmp_path.iterdir()) == []


def test_a_url_keeps_its_own_host_with_connect_to(host, tmp_path):
    site = host({"/page": Reply("<link rel=canonical href=/a>"), "/map": Reply("<urlset><url>/a</url></urlset>")})
    hosts = {"http://shop.test": {"connectTo": f"127.0.0.1:{site.port}"}}
    (tmp_path / "truepage.yaml").write_text(json.dumps({"sites": ["http://shop.test"], "origin": {"hosts": hosts}}))
    assert json.loads(truepage("facts", "http://shop.test/page").stdout)["canonical"] == "http://shop.test/a"
    assert truepage("sitemap", "http://shop.test/map").stdout == "/a\n"


def test_a_pages_error_cannot_steer_the_terminal(host):
    site = host({"/": Reply("<script>throw new Error('\\x1b[2Jboo')</script>")})
    said = truepage("render", site.url).stderr
    assert "[2Jboo" in said and "\x1b" not in said
