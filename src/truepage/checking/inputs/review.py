"""Learns from how a render differs from the page's other copies. This only reads, and `recording` stores it."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from truepage.checking.inputs import answers, mentions, noise, storage, volatile
from truepage.checking.inputs.answers import ORDER, Answer, Change, Value
from truepage.checking.inputs.capture import Capture
from truepage.checking.inputs.checker import checkable
from truepage.checking.inputs.decision import Input, dispute_of, sort_out
from truepage.checking.inputs.lessons import Lessons, Role
from truepage.checking.inputs.requests import endpoint_id
from truepage.checking.inputs.shown import Shown
from truepage.db.session import Session
from truepage.model.copy import Copy, Inputs, Instant, Use
from truepage.model.page import Agreement
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace

AUDITS_OF_SKIPPED = 1 / 20
CHANGES_BY_ITSELF = "it has changed although none of its inputs did"
_LIKE_OTHERS = "pages like it have changed although none of their inputs did"
_OTHER_SCRIPTS = "it names other scripts or styles at every load"
_MOST_REBUILDS, _QUICK_SUCCESSION = 6, 300
_PROOFS_AFTER_A_DEPLOY = 5
_NEVER_CHANGED = 1e9
_MOST_LOOKED_FOR = 2000
_MOST_MENTIONED, _MOST_JUDGED_AT_ONCE = 100, 2000


@dataclass
class Review:
    capture: Capture
    inputs: Inputs
    stored: dict[str, Input]
    build: str
    """A digest of the scripts and styles that the render used."""
    agreement: Agreement | None
    change_gap: float = _NEVER_CHANGED
    replaces: set[str] = field(default_factory=set)
    """The inputs that the page's copies had."""
    shares: bool = False
    """The render may serve the page's other device too."""
    updates: list[tuple[str, Callable[[Lessons], Lessons], bool]] = field(default_factory=list)
    """Each is an endpoint, a change of its lessons, and whether pages that relied on them are to be judged again."""
    audits: list[tuple[str, str]] = field(default_factory=list)
    same_bodies: set[str | None] = field(default_factory=set)
    """The bodies of the page's copies that show what the render does, but for noise."""


class _Difference(NamedTuple):
    """How a render differs from an earlier one."""

    same_page: bool
    same_requests: bool
    changes: list[tuple[Use, Change]]
    quiet: list[tuple[Use, Change]]
    """The changes that a lesson excuses, but for volatile ones."""
    old_answers: dict[str, Answer]
    old_shown: Shown
    may_be_shuffled: bool
    """Other inputs of one of its endpoints are shuffled, and this one has yet to prove that it is."""

    @property
    def is_explained(self) -> bool:
        return bool(self.changes) or not self.same_requests or (self.may_be_shuffled and not self.same_page)


async def review(session: Session, router: Router, job: LeasedJob, capture: Capture) -> Review:
    page, device = await session.page(job.address), job.lease.device
    stored = await storage.inputs(session, (one.id for one in capture.inputs))
    endpoints = {
        one.id: stored[one.id].endpoint if one.id in stored else endpoint_id(one.label) for one in capture.inputs
    }
    lessons = dict.fromkeys(endpoints.values(), Lessons()) | await storage.lessons(session, endpoints.values())
    uses = [
        Use(
            one.id,
            noise.version(one.answer, _lessons_of(one.id, lessons[endpoints[one.id]], stored), capture.shown),
            endpoints[one.id],
            one.own,
        )
        for one in capture.inputs
    ]
    kinds = {one.request.kind: use for one, use in zip(capture.inputs, uses, strict=True)}
    scripts = [use.id[:-1] + use.version for one, use in zip(capture.inputs, uses, strict=True) if one.request.is_code]
    inputs = Inputs(tuple(uses), kinds["build"].id if "build" in kinds else "", capture.unchecked)
    agreement = page.target.agreement if page.target else None
    found = Review(capture, inputs, stored, answers.digest(" ".join(sorted(scripts))), agreement)
    found.replaces = {use.id for copy in page.copies.values() if copy.inputs for use in copy.inputs.uses}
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


