"""Keeps the settings that are in force, and reloads them when their file changes."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import attrgetter
from typing import Any

import structlog
from pydantic import SecretStr

from truepage import logs
from truepage.config.reading import Configuration, Document, Source, merged
from truepage.db.store import Signal
from truepage.errors import UserError
from truepage.metrics.declared import RELOAD_FAILED
from truepage.model.routes import Router

log = structlog.get_logger()

_POLL_EVERY = 1.0
_SETTLE, _SETTLE_IF_SHORTER = 0.1, 2.0
_TOKENS = ("ingress.token", "admin.token")
_NEED_A_RESTART = ("store", "listen", "workers", "admin.listen", "render.chromium")


class LiveSettings:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._stamp = self._file_stamp()
        self.configuration = source.read()
        self._router = Router(self.configuration.settings)
        self.problem: str | None = None
        self.hangup = Signal()
        self._forced = False
        RELOAD_FAILED.set(0)

    def announce(self) -> None:
        logs.configure(self.configuration.settings.log_level)
        logs.hide(self.configuration.secrets_in_sitemaps)
        for warning in self.configuration.warnings:
            log.warning("a bad entry in the configuration", problem=warning)
        for note in self.configuration.notes:
            log.warning("a setting may not do what was meant", problem=note)

    def router(self) -> Router:
        return self._router

    def reload_now(self) -> None:
        self._forced = True
        self.hangup.set()

    async def follow(self, changed: Callable[[], None]) -> None:
        while True:
            await self.hangup.sleep(_POLL_EVERY)
            stamp, forced, self._forced = self._file_stamp(), self._forced, False
            if stamp == self._stamp and not forced:
                continue
            # Half a file can be valid, so wait until its writer has finished.
            if not forced and not await self._stays(stamp, _SETTLE):
                continue
            try:
                read = self._source.read()
                configuration = self._keeping_fixed_parts(read, on_request=forced)
                router = Router(configuration.settings)
            except Exception as error:
                self._stamp = stamp
                self._reject(error)
                continue
            lacks_something = _lacks_part_of(read.document, self.configuration.document)
            if forced or not lacks_something or await self._stays(stamp, _SETTLE_IF_SHORTER):
                self._stamp, self.configuration, self._router, self.problem = stamp, configuration, router, None
                RELOAD_FAILED.set(0)
                self.announce()
                changed()
                log.info("configuration reloaded")

    async def _stays(self, stamp: tuple[int, int, int] | None, seconds: float) -> bool:
        await asyncio.sleep(seconds)
        return stamp == self._file_stamp()

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            found = self._source.path.stat() if self._source.path else None
        except OSError:
            return None
        return found and (found.st_ino, found.st_mtime_ns, found.st_size)

    def _reject(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, UserError) else f"it could not be read ({type(error).__name__})"
        self.problem = f"the configuration was rejected: {cause}"
        RELOAD_FAILED.set(1)
        log.error("configuration rejected; the running settings stay", error=cause)

    def _keeping_fixed_parts(self, new: Configuration, *, on_request: bool) -> Configuration:
        # A file that was cut off for good must not open a port to everyone.
        for name in () if on_request else _TOKENS:
            running, written = map(attrgetter(name), (self.configuration.settings, new.settings))
            if running and running != written and _text(running).startswith(_text(written)):
                raise UserError(f"{name} is missing or cut short; if that is meant, send SIGHUP or restart")
        kept: Document = {}
        for name in _NEED_A_RESTART:
            running, written = map(attrgetter(name), (self.configuration.settings, new.settings))
            if written != running:
                log.warning("this setting changes only at a restart", setting=name)
                value: Any = running.get_secret_value() if name == "store" else running and str(running)
                kept = merged(kept, reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), value))
        if not kept:
            return new
        fixed = Source(None, merged(new.document, kept)).read()
        return replace(new, document=fixed.document, settings=fixed.settings)


def _text(token: SecretStr | None) -> str:
    return token.get_secret_value() if token else ""


def _lacks_part_of(new: object, old: object) -> bool:
    """Whether a key or an item has gone, as it would from a file that is still being written."""
    if isinstance(old, dict):
        return not isinstance(new, dict) or any(name not in new or _lacks_part_of(new[name], old[name]) for name in old)
    if isinstance(old, list):
        return not isinstance(new, list) or len(new) < len(old) or any(map(_lacks_part_of, new, old))
    return False
