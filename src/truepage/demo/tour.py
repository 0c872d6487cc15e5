"""Opens the shop, starts the real service in front of it, plays the scenes, and keeps serving."""

import asyncio
import contextlib
import signal
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp

from truepage.config.reading import Document, Source
from truepage.demo.backstage import Backstage
from truepage.demo.scenes.changes import change_a_price, deploy, rename_a_product, tick_a_counter
from truepage.demo.scenes.invitation import invite
from truepage.demo.scenes.opening import compare_a_missing_page, compare_a_product_page, introduce, render_the_sitemap
from truepage.demo.scenes.traffic import simulate_traffic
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
    tick_a_counter,
    deploy,
    rename_a_product,
    invite,
    simulate_traffic,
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
                playing = asyncio.create_task(_play(stage))
                # The last scene has no end, so this stops the service only when a scene fails.
                playing.add_done_callback(lambda _: node.stopping.set())
                await node.stopping.wait()
                playing.cancel()
                with contextlib.suppress(asyncio.CancelledError, BrokenPipeError):
                    await playing


async def _play(stage: Stage) -> None:
    for scene in SCENES:
        await scene(stage)
