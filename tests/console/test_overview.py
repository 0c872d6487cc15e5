"""Overview, Traffic and Probe claim no more than is known."""

import re
from collections import Counter
from pathlib import Path

import pytest
from playwright.async_api import expect
from support.console import clipped, console, reload_until, sign_in, visit
from support.ports import until
from support.rig import DAY, html
from support.shop import rule
from support.site import Reply

from truepage.admin import coverage, found_wrong, labels
from truepage.admin.console import charts, headline
from truepage.admin.coverage import Coverage
from truepage.invalidation import scopes

ALL_WELL = headline.Situation("hour", Coverage(Counter(right=10)), requests=5, prerendered=5, checks=10)


@pytest.mark.parametrize(
    ("changes", "tone", "said"),
    [
        ({}, "good", "are getting true pages.*10 of 10 stored pages"),
        ({"coverage": Coverage(Counter())}, "info", "none is stored"),
        ({"coverage": Coverage(Counter()), "no_renders": "rendering is paused"}, "warn", "none is stored.*paused"),
        ({"coverage": Coverage(Counter(uncompared=10))}, "info", "not known yet.*0 of 10"),
        ({"coverage": Coverage(Counter(right=99, placeholder=1), 0, True)}, "bad", "about 1.0%.*placeholder"),
        ({"coverage": Coverage(Counter(right=5, unchecked=5))}, "warn", "nothing checks 5 of 10"),
        ({"coverage": Coverage(Counter(withheld=10))}, "warn", "10 of 10 stored pages must be rendered again"),
        ({"prerendered": 0}, "warn", "no crawler has been given a rendered page in the last hour"),
        ({"no_renders": "rendering is paused"}, "warn", "may not.*paused"),
        ({"failed_checks": 10}, "warn", "10 of 10 checks failed"),
        ({"sweep_failed": True}, "warn", "sweep failed"),
        ({"has_incident": True}, "warn", "incident"),
        ({"checking": "off"}, "warn", "turned off"),
        ({"checking": "dry run", "wrong_serves": 3}, "bad", "still served"),
        ({"wrong_serves": 400}, "warn", "at most 400 times in the last hour"),
        ({"held": 1}, "bad", "1 page still differed"),
    ],
)
def test_the_opening_sentence(changes, tone, said):
    found = headline.of(ALL_WELL._replace(**changes))
    assert (found.tone, bool(re.search(said, found.sentence))) == (tone, True), found.sentence


async def test_only_a_copy_that_was_compared_lately_is_known_right(watched):
    rig = await watched(3, seed=False)

    async def groups():
        return (await rig.write(coverage.read, rig.router)).pages

    assert await groups() == {"uncompared": 3}
    await rig.sweep()
    await rig.revalidate(*(product.path for product in rig.products.values()))
    rig.tick()
    await rig.render_all()
    await rig.revalidate("/about")
    await rig.drain(html("<h1>About us</h1><p>We have sold kettles since 1950, and we mend them too.</p>"))
    await rig.sweep()
    assert await groups() == {"right": 3, "unchecked": 1}
    rig.wait(DAY + 1)
    assert await groups() == {"uncompared": 3, "unchecked": 1}
    await rig.write(scopes.add, rig.router, "all", "")
    assert await groups() == {"withheld": 4}


async def test_the_list_of_unchecked_pages_is_the_set_that_overview_counts(watched, monkeypatch):
    rig = await watched(3)
    await rig.revalidate("/about")
    await rig.drain(html("<h1>About us</h1><p>We have sold kettles since 1950, and we mend them too.</p>"))
    rig.tick()
    await rig.write(scopes.add, rig.router, "all", "")
    sample, is_sampled = await rig.write(coverage.sample, rig.router)
    [about] = [one for one in sample if one.why_unchecked]
    assert (about.key, is_sampled) == (rig.address("/about").key, False)
    assert (await rig.write(coverage.read, rig.router)).unchecked == 1
    assert {one.why_withheld for one in sample} == {"an invalidation covers it"}

    monkeypatch.setattr(coverage, "_SAMPLE", 1)
    walked, after = [], ""
    while after is not None:
        pages, after = await rig.write(coverage.batch, rig.router, after)
        walked += pages
    assert walked == sample


