"""What the console and `explain` say of inputs, on both stores. The test supplies the renders and the answers."""

import json
import re
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest
from fastapi import HTTPException
from support.rig import DAY, HOUR, SITE, Rig, html

from truepage.admin import coverage, endpoints, explain, labels, page_search
from truepage.admin.analytics import SPANS
from truepage.admin.console import alerts, one_url, page_groups, pages, probe, templating
from truepage.admin.console.figures import Figures
from truepage.checking.inputs import answers, due_check
from truepage.checking.inputs.asking import Reply
from truepage.checking.inputs.checker import InputChecker, store_check
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.checking.inputs.review import review
from truepage.checking.inputs.watcher import InputWatcher
from truepage.model.structs import replace
from truepage.rendering import preparing, queue, results

SHELL = "<!doctype html><title>Shop</title><div id=app></div>"
ITEMS = f"GET {SITE}/api/items/*"


class Catalogue(Rig):
    """Each page `/items/N` asks for `/api/items/N`, and shows only the price."""

    def __init__(self, store, clock):
        super().__init__(store, clock)
        self.item, self.also_fetched = {"cents": 1999, "views": 100, "label": "new"}, []
        self.checker, self.node = InputChecker(store, self), Mock(router=lambda: self.router, store=store)
        self.configure()

    def configure(self, probe=None, **settings):
        super().configure(changeProbe={"ratePerSecond": 1e6, **(probe or {})}, **settings)

    async def ask(self, router, request, validators, by_bytes=True):
        if request.kind == "data":
            return Reply(self.clock.now, answers.of_data(200, json.dumps(self.item)))
        return Reply(self.clock.now, answers.of_document(200, [], SHELL, request.url))

    async def stock(self, *numbers):
        await self.list(*(f"/items/{number}" for number in numbers))
        while job := await self.claim():
            key = job.address.key
            fetched = (
                Fetched("document", DataRequest("GET", key, {}), reply=SHELL),
                Fetched(
                    "data", DataRequest("GET", key.replace("/items", "/api/items"), {}), reply=json.dumps(self.item)
                ),
                *self.also_fetched,
            )
            snapshot = html(f"<h1>Kettle</h1><p>${self.item['cents'] / 100}</p>", fetched=fetched)
            prepared = preparing.prepare(snapshot, job, self.router)
            reviewed = await self.write(review, self.router, job, prepared.capture)
            await self.write(results.store_render, self.router, job, replace(prepared, review=reviewed))
            self.wait(1)

    async def check(self, path="/items/3", **changes):
        self.item |= changes
        self.wait(60)
        found = await self.checker.check(
            self.router, await self.page(path), self.address(path), self.clock.now, "sweep"
        )
        await self.write(store_check, self.router, found, "sweep")

    async def explain(self, path="/items/3"):
        return await explain.explain(self.node, SITE + path)

    async def notes(self, device="desktop"):
        return " ".join((await self.explain())["copies"][device]["notes"])

    async def url_view(self, path="/items/3"):
        return (await one_url.show(Mock(query_params={}, headers={}, cookies={}), self.node, SITE + path)).body.decode()

    async def probe_view(self):
        values = await self.write(probe.view, self.router, SPANS["24h"])
        return templating.html_reply(
            Mock(query_params={}, headers={}, cookies={}), "probe", span=SPANS["24h"], **values
        ).body.decode()

    async def endpoint(self, label=ITEMS):
        return next(one for one in (await endpoints.listed(self.node))["endpoints"] if one["label"] == label)


@pytest.fixture
def catalogue(rig):
    return Catalogue(rig.store, rig.clock)


@pytest.mark.parametrize(
    ("place", "values", "said"),
    [
        ("`cents` in `GET /a`", ["1999", "1399"], "`cents` went from 1999 to 1399 in `GET /a`"),
        ("`note` in `GET /a`", ["one value", "another"], "`note` changed in `GET /a`"),
        ("`bytes` in `GET /app.js`", ["one value", "another"], "The content of `GET /app.js` changed"),
        ("`assets` in `GET /`", ["one value", "another"], "The document names other scripts or styles"),
    ],
)
def test_a_change_is_written_as_a_sentence(place, values, said):
    assert labels.input_change(place, *values) == said


async def test_a_changed_type_name_is_not_listed_beside_the_values_that_changed_with_it(catalogue):
    catalogue.item["__typename"] = "Kettle"
    await catalogue.stock(3)
    await catalogue.check(cents=1399, **{"__typename": "Teapot"})
    shown = await catalogue.url_view()
    assert "was wrong in its cents for" in shown


async def test_an_outdated_copy_is_called_so_and_is_not_counted_as_right(catalogue):
    await catalogue.stock(3)
    await catalogue.check(label="sale")
    await catalogue.write(queue.set_paused, True)
    explained = await catalogue.explain()
    assert explained["answers"]["desktop"]["detail"] == "stale"
    assert re.search("is outdated.*, but rendering is paused", explained["answers"]["desktop"]["why"])
    assert "has been outdated since" in await catalogue.notes()
    latest = explained["timeline"][0]
    assert latest["text"].startswith("A sweep found a change that may show")
    assert latest["lines"] == ["`label` changed in `GET /api/items/3`."]
    assert (await catalogue.url_view()).count("<code>label</code> changed in <code>GET /api/items/3</code>") == 2
    assert (
        ">Outdated<" in (await pages.show(Mock(query_params={}, headers={}, cookies={}), catalogue.node)).body.decode()
    )
    assert (await catalogue.write(coverage.read, catalogue.router)).pages == {"withheld": 1}


