"""Changes the shop without telling truepage, and shows how it notices."""

from collections import defaultdict
from decimal import Decimal

from truepage.demo.stage import Stage

_RENAMED, _NEW_TITLE = "105", "Tulip Jug"
_INVENTED_SLUG = "best-jug-ever"
_DISCOUNT = Decimal(9)


async def change_a_price(stage: Stage) -> None:
    product, terminal = stage.featured, stage.terminal
    terminal.heading("A price changes")
    # A change is a difference from the last check, so there must be a first one.
    await stage.sweep()
    product.reprice(product.price - _DISCOUNT)
    terminal.step("The shop", f"{product.title}: {_lowered(product.changes[-1][1])}")
    await _sweep_and_report(stage)
    seen = await stage.crawl(product.path)
    terminal.step("A crawler", f"gets {seen.price} (detail={seen.detail})", "green")


async def change_a_stock_counter(stage: Stage) -> None:
    product = stage.featured
    stage.terminal.heading("A stock counter changes, which no page shows")
    product.sell_one()
    stage.terminal.step("The shop", f"{product.title}: {_lowered(product.changes[-1][1])}")
    await _sweep_and_report(stage)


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
    paths = [*stage.shop.paths, *unlisted]
    before = await _read_times(stage, paths)
    record = await stage.sweep()
    ignored = f", {record['ignored']} change ignored" if record["ignored"] else ""
    found = f"{record['triggered'] or 'none'} wrong{ignored}"
    stage.terminal.step("A sweep", f"asked the API about {record['probed']} pages: {found}")
    rendered = defaultdict(list)
    for path, device, _ in sorted(await _read_times(stage, paths) - before):
        rendered[path].append(device)
    if not rendered:
        stage.terminal.step("Chromium", "rendered nothing", "green")
        return
    pages = "one page" if len(rendered) == 1 else f"{len(rendered)} pages"
    renders = [device for devices in rendered.values() for device in devices]
    summary = f"rendered {pages}, for {' and '.join(sorted(set(renders)))}: {len(renders)} renders"
    stage.terminal.step("Chromium", "\n  ".join([summary, *rendered]))


async def _read_times(stage: Stage, paths: list[str]) -> set[tuple[str, str, str]]:
    return {
        (path, device, copy["readAt"])
        for path in paths
        for device, copy in (await stage.explain(path))["copies"].items()
    }


async def _state(stage: Stage, path: str) -> str:
    target, seen = (await stage.explain(path))["target"], await stage.crawl(path)
    state = "skipped" if target["suppressed"] else "listed" if target["listed"] else "unlisted"
    return f"{state}, and answers `{seen.detail}`"


def _slug(path: str | None) -> str | None:
    return path and f"…/{path.rpartition('/')[2]}"


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
