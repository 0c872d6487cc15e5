"""From paths and recorded requests to templates; which of those may be sent; and what of them is printed."""

import json

import pytest

from truepage.checking.inputs.parts import DataRequest, put_together, taken_apart
from truepage.checking.inputs.reads import is_a_read
from truepage.config.reading import Source
from truepage.config.settings import Settings
from truepage.learn.endpoints import endpoints
from truepage.learn.patterns import shapes
from truepage.learn.secrets import Secrets
from truepage.learn.writing import Commented, as_yaml

API = "https://api.test"


def request(target, body=None, headers=None):
    return DataRequest("POST" if body else "GET", API + target, headers or {}, body and json.dumps(body))


@pytest.mark.parametrize(
    ("calls", "pattern", "template"),
    [
        ({"/p/prd-1/a": "/v1/1", "/p/prd-2/b": "/v1/2"}, "^/p/prd-([^/]+)/[^/]+/?$", "/v1/$1"),
        ({"/a-b-1": "/i?n=1&id=1&_=51", "/c-22": "/i?n=1&id=22&_=93"}, r"^/[^/]+-(\d+)/?$", "/i?n=1&id=$1"),
        ({"/12-a.html": "/12.json", "/34-b-c.html": "/34.json"}, r"^/(\d+)-[^/]+\.html/?$", "/$1.json"),
        ({"/a/x_K1": "/K1", "/b/c/y_J2": "/J2"}, "^(?:/[^/]+)*/[^/]+_([^/_]+)/?$", "/$1"),
        ({"/en/p/a": "/a?l=en", "/fr/p/b": "/b?l=fr"}, "^/([^/]+)/p/([^/]+)/?$", "/$2?l=$1"),
        ({"/p/%C3%A9/": "/r?u=%2Fp%2F%C3%A9", "/p/b/": "/r?u=%2Fp%2Fb"}, "^/p/([^/]+)/?$", "/r?u=%2Fp%2F$1"),
    ],
)
def test_templates(calls, pattern, template):
    made = [[request("/config"), request("/v1/99"), request(target)] for target in calls.values()]
    [found] = endpoints(made, shapes(list(calls)))
    assert (found.shape.pattern, put_together(API, found.parts)) == (pattern, {"urlTemplate": API + template})


def test_a_value_that_the_settings_would_take_for_a_variable_is_left_out():
    made = [[request("/lookup", {"id": n, "format": "${price.amount}"})] for n in ("1", "2")]
    [found] = endpoints(made, shapes(["/p/1", "/p/2"]))
    assert put_together(API, found.parts)["body"] == {"id": "$1"}


def test_a_graphql_int_goes_into_the_query():
    made = [[request("/g", {"query": "query($id: Int!) { p(id: $id) { a } }", "variables": {"id": n}})] for n in (1, 2)]
    [found] = endpoints(made, shapes(["/p/1", "/p/2"]))
    assert put_together(API, found.parts)["body"] == {"query": "query { p(id: $1) { a } }"}


@pytest.mark.parametrize(
    ("target", "body", "reads"),
    [
        ("/products/$1", None, True),
        ("/cart/add?id=$1", None, False),
        ("/?add-to-cart=$1", None, False),
        ("/g?query=mutation%7Ba%7D", None, False),
        ("/g", {"query": "# the page\nquery P { product { a } }"}, True),
        ("/g", {"query": "query A { a } mutation B { b }"}, False),
        ("/g", {"query": "{ trackView(id: 1) }"}, False),
        ("/g", [{"query": "{ a }"}, {"operationName": "Other"}], False),
        ("/g", {"operationName": "GetProduct", "variables": {"id": "$1"}}, True),
        ("/g", {"operationName": "Product", "variables": {"id": "$1"}}, False),
        ("/products/lookup", {"id": "$1"}, True),
        ("/products", {"id": "$1"}, False),
        ("/cart/get", {"id": "$1"}, False),
        ("/search", {"event": "opened", "id": "$1"}, False),
    ],
)
def test_only_plain_reads_are_sent_again(target, body, reads):
    made = request(target, body)
    assert is_a_read(made.method, target.partition("?")[0], taken_apart(made)) == reads


@pytest.mark.parametrize(
    "made",
    [
        request("/p/$1?key=hush"),
        request("/p/$1?x=hush8f3a91"),
        request("/hush8f3a91c2d7e6b5/p/$1"),
        request("/p/$1?variables=%7B%22token%22%3A%22hush%22%7D"),
        request("/p/$1", headers={"x-anything": "hush"}),
        request("/g", {"auth": {"password": "hush"}, "id": "$1"}),
        request("/g", {"auth": {"value": "hush"}, "id": "$1"}),
        request("/g", {"query": '{ p(id: "$1", apiKey: "hush") { a } }'}),
    ],
)
def test_a_secret_becomes_a_placeholder(made):
    secrets, parts = Secrets(Settings.model_validate({"sites": [API]})), taken_apart(made)
    printed = put_together(API, secrets.hidden(parts))
    assert "hush" not in f"{printed} {secrets.needed_by(printed)}" and secrets.needed_by(printed)
    assert secrets.revealed(printed) == put_together(API, parts)


@pytest.mark.parametrize(
    "text", ["<<", "a\u200b\xa0b", "a\nworkers: 9", "a\u2028b\x85c", "\x1b[2J", "it's: #1", "null", "007", "é😀\t\\"]
)
def test_text_stays_text(text, tmp_path):
    call = {"urlTemplate": API, "body": {"noted": Commented(text, text), "list": [[text], {text: 1}]}}
    rule = {"label": "a", "pathPattern": "/", "request": call, "extract": ["a"]}
    written = as_yaml({"sites": [API], "changeProbe": {"rules": [rule]}}, [text], str)
    (tmp_path / "a.yaml").write_text(written, "utf-8")
    [read] = Source(tmp_path / "a.yaml").read().settings.change_probe.rules
    assert read.request.body == {"noted": text, "list": [[text], {text: 1}]}
    assert all(line.isprintable() for line in written.split("\n"))
