"""Sites on which a careless lesson would keep a wrong page, or on which renders would never stop."""

import itertools
import json
import random

import pytest
from support.api_shop import ABOUT
from support.input_histories import without_audits
from support.rig import DAY, MINUTE, SITE

from truepage.checking.inputs import checker
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.rendering.snapshot import Snapshot

SHELL = '<html><head><script src="/app.js"></script></head><body></body></html>'
PRODUCTS = [f"/p/{n}" for n in range(1, 10)]


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "store")


@pytest.fixture
def site(rig, monkeypatch):
    """`view(path, get)` draws a page from the replies of `api(path)`. `get(path)` is the page's own document."""

    async def start(paths, view, api=None, document=lambda path: SHELL, **settings):
        history = without_audits(rig, monkeypatch)

        def reply(path):
            return 200, json.dumps(api(path)) if path.startswith("/api/") else document(path)

        def draw(path, device):
            if path not in paths:
                return Snapshot(404, "<html><body>Sorry</body></html>")
            fetched = [Fetched("document", DataRequest("GET", SITE + path, {}), *reply(path))]

            def get(asked):
                if asked == path:
                    return fetched[0].reply
                fetched.append(Fetched("data", DataRequest("GET", SITE + asked, {}), *reply(asked)))
                return json.loads(fetched[-1].reply)

            body = f"<main>{view(path, get)}</main><p>This is {path}</p><footer>{ABOUT}</footer>"
            return Snapshot(200, f"<!doctype html><html><body>{body}</body></html>", fetched=tuple(fetched))

        history.shop.paths, history.shop.reply, history.shop.draw = paths, reply, draw
        await history.begin(**settings)
        return history

    return start


async def shown(history, path):
    return (await history.crawl(path, "desktop", checked=False))[1]


async def renders_while_idle(history, minutes):
    before = len(history.shop.renders)
    for _ in range(2 * minutes):
        history.wait(MINUTE / 2)
        await history.watch()
        await history.work()
    return len(history.shop.renders) - before


@pytest.mark.parametrize("sold_out", [{"inStock": False}, {"stock": 0}, {"stock": 15}])
async def test_pages_that_share_a_catalogue_do_not_vouch_for_the_one_that_shows_the_change(site, sold_out):
    items = [{"id": n, "name": f"Kettle {name}", "inStock": True, "stock": 50} for n, name in enumerate("ABCDEFGHI", 1)]

    def view(path, get):
        listed = get("/api/catalogue.json")["items"]
        if not path.startswith("/p/"):
            return "".join(f"<p>{item['name']}</p>" for item in listed)
        item = listed[int(path[-1]) - 1]
        return f"<h1>{item['name']}</h1>{'In stock' if item['inStock'] and item['stock'] > 20 else 'Ask us'}"

    history = await site(["/", "/all", "/new", "/top", *PRODUCTS], view, lambda _: {"items": items})
    for item in (*items[6:], *items[:3]):
        item.update(sold_out)
        await history.cost_of_a_sweep()
        assert await history.wrong_pages() == []


@pytest.mark.parametrize("where", ["settings", "inline script", "script's name"])
async def test_a_flag_that_only_some_pages_show_reaches_them(site, where):
    flag = ["off"]

    def document(_):
        inline, name = (flag[0] if where == place else "" for place in ("inline script", "script's name"))
        return f'<html><head><script>sale="{inline}"</script><script src="/app{name}.js"></script></head></html>'

    def view(path, get):
        get("/api/settings")
        return "Half price" * (flag[0] == "on" and path in PRODUCTS[-2:])

    def api(_):
        return {"sale": flag[0] * (where == "settings")}

    history = await site(PRODUCTS, view, api, document, deployCheck={"interval": None})
    for flag[0] in ("on", "off") * 3:
        await history.cost_of_a_sweep()
        assert await history.wrong_pages() == []


async def test_a_shared_flag_that_no_page_shows_soon_costs_nothing(site):
    server = ["one"]
    history = await site(PRODUCTS, lambda _, get: get("/api/menu")["menu"], lambda _: {"menu": "Tea", "by": server[0]})
    costs = []
    for server[0] in ("two", "one") * 3:
        costs.append(await history.cost_of_a_sweep())
    assert costs[-3:] == [0, 0, 0], costs


async def test_a_live_price_does_not_hide_the_endpoints_other_prices(site):
    live, steady = itertools.count(5000), {"cents": 1999}
    history = await site(
        ["/p/1", "/p/2", "/offer/2"],
        lambda path, get: f"${get(f'/api/items/{path[-1]}')['cents'] / 100:.2f}",
        lambda path: {"cents": next(live)} if path.endswith("1") else steady,
    )
    for steady["cents"] in (1999, 2999, 3999, 4999):
        await history.cost_of_a_sweep()
        assert f"${steady['cents'] / 100:.2f}" in await shown(history, "/p/2")


@pytest.mark.parametrize("order", [list, lambda items: random.sample(items, len(items))])
async def test_a_random_list_does_not_hide_changes_in_the_endpoints_other_lists(site, order):
    items = [{"id": n, "name": f"Kettle {name}"} for n, name in enumerate("ABCDEFGHIJKL")]
    teas = items[:6]
    history = await site(
        ["/featured", "/teas"],
        lambda path, get: "".join(f"<p>{one['name']}</p>" for one in get(f"/api/products?list={path[1:]}")["items"]),
        lambda path: {"items": random.sample(items, 4) if path.endswith("featured") else order(teas)},
    )
    assert [await history.cost_of_a_sweep() for _ in range(3)][-1] == 0
    del teas[0]
    await history.cost_of_a_sweep()
    assert "Kettle A" not in await shown(history, "/teas")


