"""Makes a rule's call for a URL, and reads the rule's values from the reply."""

import asyncio
import json
import math
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol
from urllib.parse import quote, unquote, unquote_to_bytes

import aiohttp
import msgspec
from multidict import CIMultiDict
from pydantic import JsonValue

from truepage.checking.rules.comparators import canonical_json, encode_sorted, fact_of
from truepage.checking.rules.observation import Observation, ProbeResult
from truepage.config.paths import Path, Step
from truepage.config.rules import CAPTURE
from truepage.extract.reader import read_page
from truepage.extract.record import Record
from truepage.model import urls
from truepage.model.copy import GONE
from truepage.model.routes import Address, Router, Rule
from truepage.model.structs import replace
from truepage.origin import client as origin
from truepage.origin.client import OriginClient, Unreachable

TIMEOUT = 10
MAX_REPLY_BYTES = 5 * 2**20
CALLS_AT_ONCE = 48
MOST_STRUGGLES = 50
"""A pass gives an endpoint up after this many failures in a row that say it is overloaded or down."""
_IN_ALL = aiohttp.ClientTimeout(total=TIMEOUT, ceil_threshold=math.inf)
_READ_INLINE = 100_000
_REMEMBERED_BYTES = 8_000_000
_OVERHEAD_BYTES = 1000
_SHORTEST_SLEEP = 0.002
_DOT_SEGMENT = re.compile(r"/(?:\.|%2e){1,2}(?=/|$)", re.IGNORECASE)
_QUANTITY = re.compile(r"\d{1,30}(?:\.\d{1,30})?")
_ASCII = re.compile(r"[\x00-\x7f]+")
_SharedCall = tuple[float, Router, str, str]
"""A reply is shared only within one pass, and between URLs that one rule reads under the same settings."""


class Call(NamedTuple):
    url: str
    method: str
    body: bytes | None
    signature: str
    """This is equal for URLs that make the same request, and for as long as a baseline stays comparable."""


class Unusable(Exception):
    """The reply has no values to compare."""


class Absent(Unusable):
    """The reply says that there is no such thing."""


class Prober(Protocol):
    async def ask(self, router: Router, address: Address, rule: Rule, call: Call | None) -> Observation:
        """This never raises. What goes wrong is in the observation."""


async def probe(prober: Prober, router: Router, address: Address, rule: Rule) -> ProbeResult:
    return ProbeResult(address, rule, await prober.ask(router, address, rule, call_for(rule, address)))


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
                body = await origin.read_at_most(reply, MAX_REPLY_BYTES)
            if body is None:
                raise Unusable("the reply is past the limit of 5 MiB")
            age = origin.age(reply)
            seen = replace(seen, asked_at=seen.asked_at - age, answered_at=self._clock(), age=age)
            for signal in rule.written.status_signals:
                if signal.status == reply.status and (signal.contains or "").encode() in body:
                    return replace(seen, literal=signal.signal)
            if reply.status == 429 or reply.status >= 500:
                wait = origin.retry_after(reply.headers.get("Retry-After"))
                return replace(seen, error=f"it answered {reply.status}", struggling=True, retry_after=wait)
            if reply.status in GONE:
                raise Absent(f"it answered {reply.status}")
            if not 200 <= reply.status < 300:
                raise Unusable(f"it answered {reply.status}" + (", and no redirect is followed" * (reply.status < 400)))
            if rule.written.source == "document":
                reading = await asyncio.to_thread(
                    read_page,
                    body,
                    address.key,
                    charset=reply.charset,
                    headers=reply.headers.items(),
                    now=seen.asked_at,
                )
                return replace(seen, values=values_in_record(rule, reading.record))
            if len(body) > _READ_INLINE:
                return replace(seen, values=await asyncio.to_thread(values_in_reply, rule, body))
            return replace(seen, values=values_in_reply(rule, body))
        except Unusable as error:
            return replace(seen, error=str(error), gone=isinstance(error, Absent))
        except Unreachable as error:
            return replace(seen, error=origin.in_words(error), struggling=True)


