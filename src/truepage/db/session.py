"""A session is one transaction. It loads pages, lets decisions replace them, and writes the rows that differ.

Every target and copy is written here, so the running totals and the notifications always follow.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import lru_cache, partial
from types import GenericAlias
from typing import ParamSpec, TypeVar, cast

import msgspec
from msgspec import structs

from truepage.db import input_users, mapping, page_history, page_totals, wrong_serves
from truepage.db.database import Connection, Values
from truepage.db.json_values import as_json, id_list
from truepage.db.mapping import StoredPage, copy_row
from truepage.db.rows import CopyRow, TargetRow
from truepage.model import findings, schedule, urls
from truepage.model.events import Event, ServedWrong
from truepage.model.findings import Finding
from truepage.model.freshness import Cover, Patterns
from truepage.model.page import Baseline, Page
from truepage.model.routes import Address
from truepage.model.structs import replace

P = ParamSpec("P")
R = TypeVar("R")
WORK = "work"
"""This topic is notified when a render comes due. A page's id is notified when a wait for its render may be over."""
BATCH = 500
"""A bulk job puts at most this many pages in one transaction, so that it never holds a lock for long."""
_WRITE_ORDER = (
    "insert_body",
    "delete_target",
    "insert_target",
    "update_target",
    "move_target",
    "stamp_target",
    "delete_copy",
    "insert_copy",
    "update_copy",
    "stamp_copy",
    "withdraw_brief_copies",
    "hand_on_serves",
    "save_baseline",
    "label_baseline",
    "delete_baseline",
    "delete_unused_body",
    "insert_event",
)
_decode_baseline = msgspec.json.Decoder(Baseline).decode


