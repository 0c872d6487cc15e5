"""Brings the stored answers of inputs up to date, within each host's rate, and learns what is volatile or a ticker."""

import asyncio
import secrets
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from truepage.checking.inputs import answers, flapping, mentions, noise, requests, storage, volatile
from truepage.checking.inputs.answers import MEMBERS, ORDER, VALIDATOR, Answer
from truepage.checking.inputs.asking import Asker, Reply
from truepage.checking.inputs.decision import Input, InputState
from truepage.checking.inputs.lessons import ENOUGH, Lessons
from truepage.checking.inputs.storage import INPUTS
from truepage.checking.pacing import Pacer, pace_of
from truepage.db import nodes
from truepage.db.rate_limits import CallRate
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.metrics.declared import INPUT_CALLS
from truepage.model import urls
from truepage.model.routes import Router
from truepage.model.structs import replace

_REMEMBERED = 5000
_STORED_AT_ONCE = 200
_SIBLINGS = 3
_MOST_VOLATILE = 100


class Asked(NamedTuple):
    input: Input
    reply: Reply
    looks: Sequence[Answer] = ()
    """If it was asked more than once, these are all its answers. The last is the reply's."""
    mass_gone: bool = False


class _Known(NamedTuple):
    input: Input
    lessons: Lessons
    answer: Answer | None


class Refresher:
    def __init__(self, store: Store, asker: Asker) -> None:
        self._store = store
        self._asker = asker
        self._under_way: defaultdict[str, dict[str, asyncio.Event]] = defaultdict(dict)
        """It is kept for each source, since a pass may wait long for the rate, and must hold up no other check."""
        self._asked_at: OrderedDict[str, float] = OrderedDict()
        self._pacer = Pacer(store)

    async def refresh(
        self,
        router: Router,
        ids: Sequence[str],
        since: float,
        source: str,
        *,
        prepaid: Counter[str] | None = None,
        retry_before: float = 0,
        dry_run: bool = False,
    ) -> set[str]:
        """Asks those inputs that nobody has asked since then, and returns those whose host struggles.

        `prepaid` are the calls that have already been taken from each host's rate. An input whose last call failed
        before `retry_before` is asked too.
        """
        struggling, prepaid, under_way = set(), Counter(prepaid), self._under_way[source]
        for start in range(0, len(ids), _STORED_AT_ONCE):
            left = ids[start : start + _STORED_AT_ONCE]
            while left:
                # Those that another check is asking come last, so that they hold up no other call.
                taken = {one: under_way[one] for one in left if one in under_way}
                own = [one for one in left if one not in taken]
                asked = await self._refresh(router, own, since, retry_before, source, prepaid, dry_run)
                struggling |= {one.input.id for one in asked if one.reply.struggling}
                for done in taken.values():
                    await done.wait()
                left = list(taken)
        return struggling

    async def _refresh(
        self,
        router: Router,
        ids: Sequence[str],
        since: float,
        retry_before: float,
        source: str,
        prepaid: Counter[str],
        dry_run: bool,
    ) -> list[Asked]:
        under_way = self._under_way[source]
        wanted, done = [one for one in ids if self._asked_at.get(one, 0) < max(since, retry_before)], asyncio.Event()
        under_way |= dict.fromkeys(wanted, done)
        try:
            read = partial(_not_asked_since, ids=wanted, since=since, retry_before=retry_before)
            known = await self._store.read(read) if wanted else []
            self._asked_at |= dict.fromkeys(set(wanted) - {one.input.id for one in known}, since)
            if asked := await self._ask_all(router, known, source, prepaid):
                await self._store.write_with_retry(
                    partial(store_answers, router=router, asked=asked, source=source, dry_run=dry_run)
                )
            for one in asked:
                self._asked_at[one.input.id] = one.reply.asked_at
            while len(self._asked_at) > _REMEMBERED:
                self._asked_at.popitem(last=False)
            return asked
        finally:
            for name in wanted:
                del under_way[name]
            done.set()

    async def _ask_all(self, router: Router, known: list[_Known], source: str, prepaid: Counter[str]) -> list[Asked]:
        slots = asyncio.Semaphore(pace_of(source).at_once)
        by_host, tasks = defaultdict[str, list[_Known]](list), list[asyncio.Task[Asked]]()
        for one in known:
            if may_be_asked(router, one.input):
                by_host[_host(one.input)].append(one)

        async def ask(one: _Known) -> Asked:
            async with slots:
                return await self._ask(router, one, source)

        async def start_at_its_rate(host: str, waiting: list[_Known]) -> None:
            allowed = min(prepaid[host], len(waiting))
            prepaid[host] -= allowed
            while waiting and (allowed := allowed or await self._pacer.take(router, host, len(waiting), source)):
                tasks.extend(group.create_task(ask(one)) for one in waiting[:allowed])
                waiting, allowed = waiting[allowed:], 0

        try:
            async with asyncio.TaskGroup() as group:
                for host, waiting in by_host.items():
                    group.create_task(start_at_its_rate(host, waiting))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]

    async def _ask(self, router: Router, known: _Known, source: str) -> Asked:
        one, lessons, earlier = known
        by_bytes = not (earlier and VALIDATOR in earlier.values)
        reply = await self._call(router, one, one.state.validators if earlier else {}, by_bytes)
        if not (earlier and reply.answer) or reply.answer.failed or earlier.failed:
            return Asked(one, reply)
        if reply.answer.gone and not earlier.gone:
            return Asked(one, reply, mass_gone=await self._siblings_are_gone(router, one, source))
        changes, is_code = answers.changes(earlier, reply.answer), one.request.is_code
        if not changes or not (is_code or volatile.needs_a_second_look(changes, lessons)):
            return Asked(one, reply)
        looks = [reply.answer]
        while len(looks) < ENOUGH and await self._pacer.take(router, _host(one), 1, source):
            again = await self._call(router, one, {}, by_bytes)
            if not again.answer or again.answer.failed or again.answer.gone != looks[0].gone:
                return Asked(one, replace(again, answer=None, error="its change did not hold") if is_code else reply)
            looks.append(again.answer)
            reply, moving = again, answers.changes(looks[-2], looks[-1])
            if is_code and moving:
                return Asked(one, replace(again, answer=None, error="it differs from one call to the next"), looks)
            if not volatile.needs_a_second_look(moving, lessons):
                break
        # A document is one page's own, so in doubt that page can be rendered.
        if one.request.kind == "data" and volatile.cannot_be_compared(looks):
            return Asked(one, replace(reply, answer=None, error="it differs at every call"))
        return Asked(one, reply, looks if len(looks) > 1 else ())

    async def _call(self, router: Router, one: Input, validators: dict[str, str], by_bytes: bool = True) -> Reply:
        request = one.request
        if request.kind == "build":
            # Any page of the group will do, and a second look asks another.
            keys = await self._store.read(partial(_a_user, input_id=one.id))
            request, validators = replace(request, url=keys[0] if keys else request.url), {}
        reply = await self._asker.ask(router, request, validators, by_bytes=by_bytes)
        INPUT_CALLS.add(request.kind, "failed" if reply.error else "answered" if reply.answer else "not-modified")
        return reply

    async def _siblings_are_gone(self, router: Router, one: Input, source: str) -> bool:
        """When most of an endpoint's requests find nothing, it is the endpoint that has gone and not the pages."""
        siblings = await self._store.read(partial(_siblings, one=one))
        replies = [
            await self._call(router, sibling, {})
            for sibling in siblings
            if await self._pacer.take(router, _host(one), 1, source)
        ]
        return 2 * sum(not reply.answer or reply.answer.gone for reply in replies) > len(replies)


