"""Which of a render's requests become inputs, and when they can't confirm its page."""

import json

import pytest
from support.rig import SITE, router_for

from truepage.checking.inputs.capture import MOST_INPUTS, capture
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.checking.inputs.shown import Shown

PAGE = "<h1>Blue kettle</h1><p>$19.99</p><p>Ships from Leeds</p><p>17 people are looking</p>"
BYPASS, COOKIE = "bypass-7Hq2Lx9Zk4Tw", "cookie-3Fd8Rm1Vb6Ns"
SECRETS = {"origin": {"bypass": {"header": "X-Bypass", "value": BYPASS}}, "render": {"cookies": {"login": COOKIE}}}


def fetched(path, reply, kind="data", method="GET", body=None, headers=None, status=200):
    text = reply if reply is None or isinstance(reply, str) else json.dumps(reply)
    return Fetched(kind, DataRequest(method, SITE + path, headers or {}, body), status, text)


DOCUMENT = fetched("/p/3", "<div id=app></div><script src=/app.js></script>", "document")
ITEM = fetched("/api/items/3", {"name": "Blue kettle", "cents": 1999})


def captured(*others, document=DOCUMENT, **settings):
    router = router_for(**settings)
    return capture([document, ITEM, *others], router, router.locate(f"{SITE}/p/3"), "desktop", Shown(PAGE, None))


def paths(found):
    return [one.request.url.removeprefix(SITE) for one in found.inputs if one.request.kind != "build"]


def test_the_document_reads_and_unhashed_scripts_are_inputs():
    found = captured(
        ITEM,
        fetched("/api/menu", ["Home"]),
        fetched("/api/me", "", status=401),
        fetched("/api/cart/add", {"ok": True}, method="POST", body="{}"),
        fetched("/app.js", "digest", "asset"),
        fetched("/assets/index-BxK3mP9q.js", None, "asset"),
    )
    assert (paths(found), found.unchecked) == (["/p/3", "/api/items/3", "/api/menu", "/api/me", "/app.js"], None)
    assert [one.request.url for one in found.inputs if one.own] == [f"{SITE}/p/3", f"{SITE}/api/items/3"]


def test_pages_that_name_the_same_scripts_share_one_build():
    def build(path, html):
        return captured(document=fetched(path, html, "document")).inputs[-1].id

    ours = build("/p/3", "<h1>A</h1><script src=/app.js></script>")
    assert ours == build("/p/4", "<h1>B</h1><script src=../app.js></script>")
    assert ours != build("/p/3", "<h1>A</h1><script src=/blog.js></script>")


@pytest.mark.parametrize(
    "options, why",
    [({"kind": "stream"}, "is a stream"), ({"method": "POST", "body": "{}"}, "may be a write"), ({}, "inputs.exclude")],
)
@pytest.mark.parametrize(
    "reply, supplies",
    [
        ({"looking": 17}, True),
        ({"depot": "Leeds"}, True),
        ("Ships from Leeds", True),
        ('\n{"type":"hello"}\n{"looking":17}', True),
        ('42["presence",{"looking":17}]', True),
        (None, True),
        ({"ok": True, "id": "e-55012"}, False),
        ("", False),
    ],
)
def test_what_is_never_asked_again_matters_only_if_it_alone_supplied_something(options, why, reply, supplies):
    found = captured(
        fetched("/live/submit", reply, **options), changeProbe={"inputs": {"exclude": ["/live"] * (not options)}}
    )
    assert paths(found) == ["/p/3", "/api/items/3"]
    assert why in found.unchecked if supplies else found.unchecked is None


@pytest.mark.parametrize(
    "path, method, reply, may_show",
    [
        ("/api/availability", "POST", {"available": True}, True),
        ("/api/events", "GET", {"items": []}, True),
        ("/api/cart", "GET", {"items": []}, False),
        ("/api/track", "POST", {"accepted": True}, False),
        ("/api/activity/search", "POST", {"ok": True}, False),
    ],
)
def test_a_flag_or_an_empty_list_may_show_unless_it_answers_a_plain_write(path, method, reply, may_show):
    found = captured(fetched(path, reply, method=method, body="{}" if method == "POST" else None))
    assert (paths(found), bool(found.unchecked)) == (["/p/3", "/api/items/3"], may_show)


@pytest.mark.parametrize("reply, supplies", [({"inStock": False}, True), ([], True), ({"ok": True}, False)])
def test_a_post_that_may_be_a_read_counts_even_if_no_word_of_its_reply_shows(reply, supplies):
    found = captured(fetched("/api/availability", reply, method="POST", body='{"id": 3}'))
    assert (paths(found), bool(found.unchecked)) == (["/p/3", "/api/items/3"], supplies)


@pytest.mark.parametrize("reply", [None, list(range(100_000))], ids=["unread", "too many values"])
def test_a_reply_that_cannot_be_kept_leaves_the_page_unchecked(reply):
    found = captured(fetched("/api/all", reply))
    assert "GET /api/all was too large" in found.unchecked and paths(found) == ["/p/3", "/api/items/3"]


def test_so_do_too_many_requests():
    many = [fetched(f"/api/stock/{n}", {"n": n}) for n in range(MOST_INPUTS)]
    assert captured(*many[2:]).unchecked is None
    found = captured(*many)
    assert f"more than {MOST_INPUTS} requests" in found.unchecked and paths(found) == ["/p/3"]


@pytest.mark.parametrize("secret", [BYPASS, COOKIE])
@pytest.mark.parametrize("place", ["url", "header", "body", "reply", "document"])
def test_the_operators_secrets_are_in_nothing_that_is_kept(secret, place):
    def at(here):
        return secret * (place == here)

    one = fetched(
        f"/api/search?v={at('url')}",
        {"depot": "Leeds", "echo": at("reply")},
        method="POST",
        body=json.dumps({"v": at("body")}),
        headers={"x-echo": at("header"), "cookie": f"login={COOKIE}"},
    )
    document = fetched("/p/3", f"<script>user = '{at('document')}'</script>", "document")
    found = captured(one, document=document, **SECRETS)
    assert secret not in repr(found.inputs) + str(found.unchecked)
    assert ("one of your secrets" in (found.unchecked or "")) == (place in ("url", "header", "body"))
