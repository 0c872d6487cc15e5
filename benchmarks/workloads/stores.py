"""Filling a store with a catalogue: its first product by the real path, and the rest as clones of that one."""

import contextlib
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from isal import igzip

from benchmarks.harness.failure import check
from benchmarks.harness.run import Run
from benchmarks.tools.postgres import Cluster
from benchmarks.workloads import clones, postgres_clones
from benchmarks.workloads.catalogue import MODEL, Catalogue, api_reply
from truepage.admin import analytics
from truepage.audit import auditor
from truepage.checking.inputs import requests
from truepage.checking.inputs.checker import judge_pages
from truepage.checking.inputs.review import review
from truepage.checking.results import store_results
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.checking.rules.probe import call_for, values_in_reply
from truepage.config.settings import Settings
from truepage.db import totals
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.db.sqlite import FILE_NAME
from truepage.db.store import Store
from truepage.invalidation import commands
from truepage.metrics.declared import SERVES
from truepage.model import schedule, urls
from truepage.model.copy import ROW_BYTES
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.rendering import preparing, queue, results
from truepage.rendering.snapshot import Snapshot
from truepage.retention.collector import Collector

_DEVICE = "desktop"
_CHECKED = 20
_ADD_HISTORY = """
    INSERT INTO fetches SELECT id, 'googlebot', 1 + CAST(rank AS BIGINT) % 99, {now}, {now}, 1
    FROM targets WHERE CAST(rank AS BIGINT) % 10 <> 0 ORDER BY id;
    INSERT INTO serves (url_id, hour, device, read_at, confirmed_at, detail, bot, times, first_at, last_at, writes)
    SELECT id, {hour}, 'desktop', 0, 0, 'origin', 'googlebot', 1, {now}, {now}, 1
    FROM targets WHERE id < '4' ORDER BY id;
    INSERT INTO events (url_id, at, kind, detail)
    SELECT id, {now}, 'render', '{{"device":"desktop","outcome":"stored"}}' FROM targets WHERE id < '4' ORDER BY id
"""
"""Nine pages in ten have been fetched, and a quarter have a timeline. A due time stands in for a random number."""
_NO_DEPLOY_CHECK = {"deployCheck": {"interval": None}}
"""It would ask the site for a document once a minute, and the benchmarks check that nothing asks the site."""


async def filled(
    run: Run, catalogue: Catalogue, settings: dict[str, Any], postgres: Cluster | None = None, *, in_use: bool = False
) -> dict[str, Any]:
    """Returns `settings` with the site, one device, and a store in which every product has a fresh copy.

    A store `in_use` also has an audit's finding for every page, some history, and a month of figures.
    """
    began, location = time.monotonic(), postgres.url if postgres else str(run.folder("store"))
    settings = settings | {"sites": [catalogue.site], "store": location, "devices": [_DEVICE]}
    settings["changeProbe"] = settings.get("changeProbe", {}) | _NO_DEPLOY_CHECK
    async with postgres.loading() if postgres else contextlib.nullcontext():
        await _fill(catalogue, settings, on_postgres=bool(postgres), in_use=in_use)
    run.say(f"stored {catalogue.count:,} products in {time.monotonic() - began:.0f} s")
    return settings


