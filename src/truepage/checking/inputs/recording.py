"""Stores a render's inputs with its copy, and learns from how the render differs from the page's other copies.

`review` only reads, and does the slow work. `record` stores what it found, in the transaction that stores the render.
"""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from truepage.checking.inputs import answers, mentions, noise, storage
from truepage.checking.inputs.answers import Answer, Change, Value
from truepage.checking.inputs.capture import Capture, Captured
from truepage.checking.inputs.checker import checkable, judge_pages, store_check
from truepage.checking.inputs.decision import Input, InputState, dispute_of, sort_out
from truepage.checking.inputs.noise import Lessons
from truepage.checking.inputs.shown import Shown
from truepage.config.values import Device
from truepage.db.session import Session, as_json
from truepage.metrics.declared import AUDITS
from truepage.model import findings, schedule, urls
from truepage.model.findings import Outdated
from truepage.model.page import Agreement, Copy, Inputs, Page, Use
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace

AUDITS_OF_SKIPPED = 1 / 20
CHANGES_BY_ITSELF = "it has changed although none of its inputs did"
_LIKE_OTHERS = "pages like it have changed although none of their inputs did"
_PROOFS_AFTER_A_DEPLOY = 5
_NEVER_CHANGED = 1e9
_MOST_MENTIONED, _MOST_JUDGED_AT_ONCE = 100, 2000
_ASKED_AT_MOST_EVERY = 10


@dataclass
class Review:
    capture: Capture
    inputs: Inputs
    stored: dict[str, Input]
    build: str
    """A digest of the scripts and styles that the render used."""
    agreement: Agreement | None
    change_gap: float = _NEVER_CHANGED
    shares: bool = False
    """The render may serve the page's other device too."""
    updates: list[tuple[str, Callable[[Lessons], Lessons], bool]] = field(default_factory=list)
    """Each is an endpoint, a change of its lessons, and whether pages that relied on them are to be judged again."""
    audits: list[tuple[str, str]] = field(default_factory=list)


class _Difference(NamedTuple):
    """How a render differs from an earlier one."""

    same_page: bool
    same_requests: bool
    changes: list[tuple[Use, Change]]
    quiet: list[tuple[Use, Change]]
    old_answers: dict[str, Answer]
    old_shown: Shown

    @property
    def is_explained(self) -> bool:
        return bool(self.changes) or not self.same_requests


async def review(session: Session, router: Router, job: LeasedJob, capture: Capture) -> Review:
    page, device = await session.page(job.address), job.lease.device
    stored = await storage.inputs(session, (one.id for one in capture.inputs))
    endpoints = {
        one.id: stored[one.id].endpoint if one.id in stored else urls.digest(one.label)[:10] for one in capture.inputs
    }
    lessons = dict.fromkeys(endpoints.values(), Lessons()) | await storage.lessons(session, endpoints.values())
    uses = [
        Use(one.id, noise.version(one.answer, lessons[endpoints[one.id]], capture.shown), endpoints[one.id], one.own)
        for one in capture.inputs
    ]
    kinds = {one.request.kind: use for one, use in zip(capture.inputs, uses, strict=True)}
    scripts = [
        use.id[:-1] + use.version
        for one, use in zip(capture.inputs, uses, strict=True)
        if one.request.kind in ("asset", "build")
    ]
    inputs = Inputs(tuple(uses), kinds["build"].id if "build" in kinds else "", capture.unchecked)
    agreement = page.target.agreement if page.target else None
    found = Review(capture, inputs, stored, answers.digest(" ".join(sorted(scripts))), agreement)
    if "document" not in kinds:
        return found
    reviewer = _Reviewer(session, found, lessons, kinds["document"].endpoint, kinds["build"].endpoint, job.lease.at)
    if (old := checkable(page, device)) and not old.doubtful:
        await reviewer.learn_from(old)
    for other in router.settings.devices:
        if other != device and (copy := checkable(page, other)) and copy.inputs and not copy.inputs.borrowed:
            await reviewer.compare_devices(copy)
    reviewer.finish(ZoneInfo(job.address.route.timezone), router.settings.page.max_age)
    return found