def _host(one: Input) -> str:
    url = urls.parse(one.request.url)
    return url.origin if url else one.request.site


def may_be_asked(router: Router, one: Input) -> bool:
    return not urls.matches_any(router.settings.change_probe.inputs.exclude, one.request.url)


async def calls_needed(
    session: Session, router: Router, ids: Sequence[str], since: float, retry_before: float = 0
) -> Counter[str]:
    """Returns how many calls `refresh` would make to each host, but for hosts that have asked for a pause."""
    unasked = await _unasked(session, ids, since, retry_before)
    calls = Counter(_host(one) for one in unasked if may_be_asked(router, one))
    paused = [host for host in calls if await CallRate(session, router, host).backs_off_until()]
    return Counter({host: count for host, count in calls.items() if host not in paused})


async def _unasked(session: Session, ids: Sequence[str], since: float, retry_before: float) -> list[Input]:
    return [
        one
        for one in (await storage.inputs(session, ids)).values()
        if (last := max(one.state.asked_at, one.state.failed_at)) < since
        or (last < retry_before and await _has_failed(session, one))
    ]


async def _has_failed(session: Session, one: Input) -> bool:
    """An error such as a 403 is stored as an answer."""
    if one.state.error:
        return True
    answer = await storage.answer_of(session, one.id, one.state.version)
    return bool(answer and answer.failed)


async def _not_asked_since(session: Session, ids: Sequence[str], since: float, retry_before: float) -> list[_Known]:
    wanted = await _unasked(session, ids, since, retry_before)
    lessons = await storage.lessons(session, (one.endpoint for one in wanted))
    return [
        _Known(
            one,
            volatile.for_input(lessons.get(one.endpoint, Lessons()), one.state.volatile),
            await storage.answer_of(session, one.id, one.state.version),
        )
        for one in wanted
    ]


async def _a_user(session: Session, input_id: str) -> list[str]:
    keys = await session.column(str, "key_of_a_user", input_id=input_id, after=secrets.token_hex(4))
    return keys or await session.column(str, "key_of_a_user", input_id=input_id, after="")


