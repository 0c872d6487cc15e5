import threading

import pytest
from support.pages import priced
from support.ports import until, wait_out_the_hour
from support.site import Reply, page


def test_without_a_renderer_the_origin_answers_and_the_url_is_remembered(host, serve):
    service = serve(host(priced()), roles="serve")
    assert service.crawl("/item").detail == "origin"
    assert service.counted("fallbacks_total", reason="no-renderer") == 1
    assert service.admin("overview")["queue"]["due"] == 1


def test_a_failure_falls_back_and_the_next_crawler_does_not_wait(host, serve):
    site = host({"/item": Reply("Down for now", 500)})
    service = serve(site)
    assert [service.crawl("/item").text for _ in range(2)] == ["Down for now"] * 2
    assert service.counted("fallbacks_total", reason="failed") == service.counted("fallbacks_total", reason="back-off")
    assert service.metric("renders_total", outcome="http-error") == 1
    assert service.explain("/item")["target"]["turns"]["desktop"]["error"] == "the origin answered 500"


def test_a_late_render_falls_back_and_is_kept_for_the_next_crawler(host, serve):
    site = host({"/item": page("app.textContent = 'drawn'.repeat(2)", gate=(gate := threading.Event()))})
    service = serve(site, ingress={"renderWait": "200ms", "fallback": "unavailable"})
    late = service.crawl("/item")
    assert (late.status, late.detail, late.headers["Retry-After"]) == (503, "late", "30")
    gate.set()
    service.settle()
    assert "drawndrawn" in service.crawl("/item").text


@pytest.mark.parametrize(("per_hour", "details"), [(0, ["origin"] * 3), (1, ["render", "origin", "origin"])])
def test_past_the_discovery_limit_only_known_urls_are_rendered(host, serve, per_hour, details):
    site = host({f"/{name}": page() for name in "abcd"})
    service = serve(site, discovery={"maxPerHour": per_hour})
    wait_out_the_hour(30)
    assert [service.crawl(f"/{name}").detail for name in "abc"] == details
    service.changed("/d")
    assert service.crawl("/d").detail in ("render", "fresh")


def test_on_miss_origin_makes_a_target_of_200_html_only(host, serve):
    site = host(priced())
    service = serve(site, ingress={"routes": [{"label": "rest", "pathPattern": "^/", "onMiss": "origin"}]})
    service.pause()
    assert [service.crawl(path).detail for path in ("/missing", "/price", "/item")] == ["origin"] * 3
    until(lambda: service.explain("/item")["target"])
    assert service.admin("overview")["targets"] == 1


def test_an_unreachable_site_gives_one_clear_message(host, serve):
    site = host()
    service = serve(site)
    site.close()
    answer = service.crawl("/item")
    assert (answer.status, answer.text) == (502, "The site could not be reached: connection refused.\n")


def test_a_fallback_that_finds_a_lost_page_reopens_it(host, serve):
    site = host({"/a": Reply(status=404)})
    service = serve(site, page={"briefFor": "1ms"})
    service.render("/a")
    assert service.admin("overview")["suppressed"] == 1
    service.pause()
    site.files["/a"] = Reply("<h1>Back</h1>")
    assert service.crawl("/a").detail == "origin"
    until(lambda: service.admin("overview")["suppressed"] == 0)