class _Reviewer:
    def __init__(
        self, session: Session, found: Review, lessons: dict[str, Lessons], documents: str, builds: str, read_at: float
    ) -> None:
        self._session = session
        self._review = found
        self._lessons = lessons
        self._documents = documents
        self._builds = builds
        self._read_at = read_at
        self._captured = {one.id: one for one in found.capture.inputs}

    def _learn(self, endpoint: str, update: Callable[[Lessons], Lessons], *, recheck: bool = False) -> None:
        self._lessons[endpoint] = update(self._lessons[endpoint])
        self._review.updates.append((endpoint, update, recheck))

    async def _difference(self, old: Copy) -> _Difference:
        assert old.inputs
        session, shown, uses = self._session, await storage.shown_by(self._session, old), self._review.inputs.uses
        pairs = _paired(old.inputs.uses, uses)
        changes, quiet, old_answers, masked, listed = [], [], {}, [], list[Value]()
        for earlier, use in pairs:
            lessons, new = self._lessons[use.endpoint], self._captured[use.id].answer
            masked += noise.volatile_values(new, lessons, self._review.capture.shown)
            listed += noise.shuffled(new, lessons).values()
            answer = (
                new if earlier.version == use.version else await storage.answer_of(session, earlier.id, earlier.version)
            )
            old_answers[use.id] = answer or Answer({answers.STATUS: 0})
            may_show, ignored = sort_out(old_answers[use.id], new, lessons, shown, own=use.own, now=session.now)
            changes += [(use, change) for change in may_show]
            quiet += [(use, change) for change, kind in ignored.items() if kind == "quiet"]
            masked += [change.new for change, kind in ignored.items() if kind == "ticker"]
        same_requests = len(pairs) == len(uses) == len(old.inputs.uses)
        now_shown = self._review.capture.shown
        # A masked number may by chance be the same as one that has really come into view.
        has_appeared = any(
            now_shown.shows(one.new) and not (now_shown.shows_as_money(one.new) or shown.shows(one.new))
            for _, one in changes + quiet
            if isinstance(one.new, int | float) and one.old != answers.ABSENT
        )
        same_page = now_shown.same_as(shown, masked, listed) and not has_appeared
        return _Difference(same_page, same_requests, changes, quiet, old_answers, shown)

    async def learn_from(self, old: Copy) -> None:
        assert old.inputs
        found, difference = self._review, await self._difference(old)
        gap = self._read_at - old.read_at
        found.change_gap = gap if not difference.same_page else min(_NEVER_CHANGED, (old.change_gap or 0) + gap)
        was_found = old.is_wrong or old.trust.outdated_at is not None
        found.inputs = replace(found.inputs, mends=was_found and not difference.same_page)
        instant = old.inputs.instant if old.inputs.instant and old.inputs.instant.at <= self._read_at else None
        if instant and instant.endpoint in self._lessons and (difference.same_page or not difference.is_explained):
            effect = not difference.same_page
            self._learn(
                instant.endpoint, partial(noise.after_instant, path=instant.path, own=instant.own, had_an_effect=effect)
            )
        await self._note_disputes(old, difference)
        await self._follow_mentions(difference)
        if difference.same_page:
            for (endpoint, own), changes in _by_endpoint(self._of_data(difference.changes)).items():
                self._learn(endpoint, partial(noise.after_harmless, changes=changes, own=own))
        elif len(difference.changes) == 1 and difference.same_requests:
            [(use, change)] = difference.changes
            self._learn(use.endpoint, partial(noise.after_shown, change=change, own=use.own))
        if difference.is_explained or instant:
            if old.inputs.unchecked == CHANGES_BY_ITSELF and not difference.same_page:
                found.inputs = replace(found.inputs, unchecked=found.inputs.unchecked or CHANGES_BY_ITSELF)
        elif old.inputs.borrowed and not difference.same_page:
            self._devices_differ()
        else:
            self._audit(old.inputs, difference)

    async def _follow_mentions(self, difference: _Difference) -> None:
        uses = self._review.inputs.uses
        own = [
            use.endpoint for use in uses if noise.shuffled(self._captured[use.id].answer, self._lessons[use.endpoint])
        ]
        if not set(own) <= set(self._lessons[self._builds].shuffling):
            self._learn(self._builds, partial(mentions.with_lists_of, endpoints=own))
        if difference.same_page or not (endpoints := self._lessons[self._builds].shuffling):
            return
        digests = [
            digest
            for use, change in self._of_data(difference.changes)[:_MOST_MENTIONED]
            if isinstance(change.old, str) or difference.old_shown.shows_as_money(change.old)
            if difference.old_shown.shows(change.old)
            for digest in mentions.old_values(difference.old_answers[use.id], change)
        ]
        if not digests:
            return
        self._learn(self._builds, partial(mentions.after_replacing, digests=digests, at=self._read_at))
        for endpoint in endpoints:
            # The pages of a larger endpoint hear of it at their next check.
            if sum(await self._session.column(int, "total", name=f"endpoint {endpoint}")) <= _MOST_JUDGED_AT_ONCE:
                self._review.updates.append((endpoint, lambda lessons: lessons, True))

    def _of_data(self, changes: list[tuple[Use, Change]]) -> list[tuple[Use, Change]]:
        return [(use, one) for use, one in changes if self._captured[use.id].request.kind in ("data", "document")]

    def _audit(self, old: Inputs, difference: _Difference) -> None:
        """Nothing but noise has changed, so the page should be the same."""
        found, same = self._review, difference.same_page
        if not old.unchecked:
            found.audits.append(("ignored" if difference.quiet else "unchanged", "right" if same else "mistaken"))
        if difference.quiet and not same:
            for (endpoint, own), changes in _by_endpoint(difference.quiet).items():
                self._learn(endpoint, partial(noise.unlearned, changes=changes, own=own), recheck=True)
            return
        if old.unchecked in (None, _LIKE_OTHERS) and not found.capture.unchecked:
            self._learn(self._documents, partial(noise.after_audit, differed=not same))
        if not same:
            found.inputs = replace(found.inputs, unchecked=found.inputs.unchecked or CHANGES_BY_ITSELF)

    async def _note_disputes(self, old: Copy, difference: _Difference) -> None:
        """If the browser still gets what it got before, the check's answer is no reason to render again and again."""
        assert old.inputs
        uses, before = list(self._review.inputs.uses), {use.id: use for use in old.inputs.uses}
        for number, use in enumerate(uses):
            one, lessons = self._review.stored.get(use.id), self._lessons[use.endpoint]
            if not (
                one and use.id in before and one.state.version != use.version and one.state.asked_at < self._read_at
            ):
                continue
            if not (before[use.id].disputes or one.state.asked_at > old.read_at):
                continue
            if not (checked := await storage.answer_of(self._session, one.id, one.state.version)):
                continue
            sides = (difference.old_answers[use.id], self._captured[use.id].answer)
            shown, now = self._review.capture.shown, self._session.now
            then, still = (sort_out(side, checked, lessons, shown, own=use.own, now=now)[0] for side in sides)
            if still and dispute_of(still) == dispute_of(then):
                uses[number] = replace(use, dispute=dispute_of(still), disputes=before[use.id].disputes + 1)
        self._review.inputs = replace(self._review.inputs, uses=tuple(uses))

    async def compare_devices(self, other: Copy) -> None:
        found, difference = self._review, await self._difference(other)
        if difference.same_page and difference.same_requests:
            if found.agreement and found.agreement.build != found.build:
                self._learn(self._builds, partial(noise.after_proof, build=found.build, agreed=True))
            elif found.agreement:
                found.audits.append(("devices", "right"))
            found.agreement = Agreement(found.build)
        elif not difference.changes:
            self._devices_differ()
        elif not other.is_wrong and (other.trust.outdated_at or self._read_at) >= self._read_at:
            found.agreement = None

    def _devices_differ(self) -> None:
        found = self._review
        if found.agreement:
            found.audits.append(("devices", "mistaken"))
            if found.agreement.build != found.build:
                self._learn(self._builds, partial(noise.after_proof, build=found.build, agreed=False), recheck=True)
        found.agreement = None

    def finish(self, zone: ZoneInfo, max_age: float) -> None:
        found, now = self._review, self._session.now
        instants = [
            noise.next_instant(
                self._captured[use.id].answer, self._lessons[use.endpoint], use, zone, self._read_at, now, max_age
            )
            for use in found.inputs.uses
        ]
        unchecked = found.inputs.unchecked or (
            _LIKE_OTHERS if noise.stays_on_its_timer(self._lessons[self._documents]) else None
        )
        first = min(filter(None, instants), key=lambda instant: instant.at, default=None)
        found.inputs = replace(found.inputs, instant=first, unchecked=unchecked)
        proofs = self._lessons[self._builds].proofs.get(found.build, 0)
        is_proved = found.agreement and (found.agreement.build == found.build or proofs >= _PROOFS_AFTER_A_DEPLOY)
        found.shares = bool(is_proved) and random.random() >= AUDITS_OF_SKIPPED


