"""The console's controls do what they say, in a real browser."""

import csv
import re
from pathlib import Path

import pytest
from playwright.async_api import expect
from support.console import clipped, console, press, refresh, sign_in, tls_proxy, visit
from support.ports import until
from support.service import TOKEN, ask
from support.shop import WRONG_FIELD, armed, rule
from support.site import Reply, data, page

from truepage.admin.console.url_box import guess

SITES = ["https://www.shop.test", "http://blog.test:8080"]
SHOP, BLOG = SITES


@pytest.mark.parametrize(
    ("typed", "urls", "other_site"),
    [
        ("https://www.shop.test/a?b=1", [f"{SHOP}/a?b=1"], None),
        ("WWW.shop.test/A", [f"{SHOP}/A"], None),
        ("//blog.test:8080", [BLOG], None),
        (' "https://www.shop.test/a", ', [f"{SHOP}/a"], None),
        ("“www.shop.test/a”", [f"{SHOP}/a"], None),
        ("<https://www.shop.test/a>", [f"{SHOP}/a"], None),
        ("https://www.shop.test/kids'", [f"{SHOP}/kids'"], None),
        ("/a", [f"{SHOP}/a", f"{BLOG}/a"], None),
        ("a/b", [f"{SHOP}/a/b", f"{BLOG}/a/b"], None),
        ("about.html", [f"{SHOP}/about.html", f"{BLOG}/about.html"], None),
        ("v1.2/docs", [f"{SHOP}/v1.2/docs", f"{BLOG}/v1.2/docs"], None),
        ("shop.test/a", [f"{SHOP}/a", f"{BLOG}/a"], "shop.test"),
        ("http://www.shop.test/a", [f"{SHOP}/a", f"{BLOG}/a"], "http://www.shop.test"),
    ],
)
def test_what_typed_text_may_mean(typed, urls, other_site):
    assert guess(typed, SITES) == (urls, other_site)


async def look_up(tab, text):
    async with tab.expect_navigation():
        await tab.get_by_label("A URL to explain").fill(text)
        await tab.keyboard.press("Enter")


async def exported(tab):
    async with tab.expect_download() as exporting:
        await press(tab, "Export CSV")
    lines = Path(await (await exporting.value).path()).read_text("utf-8-sig").splitlines()
    return {row["url"]: row["state"] for row in csv.DictReader(lines)}


