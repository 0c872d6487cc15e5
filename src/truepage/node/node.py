"""Builds a node's roles from the settings, starts them in order and stops them in reverse."""

import asyncio
import contextlib
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Collection
from functools import partial

import structlog

from truepage.admin.app import admin_app
from truepage.admin.context import Context
from truepage.announcements.announcer import Announcer
from truepage.audit import sheets
from truepage.audit.auditor import Auditor
from truepage.checking import scheduler
from truepage.checking.hook.watcher import HookWatcher
from truepage.checking.inputs.asking import HttpAsker
from truepage.checking.inputs.checker import InputChecker
from truepage.checking.inputs.deploy_check import DeployWatcher
from truepage.checking.inputs.watcher import InputWatcher
from truepage.checking.pass_runner import PassRunner
from truepage.checking.rules.probe import HttpProber
from truepage.config.reading import Source
from truepage.db import disk_space, nodes
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.links.follower import Follower
from truepage.links.robots_watcher import RobotsWatcher
from truepage.metrics import failing_jobs
from truepage.node import joining
from truepage.node.ipc import NodeState
from truepage.node.jobs import NodeJobs
from truepage.node.ports import check_free, listening
from truepage.node.recorder import Recorder
from truepage.node.reloading import LiveSettings
from truepage.node.serving import ServingProcesses
from truepage.origin.client import OriginClient
from truepage.rendering.browser.capacity import default_concurrency
from truepage.rendering.browser.renderer import ChromiumRenderer
from truepage.rendering.worker import Worker
from truepage.retention.collector import Collector
from truepage.serving.limits import raise_open_files
from truepage.sitemaps.watcher import Sitemaps

log = structlog.get_logger()

ROLES = ("serve", "render", "watch")
_RENDER_GRACE = 5.0