def _lessons_of(input_id: str, lessons: Lessons, stored: dict[str, Input]) -> Lessons:
    return volatile.for_input(lessons, stored[input_id].state.volatile if input_id in stored else ())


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
        self._last_instant: Instant | None = None
        self._captured = {one.id: one for one in found.capture.inputs}

    def _lessons_of(self, use: Use) -> Lessons:
        return _lessons_of(use.id, self._lessons[use.endpoint], self._review.stored)

    def _learn(self, endpoint: str, update: Callable[[Lessons], Lessons], *, recheck: bool = False) -> None:
        self._lessons[endpoint] = update(self._lessons[endpoint])
        self._review.updates.append((endpoint, update, recheck))

    async def _difference(self, old: Copy) -> _Difference:
        assert old.inputs
        session, shown, uses = self._session, await storage.shown_by(self._session, old), self._review.inputs.uses
        pairs = _paired(old.inputs.uses, uses)
        changes, quiet, old_answers, masked, listed = [], [], {}, [], list[Value]()
        tickers = set[Change]()
        for earlier, use in pairs:
            lessons, new = self._lessons_of(use), self._captured[use.id].answer
            masked += noise.volatile_values(new, lessons, self._review.capture.shown)
            listed += noise.shuffled(new, lessons).values()
            answer = (
                new if earlier.version == use.version else await storage.answer_of(session, earlier.id, earlier.version)
            )
            old_answers[use.id] = answer or Answer({answers.STATUS: 0})
            roles = noise.Roles(old_answers[use.id], shown, own=use.own)
            may_show, ignored = sort_out(old_answers[use.id], new, lessons, shown, roles, session.now)
            changes += [(use, change) for change in may_show]
            quiet += [(use, change) for change, kind in ignored.items() if kind != "volatile"]
            tickers |= {change for change, kind in ignored.items() if kind == "ticker"}
        masked += [change.new for change in tickers]
        same_requests = len(pairs) == len(uses) == len(old.inputs.uses)
        now_shown = self._review.capture.shown
        # A masked number may by chance be the same as one that has really come into view.
        has_appeared = any(
            now_shown.shows(one.new) and not (now_shown.shows_as_money(one.new) or shown.shows(one.new))
            for _, one in changes + quiet
            if isinstance(one.new, int | float) and one.old != answers.ABSENT and one not in tickers
        )
        # A shuffled block may by chance hold what has changed beside it.
        has_gone = any(shown.shows(one.old) and not now_shown.shows(one.old) for _, one in changes[:_MOST_LOOKED_FOR])
        same_page = now_shown.same_as(shown, masked, listed) and not (has_appeared or has_gone)
        self._review.same_bodies |= {old.body} if same_page else set()
        unsure = any(self._lessons_of(use).lists(ORDER) != self._lessons[use.endpoint].lists(ORDER) for use in uses)
        return _Difference(same_page, same_requests, changes, quiet, old_answers, shown, unsure)

    async def learn_from(self, old: Copy) -> None:
        assert old.inputs
        found, difference = self._review, await self._difference(old)
        gap = self._read_at - old.read_at
        found.change_gap = gap if not difference.same_page else min(_NEVER_CHANGED, (old.change_gap or 0) + gap)
        was_found = old.is_wrong or old.trust.outdated_at is not None
        is_rebuilt = difference.same_page and old.inputs.build != found.inputs.build and gap < _QUICK_SUCCESSION
        rebuilds = old.inputs.rebuilds + 1 if is_rebuilt else 0
        found.inputs = replace(found.inputs, mends=was_found and not difference.same_page, rebuilds=rebuilds)
        self._last_instant = old.inputs.instant
        instant = old.inputs.instant if old.inputs.instant and old.inputs.instant.at <= self._read_at else None
        if instant and instant.endpoint in self._lessons and (difference.same_page or not difference.is_explained):
            effect = not difference.same_page
            self._learn(
                instant.endpoint,
                partial(
                    noise.after_instant, path=instant.path, role="own" if instant.own else "other", had_an_effect=effect
                ),
            )
        await self._note_disputes(old, difference)
        await self._follow_mentions(difference)
        self._learn_what_is_quiet(difference)
        if difference.is_explained or instant:
            if old.inputs.unchecked == CHANGES_BY_ITSELF and not difference.same_page:
                found.inputs = replace(found.inputs, unchecked=found.inputs.unchecked or CHANGES_BY_ITSELF)
        elif old.inputs.borrowed and not difference.same_page:
            self._devices_differ()
        else:
            self._audit(old.inputs, difference)

    def _learn_what_is_quiet(self, difference: _Difference) -> None:
        is_accounted_for = any(
            change.path == answers.ASSETS or difference.old_shown.shows(change.old) for _, change in difference.changes
        )
        for (use, role), changes in _by_role(self._of_data(difference.changes), difference).items():
            if difference.same_page:
                taught_by = answers.digest(use.id[:-1] + use.version)[:8]
                self._learn(
                    use.endpoint, partial(noise.after_harmless, changes=changes, role=role, taught_by=taught_by)
                )
                continue
            if len(difference.changes) == 1 and difference.same_requests:
                self._learn(use.endpoint, partial(noise.after_shown, change=changes[0], role=role))
            if not is_accounted_for:
                self._learn(use.endpoint, partial(noise.after_suspects, changes=changes, role=role))

    async def _follow_mentions(self, difference: _Difference) -> None:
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
            for (use, role), changes in _by_role(difference.quiet, difference).items():
                self._learn(use.endpoint, partial(noise.unlearned, changes=changes, role=role), recheck=True)
            return
        if old.unchecked in (None, _LIKE_OTHERS) and not found.capture.unchecked:
            self._learn(self._documents, partial(noise.after_audit, differed=not same))
        if not same:
            found.inputs = replace(found.inputs, unchecked=found.inputs.unchecked or CHANGES_BY_ITSELF)

    async def _note_disputes(self, old: Copy, difference: _Difference) -> None:
        """If the browser still gets what it got before, the check's answer is no reason to render again and again."""
        assert old.inputs
        uses = list(self._review.inputs.uses)
        # A request with a cache-buster is another input at each render, so the earlier one's check is what counts.
        before = {use.id: earlier for earlier, use in _paired(old.inputs.uses, uses)}
        stored = await storage.inputs(self._session, (earlier.id for earlier in before.values()))
        for number, use in enumerate(uses):
            one, lessons = stored.get(before[use.id].id) if use.id in before else None, self._lessons_of(use)
            if not (one and one.state.version != use.version and one.state.asked_at < self._read_at):
                continue
            if not (before[use.id].disputes or one.state.asked_at > old.read_at):
                continue
            if not (checked := await storage.answer_of(self._session, one.id, one.state.version)):
                continue
            sides = (difference.old_answers[use.id], self._captured[use.id].answer)
            shown, now = self._review.capture.shown, self._session.now
            then, still = (
                sort_out(side, checked, lessons, shown, noise.Roles(side, shown, own=use.own), now)[0] for side in sides
            )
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
        first = first and noise.put_off(first, self._last_instant, self._read_at)
        found.inputs = replace(found.inputs, instant=first, unchecked=unchecked)
        if found.inputs.rebuilds >= _MOST_REBUILDS:
            data = [one for one in found.capture.inputs if one.request.kind == "data"]
            uses = tuple(use for use in found.inputs.uses if self._captured[use.id].request.kind == "data")
            found.capture = found.capture._replace(inputs=data)
            found.inputs = replace(found.inputs, uses=uses, build="", unchecked=_OTHER_SCRIPTS)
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


def _by_role(changes: Iterable[tuple[Use, Change]], difference: _Difference) -> dict[tuple[Use, Role], list[Change]]:
    grouped, roles = dict[tuple[Use, Role], list[Change]](), dict[str, noise.Roles]()
    for use, change in changes:
        roles.setdefault(use.id, noise.Roles(difference.old_answers[use.id], difference.old_shown, own=use.own))
        grouped.setdefault((use, roles[use.id].of(change)), []).append(change)
    return grouped
