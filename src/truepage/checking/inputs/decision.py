"""Decides what the latest answers to a copy's inputs say about the copy.

- It is *wrong* if a value that it shows has changed or gone, or if the request that names its page now finds nothing.
- It is *outdated* if anything else has changed that may show. So is a copy that shares a change with most of its site,
  unless that is the price of its own product.
- It is *confirmed* if every input has answered, and nothing has changed but noise.
- Otherwise an input has failed or can't be asked, and nothing is known.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from truepage.checking.inputs import answers, flapping, mentions, noise
from truepage.checking.inputs.answers import ABSENT, ASSETS, ORDER, STATUS, Answer, Change, Value, general
from truepage.checking.inputs.lessons import Lessons
from truepage.checking.inputs.noise import Noise
from truepage.checking.inputs.requests import Request, described, is_secret
from truepage.checking.inputs.shown import Shown, look_alike
from truepage.model.copy import Copy, Use
from truepage.model.findings import UNLEARNED
from truepage.model.structs import Frozen

_MOST_LISTED = 8
_IN_THE_FRAME = re.compile(r"body(?:>div(?::\d+)?)*>(?:header|nav|footer)\b")


class InputState(Frozen, frozen=True):
    """What asking an input has found so far."""

    version: str
    asked_at: float
    """When it last answered. At first, this is the time of the render that brought it."""
    failed_at: float = 0
    error: str | None = None
    struggled: bool = False
    """Its last failure was the host's trouble, which says nothing about the input."""
    validators: dict[str, str] = {}
    """The headers that make the next request a conditional one."""
    streaks: dict[str, int] = {}
    volatile: tuple[str, ...] = ()
    """The paths that it has proved to be volatile itself."""
    source: str = ""
    """Who found its last change."""
    changed_at: float = 0
    mass_gone: bool = False
    """It finds nothing, but neither do the endpoint's other requests."""
    is_flapping: bool = False
    """Its change is being held back, and has to be spread once it holds."""
    is_unspread: bool = False
    """A dry run saw its change, so the next real check has to spread it."""
    spread_after: str | None = None
    """The last page that its change has been carried to. It is "" once the most crawled have been reached."""


class Input(NamedTuple):
    id: str
    endpoint: str
    request: Request
    state: InputState


class Evidence(NamedTuple):
    """What is stored about one of a copy's inputs."""

    input: Input
    lessons: Lessons
    old: Answer | None = None
    new: Answer | None = None
    """The two answers are read only if their versions differ."""
    is_wide: bool = False
    """Most of the site's pages use it."""


class Verdict(NamedTuple):
    kind: Literal["confirmed", "unknown", "suspect", "outdated", "wrong"]
    at: float
    """When the origin was asked for the answer that decides it."""
    changed: dict[str, list[str]] = {}
    """The old and the new value at each place that has changed, as the timeline shows them."""
    fields: tuple[str, ...] = ()
    ignored: frozenset[Noise] = frozenset()
    error: str | None = None
    source: str | None = None
    """Who found the change, if there is one."""
    is_wide: bool = False
    has_unseen_prices: bool = False
    """It shows prices from a list that held other things when it was asked again."""
    endpoints: frozenset[str] = frozenset()
    """The endpoints at which a value that the copy shows has changed."""
    has_failed: bool = False
    """A call failed, so asking again may tell more."""

    @property
    def has_changed(self) -> bool:
        return self.kind not in ("confirmed", "unknown")


_WEIGHTS = {"confirmed": 0, "unknown": 1, "suspect": 2, "outdated": 3, "wrong": 4}


