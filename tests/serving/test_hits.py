import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.pages import priced
from support.ports import until
from support.service import GOOGLEBOT_PHONE, ask
from support.site import Reply, data, page


def test_a_miss_is_rendered_once_for_all_who_ask_in_any_process(host, serve, location):
    site = host(priced())
    service = serve(site, store=location, workers=2)
    with ThreadPoolExecutor(16) as pool:
        assert all("Costs 10" in answer.text for answer in pool.map(service.crawl, ["/item"] * 16))
    assert service.crawl("/item?utm_source=mail").headers["Cache-Status"] == "truepage; hit; detail=fresh"
    assert len(site.asked("/price")) == 1
    until(lambda: service.metric("serves_total", bot="googlebot", site=site.url, route="default") == 17)
    assert service.metric("render_seconds_count", outcome="stored") == service.metric("copies") == 1


def test_encodings_and_validators(host, serve):
    kept = {"Link": "</a>; rel=next", "Content-Language": "fr", "X-Robots-Tag": "noarchive"}
    site = host({"/item": page("app.textContent = 'é'", headers={"Set-Cookie": "a=1", "ETag": '"theirs"', **kept})})
    service = serve(site)
    first, zipped = service.crawl("/item"), service.crawl("/item")
    assert first.headers["Cache-Status"] == "truepage; fwd=miss; detail=render"
    assert (zipped.headers["Content-Encoding"], zipped.headers["Cache-Control"]) == ("gzip", "private, no-cache")
    assert {name: zipped.headers[name] for name in [*kept, "Set-Cookie"]} == kept | {"Set-Cookie": None}
    for refusal in ("identity", "gzip;q=0, *", "br"):
        plain = service.crawl("/item", Accept_Encoding=refusal)
        assert (plain.headers["Content-Encoding"], plain.body.decode()) == (None, zipped.text)
    head = service.crawl("/item", "HEAD")
    assert (head.body, int(head.headers["Content-Length"])) == (b"", len(zipped.body))
    unchanged = service.crawl("/item", If_None_Match=f'"other", {zipped.headers["ETag"]}')
    assert (unchanged.status, unchanged.body, unchanged.headers["Content-Encoding"]) == (304, b"", None)
    assert service.crawl("/item", If_None_Match='"theirs"').status == 200


def test_each_dialect_reaches_the_same_copy(host, serve):
    site, other = host({"/a%2Fb": page("app.textContent = 'at ' + location.search"), "/healthz": page()}), host()
    service = serve(site, sites=[site.url, other.url])
    forwarded = {"X-Forwarded-Host": f"127.0.0.1:{site.port}, proxy.internal"}
    for target, headers in [
        (f"/{site.url}/a%2Fb?x=H%26M", {}),
        (f"/p/{site.url}/a%2fb?x=H%26M", {}),
        ("/a%2Fb?x=H%26M", forwarded),
        ("/a%2Fb?x=H%26M", {"Host": f"127.0.0.1:{site.port}"}),
    ]:
        assert "at ?x=H%26M" in ask(service.port, target, headers=headers).text
    assert len(site.asked("/a%2Fb")) == 1
    assert ask(service.port, "/healthz", headers=forwarded).detail == "render"


def test_each_device_has_its_own_copy(host, serve):
    site = host({"/item": page("app.textContent = /Mobile/.test(navigator.userAgent) ? 'on a phone' : 'on a desk'")})
    service = serve(site, devices=["desktop", "mobile"])
    assert "on a phone" in service.crawl("/item", agent=GOOGLEBOT_PHONE).text
    assert "on a desk" in service.crawl("/item").text
    assert "on a phone" in service.crawl("/item", X_Device_Type="Mobile").text
    assert "on a desk" in service.crawl("/item", agent=GOOGLEBOT_PHONE, X_Device_Type="watch").text


def test_refusals_fetch_nothing(host, serve):
    site, stranger = host(priced()), host()
    service = serve(site, roles="serve", ingress={"token": "t0ken"})
    token = {"X-Prerender-Token": "t0ken"}
    for target, headers, status, reason in [
        (f"/{site.url}/item", {}, 403, "no-x-prerender-token-provided"),
        (f"/{site.url}/item", {"X-Prerender-Token": "wröng"}, 401, "invalid-x-prerender-token-provided"),
        ("/http://", token, 404, "url-invalid"),
        (f"/{stranger.url}/", token, 504, "ignored-domain"),
        ("/item", token | {"X-Forwarded-Host": f"127.0.0.1:{stranger.port}"}, 504, "ignored-domain"),
        ("/item", token | {"X-Forwarded-Host": f"127.0.0.1:{site.port}/other?"}, 504, "ignored-domain"),
        (f"/{site.url}/{'a' * 4100}", token, 414, "url-too-long"),
        (f"/{site.url}/item", token | {"X-Prerender": "1"}, 508, "loop"),
    ]:
        answer = ask(service.port, target, headers=headers)
        assert (answer.status, answer.headers["X-Prerender-Reject-Reason"]) == (status, reason)
    assert site.requests == stranger.requests == []
    until(lambda: service.metric("refusals_total") == 8)


def test_a_wrong_copy_is_not_served_in_any_form(host, serve):
    site = host(priced())
    service = serve(site)
    etag = service.crawl("/item").headers["ETag"]
    service.pause()
    service.changed("/item")
    answer = service.crawl("/item", If_None_Match=etag)
    assert (answer.status, answer.detail, "Costs 10" in answer.text) == (200, "origin", False)
    site.close()
    assert service.crawl("/item").status == 502
    assert service.counted("fallbacks_total", reason="paused")


@pytest.mark.parametrize("event", ["changed", "invalidate"])
def test_a_waiting_crawler_gets_a_render_that_began_after_the_change(host, serve, event):
    site = host(priced())
    service = serve(site)
    site.files["/item"] = page(
        "prerenderReady = false; fetch('/price').then(r => r.json())"
        ".then(price => { app.innerHTML = `<h1>Costs ${price}</h1>`; prerenderReady = true })"
    )
    site.files["/price"] = data(10, gate=(gate := threading.Event()))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(service.crawl, "/item")
        until(lambda: site.asked("/price"))
        site.files["/price"] = data(12)
        service.admin(event, {"urls": [f"{site.url}/item"]} if event == "changed" else {"scope": "all"})
        gate.set()
        assert "Costs 12" in answer.result().text


def test_a_stale_copy_serves_until_its_next_render(host, serve):
    site = host(priced())
    service = serve(site, page={"interval": "1ms"})
    service.crawl("/item")
    service.pause()
    site.files["/price"] = data(12)
    stale = service.crawl("/item")
    assert (stale.detail, "Costs 10" in stale.text) == ("stale", True)
    service.pause(False)
    until(lambda: "Costs 12" in service.crawl("/item").text)


def test_a_hit_and_a_miss_agree_on_what_is_not_kept(host, serve):
    site = host({"/old": Reply(status=301, headers={"Location": "/new"}), "/feed": Reply("<rss/>", type="text/xml")})
    service = serve(site)
    for path, status, details in [
        ("/old", 301, ["render", "brief"]),
        ("/gone", 404, ["render", "brief"]),
        ("/feed", 200, ["origin"] * 2),
    ]:
        answers = [service.crawl(path) for _ in details]
        assert [(answer.status, answer.detail) for answer in answers] == [(status, detail) for detail in details]
    assert service.crawl("/old").headers["Location"] == f"{site.url}/new"
    assert service.crawl("/feed").text == "<rss/>"
    assert service.explain("/feed")["target"] is None
