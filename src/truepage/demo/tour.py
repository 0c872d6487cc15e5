"""`truepage demo`: opens the shop, starts the real service in front of it, plays the scenes, and keeps serving."""

import asyncio
import contextlib
import signal
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp

from truepage.config.reading import Document, Source
from truepage.demo.backstage.server import Backstage
from truepage.demo.scenes.changes import change_a_price, change_a_stock_counter, rename_a_product
from truepage.demo.scenes.comparison import compare_a_missing_page, compare_a_product_page
from truepage.demo.scenes.invitation import invite
from truepage.demo.scenes.opening import introduce, render_the_sitemap
from truepage.demo.scenes.trading import keep_trading
from truepage.demo.settings import write_settings
from truepage.demo.shop import Shop
from truepage.demo.stage import Stage
from truepage.demo.terminal import Terminal
from truepage.node.node import Node

SCENES: tuple[Callable[[Stage], Awaitable[None]], ...] = (
    introduce,
    render_the_sitemap,
    compare_a_product_page,
    compare_a_missing_page,
    change_a_price,
    change_a_stock_counter,
    rename_a_product,
    invite,
    keep_trading,
)


async def run_demo(config: Path | None, overrides: Document) -> None:
    shop, backstage = Shop(), Backstage()
    with tempfile.TemporaryDirectory(prefix="truepage-demo-") as folder:
        async with shop.open(backstage.routes):
            settings_file = write_settings(Path(folder), shop.url, config, overrides)
            node = Node(Source(settings_file))
            async with node.running() as service, aiohttp.ClientSession() as http:
                # To a service SIGHUP means reload, but a demo should end with its terminal.
                asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, node.stopping.set)
                stage = backstage.stage = Stage(shop, service, settings_file, http, Terminal())
                with contextlib.suppress(BrokenPipeError):
                    await _play_until(node.stopping, stage)


async def _play_until(stopping: asyncio.Event, stage: Stage) -> None:
    playing, stopped = asyncio.create_task(_play(stage)), asyncio.create_task(stopping.wait())
    try:
        await asyncio.wait([playing, stopped], return_when=asyncio.FIRST_COMPLETED)
        if not stopping.is_set():
            playing.result()
            await stopped
    finally:
        playing.cancel()
        stopped.cancel()
        await asyncio.gather(playing, stopped, return_exceptions=True)


async def _play(stage: Stage) -> None:
    for scene in SCENES:
        await scene(stage)
