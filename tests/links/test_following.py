import pytest
from support.crawl import Crawl, linking
from support.rig import DOWN, HOUR, html, redirect
from support.site import Reply

from truepage.links import reports, traps
from truepage.origin.client import OriginClient
from truepage.rendering.snapshot import Snapshot
from truepage.sitemaps import storage as sitemap_storage

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
async def crawl(rig, host):
    async with OriginClient() as client:
        yield Crawl(rig, host(), client)


def text(body, **options):
    return Reply(body, type="text/plain", **options)


async def test_it_goes_through_redirects_and_noindex_pages_and_then_is_finished(crawl):
    at = crawl.site.url
    crawl.configure(devices=["desktop", "mobile"])
    crawl.site.files["/robots.txt"] = text("User-agent: *\nDisallow: /private\nSitemap: /map.txt")
    crawl.site.files["/map.txt"] = text(f"{at}/listed")
    crawl.pages |= {
        "/": redirect(f"{at}/en", 302),
        "/en": ["/hidden", "/private", "/broken", "/file", "/failing", "/listed", "/"],
        "/hidden": linking("/hidden", ["/behind"], "<meta name=robots content=noindex>"),
        "/broken": linking("/broken", ["/suggested"], status=404),
        "/file": Snapshot(200, None),
        "/failing": DOWN,
        "/listed": ["/unlisted"],
        "/behind": [],
        "/unlisted": [],
    }
    assert not (await crawl.progress()).finished
    assert set(await crawl.run()) == set(crawl.pages)
    assert (await crawl.progress())[:2] == (True, 8) and not await crawl.problems()
    assert not (await crawl.progress(since=crawl.rig.clock.now + 1)).finished

    crawl.restart()
    assert await crawl.run() == []


async def test_a_page_stays_in_rotation_until_some_time_after_its_last_link(crawl):
    crawl.configure(page={"maxAge": "2d"})
    crawl.pages |= {"/": ["/a", "/b"], "/a": [], "/b": ["/b"], "/new": []}
    await crawl.run()
    assert sorted(await crawl.days_pass(9)) == ["/", "/a", "/b"]
    crawl.pages["/"] = ["/a", "/new"]
    assert sorted(await crawl.days_pass(2)) == ["/", "/a", "/b", "/new"]
    assert sorted(await crawl.days_pass(6)) == ["/", "/a", "/new"]
    assert await crawl.target("/b") is None and (await crawl.progress()).pages == 3


@on_sqlite
async def test_pages_that_link_only_to_each_other_go_with_the_site_s_pages_or_with_a_fresh_start(crawl):
    crawl.configure(page={"maxAge": "2d"})
    crawl.pages |= {"/": ["/a", "/c"], "/a": ["/b"], "/b": ["/a"], "/c": ["/d"], "/d": ["/c"]}
    await crawl.run()
    crawl.pages |= {"/": [], "/c": None, "/d": None}
    assert sorted(await crawl.days_pass(9)) == ["/", "/a", "/b"]
    for is_on in (False, True):
        crawl.configure(discovery={"followLinks": is_on})
        await crawl.run()
    assert [(await crawl.target(path)).linked for path in ("/", "/a", "/b")] == [True, False, False]


@on_sqlite
@pytest.mark.parametrize("list_page", ["/list/", "/list?of=shoes&page="])
async def test_pagination_outlasts_a_chain_that_leads_nowhere_else(crawl, monkeypatch, list_page):
    monkeypatch.setattr(traps, "MOST_STEPS", 8)
    monkeypatch.setattr(traps, "MOST_COMBINATIONS", 8)

    def draw(path):
        kind, _, number = path.strip("/").replace("?of=shoes&page=", "/").partition("/")
        if kind == "list":
            return [f"/item/{number}", *[f"{list_page}{int(number) + 1}"] * (int(number) < 20)]
        return {"": ["/week/1", f"{list_page}1"], "week": [f"/week/{int(number or 0) + 1}"]}.get(kind, [])

    crawl.draw = draw
    rendered = await crawl.run()
    assert [sum(kind in path for path in rendered) for kind in ("item", "week")] == [20, 10]
    assert rendered.index("/item/20") < rendered.index("/week/3")
    [problem] = (progress := await crawl.progress()).problems
    assert progress.finished and problem.is_limit and "/week/11 seem endless" in problem.message

    crawl.site.files["/robots.txt"] = text("User-agent: *\nDisallow: /week")
    crawl.rig.wait(HOUR)
    await crawl.run()
    assert not await crawl.problems() and not (await crawl.target("/week/3")).linked


