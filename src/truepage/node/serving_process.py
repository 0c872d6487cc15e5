"""Runs one serving process. It is separate from the renderer, so that a heavy page never delays a hit."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from typing import Any

import uvloop

from truepage import logs
from truepage.background import SERVING, keep_running
from truepage.config.settings import Settings
from truepage.db.store import Store
from truepage.errors import UserError
from truepage.metrics import failing_jobs, instruments
from truepage.model.routes import Router
from truepage.node import gc_tuning, scheduling
from truepage.node.ipc import Channel, NodeState, ProcessReport
from truepage.node.ports import listening
from truepage.origin.client import OriginClient
from truepage.rendering.browser.capacity import memory_limit
from truepage.serving.limits import limits, raise_open_files
from truepage.serving.port import CrawlerPort

_REPORT_EVERY = 0.5
_STORE_TIMEOUT = 3.0


async def _serve(channel: Channel) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    if (first := await anext(channel.messages(NodeState), None)) is None:
        return
    settings, document, reconfigured = _settings_in(first.document), first.document, asyncio.Event()

    def apply(state: NodeState) -> None:
        nonlocal document
        port.ready = state.ready
        store.set_refused_elsewhere(state.writes_are_refused)
        if state.document != document:
            document = state.document
            reconfigured.set()

    async def reconfigure() -> None:
        """This is a job of its own, so that the node's messages are still read while new settings fail to apply."""
        while await reconfigured.wait():
            port.router = Router(_settings_in(document))
            store.bodies.capacity = _body_cache_bytes(port.router.settings)
            reconfigured.clear()

    async def follow_node() -> None:
        async for state in channel.messages(NodeState):
            apply(state)
        # The node was killed. Whatever restarts it needs the port, so don't linger.
        os._exit(1)

    async def report() -> None:
        while True:
            channel.send(ProcessReport(list(instruments.drain()), failing_jobs.drain()))
            await asyncio.sleep(_REPORT_EVERY)

    async with Store.open(settings.store.get_secret_value(), migrate=False) as store, OriginClient() as client:
        port = CrawlerPort(store, client, Router(settings))
        store.bodies.capacity = _body_cache_bytes(settings)
        apply(first)
        gc_tuning.collect_seldom()
        async with asyncio.TaskGroup() as group:
            async with listening(port, settings.listen, limits().connections):
                jobs = follow_node, reconfigure, report, *port.jobs, scheduling.follow_the_load
                tasks = [group.create_task(keep_running(SERVING, job, task=job.__qualname__)) for job in jobs]
                await stop.wait()
                port.ready = False
            for task in tasks:
                task.cancel()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(port.access.finish(), _STORE_TIMEOUT)
        channel.send(ProcessReport(list(instruments.drain())))


def _body_cache_bytes(settings: Settings) -> int:
    if settings.body_cache is not None:
        return settings.body_cache
    return min(512_000_000, int(memory_limit()) // (8 * settings.workers))


def _settings_in(document: dict[str, Any]) -> Settings:
    settings = Settings.model_validate(document)
    logs.configure(settings.log_level)
    return settings


async def _main(descriptor: int) -> None:
    channel = await Channel.over(socket.socket(fileno=descriptor))
    try:
        await _serve(channel)
    except* UserError as errors:
        channel.send(ProcessReport(error=str(errors.exceptions[0])))
    await channel.close()


if __name__ == "__main__":
    # A terminal sends these to the whole group, and they are the node's to act on.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise_open_files()
    uvloop.run(_main(int(sys.argv[1])))
    # granian's threads can still call into the interpreter while it is being torn down.
    os._exit(0)