async def test_a_copy_says_that_it_is_shared_renewed_or_has_a_time_ahead(catalogue, monkeypatch):
    for module in ("review", "due_check"):
        monkeypatch.setattr(f"truepage.checking.inputs.{module}.AUDITS_OF_SKIPPED", 0)
    catalogue.configure(devices=["desktop", "mobile"])
    catalogue.item["saleEnds"] = datetime.fromtimestamp(catalogue.clock.now + 2 * DAY, UTC).isoformat()
    await catalogue.stock(3)
    await catalogue.revalidate("/items/3")
    await catalogue.stock()
    explained = await catalogue.explain()
    [(device, other)] = [(name, copy["sharedFrom"]) for name, copy in explained["copies"].items() if copy["sharedFrom"]]
    assert f"The copy was rendered for {other}" in await catalogue.notes(device)
    assert any(f"The {other} render was stored for {device} too" in entry["text"] for entry in explained["timeline"])
    assert "in `saleEnds`, so the copy will be outdated from then on" in await catalogue.notes()

    assert not any(one.was_renewed for one in (await catalogue.write(coverage.sample, catalogue.router))[0])
    catalogue.wait(DAY + HOUR)
    job = await catalogue.claim()
    assert await due_check.unless_confirmed(catalogue.store, catalogue.checker, catalogue.router, job) is None
    assert "fresh from then with no new render" in await catalogue.notes(job.lease.device)
    pages, _ = await catalogue.write(coverage.sample, catalogue.router)
    assert page_groups._members("renewed", pages) == [(f"{SITE}/items/3", "")]


async def test_a_copy_with_no_inputs_is_said_to_stay_on_its_timer(catalogue):
    await catalogue.list("/items/3")
    await catalogue.drain()
    assert "stays on its timer until its next render" in await catalogue.url_view()
    catalogue.configure({"enabled": False})
    assert "`changeProbe.enabled` is false" in await catalogue.notes()
    assert "Checks are turned off" in await catalogue.probe_view()


async def test_a_page_that_cannot_be_checked_is_named_with_the_reason(catalogue):
    catalogue.configure(devices=["desktop", "mobile"])
    await catalogue.stock(1)
    catalogue.also_fetched = [Fetched("stream", DataRequest("GET", f"{SITE}/live<b>", {}))]
    await catalogue.stock(3)
    [(key, why)] = (await catalogue.write(page_search.unchecked, 20)).items()
    assert (key, "GET /live<b>, which is a stream" in why) == (f"{SITE}/items/3", True)
    for shown in (await catalogue.probe_view(), await catalogue.url_view()):
        assert "GET /live&lt;b&gt;, which is a stream" in shown and "/live<b>" not in shown


async def test_a_page_that_cannot_be_checked_has_its_reason_in_overviews_list(catalogue):
    await catalogue.stock(1)
    catalogue.also_fetched = [Fetched("stream", DataRequest("GET", f"{SITE}/live", {}))]
    await catalogue.stock(3)

    async def reasons():
        pages, _ = await catalogue.write(coverage.sample, catalogue.router)
        return [one.why_unchecked for one in sorted(pages)]

    checked, streaming = await reasons()
    assert (checked, "which is a stream" in streaming) == ("", True)
    catalogue.configure({"enabled": False})
    assert await reasons() == ["checks are turned off"] * 2


async def test_a_forgotten_lesson_outdates_the_pages_that_relied_on_it(catalogue):
    await catalogue.stock(3)
    for views in range(101, 105):
        await catalogue.check(views=views)
    found = await catalogue.endpoint()
    assert [(one["path"], one["kind"]) for one in found["ignored"]] == [("views", "ticker")]
    assert "It is a counter that keeps growing." in await catalogue.probe_view()
    watcher = InputWatcher(catalogue.store, lambda: catalogue.router)
    while await watcher.spread_one():
        pass
    assert await catalogue.standing("/items/3") == "fresh"

    for endpoint, path in ((found["id"], "cents"), ("0123456789", "views"), ("\0", "views")):
        with pytest.raises(HTTPException, match="404"):
            await endpoints.forget_lesson(catalogue.node, endpoint, path)
    await endpoints.forget_lesson(catalogue.node, found["id"], "views")
    assert (await endpoints.one_endpoint(catalogue.node, found["id"]))["ignored"] == []
    while await watcher.spread_one():
        pass
    assert await catalogue.standing("/items/3") == "outdated"


async def test_the_largest_endpoints_are_found_among_more_than_are_read(catalogue, monkeypatch):
    for number, name in enumerate("abcdefgh"):
        catalogue.also_fetched = [Fetched("data", DataRequest("GET", f"{SITE}/api/{name}", {}), reply="{}")]
        await catalogue.stock(number)
    every = await endpoints.listed(catalogue.node)
    assert ([one["pages"] for one in every["endpoints"]], every["more"]) == ([8] * 3 + [1] * 8, False)
    monkeypatch.setattr(endpoints, "_TOTALS_READ", 1)
    assert await endpoints.listed(catalogue.node, limit=3) == {"endpoints": every["endpoints"][:3], "more": True}


async def test_alerts_allow_for_pages_that_have_no_rule(catalogue):
    async def problems():
        figures = await catalogue.write(Figures.read, catalogue.router, SPANS["1h"], *alerts.READS)
        return " ".join(alert.problem for alert in await catalogue.write(alerts.current, catalogue.router, figures))

    await catalogue.stock(1, 2, 3)
    slow = {"render": {"maxPerSecond": 2 / DAY}}
    catalogue.configure({"ratePerSecond": 1e-6}, **slow)
    said = await problems()
    assert "A sweep needs" in said and "come due each day" not in said
    catalogue.configure({"enabled": False}, **slow)
    said = await problems()
    assert "A sweep needs" not in said and "3 renders come due each day" in said