class Node:
    def __init__(self, source: Source, roles: Collection[str] = ROLES) -> None:
        self.live = LiveSettings(source)
        self.stopping = asyncio.Event()
        self._roles = roles
        self._name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._ready = False
        self._renderer: ChromiumRenderer | None = None
        self._default_slots = default_concurrency()
        self._serving: ServingProcesses | None = None
        self._jobs = NodeJobs()
        self._store_was_full = False

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Context]:
        """Starts the node, which is ready inside the block. SIGINT and SIGTERM set `stopping`."""
        settings, loop = self.live.configuration.settings, asyncio.get_running_loop()
        raise_open_files()
        self.live.announce()
        loop.add_signal_handler(signal.SIGHUP, self.live.reload_now)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.stopping.set)
        if "serve" in self._roles:
            check_free(settings.listen, "listen")
        check_free(settings.admin.listen, "admin.listen")

        async with contextlib.AsyncExitStack() as stack:
            store = self._store = await stack.enter_async_context(Store.open(settings.store.get_secret_value()))
            stack.push_async_callback(self._leave)
            await joining.join(store, settings, self._write_heartbeat)
            store.on_refusal = self._send_state
            client = await stack.enter_async_context(OriginClient())
            self._prober = HttpProber(client, store.now)
            self._checker = InputChecker(store, HttpAsker(client, store.now))
            token = await store.write(nodes.generated_token)
            sitemaps = Sitemaps(store, self.live.router, client)
            context = Context(store, self.live.router, sitemaps, token, lambda: self._ready, self._jobs.spawn)
            await stack.enter_async_context(listening(admin_app(context), settings.admin.listen))
            self._recorder = Recorder(store)
            stack.push_async_callback(self._jobs.run_at_exit, self._recorder.record)
            if "serve" in self._roles:
                self._serving = ServingProcesses(settings.workers, self._state())
                stack.push_async_callback(self._serving.stop)
            stack.push_async_callback(self._leave)
            worker = await self._start_renderer(stack) if "render" in self._roles else None
            stack.push_async_callback(self._jobs.end)
            if self._serving:
                await self._serving.listening()
            await store.write(self._write_heartbeat)
            self._start_jobs(worker, sitemaps, client)
            self._set_ready(True)
            stack.callback(self._set_ready, False)
            log.info("ready", node=self._name, roles=",".join(self._roles), sites=",".join(settings.sites))
            yield context
            log.info("stopping")

    async def _start_renderer(self, stack: contextlib.AsyncExitStack) -> Worker:
        renderer = self._renderer = ChromiumRenderer(self.live.configuration.settings.render.chromium)
        stack.push_async_callback(renderer.close)
        await renderer.start()
        await renderer.warm(self.live.router(), 1)
        worker = Worker(self._store, self.live.router, renderer, self._prober, self._name, self._slots, self._checker)
        stack.push_async_callback(self._jobs.run_at_exit, partial(worker.drain, _RENDER_GRACE), _RENDER_GRACE)
        return worker

    def _start_jobs(self, worker: Worker | None, sitemaps: Sitemaps, client: OriginClient) -> None:
        repeat = self._jobs.repeat
        repeat("reloading the settings", 1, partial(self.live.follow, self._send_state))
        repeat("the heartbeat", nodes.HEARTBEAT_EVERY, self._heartbeat)
        repeat("recording figures", 2, self._recorder.record)
        repeat("measuring the store", 2, self._measure_disk_space)
        if worker:
            repeat("rendering", 1, worker.run)
        if "watch" in self._roles:
            collector = Collector(self._store, self.live.router)
            repeat("reading sitemaps", 1, sitemaps.tend)
            repeat("reading robots.txt", 1, RobotsWatcher(self._store, self.live.router, client, sitemaps).tend)
            repeat("following links", 0, Follower(self._store, self.live.router).run)
            repeat("announcing changes", 1, Announcer(self._store, self.live.router, client).send_due)
            repeat("scheduling sweeps", 1, self._start_scheduled_passes)
            repeat(
                "sweeping", 1, PassRunner(self._store, self.live.router, self._prober, self._name, self._checker).run
            )
            deploys = DeployWatcher(self._store, self.live.router, self._checker.refresher)
            repeat("checking for a deploy", 0.5, deploys.ask_due)
            repeat("following a changed input", 1, InputWatcher(self._store, self.live.router).spread)
            hooks = HookWatcher(self._store, self.live.router, self._prober, self._checker)
            repeat("following webhooks", 1, hooks.run)
            repeat("fitting pages to the settings", 1, collector.refit)
            repeat("removing what has expired", 2, collector.collect)
            repeat("auditing the pages", 1, Auditor(self._store).tend)
            repeat("asking for style sheets", 2, partial(sheets.ask_due, self._store, self.live.router, client))

    async def _start_scheduled_passes(self) -> None:
        if (router := self.live.router()).checks:
            await self._store.write_with_retry(partial(scheduler.start_scheduled, router=router))

    def _slots(self) -> int:
        if not (self._renderer and self._renderer.healthy):
            return 0
        return self.live.configuration.settings.render.concurrency or self._default_slots

    async def _heartbeat(self) -> None:
        """Retries the write, so that a store that can be read but not written vouches for no copy."""
        await self._store.write_with_retry(self._write_heartbeat)
        self._jobs.store_answered()

    async def _write_heartbeat(self, session: Session) -> None:
        slots, sites = self._slots(), self.live.configuration.settings.sites
        browser = "its browser will not start" if self._renderer and not slots else None
        problem = "; ".join(filter(None, [browser, self.live.problem, *failing_jobs.listed()]))
        await nodes.heartbeat(session, self._name, self._roles, slots, problem or None, sites)

    async def _measure_disk_space(self) -> None:
        full = await self._store.write(partial(disk_space.measure, settings=self.live.configuration.settings))
        if full and not self._store_was_full:
            log.error("the store is full: no page is rendered, so that wrong copies can still be marked")
        elif self._store_was_full and not full:
            log.info("the store has room again")
        self._store_was_full = full

    async def _leave(self) -> None:
        await self._jobs.run_at_exit(lambda: self._store.write(lambda session: nodes.leave(session, self._name)))

    def _set_ready(self, ready: bool) -> None:
        self._ready = ready
        self._send_state()

    def _state(self) -> NodeState:
        return NodeState(self.live.configuration.document, self._ready, self._store.refused_writes > 0)

    def _send_state(self) -> None:
        if self._serving:
            self._serving.send(self._state())
