"""The console, driven in a real browser."""

import contextlib
import itertools
import re
from pathlib import Path

import pytest
from playwright.async_api import expect
from support.console import console, press, reload_until, sign_in, visit
from support.ports import until
from support.service import TOKEN, ask
from support.shared_service import running
from support.shop import Shop, armed, rule
from support.site import Reply, data, page

READ_TOKEN = "only-looking"
VIEWS = ("Overview", "Traffic", "Probe", "Queue", "Pages")
MARKUP = '=<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


def settings(shop):
    probe = {"rules": [rule(shop.url)], "serveCheck": {"enabled": False}, "ratePerSecond": 500}
    return {"admin": {"readToken": READ_TOKEN}, "changeProbe": probe, **armed()}


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Shop()) as shop:
        yield shop


@pytest.fixture(scope="module")
def shared(site, tmp_path_factory):
    with running(tmp_path_factory, [site.url], **settings(site)) as service:
        yield service


@pytest.fixture
def service(shared):
    yield shared
    shared.pause(False)
    for scope in {row["scope"] for row in shared.admin("invalidations")["invalidations"]}:
        shared.admin(f"invalidations/{scope}", method="DELETE")


async def test_from_an_empty_console_to_why_google_saw_the_wrong_price(tab, shop, serve):
    service = serve(shop, **settings(shop))
    await sign_in(tab, service)
    for view in VIEWS:
        await visit(tab, view)
        await expect(tab.locator(".empty").first).to_be_visible()
    await tab.get_by_label("A sitemap's URL").fill(f"{shop.url}/sitemap.txt")
    await press(tab, "Add")
    until(lambda: service.admin("overview")["copies"] == 3)

    product = shop.products[1]
    product.price = 12
    for path in (product.path, product.path, "/p/2/invented"):
        service.crawl(path)
    await visit(tab, "Probe")
    await press(tab, "Run a sweep")
    await expect(tab.get_by_role("status")).to_contain_text("You started")
    await reload_until(tab, tab.locator("#passes tbody tr").first, "Done")
    await visit(tab, "Traffic")
    await reload_until(tab, tab.locator("#served-wrong"), r"A sweep\s*1\s*2")
    await reload_until(tab, tab.locator("#entity-serve"), r"stored page\s*1")
    for card, name, rows in [
        ("#by-answer", "Stored copy", [f"{product.path}.*Stored copy.*Googlebot"]),
        ("#entity-serve", "Answered with", ["/p/2/kettle.*Product's current page"]),
        ("#by-route", "product", ["/p/2/kettle", product.path]),
        ("#by-crawler", "Googlebot", ["/p/2/kettle", product.path]),
    ]:
        await tab.locator(card).get_by_role("link", name=name).click()
        await expect(tab.locator("#requests tbody tr")).to_have_text([re.compile(row, re.DOTALL) for row in rows])
        total = await tab.locator("#matches strong").text_content()
        await tab.get_by_role("link", name="Back to Traffic").click()
    assert total == "3 requests."
    await tab.locator("#served-wrong li").get_by_role("link").click()
    given = tab.locator("#timeline li", has_text="Googlebot (desktop) was given a stored copy").first
    await expect(given).to_contain_text(re.compile(r"10 InStock.*may already have been wrong", re.DOTALL))
    await expect(tab.locator("#facts tr", has_text="price or stock")).to_contain_text("Same")

    shop.products[3].slug = "teapot"
    service.sweep()
    for name, said in (("Moves", "changed from .*/p/3/kettle to .*/p/3/teapot"), ("adopted", "/p/3/teapot.*queued")):
        await visit(tab, "Traffic")
        await tab.locator(".stat", has_text=name).get_by_role("link").click()
        await expect(tab.locator("#events li")).to_have_text(re.compile(said, re.DOTALL))
    assert "/p/3/teapot" in service.call("/events.csv?kind=adopted").text
    assert '/p/2/kettle","entity","Googlebot","desktop",1,' in service.call("/requests.csv?answer=entity").text
    assert service.call("/events?kind=invented").status == 400

    service.stop()
    service.start()
    await tab.set_viewport_size({"width": 375, "height": 700})
    for view in reversed(VIEWS):
        await visit(tab, view)
        assert await tab.evaluate("document.documentElement.scrollWidth") == 375
    await expect(tab.locator(".stat", has_text="Served from a copy")).to_contain_text(
        re.compile(r"100%\s*of 3 requests")
    )


async def test_an_invalidation_is_previewed_written_and_undone_by_keyboard(tab, site, service):
    path = site.products[1].path
    service.render(path)
    await tab.goto(console(service, "/queue"))
    await expect(tab.get_by_label("Admin token")).to_be_focused()
    await tab.keyboard.type(f"{TOKEN}\n")
    await press(tab, "Pause rendering")
    await visit(tab, "Pages")
    await tab.get_by_label("Scope", exact=True).select_option("product")
    await tab.get_by_label("Reason").focus()
    await tab.keyboard.type("a <b>new</b> template\n")
    await expect(tab.locator("#preview")).to_contain_text("would withdraw 1 copy")
    assert service.crawl(path).detail == "fresh"
    await tab.get_by_role("button", name="Withdraw them").press("Enter")
    await expect(tab.locator("#invalidations tbody")).to_contain_text("a <b>new</b> template")
    assert service.crawl(path).detail == "origin"
    await press(tab, "Undo")
    await expect(tab.get_by_role("status")).to_contain_text("no other withheld its copies")
    assert service.crawl(path).detail == "fresh"