def judge(copy: Copy, evidence: Mapping[str, Evidence], shown: Shown, now: float) -> Verdict:
    assert copy.inputs
    builds = evidence[copy.inputs.build].lessons if copy.inputs.build in evidence else Lessons()
    verdicts = [_about(use, copy, evidence.get(use.id), builds, shown, now) for use in copy.inputs.uses]
    has_failed = any(
        verdict.has_failed or _last_call_failed(copy, evidence.get(use.id))
        for use, verdict in zip(copy.inputs.uses, verdicts, strict=True)
        if use.id != copy.inputs.build
    )
    # A page's own document says all that its build does, so the build need not have been asked to confirm it.
    verdicts = [
        verdict
        for use, verdict in zip(copy.inputs.uses, verdicts, strict=True)
        if use.id != copy.inputs.build or verdict.kind == "outdated"
    ]
    if copy.inputs.unchecked:
        verdicts.append(Verdict("unknown", now, error=copy.inputs.unchecked))
    kind = max((verdict.kind for verdict in verdicts), key=_WEIGHTS.__getitem__)
    deciding = [verdict for verdict in verdicts if verdict.kind == kind]
    changed = {place: values for verdict in deciding for place, values in verdict.changed.items()}
    ignored = frozenset(one for verdict in verdicts for one in verdict.ignored)
    at = (min if kind == "confirmed" else max)(verdict.at for verdict in deciding)
    has_unseen_prices = any(verdict.has_unseen_prices for verdict in verdicts)
    fields = tuple(dict.fromkeys(field for verdict in deciding for field in verdict.fields))
    listed = dict(list(changed.items())[:_MOST_LISTED])
    endpoints = frozenset(one for verdict in verdicts for one in verdict.endpoints)
    return deciding[0]._replace(
        at=at,
        changed=listed,
        fields=fields,
        ignored=ignored,
        has_unseen_prices=has_unseen_prices,
        endpoints=endpoints,
        has_failed=has_failed and kind != "wrong",
    )


def _last_call_failed(copy: Copy, evidence: Evidence | None) -> bool:
    return bool(evidence and evidence.input.state.error and evidence.input.state.failed_at >= copy.read_at)


def _about(use: Use, copy: Copy, evidence: Evidence | None, builds: Lessons, shown: Shown, now: float) -> Verdict:
    if evidence is None:
        return Verdict("unknown", now, error="an input is excluded, or no longer stored")
    (_, _, request, state), lessons, old, new, is_wide = evidence
    name = partial(described, request)
    assert copy.inputs
    if copy.read_at <= lessons.void_before or lessons.proofs.get(copy.inputs.sampled_build, 0) < 0:
        return Verdict("outdated", now, source=UNLEARNED, is_wide=True)
    unknown = Verdict("unknown", now, error=f"{name()}: {state.error}") if _last_call_failed(copy, evidence) else None
    if state.asked_at < copy.read_at or state.version == use.version:
        return unknown or Verdict("confirmed", max(state.asked_at, copy.read_at))
    if new and not old:
        return Verdict("outdated", state.asked_at, source=state.source, is_wide=is_wide)
    if not (old and new):
        return unknown or Verdict("unknown", now, error=f"{name()}: it has yet to be asked again")
    if new.failed and (not old.failed or old.values[STATUS] != new.values[STATUS]):
        said = f"answered {new.values[STATUS]}" if new.values[STATUS] != 200 else "reported an error"
        return unknown or Verdict("unknown", now, error=f"{name()}: it {said}", has_failed=True)
    roles = noise.Roles(old, shown, own=use.own)
    changes, ignored = sort_out(old, new, lessons, shown, roles, now)
    kinds = frozenset(ignored.values())
    if path := next(mentions.replaced_in(old, lessons, builds, shown, copy.read_at), None) if not changes else None:
        listed = {f"`{_last_step(path)}` in `{name()}`": [answers.as_text(old.values[path]), "another value"]}
        return Verdict("outdated", now, listed, source=state.source)
    if not changes:
        has_unseen_prices = any(one.new == ABSENT and shown.shows_as_money(one.old) for one in ignored)
        return unknown or Verdict("confirmed", state.asked_at, ignored=kinds, has_unseen_prices=has_unseen_prices)
    # After one dispute the value may simply have gone back, and a later change to the same value is a real one.
    if use.dispute == dispute_of(changes) and (use.disputes > 1 or state.changed_at <= copy.read_at):
        return Verdict("unknown", now, error=f"{name()}: a check gets another answer than the browser does")
    scripts = (answers.of_build(old), answers.of_build(new)) if request.kind == "document" else (old, new)
    was, became = (noise.version(one, Lessons()) for one in scripts) if request.kind != "data" else ("", "")
    if flapping.between((lessons if request.kind == "asset" else builds).flips, was, became, now):
        return Verdict("unknown", now, error=f"{name()}: it goes back and forth between versions")
    verdict = Verdict("outdated", state.asked_at, ignored=kinds, source=state.source, is_wide=is_wide)
    if new.gone and not old.gone and use.own:
        listed = {f"`status` in `{name()}`": [str(old.values[STATUS]), "not found"]}
        return verdict._replace(kind="suspect" if state.mass_gone else "wrong", changed=listed, fields=("status",))
    # All pages may load one catalogue, but only a product's own page stands or falls with its price.
    among = [
        one for one in changes if not is_wide or (roles.is_beside_the_pages_name(one) and shown.shows_as_money(one.old))
    ]
    proofs = _shown_changes(request, new, among, shown) if among and _is_comparable(request, old, new, changes) else []
    # A hidden stock of 30 may only look like the "30 days" in the footer, so a render has to tell.
    wrong = [
        one
        for one in proofs
        if shown.matters(one.old) or not noise.is_usually_quiet(one, lessons, role=roles.of(one), now=now)
    ]
    # GraphQL's own marker goes with the item that it is in, and tells a reader nothing.
    wrong = [one for one in wrong if not one.path.endswith("__typename")] or wrong
    wrong.sort(key=lambda one: not shown.shows_as_money(one.old))
    telling = wrong or [one for one in changes if not one.path.endswith(ORDER) and "[]" not in one[1:]] or changes
    listed = {f"`{_last_step(one.path)}` in `{name()}`": _in_words(one, shown) for one in telling[:_MOST_LISTED]}
    fields = tuple(dict.fromkeys(_last_step(one.path) for one in wrong))
    endpoints = frozenset([use.endpoint] if wrong else [])
    return verdict._replace(kind="wrong" if wrong else "outdated", changed=listed, fields=fields, endpoints=endpoints)


