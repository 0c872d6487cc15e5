"""After any history, `explain` says what the port then does."""

import asyncio
import random

import pytest
from support.rig import DAY, DOWN, GONE, HOUR, MINUTE, html
from support.shop import armed, rule
from support.site import Reply

from truepage.admin import explain
from truepage.checking import mass_change
from truepage.checking.mass_change import MassChange
from truepage.config.reading import merged
from truepage.db import nodes
from truepage.db.rate_limits import CallRate
from truepage.invalidation import clears, commands, scopes
from truepage.origin.client import OriginClient
from truepage.rendering import queue
from truepage.rendering.snapshot import Snapshot
from truepage.serving.origin_cache import storage
from truepage.serving.port import CrawlerPort
from truepage.serving.prediction import predict

PATHS = ["/a", "/b", "/p/1/kettle", "/p/1/urn", "/p/2/kettle", "/raw/1", "/raw/2", "/files/x"]
ROUTES = [
    {"label": "raw", "pathPattern": "^/raw/", "onMiss": "origin", "rawCache": True, "negativeCache": True},
    {"label": "files", "pathPattern": "^/files/", "mode": "passthrough"},
]
OTHER_SETTINGS = [
    {},
    {"ingress": {"fallback": "unavailable"}},
    {"discovery": {"maxPerHour": 1}},
    {"negativeCache": {"dryRun": False}},
    {"ingress": {"entityServe": {"dryRun": True}}},
]


class History:
    def __init__(self, rig, shop, client, seed):
        self.rig, self.shop, self.client, self.chance = rig, shop, client, random.Random(seed)

    def configure(self):
        settings = armed({"onMiss": self.chance.choice(["origin", "render"])}, sites=[self.shop.url])
        settings["ingress"]["routes"] += ROUTES
        settings["changeProbe"] = {"rules": [rule(self.shop.url)], "ratePerSecond": 1e6, "serveCheck": {"wait": "60s"}}
        self.rig.configure(**merged(settings, self.chance.choice(OTHER_SETTINGS)))

    def snapshot(self, address):
        return self.shop.products[int(address.path[3])].rendered() if address.entity else html()

    async def change_something(self):
        rig, chance = self.rig, self.chance
        address = rig.address(self.shop.url + chance.choice(PATHS[:-1]))
        rig.wait(chance.choice([1, 1, 1, 1, MINUTE, 2 * HOUR, 2 * DAY]))
        match chance.choice(["render"] * 5 + ["capture"] * 2 + ["change", "invalidate", "clear", "pause", "configure"]):
            case "render":
                await rig.write(queue.set_paused, False)
                await rig.write(commands.revalidate, rig.router, [address])
                while job := await rig.claim():
                    good = self.snapshot(job.address)
                    await rig.land(job, chance.choice([good] * 6 + [GONE, DOWN, Snapshot(200, None)]))
            case "capture":
                address, status = rig.address(self.shop.url + chance.choice(PATHS[5:7])), chance.choice([200, 404])
                kept = storage.prepare(rig.router, address, status, "", b"<p>Hello</p>", None, rig.clock.now)
                await rig.write(storage.keep, rig.router, address, "desktop", *kept)
            case "change":
                await rig.changed(address.key)
            case "invalidate":
                await rig.write(scopes.add, rig.router, chance.choice(["all", "raw"]), "")
            case "clear":
                if clear := await clears.running(rig.store.look_up):
                    await clears.advance(rig.store, clear)
                await rig.write(clears.begin, f"%{address.path}")
            case "pause":
                await rig.write(queue.set_paused, True)
            case "configure":
                self.configure()
        rig.wait(1)
        await rig.write(nodes.heartbeat, "node", ["render"], chance.choice([1, 1, 1, 0]))

    async def crawl(self, address):
        """Returns the detail and the status of the port's reply, and renders the page if the crawler waits."""
        rig, sent, earlier = self.rig, [], asyncio.all_tasks()
        port = CrawlerPort(rig.store, self.client, rig.router)
        await port.clears.look()
        await port._steps._checks._read_mass_change(address.site)

        async def send(message):
            sent.append(message)

        scope = {"method": "GET", "raw_path": f"/{address.key}".encode(), "query_string": b"", "headers": []}
        reply = asyncio.create_task(port(scope, asyncio.Future, send))
        while not (await asyncio.wait([reply], timeout=0.002))[0]:
            page = await rig.page(address.key)
            if page.target and page.job("desktop").waiting:
                rig.wait(0.01)
                if job := await rig.claim():
                    await rig.land(job, self.snapshot(job.address))
        await reply
        # What the reply set off must have ended before the next prediction.
        while rest := asyncio.all_tasks() - earlier:
            await asyncio.wait(rest)
        detail = dict(sent[0]["headers"])[b"cache-status"].decode().rpartition("=")[2]
        return "unavailable" if sent[0]["status"] == 503 else detail, sent[0]["status"]


@pytest.mark.parametrize("seed", range(3))
async def test_explain_and_the_port_agree(rig, shop, seed):
    shop.files |= {path: Reply("<p>The shell</p>") for path in PATHS if not path.startswith("/p/")}
    details = set()
    async with OriginClient() as client:
        history = History(rig, shop, client, seed)
        history.configure()
        for _ in range(60):
            await history.change_something()
            for path in history.chance.sample(PATHS, 3):
                address = rig.address(shop.url + path)
                said = explain._answer(await rig.write(predict, rig.router, address, "desktop"))
                detail, status = await history.crawl(address)
                assert (detail, status) == (said["detail"], said.get("status", status)), (path, said)
                details.add(detail)
    assert details >= {"fresh", "render", "origin", "entity", "raw"}


async def test_a_copy_in_doubt_that_gets_no_check_is_stale_and_answers_for_no_other_url(rig, shop):
    async def doubt_and_pause(session):
        await mass_change.save(session, shop.url, MassChange(), MassChange(at=session.now))
        await CallRate(session, rig.router, *rig.router.endpoints).slow_down(session.now, retry_after=MINUTE)

    async def details():
        return [(await history.crawl(address))[0] for address in (own, other)]

    rig.configure(**armed(sites=[shop.url], changeProbe={"rules": [rule(shop.url)], "serveCheck": {"wait": "60s"}}))
    own, other = (rig.address(shop.url + path) for path in ("/p/1/kettle", "/p/1/urn"))
    async with OriginClient() as client:
        history = History(rig, shop, client, 0)
        await rig.write(commands.revalidate, rig.router, [own])
        while job := await rig.claim():
            await rig.land(job, history.snapshot(own))
        rig.wait(1)
        await rig.write(doubt_and_pause)
        assert await details() == ["stale", "origin"]
        said = explain._answer(await rig.write(predict, rig.router, own, "desktop"))
        assert said["detail"] == "stale" and "in doubt" in said["why"]
        predicted = await rig.write(predict, rig.router, other, "desktop")
        assert (predicted.answer.detail, predicted.entity_outcome) == ("origin", "stale")
        rig.wait(2 * MINUTE)
        assert (await rig.write(predict, rig.router, other, "desktop")).answer.detail == "entity"
        assert await details() == ["fresh", "entity"]
