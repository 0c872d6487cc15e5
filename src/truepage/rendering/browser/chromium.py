"""Launches a browser, and checks that it still answers."""

import asyncio
import re

import structlog

from truepage.errors import UserError
from truepage.rendering.browser import command
from truepage.rendering.browser.devtools import DevToolsSession, Json, Listener, ProtocolError
from truepage.rendering.browser.process import Process

LAUNCH_LIMIT = 30
ANSWER_LIMIT = 5

log = structlog.get_logger()


class _Unusable(Exception):
    """This program won't do, but another may."""


class Browser:
    def __init__(self, process: Process, version: str, ca: str | None) -> None:
        self.process = process
        self.version = version
        self.ca = ca
        self.session = process.connection.root
        self.session.listener = self._on_event
        self.contexts: dict[str, Listener] = {}
        """The listener for each browser context's shared and service workers, which belong to no page."""
        self._service_workers: dict[str, str] = {}

    @classmethod
    async def launch(cls, configured: str | None, ca: str | None) -> "Browser":
        """Starts the first browser that works and is new enough. It trusts the authorities in `ca` too."""
        problems = []
        for program in command.candidates(configured):
            try:
                browser = await cls._launch(program, ca)
            except _Unusable as problem:
                problems.append(str(problem))
            else:
                if problems:
                    log.warning("a browser was passed over", using=program, why=" ".join(problems))
                return browser
        raise UserError(" ".join([*problems, command.INSTALL]))

    @classmethod
    async def _launch(cls, program: str, ca: str | None) -> "Browser":
        try:
            process = await Process.spawn(program, ca)
        except OSError as error:
            raise _Unusable(command.why_not_started(program, str(error))) from None
        try:
            async with asyncio.timeout(LAUNCH_LIMIT):
                about = await process.connection.root.call("Browser.getVersion")
                version = re.sub(r"^\D*", "", about["product"])
                if int(version.partition(".")[0] or 0) < command.MINIMUM_VERSION:
                    needed = f"truepage needs {command.MINIMUM_VERSION} or later"
                    raise _Unusable(f"{program} is version {version or 'unknown'}, and {needed}.")
                await process.connection.root.call(
                    "Target.setAutoAttach",
                    autoAttach=True,
                    waitForDebuggerOnStart=True,
                    flatten=True,
                    filter=[{"type": "shared_worker"}, {"type": "service_worker"}],
                )
        except (ProtocolError, TimeoutError):
            await process.close()
            raise _Unusable(command.why_not_started(program, process.output.decode(errors="replace"))) from None
        except BaseException:
            await process.close()
            raise
        return cls(process, version, ca)

    @property
    def alive(self) -> bool:
        return not self.session.ended

    async def check(self) -> bool:
        """Whether it still answers. One that doesn't is killed, which frees all who wait for it."""
        try:
            async with asyncio.timeout(ANSWER_LIMIT):
                await self.session.call("Browser.getVersion")
        except (ProtocolError, TimeoutError):
            self.process.kill()
        return self.alive

    async def intercept_service_workers(self) -> None:
        """Only the browser's own session sees the request for such a worker's script. It slows others a little."""
        await self.session.call("Fetch.enable", patterns=[{"resourceType": "Other"}])

    def _on_event(self, session: DevToolsSession, method: str, event: Json) -> None:
        if method == "Target.attachedToTarget" and (target := event["targetInfo"])["type"] != "page":
            if target["type"] == "service_worker":
                self._service_workers[target["targetId"]] = target["browserContextId"]
            if owner := self.contexts.get(target["browserContextId"]):
                owner(session, method, event)
        elif method == "Fetch.requestPaused":
            if owner := self.contexts.get(self._service_workers.get(event["frameId"], "")):
                owner(session, method, event)
            else:
                session.tell("Fetch.continueRequest", requestId=event["requestId"])
