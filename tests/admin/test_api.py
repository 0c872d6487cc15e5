import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from support.pages import priced
from support.ports import free_port, until
from support.service import TOKEN, ask
from support.shared_service import printed, running
from support.site import Reply, Site, data


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        child = f"<sitemap><loc>{site.url}/h%C3%BCnter2/lost.xml</loc></sitemap>"
        site.files["/h%C3%BCnter2/index.xml"] = Reply(f"<sitemapindex>{child}</sitemapindex>")
        yield site


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    """It has no browser, and its second site is down."""
    settings = {
        "logLevel": "debug",
        "origin": {"bypass": {"header": "X-In", "value": "swordfish"}},
        "ingress": {"routes": [{"label": "api", "pathPattern": "^/api", "mode": "passthrough"}]},
        "sitemaps": ["${SITE}/${FOLDER}/index.xml"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOLDER", "hünter2")
        patch.setenv("SITE", site.url)
        sites = [site.url, f"http://127.0.0.1:{free_port()}"]
        with running(tmp_path_factory, sites, "serve,watch", **settings) as service:
            yield service


def test_everything_but_health_needs_the_token(service):
    paths = service.admin("openapi.json")["paths"]
    calls = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    assert len(calls) >= 11
    for method, path in [*calls, ("GET", "/metrics"), ("GET", "/prerender_admin/openapi.json")]:
        assert service.call(path, method=method, token="wröng").status == 401
        assert ask(service.admin_port, path, method).status == 401


def test_bad_calls_say_what_is_wrong(site, service):
    for path, body, status, said in [
        ("invalidate", {"scope": "prodcut"}, 400, "the scopes are all, api, default"),
        ("invalidate", {"scope": "all", "dryrun": True}, 400, "dryrun"),
        ("revalidate", {}, 400, "either `urls` or `scope`"),
        ("revalidate", {"urls": ["https://other.test/"]}, 400, "not in `sites`"),
        ("changed", {"urls": [f"{site.url}/api/1"]}, 400, "passthrough"),
        ("changed", {"urls": ["\ud800"]}, 400, ""),
        ("changed", {"urls": ["a" * 1_000_000]}, 413, "1 MB"),
        ("queue", {"paused": "perhaps"}, 400, "paused"),
        ("sitemaps", {"url": "file:///etc/passwd"}, 400, "not an http(s) URL"),
        ("sitemaps", {"url": f"{site.url}/{'é' * 1000}"}, 400, "4096 bytes"),
        ("changed", [f"{site.url}/a"], 400, "the body must be a JSON object"),
        ("endpoints?limit=0", None, 400, "limit"),
        ("endpoints/%00", None, 404, "no endpoint has that id"),
        ("explain?url=nonsense", None, 400, "not an http(s) URL"),
    ]:
        answer = service.call(path, body)
        assert (answer.status, said in answer.json()["error"]) == (status, True), answer.text
    assert service.call("queue", method="POST").json() == {"error": "the body must be a JSON object"}
    some_bad = service.admin("changed", {"urls": [f"{site.url}/a", "nonsense"]})
    assert (some_bad["filed"], some_bad["rejected"][0]["url"]) == (1, "nonsense")
    as_curl_sends_it = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/x-www-form-urlencoded"}
    assert ask(service.admin_port, "/prerender_admin/queue", "POST", as_curl_sends_it, '{"paused": true}').status == 200


def test_an_operators_day_from_the_command_line(host, serve, location):
    site = host(priced())
    site.files["/sitemap.txt"] = Reply(f"{site.url}/item\n")
    service = serve(site, store=location, admin={"token": None})
    service.settings["admin"]["token"] = printed(service, "token").strip()
    link = printed(service, "console", "--admin", f"localhost:{service.admin_port}").strip()
    assert service.call(link.removeprefix(f"http://localhost:{service.admin_port}")).status == 303
    assert service.admin("sitemaps", {"url": f"{site.url}/sitemap.txt", "wait": True})["new"] == 1
    service.settle()
    assert "1 (1 listed)" in printed(service, "status")

    site.files["/price"] = data(12)
    assert printed(service, "revalidate", "all") == "Queued 1 URL.\n"
    service.settle()
    explained = json.loads(printed(service, "explain", f"{site.url}/item", "--json"))
    assert explained["events"][0]["changed"] == {"h1": ["Costs 10", "Costs 12"]}

    service.pause()
    assert printed(service, "invalidate", "all", "--dry-run") == "This would withhold 1 copy.\n"
    assert service.crawl("/item").detail == "fresh"
    printed(service, "invalidate", "all", "--reason", "new template")
    assert service.crawl("/item").detail == "origin"
    assert "withheld by an invalidation, and rendering is paused" in printed(service, "explain", f"{site.url}/item")
    printed(service, "invalidate", "all", "--undo")
    assert service.crawl("/item").detail == "fresh"

    service.admin(f"sitemaps?url={site.url}/sitemap.txt", method="DELETE")
    until(lambda: service.admin("overview")["listed"] == 0)


def test_no_reply_or_log_line_holds_a_secret(service):
    down = service.settings["sites"][1]
    service.crawl(f"{down}/a")
    service.admin("sitemaps", {"url": f"{down}/map.xml?token=swordfish", "wait": True})
    replies = [service.call(path).text for path in ("overview", f"explain?url={down}/a", "/metrics")]
    assert not [text for text in (*replies, service.log) if "swordfish" in text or TOKEN in text]


def test_a_call_that_a_shutdown_cuts_short_says_so(host, serve):
    site = host({"/map": Reply(gate=threading.Event())})
    service = serve(site, roles="watch")
    with ThreadPoolExecutor() as pool:
        walk = pool.submit(service.call, "sitemaps", {"url": f"{site.url}/map", "wait": True})
        until(lambda: site.requests)
        assert (service.stop(), walk.result().status) == (0, 503)


def test_a_sitemaps_key_is_not_shown(site, service):
    walk = service.call("sitemaps", {"url": f"{site.url}/lost.xml?page=2&api_key=hunter2", "wait": True}).text
    for text in (walk, *(service.call(path).text for path in ("sitemaps", "/", "/pages"))):
        assert "api_key=***: " in text and "hunter2" not in text
    [shown] = [one for one in service.admin("sitemaps")["sitemaps"] if "api_key" in one["url"]]
    assert service.admin(f"sitemaps?url={quote(shown['url'])}", method="DELETE")["forgotten"]


def test_a_variable_in_a_sitemaps_url_is_shown_by_its_name(site, service):
    until(lambda: all("${FOLDER}/lost.xml" in text for text in (service.call("sitemaps").text, service.log)))
    for text in (
        service.log,
        printed(service, "status"),
        *(service.call(path).text for path in ("sitemaps", "/", "/pages")),
    ):
        assert f"{site.url}/${{FOLDER}}/lost.xml" in text and "nter2" not in text


def test_of_two_sitemaps_that_are_shown_alike_neither_is_guessed(site, service):
    for key in ("articles", "products"):
        service.admin("sitemaps", {"url": f"{site.url}/map?key={key}", "wait": True})

    def forget(key):
        return service.call(f"sitemaps?url={quote(f'{site.url}/map?key={key}')}", method="DELETE").status

    assert [forget("***"), forget("articles"), forget("products")] == [409, 200, 200]
