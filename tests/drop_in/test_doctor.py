import json

import pytest
from support import edges
from support.ports import free_port
from support.rig import router_for
from support.site import Reply, page

from truepage.cli.doctor import doctor
from truepage.doctor import edge, rendering, site
from truepage.doctor.client import fetch
from truepage.doctor.surroundings import Surroundings
from truepage.errors import UserError
from truepage.model import urls

OURS = {"Cache-Status": "cdn; hit, truepage; hit; detail=fresh"}


def test_a_sound_installation_behind_nginx(stack, tmp_path):
    port = stack.ports["doctor"]
    stack.site.files["/sound.css"] = Reply("h1 {}", type="text/css")
    stack.site.files["/sound"] = page("app.innerHTML = `<h1>Sound</h1>`", head="<link rel=stylesheet href=sound.css>")
    with edges.nginx(tmp_path, port, stack.service.port, stack.site.port, stack.token):
        done = stack.service.cli("doctor", f"http://127.0.0.1:{port}/sound", "--json")
    levels = {diagnosis["check"]: diagnosis["level"] for diagnosis in json.loads(done.stdout)["findings"]}
    sound = dict.fromkeys(["sites", "edge", "ai-crawlers", "loop", "not-found", "render", "copy", "styles"], "ok")
    assert (done.returncode, levels) == (0, sound | {"sitemaps": "warning"})


def test_an_origin_outside_sites_exits_1_with_the_fix(stack, host):
    other = host({"/": page()})
    done = stack.service.cli("doctor", other.url)
    assert done.returncode == 1
    assert f"refuses this URL (ignored-domain). Add {other.url} to `sites`" in done.stdout


def test_a_url_needs_its_scheme():
    with pytest.raises(UserError, match="write it with its scheme"):
        doctor("shop.test")


@pytest.mark.parametrize(
    ("reply", "fix"),
    [
        (Reply("", 401, headers={"X-Prerender-Reject-Reason": "invalid-x-prerender-token-provided"}), "ingress.token"),
        (Reply("", 301, headers={"Location": "https://www.shop.test/"}), "have https://www.shop.test in `sites`"),
        (Reply("", 502, headers=OURS), "origin.hosts"),
        (page(), "Start `truepage serve`"),
    ],
)
async def test_each_fault_of_the_edge_has_its_fix(host, reply, fix):
    url = urls.parse(host({"/": reply}).url)
    diagnosis = await edge.routed(url, await fetch(str(url)), router_for().settings, f"http://127.0.0.1:{free_port()}")
    assert (diagnosis.level, fix in diagnosis.fix) == ("fault", True)


async def test_an_old_crawler_list_and_a_loop(host):
    old = host({"/": lambda request: page(headers=OURS if "Googlebot" in request.headers["User-Agent"] else {})})
    assert (await edge.ai_crawlers(old.url)).found == "not sent to truepage: GPTBot, ClaudeBot, PerplexityBot"
    assert (await edge.loop(old.url)).level == "fault"


async def test_a_check_that_learned_nothing_does_not_pass(host):
    busy = host()
    busy.find = lambda _: Reply("", 429)
    assert (await site.invented_url(urls.parse(busy.url))).level == "warning"
    busy.close()
    assert (await edge.loop(busy.url)).level == "warning"


async def test_a_soft_404_and_an_unread_sitemap(host):
    app = host()
    rules = Reply("User-agent: GPTBot\nDisallow: /\nSitemap: https://shop.test/map.xml")
    app.find = lambda path: rules if path == "/robots.txt" else page()
    assert (await site.invented_url(urls.parse(app.url))).level == "fault"
    sitemaps, robots = await site.robots(urls.parse(app.url), router_for().settings)
    assert sitemaps.details == ("https://shop.test/map.xml",)
    assert robots.found.endswith("for GPTBot")


async def test_failed_and_blocked_requests_are_listed(host):
    app = host({"/": page("fetch('/ads/1').catch(() => {})", body="<script src=/lost.js></script>")})
    router = router_for(sites=[app.url], render={"block": ["*/ads/*"], "timeout": "50s"})
    render, failed, blocked = (await rendering.rendered(router, router.locate(app.url), Surroundings())).diagnoses
    assert render.level == "fault"
    assert ("/lost.js" in failed.details[0], "/ads/1" in blocked.details[0]) == (True, True)


@pytest.mark.parametrize(
    "headers",
    [{"Content-Security-Policy": "a" * 9000}, {"Link": "a" * 60_000}, {f"X-{number}": "a" for number in range(140)}],
    ids=["long", "longer", "many"],
)
async def test_a_site_with_large_headers_is_reached(host, headers):
    assert (await fetch(host({"/": page(headers=headers)}).url)).headers.items() >= headers.items()