async def test_live_keeps_what_the_user_did_and_no_banner_is_false(tab, shop, serve):
    probe = {"rules": [rule(shop.url)], "serveCheck": {"enabled": False}, "ratePerSecond": 500}
    service, product = serve(shop, changeProbe=probe, **armed()), shop.products[1]
    service.render(product.path)
    await tab.clock.install()
    await sign_in(tab, service)
    await visit(tab, "Pages")
    notice, paused = tab.get_by_role("status"), tab.locator("#paused")

    # A banner and rows come and go around the controls.
    await tab.get_by_label("State").select_option("failing")
    await tab.get_by_label("Scope", exact=True).select_option("product")
    await tab.get_by_label("Only data changed").check()
    await tab.get_by_label("Reason").fill("new pri")
    for is_paused in (True, False, True):
        service.pause(is_paused)
        if is_paused:
            service.admin("invalidate", {"scope": "default"})
        else:
            service.admin("invalidations/default", method="DELETE")
        await refresh(tab)
        await expect(tab.locator("#rendering-paused")).to_have_count(int(is_paused))
    await expect(tab.get_by_label("State")).to_have_value("failing")
    await tab.keyboard.type("ces\n")
    await expect(tab.locator("#preview")).to_contain_text(
        re.compile(r"1 copy in the scope “product”. Nothing has changed.*check finds it right.*is paused", re.DOTALL)
    )

    await press(tab, "Withdraw them")
    await expect(notice).to_have_text("You withdrew the copies.")
    await expect(tab.locator("#invalidations tbody")).to_contain_text("new prices")
    await tab.go_back()
    await expect(tab.locator("#preview")).to_contain_text("was already withdrawn")
    await expect(tab.locator("#preview")).not_to_contain_text("Nothing has changed")
    await tab.go_forward()
    await expect(notice).to_have_count(0)

    # An invalidation of another route withholds none of these copies.
    await tab.get_by_role("row").filter(has_text="new prices").get_by_role("button", name="Undo").click()
    await expect(notice).to_contain_text("no other withheld its copies")
    await tab.reload()
    await expect(notice).to_have_count(0)

    await tab.get_by_label("Live").uncheck()
    await expect(paused).to_contain_text("Live is off")
    service.admin("invalidations/default", method="DELETE")
    await press(tab, "Undo")
    await expect(tab.get_by_role("alert")).to_contain_text("there is no invalidation")
    await expect(tab.get_by_label("Live")).to_have_count(0)
    await tab.get_by_role("link", name="Back to where you were").click()
    await tab.get_by_label("Live").check()
    await expect(paused).to_be_empty()

    for view in ("Overview", "Probe", "Queue"):
        await visit(tab, view)
        await expect(tab.locator("#rendering-paused")).to_be_visible()
    await look_up(tab, product.path)
    await press(tab, "Render again")
    await expect(tab.locator("#rendering-paused")).to_be_visible()

    # The open HTML, which also has the focus, follows the new price.
    await tab.get_by_text("The stored HTML").click()
    product.price = 12
    service.pause(False)
    service.render(product.path)
    await refresh(tab)
    await expect(tab.locator("details[open] pre")).to_contain_text("Costs 12")
    await expect(tab.get_by_text("The stored HTML")).to_be_focused()
    await tab.get_by_role("heading", level=1).select_text()
    await expect(paused).to_contain_text("Live is paused while text is selected")
    await tab.get_by_role("heading", name="Timeline").click()
    service.stop()
    await tab.clock.fast_forward(4000)
    await expect(paused).to_contain_text("can't be reached")


async def test_finding_and_exporting_pages_with_nothing_cut_off(tab, shop, host, serve):
    item, long = {"flag": False}, "/" + "unbroken" * 20
    draw = "fetch('/api/item').then(r => r.json()).then(() => app.innerHTML = '<h1>A post</h1>')"
    children = "".join(f"<sitemap><loc>{shop.url}/gone-{n}.xml</loc></sitemap>" for n in range(7))
    shop.files |= {"/index.xml": Reply(f"<sitemapindex>{children}</sitemapindex>"), long: Reply("No", 403)}
    blog = host({"/post": page(draw), "/api/item": lambda _: data(item)})
    probe = {"rules": [rule(shop.url, [WRONG_FIELD])], "ratePerSecond": 500}
    service = serve(shop, sites=[shop.url, blog.url], changeProbe=probe, **armed())
    service.stock()
    service.render(f"{blog.url}/post", long)
    service.admin("sitemaps", {"url": f"{shop.url}/index.xml", "wait": True})
    products = [shop.url + product.path for product in shop.products.values()]
    for url in (*products, "/p/1/invented"):
        service.crawl(url)
    service.pause()
    await tab.set_viewport_size({"width": 390, "height": 700})
    await sign_in(tab, service)

    for typed, url in {"post": f"{blog.url}/post", f'"{products[0].removeprefix("http://")}"': products[0]}.items():
        await look_up(tab, typed)
        await expect(tab.locator(".heading")).to_contain_text(url)
    await look_up(tab, "/on-neither")
    await expect(tab.locator("main li")).to_have_text([f"{shop.url}/on-neither", f"{blog.url}/on-neither"])
    await look_up(tab, "other.test/post")
    await expect(tab.get_by_role("alert")).to_contain_text(f"It prerenders {shop.url}, {blog.url}.")
    await expect(tab.get_by_label("A URL to explain")).to_have_value("other.test/post")

    item["flag"] = True
    service.admin("invalidate", {"scope": "product", "reason": long})
    await visit(tab, "Pages")
    await tab.get_by_label("The start of a URL").fill("/p/")
    assert await exported(tab) == dict.fromkeys(products, "withheld")
    await press(tab, "Search")
    await expect(tab.locator("#matches")).to_contain_text("3 pages match.")
    await tab.get_by_role("link", name="Show all pages").click()
    await expect(tab.locator("#search tbody tr")).to_have_count(5)
    service.sweep()
    await tab.get_by_label("State").select_option("outdated")
    assert await exported(tab) == {f"{blog.url}/post": "outdated"}
    await expect(tab.locator("#sitemaps")).to_contain_text("and 4 more")
    await visit(tab, "Queue")
    await expect(tab.locator("#due")).to_contain_text(f"{blog.url}/post")
    await expect(tab.locator("#failing")).to_contain_text(re.compile(r"It has no good copy.*origin\.bypass", re.DOTALL))

    views = [await one.get_attribute("href") for one in await tab.locator(".top nav a").all()]
    views += [
        "/pages?scope=all",
        "/pages?again=all",
        "/pages?state=unchecked",
        "/stored?group=withheld",
        "/requests",
        "/events",
        f"/find?url=other.test{long}",
        f"/nothing{long}",
    ]
    views += [f"/url?url={url}" for url in (products[0], shop.url + long, f"{blog.url}/post")]
    views += [f"/endpoint?id={service.admin('endpoints')['endpoints'][0]['id']}"]
    for path in views:
        await tab.goto(console(service, path))
        await tab.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        for width in (390, 700, 1280):
            await tab.set_viewport_size({"width": width, "height": 700})
            assert await clipped(tab) == [], (path, width)