async def test_markup_in_a_title_a_url_and_a_user_agent_stays_text(tab, site, service):
    path = "/odd?q='\"><svg/onload=window.ran=1>&amp;"
    site.files["/odd"] = Reply(f"<!doctype html><title>{MARKUP}</title><h1>{MARKUP.replace('<', '&lt;')}</h1>")
    service.render(path)
    key = service.explain(path)["key"]
    service.crawl(key, agent=MARKUP)
    until(lambda: service.explain(path)["timeline"][0]["kind"] == "served")
    await sign_in(tab, service)
    await visit(tab, "Pages")
    await expect(tab.locator("#search tbody")).to_contain_text(MARKUP)
    async with tab.expect_download() as exporting:
        await tab.get_by_role("button", name="Export CSV").click()
    exported = Path(await (await exporting.value).path()).read_text("utf-8-sig")
    assert f'"{key}","\'=<img' in exported
    await tab.get_by_role("link", name=key).click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text(MARKUP)
    await expect(tab.locator("#timeline")).to_contain_text("An unknown crawler")
    await tab.get_by_text("The stored HTML").click()
    await expect(tab.locator("pre")).to_contain_text("<title>")
    assert await tab.evaluate("[window.ran, document.querySelectorAll('main img, main script').length]") == [None, 0]
    await tab.get_by_role("link", name="All of it, as text").click()
    assert await tab.evaluate("document.contentType") == "text/plain"


async def test_the_read_token_only_looks_and_another_site_changes_nothing(tab, host, service):
    await tab.goto(console(service, "/sign-in?code=9999999999.forged"))
    await expect(tab.get_by_role("alert")).to_contain_text("expired")
    for token in ("wrong", READ_TOKEN):
        await tab.get_by_label("Admin token").fill(token)
        await press(tab, "Sign in")
    await visit(tab, "Queue")
    await expect(tab.get_by_role("button", name="Pause rendering")).to_have_count(0)
    assert [service.call(path, token=READ_TOKEN).status for path in ("overview", "/metrics")] == [200, 200]
    assert [service.call(path, {"paused": True}, token=READ_TOKEN).status for path in ("queue", "/do/pause")] == [
        403,
        403,
    ]
    await press(tab, "Sign out")
    assert (await tab.goto(console(service))).status == 401

    await sign_in(tab, service)
    # Another port of the same host is sent the cookie, so only the checks on the form stand in the way.
    for path in ("/do/pause", "/prerender_admin/queue"):
        form = f"""<form method=post action="{console(service, path)}" enctype=text/plain><button>Go</button></form>"""
        await tab.goto(host({"/": Reply(form)}).url)
        async with tab.expect_response(console(service, path)) as refused:
            await press(tab, "Go")
        assert (await refused.value).status in (401, 403)
    cookie = "; ".join(f"{one['name']}={one['value']}" for one in await tab.context.cookies())
    assert ask(service.admin_port, "/do/pause", "POST", {"Cookie": cookie}, "key=guess").status == 403
    assert (
        ask(service.admin_port, "/prerender_admin/overview", headers={"Cookie": cookie}).json()["queue"]["paused"]
        is False
    )


async def test_a_rows_undo_lifts_that_invalidation_alone(service, tab):
    for reason in ("wrong prices", "a new template"):
        service.admin("invalidate", {"scope": "all", "reason": reason})
    await tab.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
    await tab.goto(console(service, "/pages"))
    await tab.get_by_role("row").filter(has_text="wrong prices").get_by_role("button", name="Undo").click()
    await expect(tab.get_by_text("another still withheld")).to_be_visible()
    assert [row["reason"] for row in service.admin("invalidations")["invalidations"]] == ["a new template"]


async def test_with_no_rule_a_change_is_explained_and_a_lesson_is_forgotten(tab, site, service):
    calls, item, name = itertools.count(1000), {"cents": 1999}, '"><img><b>'
    draw = "fetch('/api/item').then(r => r.json()).then(item => app.innerHTML = `<h1>$${item.cents / 100}</h1>`)"
    site.files |= {"/item": page(draw), "/api/item": lambda _: data(item | {name: f"call {next(calls)}"})}
    service.render("/item")
    service.pause()
    service.sweep()
    item["cents"] = 1399
    service.sweep()
    await tab.set_viewport_size({"width": 390, "height": 700})
    await sign_in(tab, service)
    await tab.goto(console(service, f"/url?url={site.url}/item"))
    await expect(tab.locator("#inputs")).to_contain_text("cents went from 1999 to 1399 in GET /api/item")
    assert await tab.evaluate("document.documentElement.scrollWidth") == 390
    await tab.locator("#inputs").get_by_role("link", name="GET /api/item").click()
    await expect(tab.locator("#ignored")).to_contain_text("It differs at every call.")
    await expect(tab.locator("#pages li")).to_have_text([f"{site.url}/item"])
    await visit(tab, "Probe")
    await expect(tab.locator("#endpoints code")).to_have_text(name)
    assert await tab.evaluate("[document.documentElement.scrollWidth, document.images.length]") == [390, 0]
    await press(tab, "Forget")
    await expect(tab.get_by_role("status")).to_contain_text("The lesson is forgotten")
    assert not any(endpoint["ignored"] for endpoint in service.admin("endpoints")["endpoints"])
