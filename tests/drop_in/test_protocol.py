import json
from urllib.parse import quote

import pytest
from support.ports import until
from support.service import ask
from support.site import Reply


@pytest.fixture
def stack(stack_with_both_devices):
    return stack_with_both_devices


@pytest.fixture
def get(stack):
    def get(target, method="GET", body=None, **headers):
        return ask(stack.service.port, target, method, {"X-Prerender-Token": stack.token, **headers}, body)

    return get


@pytest.fixture
def post(stack):
    def post(path, **body):
        return ask(stack.service.port, path, "POST", body=json.dumps({"prerenderToken": stack.token, **body}))

    return post


def test_every_kind_of_reply_names_its_request(stack, get):
    page = f"/{stack.site.url}/ids"
    replies = [get(page), get(page), get(page, "POST"), get("/http://"), get("/recache", "POST"), get("/_ah/health")]
    assert len({reply.headers["X-Prerender-RequestId"] for reply in replies} - {None}) == len(replies)
    assert {reply.headers["X-Prerender-User-Id"] for reply in replies} == {"truepage"}
    assert get(page, **{"X-Prerender-Request-Id": "r-1"}).headers["X-Prerender-RequestId"] == "r-1"
    assert replies[-1].text == "OK"


def test_a_remembered_address_still_needs_the_token(stack, get):
    assert get(f"/{stack.site.url}/ids").status == 200
    assert ask(stack.service.port, f"/{stack.site.url}/ids").status == 403


def test_posted_render(stack, get):
    url = f"{stack.site.url}/posted"
    assert "<h1>Drawn</h1>/posted" in get("/render", "POST", json.dumps({"url": url})).text
    assert get("/render", "POST", f"url={quote(url)}").detail == "fresh"
    assert get("/render", "POST", json.dumps({"url": url, "renderType": "pdf"})).status == 400
    assert get("/render", "POST", "{").status == 400
    assert get("/render", "POST", json.dumps({"url": 1})).status == 404


def test_rendertron_s_device_refresh_and_invalidate(stack, get):
    url = quote(f"{stack.site.url}/tron", safe="")
    assert get(f"/render/{url}?mobile").detail == "render"
    assert "Mobile" in stack.site.asked("/tron")[0].headers["User-Agent"]
    stack.service.settle()
    assert get(f"/render/{url}?refreshCache=true").detail == "render"
    assert ask(stack.service.port, f"/invalidate/{url}").status == 403
    assert get(f"/render/{url}").detail == "fresh"
    assert get(f"/invalidate/{url}").status == 200
    assert get(f"/render/{url}").detail == "render"


def test_recache_renders_the_device_that_it_names(stack, post):
    url = f"{stack.site.url}/again"
    reply = post("/recache", urls=[url, "https://elsewhere.test/"]).json()
    assert (reply["filed"], len(reply["rejected"])) == (1, 1)
    stack.service.settle()
    assert post("/recache", url=url, adaptiveType="mobile").status == 200
    stack.service.settle()
    assert sorted("Mobile" in asked.headers["User-Agent"] for asked in stack.site.asked("/again")) == [0, 1, 1]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/recache", {}, 400),
        ("/recache", {"urls": ["https://elsewhere.test/"]}, 400),
        ("/recache", {"urls": ["x"] * 1001}, 400),
        ("/recache", {"url": "x", "adaptiveType": "watch"}, 400),
        ("/recache", {"prerenderToken": "other", "urls": 1}, 401),
        ("/sitemap", {"prerenderToken": None}, 403),
        ("/sitemap", {"url": "https://elsewhere.test/sitemap.xml"}, 400),
        ("/cache-clear", {"query": ""}, 400),
    ],
)
def test_a_bad_call_is_refused(post, path, body, status):
    assert post(path, **body).status == status


def test_a_sitemap_is_read_at_once(stack, post):
    stack.site.files["/map.txt"] = Reply(f"{stack.site.url}/listed", type="text/plain")
    assert post("/sitemap", url=f"{stack.site.url}/map.txt").status == 200
    assert until(lambda: stack.site.asked("/listed"))


def test_cache_clear_takes_only_what_matches(stack, get, post):
    taken, kept = f"/{stack.site.url}/sale/1", f"/{stack.site.url}/kept"
    assert (get(taken).status, get(kept).status) == (200, 200)
    assert post("/cache-clear", query="%/sale/%").status == 200
    assert (get(taken).detail, get(kept).detail) == ("render", "fresh")
    until(lambda: get(f"/cache-clear-status/{stack.token}").status == 200)
    assert get("/cache-clear-status/other").status == 401