async def _siblings(session: Session, one: Input) -> list[Input]:
    ids = await session.column(str, "inputs_of_endpoint", endpoint=one.endpoint, after=one.id, limit=_SIBLINGS)
    ids += await session.column(str, "inputs_of_endpoint", endpoint=one.endpoint, after="", limit=2 * _SIBLINGS)
    others = [other for other in dict.fromkeys(ids) if other[:-1] != one.id[:-1]][:_SIBLINGS]
    return list((await storage.inputs(session, others)).values())


async def store_answers(
    session: Session, router: Router, asked: Sequence[Asked], source: str, *, dry_run: bool
) -> None:
    learning = {one.input.endpoint for one in asked if one.reply.answer}
    lessons = await storage.lessons(session, learning)
    stored = await storage.inputs(session, (one.input.id for one in asked), lock=True)
    for one in sorted(asked, key=lambda one: (one.input.endpoint, one.input.id)):
        reply, current = one.reply, stored.get(one.input.id)
        if reply.struggling:
            await CallRate(session, router, _host(one.input)).slow_down(reply.asked_at, reply.retry_after)
        if current and one.looks and current.request.is_code:
            lessons[current.endpoint] = await _note_flips(session, current, one.looks)
        if current and reply.error:
            state = replace(current.state, error=reply.error, failed_at=session.now, struggled=reply.struggling)
            await storage.save_state(session, current, state)
        elif current and reply.asked_at >= current.state.asked_at:
            await _store_answer(session, current, one, lessons.get(current.endpoint, Lessons()), source, dry_run)


async def _note_flips(session: Session, one: Input, looks: Sequence[Answer]) -> Lessons:
    before = await storage.locked_lessons(session, one.endpoint)
    flips = before.flips
    for old, new in pairwise([one.state.version, *(noise.version(look, Lessons()) for look in looks)]):
        flips = flips if old == new else flapping.after_flip(flips, old, new, session.now)
    await storage.save_lessons(session, one.endpoint, before, after := replace(before, flips=flips))
    return after


async def _store_answer(
    session: Session, current: Input, asked: Asked, lessons: Lessons, source: str, dry_run: bool
) -> None:
    reply, before = asked.reply, current.state
    state = replace(before, asked_at=reply.asked_at, error=None, failed_at=0, validators=reply.validators)
    answer = reply.answer
    earlier = await storage.answer_of(session, current.id, before.version) if answer else None
    changes = answers.changes(earlier, answer) if earlier and answer else []
    disproved = volatile.disproved_by(lessons, earlier, changes) if earlier else set()
    is_usable = earlier and answer and not (earlier.failed or answer.failed)
    # A short list may come in the same order twice by chance, so its own proof stands.
    proved = {
        path for path in before.volatile if path not in disproved or path.endswith((ORDER, MEMBERS))
    } | volatile.in_looks(asked.looks)

    def learned(known: Lessons) -> tuple[Lessons, dict[str, int]]:
        if earlier and not is_usable:
            return known, before.streaks
        known = volatile.after_looks(known, earlier, asked.looks) if earlier and asked.looks else known
        return noise.after_growth(volatile.after_disproof(known, disproved), before.streaks, changes)

    # Every check of a large site comes here, so the endpoint's row is locked only when there is something to learn.
    if (after := learned(lessons))[0] != lessons:
        lessons = (await storage.lessons(session, [current.endpoint], lock=True)).get(current.endpoint, lessons)
        after = learned(lessons)
        await storage.save_lessons(session, current.endpoint, lessons, after[0])
        if after[0].lists(ORDER) != lessons.lists(ORDER):
            builds = requests.endpoint_id(requests.builds_label(current.request.site))
            site = await storage.locked_lessons(session, builds)
            await storage.save_lessons(session, builds, site, mentions.with_lists_of(site, [current.endpoint]))
    lessons = volatile.for_input(after[0], proved)
    state = replace(state, streaks=after[1], volatile=tuple(sorted(proved))[:_MOST_VOLATILE])
    has_changed = False
    if answer and (changes or not earlier):
        state = replace(state, version=noise.version(answer, lessons), mass_gone=asked.mass_gone)
        has_changed = not earlier or noise.version(earlier, lessons) != state.version
        await session.sql.rows("set_answer", input_id=current.id, version=state.version, data=answers.pack(answer))
    state = replace(state, is_flapping=flapping.involves(lessons.flips, state.version, session.now))
    if has_changed or (before.is_flapping and not state.is_flapping):
        state = replace(state, source=source, changed_at=session.now, is_unspread=True)
    if state.is_unspread and not dry_run:
        state = await _spread(session, current, state)
    await storage.save_state(session, current, state)


async def _spread(session: Session, one: Input, state: InputState) -> InputState:
    """Has the watcher carry the input's answer to its pages. The caller saves the state that this returns."""
    await session.sql.rows("spread_input", id=one.id, at=session.now)
    session.notify(INPUTS)
    if one.request.kind == "asset":
        await nodes.outdate_scripts(session)
    return replace(state, changed_at=session.now, is_unspread=False, spread_after=None)