async def _fill(catalogue: Catalogue, settings: dict[str, Any], *, on_postgres: bool, in_use: bool) -> None:
    router = Router(Settings.model_validate(settings))
    async with Store.open(settings["store"]) as store:
        read_at = await _store_the_model(store, router, catalogue)
        # Or the service would begin by visiting every target, to fit it to the settings.
        await Collector(store, lambda: router).refit()
        if in_use:
            await auditor.Auditor(store).finish_round()
            await store.write(partial(_multiply_the_audit, count=catalogue.count))
            await store.write(partial(_add_a_month_of_figures, sites=settings["sites"]))
    pages = map(_Describer(router, catalogue, read_at), catalogue.numbers)
    then = _ADD_HISTORY.format(now=read_at, hour=int(read_at // 3600)) if in_use else ""
    if on_postgres:
        await postgres_clones.multiply(settings["store"], pages, catalogue.count, then)
    else:
        await clones.multiply(file_of(settings), pages, catalogue.count, then)
    async with Store.open(settings["store"]) as store:
        counts = await store.read(totals.counts)
        addresses = [router.locate(url) for url in catalogue.urls(catalogue.sample(_CHECKED))]
        for found in await store.read(partial(judge_pages, addresses=addresses)):
            kinds = [verdict.kind for _, verdict in found.verdicts.values()]
            check(kinds == ["confirmed"], f"the stored inputs of {found.address.key} don't confirm it: {kinds}")
    check(counts.targets == counts.copies == catalogue.count, f"filling {catalogue.count} products gave {counts}")


async def _multiply_the_audit(session: Session, count: int) -> None:
    """The pages are clones, so each of them fails the checks that the model does."""
    state = await auditor.state_of(session)
    pages, found = (dict.fromkeys(names, count) for names in (state.finished.pages, state.finished.found))
    await session.set_meta("audit", as_json(replace(state, finished=replace(state.finished, pages=pages, found=found))))


async def _add_a_month_of_figures(session: Session, sites: list[str]) -> None:
    """Every bucket of the console's longest range gets serves by 40 bots, on 4 routes, with each of 5 details."""
    span, details = analytics.SPANS["30d"], ("fresh", "stale", "entity", "render", "origin")
    series = product(details, (f"bot-{n}" for n in range(40)), sites, "abcd")
    samples = [(SERVES.name, labels, 100.0) for labels in series]
    # The store makes up for a clock that goes back, so only this session's time is changed.
    for _ in range(span.buckets):
        session.now -= span.grain
        await analytics.add(session, samples)


def file_of(settings: dict[str, Any]) -> Path:
    return Path(settings["store"]) / FILE_NAME


async def _store_the_model(store: Store, router: Router, catalogue: Catalogue) -> float:
    """Returns when it was read."""
    address = router.locate(catalogue.url(MODEL))
    await store.write(partial(commands.revalidate, router=router, addresses=[address]))
    job = await store.write(partial(queue.claim, router=router, node="filler"))
    prepared = preparing.prepare(Snapshot(200, catalogue.page(MODEL), fetched=catalogue.fetched(MODEL)), job, router)
    reviewed = await store.read(partial(review, router=router, job=job, capture=prepared.capture))
    prepared = replace(prepared, review=reviewed)
    await store.write(partial(results.store_render, router=router, job=job, prepared=prepared))
    if rule := router.rule_for(address):
        values, now = values_in_reply(rule, api_reply(MODEL).encode()), store.now()
        seen = Observation(now, now, call_for(rule, address).signature, values)
        answers = [ProbeResult(address, rule, seen)]
        await store.write(partial(store_results, router=router, results=answers, asker="sweep"))
    return job.lease.at


class _Describer:
    """Works out what is a product's own, with the functions that the service uses."""

    def __init__(self, router: Router, catalogue: Catalogue, read_at: float) -> None:
        model = router.locate(catalogue.url(MODEL))
        self._catalogue, self._read_at = catalogue, read_at
        self._route, self._rule = model.route, router.rule_for(model)
        self._document = requests.request_for("document", catalogue.fetched(MODEL)[0].request, model, _DEVICE)

    def __call__(self, number: int) -> clones.Clone:
        site, key = self._catalogue.site, self._catalogue.url(number)
        path, url_id, body = key.removeprefix(site), urls.digest(key), self._catalogue.page(number).encode()
        # The service's level costs more to set up than a small page does to compress.
        gzipped = igzip.compress(body, 3 if self._catalogue.full_pages else 0, mtime=0)
        return clones.Clone(
            number=str(number),
            url_id=url_id,
            document=requests.id_of(replace(self._document, url=key)),
            entity=self._route.entity_of(site, path),
            signature=self._rule and call_for(self._rule, Address(key, url_id, site, path, self._route)).signature,
            body=urls.digest(body),
            due_at=schedule.next_due(url_id, self._read_at, self._route.interval),
            data=gzipped,
            size=ROW_BYTES + len(gzipped),
        )
