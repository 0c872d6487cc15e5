"""One transaction's work on pages. Every target and copy is written here, so the totals and the wake-ups follow."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence

from truepage.core import listing, schedule, urls
from truepage.core.conditions import condition
from truepage.core.pages import Copy, Page
from truepage.core.routes import Address
from truepage.store import rows
from truepage.store.database import Connection, as_json, id_list
from truepage.store.rows import Stored

WORK = "work"
"""Announced when something becomes due. A page's id is announced when a crawler's wait for it may be over."""

BATCH = 500
"""The most pages in one transaction of a bulk job, so that it never holds a lock for long."""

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
    "withdraw_spellings",
    "save_baseline",
    "label_baseline",
    "delete_baseline",
    "delete_unused_body",
    "insert_event",
)


class Session:
    def __init__(self, sql: Connection, *, locking: bool) -> None:
        self.sql = sql
        self.now = sql.now
        self._fetch = sql.locked if locking else sql.rows
        self._stored: dict[str, Stored] = {}
        self._staged: dict[str, Page] = {}
        self._bodies: dict[str, bytes] = {}
        self._writes: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
        self._totals: Counter[tuple[str, int]] = Counter()
        self._topics: set[str] = set()

    async def page(self, address: Address) -> Page:
        return (await self.pages([address]))[0]

    async def pages(self, addresses: Sequence[Address]) -> list[Page]:
        """One for each address; an empty one where nothing is stored."""
        await self._load(address.id for address in addresses)
        for address in addresses:
            if address.id not in self._stored:
                self._stored[address.id] = Stored(Page(address.id, address.key))
        return [self.current(address.id) for address in addresses]

    async def existing(self, ids: Iterable[str]) -> list[Page]:
        wanted = list(dict.fromkeys(ids))
        await self._load(wanted)
        return [self.current(url_id) for url_id in wanted if url_id in self._stored]

    def current(self, url_id: str) -> Page:
        """A page that this session has loaded, with what has been put since."""
        return self._staged.get(url_id) or self._stored[url_id].page

    async def _load(self, ids: Iterable[str]) -> None:
        if unknown := [url_id for url_id in ids if url_id not in self._stored]:
            listed = id_list(unknown)
            targets = await self._fetch("targets", ids=listed)
            copies = await self._fetch("copies", ids=listed)
            self._stored |= rows.stored_pages(targets, copies, await self.sql.rows("baselines", ids=listed))

    def put(self, page: Page) -> None:
        self._staged[page.id] = listing.without_strays(page) if page.target or page.copies else Page(page.id, page.key)

    def offer_body(self, body_hash: str, gzipped: bytes) -> None:
        """Stored only if a copy begins to refer to it."""
        self._bodies[body_hash] = gzipped

    def note(self, url_id: str, kind: str, **detail: object) -> None:
        """Adds an event to the URL's history."""
        stated = {name: value for name, value in detail.items() if value is not None}
        self._writes["insert_event"].append({"url_id": url_id, "at": self.now, "kind": kind, "detail": as_json(stated)})

    def count(self, name: str, change: int) -> None:
        """For rows that are not part of a page."""
        self._totals[f"count {name}", 0] += change

    def announce(self, topic: str) -> None:
        self._topics.add(topic)

    async def total(self, name: str) -> int:
        """One of the running counts, with this session's changes."""
        await self.flush()
        found = await self.sql.rows("total", name=f"count {name}")
        return int(found[0][0] if found else 0) + self._totals[f"count {name}", 0]

    async def contain(self, work: Callable[[], Awaitable[None]]) -> Exception | None:
        """Runs work whose fault must not cost the rest of the transaction. Returns the fault, with the work undone."""
        await self.flush()
        stored, totals = dict(self._stored), Counter(self._totals)
        await self.sql.script("SAVEPOINT contained")
        try:
            await work()
            await self.flush()
        except Exception as error:
            if self.sql.is_transient(error):
                raise
            await self.sql.script("ROLLBACK TO contained")
            self._stored, self._totals = stored, totals
            self._staged.clear()
            self._writes.clear()
            return error
        return None

    async def flush(self) -> None:
        for page in self._staged.values():
            place = schedule.position(page, self.now)
            lane, rank = (int(place.lane), float(place.rank)) if place else (None, None)
            after = Stored(page, lane, rank, condition(page))
            before, self._stored[page.id] = self._stored[page.id], after
            self._write_baseline(before.page, page)
            if self._write_target(before, after) | self._write_copies(before.page, page):
                rows.count(self._totals, before, -1)
                rows.count(self._totals, after, +1)
        self._staged.clear()
        for query in _WRITE_ORDER:
            await self.sql.each(query, self._writes.pop(query, ()))

    async def finish(self) -> None:
        await self.flush()
        # Last and in one order, since on PostgreSQL every writer queues for these rows.
        changes = [{"name": name, "bucket": bucket, "n": n} for (name, bucket), n in sorted(self._totals.items()) if n]
        await self.sql.each("add_total", changes)
        lowered = [{"name": name, "bucket": bucket} for (name, bucket), n in self._totals.items() if n < 0]
        await self.sql.each("drop_empty_total", lowered)
        await self.sql.announce(self._topics)

    def _write_target(self, before: Stored, after: Stored) -> bool:
        """Like `_write_copies`, returns whether more than a check's stamps changed."""
        old, new, moved = before.page.target, after.page.target, before[1:] != after[1:]
        if new == old and not moved:
            return False
        if new is None:
            self._writes["delete_target"].append({"id": after.page.id})
        elif old and not moved and new == old.but(checked_at=new.checked_at):
            self._writes["stamp_target"].append({"id": after.page.id, "checked_at": new.checked_at})
            return False
        else:
            query = "insert_target" if not old else "move_target" if rows.only_moved(before, after) else "update_target"
            self._writes[query].append(rows.target_row(after))
        if moved and after.rank is not None and after.rank <= self.now:
            self._topics.add(WORK)
        if old and any(turn.waiting for turn in old.turns.values()) and not (new and new.lease):
            self._topics.add(after.page.id)
        return True

    def _write_copies(self, before: Page, after: Page) -> bool:
        changed = False
        for device in before.copies | after.copies:
            old, new, row = before.copies.get(device), after.copies.get(device), {"url_id": after.id, "device": device}
            if new == old:
                continue
            if old and new and new == old.but(**(stamps := rows.stamps(new))):
                self._writes["stamp_copy"].append(stamps | row)
                continue
            changed = True
            if old and _is_withdrawn(old, new):
                named = {urls.document_id(after.key), old.canonical} - {None}
                self._writes["withdraw_spellings"] += [{"canonical": one, "now": self.now} for one in named]
            if new is None:
                self._writes["delete_copy"].append({**row})
            else:
                self._writes["update_copy" if old else "insert_copy"].append(rows.copy_row(after, device))
        if changed:
            was, now = ({copy.body for copy in page.copies.values() if copy.body} for page in (before, after))
            self._writes["insert_body"] += [{"hash": body, "data": self._bodies[body]} for body in now - was]
            self._writes["delete_unused_body"] += [{"hash": body} for body in was - now]
        return changed

    def _write_baseline(self, before: Page, after: Page) -> None:
        if after.baseline and after.baseline != before.baseline:
            self._writes["save_baseline"].append({"url_id": after.id, "state": as_json(after.baseline)})
            if not before.baseline or before.baseline.rule != after.baseline.rule:
                self._writes["label_baseline"].append({"url_id": after.id, "rule": after.baseline.rule})
        elif before.baseline and not after.baseline:
            self._writes["delete_baseline"].append({"url_id": after.id})


def _is_withdrawn(old: Copy, new: Copy | None) -> bool:
    """Whether a page has proved to differ from its copy, which goes for its brief copies under other URLs too."""
    return old.kind == "render" and (not new or new.body != old.body or new.wrong_at != old.wrong_at)