def _paired(old: Iterable[Use], new: Iterable[Use]) -> list[tuple[Use, Use]]:
    """Pairs the same request on either device, and then requests that differ only in something like a cache-buster."""
    unpaired, pairs, rest = {use.id[:-1]: use for use in old}, [], []
    for use in new:
        pairs.append((earlier, use)) if (earlier := unpaired.pop(use.id[:-1], None)) else rest.append(use)
    for use in rest:
        if name := next((name for name, earlier in unpaired.items() if earlier.endpoint == use.endpoint), None):
            pairs.append((unpaired.pop(name), use))
    return pairs


def _by_endpoint(changes: Iterable[tuple[Use, Change]]) -> dict[tuple[str, bool], list[Change]]:
    grouped: dict[tuple[str, bool], list[Change]] = {}
    for use, change in changes:
        grouped.setdefault((use.endpoint, use.own), []).append(change)
    return grouped


def copy_for(found: Review, copy: Copy, *, borrowed: bool) -> Copy:
    on_a_sample = found.build if borrowed and found.agreement and found.agreement.build != found.build else ""
    return replace(
        copy, inputs=replace(found.inputs, borrowed=borrowed, sampled_build=on_a_sample), change_gap=found.change_gap
    )


async def record(
    session: Session, router: Router, job: LeasedJob, found: Review, devices: list[Device], *, learns: bool
) -> None:
    """Call this once the page has been put with its new copies, and before anything flushes the session."""
    page, changed_meanwhile = session.current(job.address.id), False
    for one, use in sorted(
        zip(found.capture.inputs, found.inputs.uses, strict=True), key=lambda pair: pair[1].endpoint
    ):
        await session.sql.rows("add_endpoint", id=use.endpoint, label=one.label)
    for endpoint, update, recheck in sorted(found.updates, key=lambda update: update[0]) if learns else ():
        before = (await storage.lessons(session, [endpoint], lock=True)).get(endpoint, Lessons())
        await storage.save_lessons(session, endpoint, before, update(before), recheck=recheck)
    stored = await storage.inputs(session, (use.id for use in found.inputs.uses))
    for one, use in sorted(zip(found.capture.inputs, found.inputs.uses, strict=True), key=lambda pair: pair[1].id):
        changed_meanwhile |= await _store_input(session, router, job, one, use, stored.get(use.id))
    for labels in found.audits if learns else ():
        session.after_commit(AUDITS.add, *labels)
    session.put(_scheduled(page, router, job, found, devices, session.now))
    if changed_meanwhile:
        await session.flush()
        [check] = await judge_pages(session, [job.address])
        await store_check(session, router, check, None)


