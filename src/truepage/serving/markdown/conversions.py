"""Has copies converted to Markdown, once however many ask, and keeps the latest results."""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from functools import partial

import msgspec
import structlog

from truepage.background import BackgroundTasks
from truepage.db.lookups import BodyCache
from truepage.model.copy import Copy
from truepage.model.freshness import Hit
from truepage.model.structs import replace
from truepage.serving.limits import Shares, limits
from truepage.serving.markdown import converter_process
from truepage.serving.markdown.converter_process import LENGTH, SECONDS, Conversion

log = structlog.get_logger()
ETAG_SUFFIX = "-md"
_KEPT_BYTES = 32_000_000
_MOST_PENDING = 200
_IDLE_SECONDS = 300
_UNCONVERTED = bytes(300)
"""This is kept for a copy that can't be converted. It has a size, so that the cache's bound counts it."""
_CONTENT_TYPE = "content-type: "


def is_html(copy: Copy) -> bool:
    return not 300 <= copy.status < 400 and "html" in _content_type(copy).lower().partition(";")[0]


def _content_type(copy: Copy) -> str:
    if copy.kind in ("render", "brief"):
        return "text/html; charset=utf-8"
    lines = copy.headers.splitlines()
    return next((line.removeprefix(_CONTENT_TYPE) for line in lines if line.startswith(_CONTENT_TYPE)), "")


class Conversions:
    def __init__(self) -> None:
        self._results = BodyCache(_KEPT_BYTES)
        self._pending = BackgroundTasks(_MOST_PENDING)
        self._waiting = Shares(limits().awaiting_markdown)
        self._turn = asyncio.Lock()
        self._process: Process | None = None
        self._idle: asyncio.TimerHandle | None = None

    def ready(self, hit: Hit, url: str) -> Hit | None:
        """Returns the copy in Markdown if that has been made, or the copy itself if it can't be."""
        copy = hit.copy
        if (gzipped := self._results.get(_name(copy, url))) is None:
            return None
        if gzipped is _UNCONVERTED:
            return hit
        lines = [line for line in copy.headers.splitlines() if not line.startswith(_CONTENT_TYPE)]
        headers = "\n".join([*lines, f"{_CONTENT_TYPE}text/markdown; charset=utf-8"])
        # A raw copy is one that states its own type.
        converted = replace(copy, kind="raw", headers=headers, body=f"{copy.body}{ETAG_SUFFIX}")
        return Hit(converted, hit.invalidated, gzipped)

    async def convert(self, hit: Hit, url: str, site: str) -> Hit | None:
        """Returns None if too many are waiting, or the wait is too long."""
        if not self._waiting.take(site):
            return None
        try:
            name = _name(hit.copy, url)
            if task := self._pending.get(name) or self._pending.start(name, partial(self._make, hit, url)):
                await asyncio.wait([task], timeout=SECONDS)
            return self.ready(hit, url)
        finally:
            self._waiting.give_back(site)

    async def _make(self, hit: Hit, url: str) -> None:
        assert hit.gzipped
        async with self._turn:
            result = await self._ask(msgspec.msgpack.encode(Conversion(url, _content_type(hit.copy), hit.gzipped)))
        if not result:
            log.warning("a page could not be converted to Markdown, and is sent as HTML", url=url)
        self._results.put(_name(hit.copy, url), result or _UNCONVERTED)

    async def _ask(self, asked: bytes) -> bytes | None:
        if self._idle:
            self._idle.cancel()
        if not (process := self._process) or process.returncode is not None:
            command = sys.executable, "-P", "-m", converter_process.__name__
            process = self._process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(LENGTH.pack(len(asked)) + asked)
            return await process.stdout.readexactly(*LENGTH.unpack(await process.stdout.readexactly(LENGTH.size)))
        except (asyncio.IncompleteReadError, ConnectionError):
            self._end_process()
            return None
        finally:
            self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._end_process)

    def _end_process(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = None


def _name(copy: Copy, url: str) -> str:
    """Links are resolved against the URL, so pages with the same body don't share a result."""
    return f"{copy.body} {url}"