class BatchProber:
    """Makes a pass's calls to one endpoint. It spaces them out, and asks once for URLs that make the same request."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._slots = asyncio.Semaphore(CALLS_AT_ONCE)
        self._under_way: dict[_SharedCall, asyncio.Event] = {}
        self._recent: OrderedDict[_SharedCall, Observation] = OrderedDict()
        self._recent_bytes = 0
        self._struggles = 0
        self._backed_off_at = 0.0

    async def probe(
        self, router: Router, asks: Sequence[tuple[Address, Rule]], spacing: float, horizon: float
    ) -> list[ProbeResult]:
        """`horizon` identifies the pass. If the origin begins to struggle, the remaining URLs are left out."""
        # These cost far less in one go than each between two system calls, when the processor's caches are cold.
        remaining = enumerate([(address, rule, call_for(rule, address)) for address, rule in asks])
        began, results = time.monotonic(), []

        async def caller() -> None:
            for number, (address, rule, call) in remaining:
                if (early := began + number * spacing - time.monotonic()) > _SHORTEST_SLEEP:
                    await asyncio.sleep(early)
                async with self._slots:
                    if self._backed_off_at > began:
                        return
                    seen = await self._observe(router, horizon, address, rule, call)
                    results.append(ProbeResult(address, rule, seen))

        await asyncio.gather(*(caller() for _ in asks[:CALLS_AT_ONCE]))
        return results

    async def _observe(
        self, router: Router, horizon: float, address: Address, rule: Rule, call: Call | None
    ) -> Observation:
        shared = horizon, router, rule.label, call.signature if call else ""
        while answered := self._under_way.get(shared):
            await answered.wait()
        if seen := self._recent.get(shared):
            # One failed call is one sign of a struggle, however many URLs share it.
            return replace(seen, struggling=False) if seen.struggling else seen
        self._under_way[shared] = asyncio.Event()
        try:
            seen = await self._prober.ask(router, address, rule, call)
        finally:
            self._under_way.pop(shared).set()
        self._recent[shared] = seen
        self._recent_bytes += _size(seen)
        while self._recent_bytes > _REMEMBERED_BYTES:
            self._recent_bytes -= _size(self._recent.popitem(last=False)[1])
        self._struggles = self._struggles + 1 if seen.struggling else 0
        if seen.retry_after or self._struggles >= MOST_STRUGGLES:
            self._backed_off_at, self._struggles = time.monotonic(), 0
        return seen


def _size(seen: Observation) -> int:
    return _OVERHEAD_BYTES + sum(map(len, seen.values.values()))


def call_for(rule: Rule, address: Address) -> Call | None:
    """Returns None if a capture from the URL would steer the call to another path."""
    request, found = rule.written.request, rule.written.path_pattern.search(address.path)
    assert found
    if request is None:
        return Call(address.key, "GET", None, urls.digest(f"{rule.fingerprint} {address.key}"))
    url = CAPTURE.sub(lambda mark: quote(unquote_to_bytes(found[int(mark[1])] or ""), safe=""), request.url_template)
    if len(_DOT_SEGMENT.findall(url.partition("?")[0])) > len(_DOT_SEGMENT.findall(request.url_template)):
        return None
    body = None if request.body is None else encode_sorted(_filled(request.body, found))
    method = request.method or ("POST" if body else "GET")
    return Call(url, method, body, urls.digest(f"{rule.fingerprint} {method} {url} {body!r}"))


def _filled(template: JsonValue, found: re.Match[str]) -> JsonValue:
    if isinstance(template, dict):
        return {name: _filled(value, found) for name, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, found) for value in template]
    if not isinstance(template, str):
        return template

    def capture(mark: re.Match[str]) -> str:
        text = unquote(found[int(mark[1])] or "")
        # Inside a longer string, which may be a query, punctuation could end a literal.
        return text if mark[0] == template else _ASCII.sub(lambda plain: quote(plain[0], safe=""), text)

    return CAPTURE.sub(capture, template)


def _headers(router: Router, address: Address, rule: Rule, call: Call) -> CIMultiDict[str]:
    if rule.written.source == "document":
        agent = origin.user_agent(router.settings.devices[0])
        return CIMultiDict(origin.page_headers(address.route) | origin.CHECK_HEADERS | {"User-Agent": agent})
    headers = CIMultiDict({"Accept": "application/json"} | ({"Content-Type": "application/json"} if call.body else {}))
    headers.update(origin.CHECK_HEADERS)
    headers.update(rule.headers)
    return headers


def values_in_reply(rule: Rule, body: bytes) -> dict[str, str]:
    try:
        data = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
        if (fail_when := rule.written.fail_when) and value_at(fail_when, data) not in (None, False, "", [], {}):
            raise Unusable(f"the reply has a value at `{fail_when.text}`")
        return _as_json({path.text: value_at(path, data) for path in rule.written.extract.values()})
    except (ValueError, RecursionError):
        is_html = body.lstrip()[:1] == b"<"
        raise Unusable("the reply is HTML, not JSON" if is_html else "the reply is not JSON") from None


def values_in_record(rule: Rule, record: Record) -> dict[str, str]:
    return _as_json({fact: fact_of(record, fact) for fact in rule.slots})


def value_at(path: Path, data: object) -> object:
    value = _follow(data, path.steps, path.columns)
    return value if path.ceiling is None else _capped_rows(value, path.steps.count(None), path)


def _follow(node: object, steps: Sequence[Step], columns: Sequence[Sequence[str]] = ()) -> object:
    for taken, step in enumerate(steps, 1):
        if isinstance(step, str):
            node = node.get(step) if isinstance(node, dict) else None
        elif not isinstance(node, list):
            return None
        elif step is None:
            return sorted([_follow(item, steps[taken:], columns) for item in node], key=encode_sorted)
        else:
            node = node[step] if step < len(node) else None
    return [_follow(node, column) for column in columns] if columns else node


def _as_json(values: dict[str, object]) -> dict[str, str]:
    if all(map(_is_all_null, values.values())):
        raise Absent("every slot is null")
    return {path: canonical_json(value) for path, value in values.items()}


def _is_all_null(value: object) -> bool:
    """When a reply has changed its shape, `[*]` gives a list of nothing but nulls."""
    return value is None or (isinstance(value, list) and bool(value) and all(map(_is_all_null, value)))


def _capped_rows(value: object, depth: int, path: Path) -> object:
    """Writes all numbers above the path's ceiling alike."""
    if isinstance(value, list) and depth:
        # The rows were sorted by the numbers that are now hidden, and their order must not give those away.
        rows = [_capped_rows(row, depth - 1, path) for row in value]
        return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))
    if isinstance(value, list) and path.columns:
        # The earlier positions name the row, and a SKU may be a number too.
        return [*value[:-1], _capped(value[-1], path)]
    return _capped(value, path)


def _capped(value: object, path: Path) -> object:
    if isinstance(value, list):
        return [_capped(item, path) for item in value]
    if isinstance(value, dict):
        return {name: _capped(item, path) for name, item in value.items()}
    if not _QUANTITY.fullmatch(str(value)):
        return value
    number = float(str(value))
    if number > (path.ceiling or 0) or (path.or_zero and not number):
        return f">{path.ceiling}" + " or 0" * path.or_zero
    return value