async def test_a_random_text_does_not_hide_the_same_place_on_another_page(site):
    sayings, hours = (f"Saying {letter * 4}" for letter in itertools.cycle("ABCDEFG")), ["We open at nine"]
    history = await site(
        ["/quote", "/hours"],
        lambda path, get: get(path),
        document=lambda path: f"<p>{next(sayings) if path == '/quote' else hours[0]}</p>",
    )
    for hours[0] in ("We open at nine", "Closed for good"):
        await history.cost_of_a_sweep()
        assert hours[0] in await shown(history, "/hours")


async def test_a_price_beside_a_nonce_in_a_long_text_keeps_its_timer(site):
    nonces, price = itertools.count(1000), ["$19.99"]
    form = (
        '<div class="product-summary product-summary--wide"><form data-nonce="{}"></form><h2>Blue kettle</h2>{}</div>'
    )
    history = await site(
        ["/a"],
        lambda _, get: get("/api/section")["html"],
        lambda _: {"html": form.format(next(nonces), price[0])},
        interval="1d",
    )
    await history.cost_of_a_sweep()
    price[0] = "$29.99"
    history.wait(DAY)
    await history.work()
    assert "$29.99" in await shown(history, "/a")


async def test_an_audit_unlearns_a_ticker(site, monkeypatch):
    likes = [10]
    history = await site(
        PRODUCTS[:4],
        lambda path, get: "Bestseller" * (get(f"/api/items/{path[-1]}")["likes"] >= 100),
        lambda _: {"likes": likes[0]},
    )
    for likes[0] in (11, 12, 13, 200):
        cost = await history.cost_of_a_sweep()
    assert (cost, len(await history.wrong_pages())) == (0, 8)
    monkeypatch.setattr(checker, "AUDITS_OF_IGNORED", 1)
    history.wait(DAY)
    await history.crawl("/p/1", "desktop")
    for step in (history.work, history.watch, history.work):
        await step()
    assert await history.wrong_pages() == []


async def test_a_redesign_leaves_room_for_later_lessons(site):
    look, tokens = ["a"], itertools.count()

    def document(_):
        token = f"<meta name=csrf content=t{next(tokens)}>" * (look[0] == "c")
        paragraph = "<p class=old>x</p>" if look[0] == "a" else "<p class=new>x</p>"
        return f"<html><head>{token}</head><body>{paragraph * 600}</body></html>"

    history = await site(["/a", "/b"], lambda *_: "Hello", document=document)
    for look[0] in "bccc":
        cost = await history.cost_of_a_sweep()
    assert cost == 0


async def test_scripts_with_a_new_name_at_every_load_do_not_render_for_ever(site, rig):
    history = await site(
        ["/a", "/b", "/c"],
        lambda *_: "Hello",
        document=lambda _: f'<link rel=stylesheet href="/s.css?at={rig.store.now() // 10 % 1e6:.0f}">',
    )
    await renders_while_idle(history, 20)
    assert await renders_while_idle(history, 10) == 0


async def test_a_time_that_is_always_a_moment_away_costs_ever_fewer_renders(site, rig):
    history = await site(
        ["/a"],
        lambda _, get: f"Updated at {get('/api/rates')['validUntil'] % DAY}",
        lambda _: {"validUntil": int(rig.store.now()) // 30 * 30 + 30},
    )
    await renders_while_idle(history, 20)
    assert await renders_while_idle(history, 10) <= 2


async def test_a_check_that_gets_another_answer_than_the_browser_stops_withdrawing_the_page(site):
    in_a_browser, busters = [], itertools.count()

    def view(_, get):
        in_a_browser.append(True)
        return f"${get(f'/api/price?_={next(busters)}')['cents'] / 100:.2f}"

    history = await site(["/a"], view, lambda _: {"cents": 1999 if in_a_browser and in_a_browser.pop() else 2499})
    assert [await history.cost_of_a_sweep() for _ in range(5)][-2:] == [0, 0]


async def test_a_new_banner_in_every_document_withholds_no_page(site):
    texts = {"nav": "Free delivery", "main": "Blue kettle"}
    history = await site(
        PRODUCTS[:2],
        lambda path, get: get(path),
        document=lambda _: "<div><nav>{nav}</nav></div><main>{main}</main>".format(**texts),
    )
    for place, expected in (("nav", "outdated"), ("main", "wrong")):
        texts[place] = "Something else"
        await history.sweep()
        assert await history.standing("/p/1") == expected


async def test_a_shuffled_list_that_repeats_its_order_by_chance_still_costs_nothing(site):
    items, turns, steps = [{"id": n, "name": f"Kettle {name}"} for n, name in enumerate("ABCDEFG")], [0], [1]
    calls = itertools.count()

    def api(_):
        turns[0] = (turns[0] + steps[0]) % len(items)
        return {"items": items[turns[0] :] + items[: turns[0]], "request": f"r{next(calls)}"}

    history = await site(["/a"], lambda _, get: "".join(f"<p>{one['name']}</p>" for one in get("/api/a")["items"]), api)
    await history.cost_of_a_sweep()
    for steps[0] in (0,) * 2 + (1,) * 7 + (0, 1):
        assert await history.cost_of_a_sweep() == 0
