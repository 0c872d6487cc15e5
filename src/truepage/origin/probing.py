"""Asking the origin about one URL."""

import asyncio
import math
from collections.abc import Callable
from typing import Protocol

import aiohttp
from multidict import CIMultiDict

from truepage.core import urls
from truepage.core.facts.reader import read_page
from truepage.core.probe import observations
from truepage.core.probe.observations import Absent, Observation, Unusable
from truepage.core.probe.rules import Call, Rule
from truepage.core.routes import Address, Router
from truepage.core.unrendered import GONE
from truepage.origin import identity
from truepage.origin.client import OriginClient, Unreachable, age, in_words, retry_after

TIMEOUT = 10
_IN_ALL = aiohttp.ClientTimeout(total=TIMEOUT, ceil_threshold=math.inf)
MAX_REPLY_BYTES = 5 * 2**20
_READ_INLINE = 100_000


class Prober(Protocol):
    async def ask(self, router: Router, address: Address, rule: Rule, call: Call | None) -> Observation:
        """Never raises: what goes wrong is in the observation."""


class HttpProber:
    def __init__(self, client: OriginClient, clock: Callable[[], float]) -> None:
        self._client = client
        self._clock = clock

    async def ask(self, router: Router, address: Address, rule: Rule, call: Call | None) -> Observation:
        seen = Observation(self._clock(), 0, call.signature if call else "")
        try:
            if not (call and (url := urls.parse(call.url))):
                raise Unusable("its capture would steer the call to another path")
            headers = _headers(router, address, rule, call)
            async with await self._client.request(
                router.settings, url, method=call.method, headers=headers, body=call.body, timeout=_IN_ALL
            ) as reply:
                body = await _read(reply)
            held_for = age(reply)
            seen = seen.but(asked_at=seen.asked_at - held_for, answered_at=self._clock(), age=held_for)
            if signal := observations.signal_in(rule, reply.status, body):
                return seen.but(literal=signal)
            if reply.status == 429 or reply.status >= 500:
                wait = retry_after(reply.headers.get("Retry-After"))
                return seen.but(error=f"it answered {reply.status}", struggling=True, retry_after=wait)
            if reply.status in GONE:
                raise Absent(f"it answered {reply.status}")
            if not 200 <= reply.status < 300:
                raise Unusable(f"it answered {reply.status}" + (", and no redirect is followed" * (reply.status < 400)))
            if rule.written.source == "document":
                return seen.but(values=await asyncio.to_thread(_document_values, rule, address, body, reply.charset))
            if len(body) > _READ_INLINE:
                return seen.but(values=await asyncio.to_thread(observations.values_in_reply, rule, body))
            return seen.but(values=observations.values_in_reply(rule, body))
        except Unusable as error:
            return seen.but(error=str(error), gone=isinstance(error, Absent))
        except Unreachable as error:
            return seen.but(error=in_words(error), struggling=True)


def _headers(router: Router, address: Address, rule: Rule, call: Call) -> CIMultiDict[str]:
    if rule.written.source == "document":
        agent = identity.user_agent(router.settings.devices[0])
        return CIMultiDict(identity.page_headers(address.route) | identity.CHECK_HEADERS | {"User-Agent": agent})
    headers = CIMultiDict({"Accept": "application/json"} | ({"Content-Type": "application/json"} if call.body else {}))
    headers.update(identity.CHECK_HEADERS)
    headers.update(rule.headers)
    return headers


async def _read(reply: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while chunk := await reply.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if max(size, reply.content_length or 0) > MAX_REPLY_BYTES:
            raise Unusable("the reply is past the limit of 5 MiB")
    return b"".join(chunks)


def _document_values(rule: Rule, address: Address, body: bytes, charset: str | None) -> dict[str, str]:
    return observations.values_in_record(rule, read_page(body, address.key, charset=charset).record)
