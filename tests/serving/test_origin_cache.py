import threading
from concurrent.futures import ThreadPoolExecutor

from support.ports import until
from support.shop import rule
from support.site import Reply


def route(**options):
    return {"routes": [{"label": "site", "pathPattern": "^/", "onMiss": "origin", **options}]}


def captured(service, count):
    until(lambda: service.metric("captures_total") == count)


def test_a_raw_copy_is_the_origins_reply_unless_that_is_personal_or_large(host, serve, location):
    site = host(
        {
            "/red": Reply(
                "<h1>Rougé</h1>".encode("cp1252"), type="text/html; charset=windows-1252", headers={"Link": "</a>"}
            ),
            "/cookie": Reply("a", headers={"Set-Cookie": "a=1"}),
            "/private": Reply("a", headers={"Cache-Control": "max-age=5, Private"}),
            "/no-store": Reply("a", headers={"Cache-Control": "no-store"}),
            "/large": Reply("a" * (2**20 + 1)),
            "/error": Reply("a", 500),
        }
    )
    service = serve(site, roles="serve", store=location, ingress=route(rawCache=True))
    for path in site.files:
        service.crawl(path)
    captured(service, 5)
    assert [service.crawl(path).detail for path in site.files] == ["raw"] + ["origin"] * 5
    raw = service.crawl("/red", Accept_Encoding="identity")
    assert (raw.body, raw.headers.get_all("Content-Type"), raw.headers["Link"]) == (
        site.files["/red"].body,
        [site.files["/red"].type],
        "</a>",
    )
    assert service.admin("overview")["targets"] == 0
    service.admin("invalidate", {"scope": "site"})
    assert service.crawl("/red").detail == "origin"


def test_a_capture_that_began_before_a_change_is_not_kept(host, serve):
    site = host({"/red": Reply("old", gate=(gate := threading.Event()))})
    service = serve(site, roles="serve", ingress=route(rawCache=True))
    with ThreadPoolExecutor() as pool:
        pool.submit(service.crawl, "/red")
        until(lambda: site.requests)
        site.files["/red"] = Reply("new")
        service.changed("/red")
        gate.set()
    captured(service, 1)
    assert (service.crawl("/red").text, service.admin("overview")["targets"]) == ("new", 0)
    until(lambda: service.crawl("/red").detail == "raw")


def test_a_raw_copy_is_checked_before_it_is_served(shop, serve):
    probe = {"rules": [rule(shop.url)], "serveCheck": {"maxAge": "1ms", "wait": "60s"}}
    service, product = serve(shop, roles="serve", ingress=route(rawCache=True), changeProbe=probe), shop.products[1]
    service.crawl(product.path)
    captured(service, 1)
    assert service.crawl(product.path).detail == "raw"
    product.price = 12
    assert '"price": "12"' in service.crawl(product.path).text
    assert service.counted("served_wrong_seconds_count", detector="check-raw") == 1


def test_a_stored_404_answers_alone_then_is_checked_until_the_page_is_back(host, serve, location):
    site = host({"/a": Reply("No such page", 410, type="text/plain")})
    service = serve(site, roles="serve", store=location, ingress=route(negativeCache=True))
    service.crawl("/a")
    captured(service, 1)
    answer = service.crawl("/a")
    assert (answer.detail, answer.status, answer.headers["Content-Type"], len(site.requests)) == (
        "negative",
        410,
        "text/plain",
        1,
    )
    service.reconfigure(negativeCache={"freshFor": "1ms"})
    for reply, outcome in [(Reply(status=404), "still-gone"), (Reply(status=500), "error")]:
        site.files["/a"] = reply
        until(
            lambda outcome=outcome: (
                service.crawl("/a").status == 410 and service.metric("negative_total", outcome=outcome)
            )
        )
    site.files["/a"] = Reply("Back")
    until(lambda: service.crawl("/a").status == 200)
    assert service.counted("served_wrong_seconds_count", detector="negative-recheck", field="404") == 1
    assert service.counted("wrong_serves_total", detector="negative-recheck")


def test_past_keep_for_the_request_is_proxied_and_may_show_the_404_was_wrong(host, serve):
    site = host()
    service = serve(site, roles="serve", ingress=route(negativeCache=True), negativeCache={"keepFor": "1ms"})
    service.crawl("/a")
    captured(service, 1)
    site.files["/a"] = Reply("Back")
    assert service.crawl("/a").text == "Back"
    assert service.counted("served_wrong_seconds_count", detector="negative-fetch") == 1


def test_a_404_never_answers_for_a_listed_url_or_in_a_dry_run(host, serve):
    site = host()
    site.files["/map"] = Reply(f"{site.url}/listed")
    service = serve(site, roles="serve", ingress=route(negativeCache=True))
    service.crawl("/listed")
    service.crawl("/unlisted")
    captured(service, 2)
    service.admin("sitemaps", {"url": f"{site.url}/map", "wait": True})
    assert service.crawl("/listed").detail == "origin"
    captured(service, 3)
    assert [service.crawl(path).detail for path in ("/listed", "/unlisted")] == ["origin", "negative"]
    service.reconfigure(negativeCache={"dryRun": True})
    until(lambda: service.crawl("/unlisted").detail == "origin")
    assert service.counted("negative_total", outcome="would-serve")