def sort_out(
    old: Answer, new: Answer, lessons: Lessons, shown: Shown, roles: noise.Roles, now: float
) -> tuple[list[Change], dict[Change, Noise]]:
    """Returns the changes that may show, and those that are noise."""
    found = {one: noise.noise_in(one, lessons, shown, role=roles.of(one), now=now) for one in answers.changes(old, new)}
    for change in [one for one, kind in found.items() if not kind and lessons.at(general(one.path)).volatile]:
        # A small number, such as a timing, may look like a price that the page has from elsewhere.
        if any(
            look_alike(change.old, value)
            for path, value in old.values.items()
            if path != change.path and value == new.values.get(path)
        ):
            found[change] = "volatile"
    return [one for one, kind in found.items() if not kind], {one: kind for one, kind in found.items() if kind}


def dispute_of(changes: Sequence[Change]) -> str:
    return answers.digest(repr(sorted((change.path, repr(change.new)) for change in changes)))


def _is_comparable(request: Request, old: Answer, new: Answer, changes: list[Change]) -> bool:
    """A maintenance page, a new deploy or an API in trouble says nothing about which of the old values still hold."""
    if request.kind not in ("data", "document") or any(change.path in (STATUS, ASSETS) for change in changes):
        return False
    lost = sum(change.new == ABSENT for change in changes)
    return 2 * lost <= len(old.values) or set(map(general, old.values)) <= set(map(general, new.values))


def _shown_changes(request: Request, new: Answer, changes: list[Change], shown: Shown) -> list[Change]:
    """Returns the changes that prove the copy wrong."""
    remaining: dict[Value, set[str]] = {}
    for path, value in new.values.items():
        remaining.setdefault(value, set()).add(path)

    def proves_wrong(change: Change) -> bool:
        # In a document, or in a list with no ids, a value may only have moved.
        may_move = request.kind == "document" or "=" not in change.path
        places = remaining.get(change.old, ()) if may_move else ()
        if any(request.kind == "document" or general(place) == general(change.path) for place in places):
            return False
        # Every page has the same header and footer, and a change in those must not withhold the whole site.
        if request.kind == "document" and _IN_THE_FRAME.match(change.path):
            return False
        # A number that has grown may prove to be a counter.
        return shown.matters(change.old) or (shown.shows(change.old) and not noise.has_grown(change))

    return [one for one in changes[:2000] if "#" not in one.path[-12:].rstrip("0123456789#") and proves_wrong(one)]


def _last_step(path: str) -> str:
    """Names a path briefly, and in a way that is the same for every page, since it labels a metric too."""
    return general(path).replace("[]", "").rpartition(".")[2].rpartition(">")[2].strip("#-")[:40] or "value"


def _in_words(change: Change, shown: Shown) -> list[str]:
    """A text that the page doesn't show may be its token, so only numbers and shown texts are quoted."""
    is_public = (
        not is_secret(change.path)
        and answers.as_text(change.old) != answers.as_text(change.new)
        and (shown.shows(change.old) or not any(isinstance(one, str) and one != ABSENT for one in change[1:]))
    )
    return [
        "nothing" if value == ABSENT else answers.as_text(value) if is_public else hidden
        for value, hidden in ((change.old, "one value"), (change.new, "another"))
    ]