async def test_two_nodes_on_postgresql_behind_a_tls_proxy(tab, shop, serve, postgres, tmp_path):
    sitemap = f"{shop.url}/sitemap.txt"
    settings = {"store": postgres.new_database(), "sitemaps": [sitemap]}
    one, two = serve(shop, "render,watch", **settings), serve(shop, "watch", **settings)
    until(lambda: one.admin("overview")["copies"] == 3)
    answered_by = set()
    tab.on("response", lambda reply: answered_by.add(reply.headers["x-node"]))
    notice = tab.get_by_role("status")

    with tls_proxy(tmp_path, [one, two]) as proxy:
        await tab.goto(f"{proxy}/pages?prefix=/p/")
        await tab.get_by_label("Admin token").fill(TOKEN)
        await press(tab, "Sign in")
        await expect(tab.locator("#matches")).to_contain_text("3 pages match.")
        [cookie] = await tab.context.cookies()
        assert cookie["secure"]

        await tab.get_by_label("A sitemap's URL").fill(sitemap)
        await press(tab, "Add")
        await expect(notice).to_contain_text("in the settings")
        assert [listed["configured"] for listed in two.admin("sitemaps")["sitemaps"]] == [True]
        shop.files["/sitemap.txt"] = Reply(shop.find("/sitemap.txt").body + f"\n{shop.url}/new")
        await press(tab, "Read again")
        until(lambda: one.admin("overview")["listed"] == 4)
        one.settle()

        def read_times():
            return {one.explain(product.path)["copies"]["desktop"]["readAt"] for product in shop.products.values()}

        before = read_times()
        await press(tab, "Preview the renders")
        await press(tab, "Render them again")
        await expect(notice).to_contain_text("queue")
        until(lambda: before.isdisjoint(read_times()))

        key = await tab.locator("[name=key]").first.get_attribute("value")
        copied = {"Host": proxy.removeprefix("https://"), "Cookie": f"{cookie['name']}={cookie['value']}"}
        other = ask(one.admin_port, "/sign-in", "POST", body=f"token={TOKEN}").headers["Set-Cookie"].partition(";")[0]

        def statuses(node):
            calls = [("/", "GET"), ("/prerender_admin/overview", "GET"), ("/do/resume", "POST")]
            return [ask(node.admin_port, path, method, copied, f"key={key}").status for path, method in calls]

        assert statuses(one) == statuses(two) == [200, 200, 303]
        await press(tab, "Sign out")
        await expect(tab.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert len(answered_by) == 2
    two.stop()
    two.start()
    assert statuses(one) == statuses(two) == [401, 401, 401]
    assert ask(one.admin_port, "/", headers={"Cookie": other}).status == 200
