"""The settings in force, and picking up a changed file."""

import asyncio
from collections.abc import Callable
from functools import reduce
from typing import Any

import structlog

from truepage import logs
from truepage.config.reading import Configuration, Document, Source, merged
from truepage.config.settings import Settings
from truepage.core.routes import Router
from truepage.errors import UserError
from truepage.metrics.declared import RELOAD_FAILED
from truepage.store.store import Alarm

log = structlog.get_logger()

_LOOK_EVERY = 1.0
_SETTLE = 0.1
_NEED_A_RESTART = (("store",), ("listen",), ("workers",), ("admin", "listen"), ("render", "chromium"))


class LiveSettings:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._stamp = self._look()
        self.configuration = source.read()
        self._router = Router(self.configuration.settings)
        self.problem: str | None = None
        self.hangup = Alarm()
        self._forced = False
        RELOAD_FAILED.set(0)

    def announce(self) -> None:
        logs.configure(self.configuration.settings.log_level)
        for warning in self.configuration.warnings:
            log.warning("a bad entry in the configuration", problem=warning)

    def router(self) -> Router:
        return self._router

    def reload_now(self) -> None:
        self._forced = True
        self.hangup.set()

    async def follow(self, changed: Callable[[], None]) -> None:
        while True:
            await self.hangup.sleep(_LOOK_EVERY)
            stamp, forced, self._forced = self._look(), self._forced, False
            if stamp == self._stamp and not forced:
                continue
            if not forced:
                # Half a file can be valid, so wait until its writer has finished.
                await asyncio.sleep(_SETTLE)
                if stamp != self._look():
                    continue
            self._stamp = stamp
            if self._reload():
                changed()

    def _look(self) -> tuple[int, int, int] | None:
        try:
            found = self._source.path.stat() if self._source.path else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_mtime_ns, found.st_size)

    def _reload(self) -> bool:
        try:
            configuration = self._keeping_fixed_parts(self._source.read())
        except UserError as error:
            self.problem = f"the configuration was rejected: {error}"
            RELOAD_FAILED.set(1)
            log.error("configuration rejected; the running settings stay", error=str(error))
            return False
        self.configuration, self._router, self.problem = configuration, Router(configuration.settings), None
        RELOAD_FAILED.set(0)
        self.announce()
        log.info("configuration reloaded")
        return True

    def _keeping_fixed_parts(self, new: Configuration) -> Configuration:
        kept: Document = {}
        for place in _NEED_A_RESTART:
            running = _at(self.configuration.settings, place)
            if _at(new.settings, place) != running:
                log.warning("this setting changes only at a restart", setting=".".join(place))
                written: Any = running.get_secret_value() if place == ("store",) else running and str(running)
                kept = merged(kept, reduce(lambda inner, name: {name: inner}, reversed(place), written))
        return Source(None, merged(new.document, kept)).read() if kept else new


def _at(settings: Settings, place: tuple[str, ...]) -> Any:
    return reduce(getattr, place, settings)
