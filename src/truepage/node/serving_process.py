"""One serving process. Apart from the renderer, so that a heavy page never delays a hit."""

import asyncio
import contextlib
import os
import signal
import socket
import sys

import uvloop

from truepage import logs
from truepage.config.settings import Settings
from truepage.core.routes import Router
from truepage.errors import UserError
from truepage.metrics import instruments
from truepage.node import garbage, scheduling
from truepage.node.link import Link, Orders, Report
from truepage.node.ports import listening
from truepage.origin.client import OriginClient
from truepage.render.capacity import memory_limit
from truepage.serve.port import CrawlerPort
from truepage.store.store import Store

_REPORT_EVERY = 0.5
_STORE_PATIENCE = 3.0


async def _serve(link: Link) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    orders = link.messages(Orders)
    if (first := await anext(orders, None)) is None:
        return
    document, settings = first.document, _settings_in(first)

    def follow(order: Orders) -> None:
        nonlocal document
        if order.document != document:
            document, port.router = order.document, Router(_settings_in(order))
        port.ready, store.arrears.of_the_node = order.ready, order.in_arrears
        store.bodies.capacity = _body_cache_bytes(port.router.settings)

    async def obey() -> None:
        async for order in orders:
            follow(order)
        # The node was killed. Whatever restarts it needs the port, so don't linger.
        os._exit(1)

    async def report() -> None:
        while True:
            link.send(Report(list(instruments.drain())))
            await asyncio.sleep(_REPORT_EVERY)

    async with Store.open(settings.store.get_secret_value(), migrate=False) as store, OriginClient() as client:
        port = CrawlerPort(store, client, Router(settings))
        follow(first)
        garbage.collect_seldom()
        async with asyncio.TaskGroup() as group:
            async with listening(port, settings.listen):
                work = obey(), report(), port.tally.run(), port.clears.run(), scheduling.follow_the_load()
                chores = [group.create_task(chore) for chore in work]
                await stop.wait()
                port.ready = False
            for chore in chores:
                chore.cancel()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(port.tally.flush(), _STORE_PATIENCE)
        link.send(Report(list(instruments.drain())))


def _body_cache_bytes(settings: Settings) -> int:
    if settings.body_cache is not None:
        return settings.body_cache
    return min(512_000_000, int(memory_limit()) // (8 * settings.workers))


def _settings_in(orders: Orders) -> Settings:
    settings = Settings.model_validate(orders.document)
    logs.configure(settings.log_level)
    return settings


async def _main(descriptor: int) -> None:
    link = await Link.over(socket.socket(fileno=descriptor))
    try:
        await _serve(link)
    except* UserError as errors:
        link.send(Report(error=str(errors.exceptions[0])))
    await link.close()


if __name__ == "__main__":
    # A terminal sends these to the whole group, and they are the node's to act on.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    uvloop.run(_main(int(sys.argv[1])))
    # granian's threads can still call into the interpreter while it is being torn down.
    os._exit(0)