class Session:
    def __init__(self, sql: Connection, *, locking: bool) -> None:
        self.sql = sql
        self.now = sql.now
        self.on_commit: list[partial[object]] = []
        self._locking = locking
        self._stored: dict[str, StoredPage] = {}
        self._staged: dict[str, Page] = {}
        self._bodies: dict[str, bytes] = {}
        self._events: list[tuple[str, Event]] = []
        self._writes: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
        self._totals: Counter[tuple[str, int]] = Counter()
        self._topics: set[str] = set()
        self._covers: list[Cover] | None = None

    async def fetch(self, row: type[R], query: str, /, *, lock: bool = False, **parameters: object) -> list[R]:
        """Returns a query's rows as typed ones. With `lock`, no other transaction can change them until this ends."""
        found = await (self.sql.locked if lock else self.sql.rows)(query, **parameters)
        return cast(list[R], msgspec.convert(found, GenericAlias(list, row), strict=False))

    async def column(self, kind: type[R], query: str, /, *, lock: bool = False, **parameters: object) -> list[R]:
        """Does the same for a query of one column, which must hold no NULL."""
        found = await (self.sql.locked if lock else self.sql.rows)(query, **parameters)
        return cast(list[R], msgspec.convert([value for (value,) in found], GenericAlias(list, kind), strict=False))

    async def look_up(self, query: str, key: str, value: str = "", device: str = "") -> Sequence[Values]:
        """Makes one of the reads in `lookups`, inside this transaction."""
        return await self.sql.rows(query, asked=as_json({key: value}), device=device)

    async def meta(self, name: str) -> str | None:
        """Returns one of the named values that all nodes share."""
        return next(iter(await self.column(str, "meta", name=name)), None)

    async def metas(self, *names: str) -> list[str | None]:
        found = dict(await self.fetch(tuple[str, str], "metas", names=id_list(names)))
        return [found.get(name) for name in names]

    async def locked_meta(self, name: str) -> str:
        """Returns "" if the value was never set."""
        while not (found := await self.column(str, "meta", lock=True, name=name)):
            await self.sql.rows("add_meta", name=name, value="")
        return found[0]

    async def set_meta(self, name: str, value: str) -> None:
        await self.sql.rows("set_meta", name=name, value=value)

    async def covers(self) -> list[Cover]:
        """Returns what the invalidations in force cover. They are read once, however many pages ask."""
        if self._covers is None:
            [(listed,)] = await self.fetch(tuple[str | None], "invalidation_covers")
            self._covers = decode_covers(listed) if listed else []
        return self._covers

    def forget_covers(self) -> None:
        """Call this after adding or removing an invalidation."""
        self._covers = None

    async def page(self, address: Address) -> Page:
        return (await self.pages([address]))[0]

    async def pages(self, addresses: Sequence[Address]) -> list[Page]:
        """Returns a page for each address. It is empty if nothing is stored."""
        await self._load(address.id for address in addresses)
        for address in addresses:
            if address.id not in self._stored:
                self._stored[address.id] = StoredPage(Page(address.id, address.key))
        return [self.current(address.id) for address in addresses]

    async def existing(self, ids: Iterable[str]) -> list[Page]:
        wanted = list(dict.fromkeys(ids))
        await self._load(wanted)
        return [self.current(url_id) for url_id in wanted if url_id in self._stored]

    async def selected(self, query: str, /, **parameters: object) -> list[Page]:
        """Returns the pages whose ids a query selects."""
        return await self.existing(url_id for (url_id,) in await self.sql.rows(query, **parameters))

    def current(self, url_id: str) -> Page:
        """Returns a page that this session has loaded, as it was last put."""
        return self._staged.get(url_id) or self._stored[url_id].page

    def put(self, page: Page, *events: Event) -> None:
        self._staged[page.id] = page.without_strays() if page.target or page.copies else Page(page.id, page.key)
        for event in events:
            self.record(page.id, event)

    def delete(self, page: Page, *events: Event) -> None:
        self.put(Page(page.id, page.key), *events)

    def apply(self, page: Page, finding: Finding) -> list[Event]:
        page, events = findings.apply(page, finding, self.now)
        self.put(page, *events)
        return events

    def record(self, url_id: str, event: Event) -> None:
        """Adds an event to the URL's timeline."""
        self._events.append((url_id, event))

    def offer_body(self, body_hash: str, gzipped: bytes) -> None:
        """The body is stored only if a copy begins to refer to it."""
        self._bodies[body_hash] = gzipped

    def count(self, name: str, change: int) -> None:
        """Changes the running total of rows that are no part of a page."""
        self._totals[f"count {name}", 0] += change

    async def total(self, name: str) -> int:
        """Returns a running total, with this session's changes."""
        await self.flush()
        return sum(await self.column(int, "total", name=f"count {name}")) + self._totals[f"count {name}", 0]

    def add_to_history_total(self, name: str, change: int) -> None:
        """Changes one of the running totals in `page_history`."""
        self._totals[name, 0] += change

    async def history_total(self, name: str) -> int:
        return sum(await self.column(int, "total", name=name)) + self._totals[name, 0]

    def notify(self, topic: str) -> None:
        self._topics.add(topic)

    def after_commit(self, call: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Metrics and log lines go through here, because a transaction may fail or run twice."""
        self.on_commit.append(partial(call, *args, **kwargs))

    async def in_savepoint(self, work: Callable[[], Awaitable[None]]) -> Exception | None:
        """Runs work whose fault must not cost the rest of the transaction. Returns the fault, with the work undone."""
        await self.flush()
        stored, totals, on_commit = dict(self._stored), Counter(self._totals), list(self.on_commit)
        await self.sql.script("SAVEPOINT contained")
        try:
            await work()
            await self.flush()
        except Exception as error:
            if self.sql.is_transient(error):
                raise
            await self.sql.script("ROLLBACK TO contained")
            self._stored, self._totals, self.on_commit = stored, totals, on_commit
            for pending in (self._staged, self._writes, self._events):
                pending.clear()
            return error
        # Until it is released, SQLite copies every page that is changed.
        await self.sql.script("RELEASE contained")
        return None

    async def flush(self) -> None:
        changed = []
        for page in self._staged.values():
            place = schedule.position(page, self.now)
            lane, rank = (int(place.lane), float(place.rank)) if place else (None, None)
            after = StoredPage(page, lane, rank, page.condition())
            before, self._stored[page.id] = self._stored[page.id], after
            self._write_baseline(before.page, page)
            if self._write_target(before, after) | self._write_copies(before.page, page):
                page_totals.add(self._totals, before, -1)
                page_totals.add(self._totals, after, +1)
                changed.append((before.page, page))
        self._staged.clear()
        if changed:
            for name, change in (await page_history.write(self.sql, changed)).items():
                self.add_to_history_total(name, change)
        await self._write_events()
        for query in _WRITE_ORDER:
            if rows := self._writes.pop(query, None):
                await self.sql.each(query, rows)
        if changed:
            await input_users.write(self.sql, changed)

    async def finish(self) -> None:
        await self.flush()
        # These come last and in one order, since on PostgreSQL every writer queues for them.
        if changes := [(*total, n) for total, n in sorted(self._totals.items()) if n]:
            totals = await self.sql.rows("add_totals", changes=as_json(changes))
            emptied = [{"name": name, "bucket": bucket} for name, bucket, n in totals if not n]
            await self.sql.each("drop_empty_total", emptied)
        await self.sql.notify(self._topics)

    async def _load(self, ids: Iterable[str]) -> None:
        if not (unknown := [url_id for url_id in ids if url_id not in self._stored]):
            return
        listed = id_list(unknown)
        targets = await self.fetch(TargetRow, "targets", lock=self._locking, ids=listed)
        copies = await self.fetch(CopyRow, "copies", lock=self._locking, ids=listed)
        if self._locking and copies and await wrong_serves.tally_set_aside(self.sql, listed):
            copies = await self.fetch(CopyRow, "copies", lock=True, ids=listed)
        baselines = {url_id: _decode_baseline(state) for url_id, state in await self.sql.rows("baselines", ids=listed)}
        for target in targets:
            page = Page(target.id, target.key, mapping.target_in(target), {}, baselines.get(target.id))
            self._stored[page.id] = StoredPage(page, target.lane, target.rank, target.condition)
        for copy in copies:
            if copy.url_id not in self._stored:
                self._stored[copy.url_id] = StoredPage(
                    Page(copy.url_id, copy.key, None, {}, baselines.get(copy.url_id))
                )
            self._stored[copy.url_id].page.copies[copy.device] = mapping.copy_in(copy)

    def _write_target(self, before: StoredPage, after: StoredPage) -> bool:
        """Returns whether more than the time of a check changed, as `_write_copies` does."""
        old, new, moved = before.page.target, after.page.target, before[1:] != after[1:]
        if new == old and not moved:
            return False
        if new is None:
            self._writes["delete_target"].append({"id": after.page.id})
        elif old and not moved and new == replace(old, checked_at=new.checked_at):
            self._writes["stamp_target"].append({"id": after.page.id, "checked_at": new.checked_at})
            return False
        else:
            only_moved = old and before.condition == after.condition and mapping.differs_only_in_jobs(old, new)
            query = "insert_target" if not old else "move_target" if only_moved else "update_target"
            self._writes[query].append(structs.asdict(mapping.target_row(after, new)))
        if moved and after.rank is not None and after.rank <= self.now:
            self._topics.add(WORK)
        if old and any(job.waiting for job in old.jobs.values()) and not (new and new.lease):
            self._topics.add(after.page.id)
        return True

    def _write_copies(self, before: Page, after: Page) -> bool:
        changed = False
        for device in before.copies | after.copies:
            old, new = before.copies.get(device), after.copies.get(device)
            if new == old:
                continue
            if old and new and mapping.was_only_checked(old, new):
                self._writes["stamp_copy"].append(mapping.check_columns(after.id, device, new))
                continue
            changed = True
            same_page = old and new and (new.body, new.trust.wrong_at) == (old.body, old.trust.wrong_at)
            if old and old.kind == "render" and not same_page:
                # Other URLs may have thousands of brief copies of this page, so one statement marks them all.
                named = {urls.document_id(after.key), old.claims.canonical} - {None}
                self._writes["withdraw_brief_copies"] += [{"canonical": one, "now": self.now} for one in named]
            if new is None:
                self._writes["delete_copy"].append({"url_id": after.id, "device": device})
            else:
                self._writes["update_copy" if old else "insert_copy"].append(structs.asdict(copy_row(after, device)))
        if changed:
            was, now = ({copy.body for copy in page.copies.values() if copy.body} for page in (before, after))
            self._writes["insert_body"] += [{"hash": body, "data": self._bodies[body]} for body in now - was]
            self._writes["delete_unused_body"] += [{"hash": body} for body in was - now]
            self._writes["hand_on_serves"] += wrong_serves.writes(before, after)
        return changed

    def _write_baseline(self, before: Page, after: Page) -> None:
        if after.baseline and after.baseline != before.baseline:
            self._writes["save_baseline"].append({"url_id": after.id, "state": as_json(after.baseline)})
            if not before.baseline or before.baseline.rule != after.baseline.rule:
                self._writes["label_baseline"].append({"url_id": after.id, "rule": after.baseline.rule})
        elif before.baseline and not after.baseline:
            self._writes["delete_baseline"].append({"url_id": after.id})

    async def _write_events(self) -> None:
        events, self._events = self._events, []
        for url_id, event in events:
            detail = msgspec.to_builtins(event)
            del detail["kind"]
            if isinstance(event, ServedWrong) and not (detail := await wrong_serves.count(self, url_id, event)):
                continue
            row = {"url_id": url_id, "at": self.now, "kind": event.kind, "detail": as_json(detail)}
            self._writes["insert_event"].append(row)


@lru_cache(4)
def decode_covers(listed: str) -> list[Cover]:
    rows = msgspec.json.decode(listed, type=list[tuple[str, bool, float, str]], strict=False)
    return [Cover(scope, lifts, at, msgspec.json.decode(paths, type=Patterns)) for scope, lifts, at, paths in rows]