async def test_a_chain_of_real_pages_is_followed_to_its_end_but_a_calendar_is_not(crawl, monkeypatch):
    monkeypatch.setattr(traps, "MOST_STEPS", 6)
    crawl.configure(page={"maxAge": "2d"})
    notice = "Open"

    def draw(path):
        kind, _, number = path.strip("/").partition("/")
        if not kind:
            return ["/chapter/1", "/day/1"]
        words = "z" * int(number) if kind == "chapter" else ("Monday", "Tuesday")[int(number) % 2]
        more = f"<a href=/{kind}/{int(number) + 1}>Next</a>" * (path != "/chapter/20")
        return html(f"<h1>{words} {number}</h1><p>{notice}</p>{more}")

    crawl.draw = draw
    rendered = await crawl.run()
    assert [sum(kind in path for path in rendered) for kind in ("chapter", "day")] == [20, 9]
    assert await crawl.problems() == ["endless"]
    notice = "Closed"
    assert sorted(await crawl.days_pass(2)) == sorted(rendered)


@on_sqlite
async def test_filters_end_and_crowd_out_no_real_page(crawl, monkeypatch):
    monkeypatch.setattr(traps, "MOST_COMBINATIONS", 15)
    chain = {"/": ["/list", "/a"], "/a": ["/b"], "/b": ["/c"], "/c": ["/d"], "/d": ["/e"], "/e": []}

    def draw(path):
        more = "&" if "?" in path else "?"
        return chain.get(path, [f"{path}{more}{name}=1" for name in "wxyz"])

    crawl.draw = draw
    crawl.configure(discovery={"maxTargets": 12})
    rendered = await crawl.run()
    assert set(chain) < set(rendered) and len(rendered) <= 12
    assert "max-targets" in await crawl.problems() and (await crawl.progress()).finished

    crawl.configure()
    await crawl.days_pass(5)
    assert (await crawl.progress()).pages == len(chain) + 1 + 4 + 15 and await crawl.problems() == ["filters"]


async def test_a_changed_limit_takes_effect_at_once(crawl):
    crawl.draw = lambda path: [f"/{name}" for name in "abcdefg"]
    crawl.configure(discovery={"maxPerHour": 3})
    assert (len(await crawl.run()), await crawl.problems()) == (3, ["max-per-hour"])
    crawl.configure(discovery={"maxTargets": 5})
    assert len(await crawl.run()) == 2 and "max-targets" in await crawl.problems()
    crawl.configure()
    assert (len(await crawl.run()), await crawl.problems()) == (3, [])
    crawl.configure(discovery={"maxTargets": 2})
    await crawl.run()
    assert [(await crawl.target(path)).linked for path in ("/", "/a", "/b")] == [True, True, False]


@on_sqlite
async def test_no_link_is_followed_until_robots_txt_allows_it(crawl, host):
    files, elsewhere = crawl.site.files, host()
    crawl.pages |= {"/": ["/a"], "/a": []}
    for failure in (Reply(status=503), Reply(status=302, headers={"Location": f"{elsewhere.url}/robots.txt"})):
        files["/robots.txt"] = failure
        assert (await crawl.run(), await crawl.problems()) == ([], ["robots"])
        crawl.rig.wait(10)
    assert not elsewhere.requests

    files["/robots.txt"] = Reply(status=301, headers={"Location": "/rules"})
    files["/rules"] = text("\ufeffUser-agent: *\nDisallow: /")
    assert (await crawl.run(), await crawl.problems()) == ([], ["home"])
    files["/rules"] = Reply(status=500)
    crawl.rig.wait(HOUR)
    assert (await crawl.run(), await crawl.problems()) == ([], ["home", "robots"])
    files["/rules"] = Reply("<!doctype html><div id=app></div>")
    crawl.rig.wait(10)
    assert (await crawl.run(), await crawl.problems()) == (["/", "/a"], [])


