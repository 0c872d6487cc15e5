"""Changes the shop without telling truepage, and shows how it notices."""

import asyncio
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from truepage.demo.settings import DEPLOY_CHECK_SECONDS
from truepage.demo.stage import POLL, Stage
from truepage.errors import UserError

_RENAMED, _NEW_TITLE = "105", "Tulip Jug"
_INVENTED_SLUG = "best-jug-ever"
_DISCOUNT = Decimal(9)
_VISITED = 3
_NEW_PROMISE = "Free delivery on every order."
_PATIENCE = 120
_MOST_LISTED = 5
_Timelines = dict[str, list[Any]]
"""The events of each path."""


async def change_a_price(stage: Stage) -> None:
    product, terminal = stage.featured, stage.terminal
    terminal.heading("A price changes")
    product.reprice(product.price - _DISCOUNT)
    terminal.step("The shop", f"{product.title}: {_lowered(product.changes[-1][1])}")
    await _sweep_and_report(stage)
    on_its_card = f'.card[href="{product.path}"] p'
    rows = []
    for path, place in ((product.path, ".price"), (product.category.path, on_its_card), ("/", on_its_card)):
        seen = await stage.crawl(path)
        rows.append((path, seen.text_at(place), seen.detail))
    terminal.table(("A crawler asks for", "Price", "Answer"), rows)


async def tick_a_counter(stage: Stage) -> None:
    product, terminal = stage.featured, stage.terminal
    terminal.heading("A view counter ticks")
    for visited in list(stage.shop.products.values())[:_VISITED]:
        visited.count_a_view()
    terminal.step("The shop", f"{_VISITED} products are viewed, and truepage has yet to meet a counter")
    await _sweep_and_report(stage)
    product.count_a_view()
    terminal.step("The shop", f"{product.title}: {_lowered(product.changes[-1][1])}")
    await _sweep_and_report(stage)


async def deploy(stage: Stage) -> None:
    terminal, paths = stage.terminal, stage.shop.paths
    terminal.heading("The shop is deployed")
    before, devices = await _timelines(stage, paths), set(stage.settings.devices)
    stage.shop.promise = _NEW_PROMISE
    terminal.step("The shop", f"a new script ends each page with “{_NEW_PROMISE}”")
    # No crawler comes and no sweep runs, so only the deploy check can notice.
    await _until_each_page(stage, before, _has_a_finding, "notice the deploy")
    pace = f"asks about the scripts every {DEPLOY_CHECK_SECONDS} s here"
    terminal.step("truepage", f"{pace}, and found {_pages(len(paths))} outdated")
    await _until_each_page(stage, before, lambda events: _devices_rendered(events) >= devices, "render the new pages")
    await stage.finish_rendering()
    _report_renders(stage, await _since(stage, before))
    mended = sum([_NEW_PROMISE in ((await stage.crawl(path)).text_at("footer") or "") for path in paths])
    terminal.step("A crawler", f"gets the new words on {mended} of {_pages(len(paths))}", "green")


async def rename_a_product(stage: Stage) -> None:
    product, terminal = stage.shop.products[_RENAMED], stage.terminal
    old_path = product.path
    terminal.heading("A product is renamed, and its URL with it")
    product.rename(_NEW_TITLE)
    terminal.step("The shop", product.changes[-1][1])
    await _sweep_and_report(stage, old_path)
    paths = {"New": product.path, "Old": old_path, "Invented": product.path_with(_INVENTED_SLUG)}
    rows = []
    for name, path in paths.items():
        seen = await stage.crawl(path)
        rows.append((name, _slug(path), seen.record.h1, _slug(seen.canonical_path), seen.detail))
    terminal.table(("URL", "", "Heading", "Canonical", "Answer"), rows)
    terminal.say(
        "`entity` is the new URL's copy, with no render. The old URL has a copy of its own, as a sitemap listed it."
    )
    await stage.read_sitemap()
    terminal.step("Sitemap", f"read again: the old URL is {await _state(stage, old_path)}")
    await stage.admin("POST", "revalidate", {"urls": [stage.shop.url + old_path]})
    await stage.finish_rendering()
    terminal.step("Chromium", f"after its next render it is {await _state(stage, old_path)}", "green")


async def _sweep_and_report(stage: Stage, *unlisted: str) -> None:
    before = await _timelines(stage, [*stage.shop.paths, *unlisted])
    record = await stage.sweep()
    ignored = f", and ignored a counter on {_pages(record['ignored'])}" if record["ignored"] else ""
    stage.terminal.step("A sweep", f"checked {_pages(record['probed'])}{ignored}")
    _report_renders(stage, await _since(stage, before))


def _report_renders(stage: Stage, news: _Timelines) -> None:
    renders = {
        path: count
        for path, events in sorted(news.items())
        if (count := sum(event["kind"] == "render" and not event.get("sharedFrom") for event in events))
    }
    needed = [path for path in renders if _has_a_finding(news[path])]
    if needed:
        summary = (
            f"rendered {_pages(len(needed))}, with {sum(renders[path] for path in needed)} renders for both devices"
        )
        stage.terminal.step("Chromium", "\n  ".join([summary, *(needed if len(needed) <= _MOST_LISTED else ())]))
    # truepage tests what it has learned by rendering about one in fifty of the pages whose change it ignored.
    if audited := len(renders) - len(needed):
        stage.terminal.step("Chromium", f"rendered {_pages(audited)} at random, as an audit")
    if not renders:
        stage.terminal.step("Chromium", "rendered nothing", "green")


def _has_a_finding(events: list[Any]) -> bool:
    return any(event["kind"] in ("trigger", "outdated", "adopted") for event in events)


def _devices_rendered(events: list[Any]) -> set[str]:
    return {event["device"] for event in events if event["kind"] == "render"}


async def _until_each_page(stage: Stage, before: _Timelines, is_done: Callable[[list[Any]], bool], work: str) -> None:
    gives_up = time.monotonic() + _PATIENCE
    while not all(map(is_done, (await _since(stage, before)).values())):
        if time.monotonic() > gives_up:
            raise UserError(f"the service did not {work} within {_PATIENCE} s")
        await asyncio.sleep(5 * POLL)


async def _timelines(stage: Stage, paths: Iterable[str]) -> _Timelines:
    return {path: (await stage.explain(path))["events"] for path in paths}


async def _since(stage: Stage, before: _Timelines) -> _Timelines:
    now = await _timelines(stage, before)
    return {path: [event for event in events if event not in before[path]] for path, events in now.items()}


def _pages(count: int) -> str:
    return "one page" if count == 1 else f"{count} pages"


async def _state(stage: Stage, path: str) -> str:
    target, seen = (await stage.explain(path))["target"], await stage.crawl(path)
    state = "skipped" if target["suppressed"] else "listed" if target["listed"] else "unlisted"
    return f"{state}, and answers `{seen.detail}`"


def _slug(path: str | None) -> str | None:
    return path and f"…/{path.rpartition('/')[2]}"


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