async def _store_input(
    session: Session, router: Router, job: LeasedJob, one: Captured, use: Use, known: Input | None
) -> bool:
    """Returns whether a check has had another answer since the render began."""
    is_script, state = one.request.kind in ("asset", "build"), InputState(use.version, job.lease.at)
    if known is None:
        due_at = session.now + (router.settings.change_probe.deploy_check.interval or 0) if is_script else None
        row = {"id": use.id, "endpoint": use.endpoint, "request": as_json(one.request), "due_at": due_at}
        await session.sql.rows("add_input", version=use.version, state=as_json(state), **row)
    if not await session.sql.rows("has_answer", input_id=use.id, version=use.version):
        await session.sql.rows("add_answer", input_id=use.id, version=use.version, data=answers.pack(one.answer))
    if known is None or known.state.version == use.version or use.dispute:
        return False
    if known.state.asked_at >= job.lease.at:
        return True
    if not await session.sql.rows("another_user", input_id=use.id, url_id=job.address.id):
        known = (await storage.inputs(session, [use.id], lock=True)).get(use.id, known)
        if (kept := known.state).asked_at >= job.lease.at:
            return True
        await storage.save_state(session, known, replace(state, streaks=kept.streaks))
    else:
        # The render has seen a change that other pages may need to hear of. A check says whether it is noise.
        due_at = max(session.now, known.state.asked_at + _ASKED_AT_MOST_EVERY * bool(known.state.source))
        await session.sql.rows("bring_input_forward", id=use.id, due_at=due_at)
    return False


def _scheduled(page: Page, router: Router, job: LeasedJob, found: Review, devices: list[Device], now: float) -> Page:
    page = page.with_target(agreement=found.agreement, by_inputs=router.rule_for(job.address) is None)
    if instant := found.inputs.instant:
        page, _ = findings.apply(page, Outdated(devices=devices, since=instant.at), now)
    if disputes := max(use.disputes for use in found.inputs.uses) if found.inputs.uses else 0:
        # It may be a cache that lags, so the page is looked at again soon.
        retry_at = now + schedule.back_off(router.settings.render.retry_after, disputes - 1, job.address.route.interval)
        for device in devices:
            page = page.with_job(device, due_at=min(page.job(device).due_at, retry_at))
    return page