@on_sqlite
async def test_a_home_page_that_leaves_the_site_is_reported(crawl):
    crawl.pages["/"] = redirect("https://www.shop.test/")
    await crawl.run()
    [problem] = (await crawl.progress()).problems
    assert "redirects to https://www.shop.test, which is not in `sites`" in problem.message


async def test_sitemaps_come_and_go_with_robots_txt_but_the_operators_stay(crawl, host):
    rig, at, elsewhere = crawl.rig, crawl.site.url, host()
    crawl.site.files |= {f"/{name}.txt": text(f"{at}/{name}") for name in ("one", "two", "own")}
    await rig.write(sitemap_storage.add_due, f"{at}/own.txt")

    async def read_after_naming(*urls):
        crawl.site.files["/robots.txt"] = text("".join(f"Sitemap: {url}\n" for url in urls))
        rig.wait(HOUR)
        await crawl.run()
        return [one.url.removeprefix(at) for one in await rig.write(sitemap_storage.known)]

    assert await read_after_naming("/one.txt", "/own.txt", f"{elsewhere.url}/map") == ["/one.txt", "/own.txt"]
    assert await crawl.problems() == ["sitemap"] and not elsewhere.requests
    assert await read_after_naming("/two.txt") == ["/one.txt", "/own.txt", "/two.txt"]
    assert await read_after_naming("/two.txt") == ["/own.txt", "/two.txt"]
    assert not await crawl.problems()
    crawl.configure(discovery={"followLinks": False})
    assert await read_after_naming("/two.txt") == ["/own.txt"]
    assert not (await crawl.target("/")).linked


@on_sqlite
async def test_turned_on_later_it_reads_the_pages_that_are_stored(crawl):
    rig, at = crawl.rig, crawl.site.url
    crawl.pages |= {"/": ["/found"], "/listed": ["/a"], "/found": ["/b"], "/stray": ["/c"], "/a": [], "/b": []}
    crawl.configure(discovery={"followLinks": False})
    await rig.list(f"{at}/listed")
    for path in ("/found", "/stray"):
        await rig.crawler_waits(at + path)
    assert len(await crawl.run()) == 3
    assert not (crawl.site.requests or await rig.write(reports.any_left))

    crawl.configure()
    assert sorted(await crawl.run()) == ["/", "/a", "/b", "/found", "/listed"]
    assert not (await crawl.target("/found")).discovered


@on_sqlite
async def test_known_links_cost_no_read(crawl, monkeypatch):
    rig, menu = crawl.rig, [f"/menu/{name}" for name in "abcdef"]
    crawl.draw = lambda path: menu
    await crawl.run()
    await rig.revalidate(crawl.site.url + menu[0])
    rig.wait(1)
    await rig.render(linking(menu[0], menu))
    assert not await rig.write(reports.any_left)

    monkeypatch.setattr("truepage.links.frontier.Frontier._see_again", lambda *_: pytest.fail("links were read"))
    await rig.list(*(f"{crawl.site.url}/product/{number}" for number in range(3)))
    assert len(await crawl.run()) == 3


@on_sqlite
async def test_a_skipped_page_that_is_linked_stays_in_rotation(crawl):
    crawl.pages |= {"/": ["/hidden"], "/hidden": linking("/hidden", [], "<meta name=robots content=noindex>")}
    await crawl.run()
    assert sorted(await crawl.days_pass(9)) == ["/", "/hidden"]
