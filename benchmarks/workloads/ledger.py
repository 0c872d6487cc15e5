"""The load on a cluster under faults, with a note of all that the cluster has acknowledged."""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter

import aiohttp

from benchmarks.harness.crawler import crawl
from benchmarks.harness.run import Run
from benchmarks.workloads import changing_shop
from benchmarks.workloads.changing_shop import Shop, Version, has_rule, shown
from benchmarks.workloads.unlucky_cluster import UnluckyCluster

_SECONDS_TO_DRAIN = 300


class Ledger:
    def __init__(self, run: Run, cluster: UnluckyCluster, site: str, shop: Shop, seed: int) -> None:
        self._run, self._cluster, self._site, self._shop = run, cluster, site, shop
        self._changes, self._crawls = random.Random(f"changes {seed}"), random.Random(f"crawls {seed}")
        self.urls = [site + changing_shop.path_of(number) for number in range(len(shop.products))]
        self.known = list(shop.products)
        self.jobs: list[str] = []
        self.answers: Counter[str] = Counter()
        self.served_wrong: list[str] = []
        self.sweeps: Counter[str] = Counter()
        self.incidents: set[float] = set()

    @property
    def changes(self) -> int:
        """A change of the menu counts for each page that shows it."""
        return sum(sum(version) - sum(Version()) for version in self._shop.products)

    def change_price(self) -> None:
        self._shop.raise_value(self._changes.randrange(len(self.urls)), "price")

    def change_menu(self) -> None:
        for number in range(len(self.urls)):
            if not has_rule(number):
                self._shop.raise_value(number, "season")

    async def change_edition(self) -> None:
        number = self._changes.randrange(len(self.urls))
        self._shop.raise_value(number, "edition")
        edition = self._shop.products[number].edition
        await self._cluster.admin("changed", {"urls": [self.urls[number]]})
        self.known[number] = self.known[number]._replace(edition=max(edition, self.known[number].edition))

    async def file_job(self) -> str:
        url = f"{self._site}/job/{len(self.jobs)}"
        # Its number is taken at once. Every call is answered in the end, so every job is acknowledged.
        self.jobs.append(url)
        await self._cluster.admin("revalidate", {"urls": [url]})
        return url

    async def sweep(self) -> bool:
        """Returns whether it made the changes known of the products that it asked about."""
        before, refusals = list(self._shop.products), self._shop.refusals
        self._shop.checked.clear()
        record = await self._cluster.admin("change-probe", {"kind": "sweep"})
        while not record["endedAt"]:
            await asyncio.sleep(0.3)
            record = await self._cluster.admin(f"change-probe/{record['id']}")
        is_whole = not (record["stopped"] or record["failed"]) and refusals == self._shop.refusals
        self.sweeps["whole" if is_whole else "spoilt"] += 1
        for number in self._shop.checked if is_whole else ():
            self.known[number] = self.known[number]._replace(price=before[number].price, season=before[number].season)
        return is_whole

    async def note_incidents(self) -> None:
        self.incidents |= {one["beganAt"] for one in (await self._cluster.admin("overview"))["incidents"]}

    async def crawl(self) -> None:
        number = self._crawls.randrange(len(self.urls) // 2)
        known, url = self.known[number], self.urls[number]
        with contextlib.suppress(aiohttp.ClientError):
            answer = await crawl(self._run, self._crawls.choice(self._cluster.nodes).port, url)
            self.answers[answer.detail if answer.status == 200 else str(answer.status)] += 1
            if answer.status == 200 and answer.detail != "origin":
                version = shown(answer.text)
                # A change of the menu only outdates its pages, so they may be served if they are marked as stale.
                if not version or version.lacks(known) not in ([], ["season"] * (answer.detail == "stale")):
                    self.served_wrong.append(f"{url} ({answer.detail}) showed {version} after {known}")

    async def drain(self) -> None:
        """Waits until nothing is left to do, retries included."""
        deadline = time.monotonic() + _SECONDS_TO_DRAIN
        while time.monotonic() < deadline:
            now = await self._cluster.admin("overview")
            busy = now["wrong"] or now["incidents"] or now["queue"]["due"] or now["queue"]["leased"]
            if not busy and now["copies"] >= len(self.urls) + len(self.jobs):
                return
            await asyncio.sleep(0.5)
        self._run.say(f"the queue did not drain: {now}")
        for url in self.urls:
            explained = await self._cluster.admin(f"explain?url={url}")
            if (explained["copies"].get("desktop") or {}).get("standing") != "fresh":
                self._run.say(json.dumps(explained))

    async def lost_jobs(self) -> list[str]:
        port = self._cluster.nodes[0].port
        return [url for url in self.jobs if (await crawl(self._run, port, url)).detail != "fresh"]

    async def lost_changes(self, wanted: list[Version]) -> list[str]:
        """Rendering is paused meanwhile, so that no crawl can make up for a loss."""
        await self._cluster.admin("queue", {"paused": True})
        lost = []
        for url, known in zip(self.urls, wanted, strict=True):
            version = shown((await crawl(self._run, self._cluster.nodes[0].port, url)).text)
            if not version or version.lacks(known):
                lost.append(f"{url} shows {version} after {known}")
        await self._cluster.admin("queue", {"paused": False})
        return lost