async def test_each_copy_that_was_found_wrong_is_listed_once(watched):
    rig = await watched(3)
    for product in rig.products.values():
        product.price += 1
    rig.tick()
    await rig.sweep()
    found = [found_wrong.Detection(0)]
    while more := await rig.write(found_wrong.after, found[-1], 1):
        found += more
    assert sorted(one.url_id for one in found[1:]) == sorted(rig.address(one.path).id for one in rig.products.values())


@pytest.mark.parametrize("names", [list(labels.ANSWERS), list(labels.RENDERS), ["seeded", "rebaselined", "x", "y"]])
def test_no_two_series_share_a_colour(names):
    for start in range(len(names)):
        series = charts.stacked(dict.fromkeys(names[start:] + names[:start], (1, 1)), 0, 60).series
        assert len({one.colour for one in series}) == len(series)


async def test_the_figures_in_a_browser(tab, shop, serve):
    probe = {"rules": [rule(shop.url)], "serveCheck": {"enabled": False}, "ratePerSecond": 500}
    service, product = serve(shop, changeProbe=probe), shop.products[1]
    await sign_in(tab, service)
    await expect(tab.locator("#headline")).to_contain_text("none is stored")
    shop.files["/stuck"] = Reply("<!doctype html><title>Shop</title><div id=app>Loading…</div>")
    service.render(*(one.path for one in shop.products.values()), "/stuck")
    product.blurb = "Now with a whistle"
    for _ in range(40):
        service.crawl(product.path)
    for dry_run in (True, True, False):
        service.admin("change-probe", {"wait": True, "dryRun": dry_run})
    service.settle()
    service.admin("change-probe", {"wait": True})
    for number in shop.products:
        shop.files[f"/api/{number}"] = Reply("", 403)
    shop.files["/stuck"] = Reply("", 403)
    service.admin("change-probe", {"wait": True})
    until(lambda: service.metric("wrong_serves_total") >= 40)

    def figure(name):
        return tab.locator(".stat", has_text=name).locator(".figure")

    async def downloaded(control):
        async with tab.expect_download() as download:
            await control.click()
        return Path(await (await download.value).path()).read_text().splitlines()[1:]

    await tab.set_viewport_size({"width": 390, "height": 800})
    await visit(tab, "Overview")
    await reload_until(tab, figure("Served while wrong"), "^40$")
    await expect(figure("Known right")).to_have_text("75.0%")
    await expect(tab.locator("#headline")).to_contain_text(re.compile("Not all.*1 of 4 stored pages had a placeholder"))
    assert await clipped(tab) == []
    await tab.locator("#groups").get_by_role("link", name="Placeholders").click()
    await expect(tab.locator("#stored")).to_contain_text(re.compile("1 of 4 stored pages.*/stuck", re.DOTALL))
    await tab.get_by_label("Group").select_option("right")
    assert len(await downloaded(tab.get_by_role("button", name="Export CSV"))) == 3
    await visit(tab, "Overview")
    await tab.get_by_role("link", name="See which").click()
    assert any(product.path in row for row in await downloaded(tab.get_by_role("link", name="as CSV")))
    await expect(tab.locator("#served-wrong")).to_contain_text(re.compile(rf"blurb.*{product.path}", re.DOTALL))
    assert await clipped(tab) == []
    await tab.goto(console(service, "/probe"))
    await expect(tab.locator("#passes .badge").first).to_have_text("All failed")
    await expect(tab.locator("#changes li")).to_have_text(re.compile(r"pdp: blurb\s*1$"))
    await reload_until(tab, tab.locator("#answers .legend li", has_text=re.compile("^Changed")), "^Changed1$")
    for row in await tab.locator("#passes tbody tr:not(.note)").all():
        checked, *buckets = map(int, await row.locator("td.n").all_text_contents())
        assert checked == sum(buckets) == 4
    assert await clipped(tab) == []
