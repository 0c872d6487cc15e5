"""Writes a URL's timeline in plain sentences: its renders, what differed, and which crawler got which copy."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from truepage.admin import analytics, changes, history, labels, stored_html
from truepage.admin.history import ServeRecord
from truepage.admin.json_format import Json, instant
from truepage.config.settings import EVERY_ROUTE
from truepage.db.session import Session
from truepage.invalidation.scopes import timeline_id
from truepage.metrics.declared import TIMELINE_SKIPPED
from truepage.model.routes import Address
from truepage.rendering import advice
from truepage.serving import crawlers
from truepage.serving.access_counts import BORROWED

_SHOWN = 100
_EVENTS_READ = 500
_SAME_INSTANT = 1e-3
_UNLEARNED = "a lesson that was unlearned"
# Each kind of event has a tone and a sentence, which can name `by` and the event's own fields.
_EVENTS = {
    "audit": (
        "info",
        "A render was queued as an audit, to see whether the changes that were ignored really don't show.",
    ),
    "caught-up": ("good", "{by} saw a change that the page already showed."),
    "outdated": ("warn", "{by} found a change that may show, so the copy is outdated and a render was queued."),
    "held": ("warn", "A new render still differs from the site's data. It is served, and will be rendered again."),
    "pardon": ("good", "The copy is served again, because the comparison that withdrew it proved faulty."),
    "verified": ("good", "{by} found the copy right, so it is served again."),
    "unproven": ("info", "{by} could not show that the copy has all of the rule's values, so a render was queued."),
    "gone": ("warn", "{by} found no data for the page, so a render was queued."),
    "moved": ("warn", "{by} saw the product move."),
    "adopted": ("info", "{by} named this as the product's URL, so a render was queued."),
    "alive": ("warn", "{by} found that the page is back, so its stored 404 was deleted."),
    "unwanted": ("info", "The page was deleted, because no sitemap lists it and nobody had asked for it lately."),
    "forgotten": ("info", "An operator deleted the page from the store."),
    "cleared": ("warn", "A cache clear removed the page's copies."),
    "revalidate": ("info", "A new render was queued."),
    "invalidated": ("warn", "{by} withdrew every copy in the scope “{scope}”."),
    "invalidation-undone": ("info", "An invalidation of the scope “{scope}” was undone."),
}


class TimelinePart(NamedTuple):
    entries: list[Json]
    """The entries, with the latest first. Each has `at`, `kind`, `tone`, `text`, `lines` and its own details."""
    sampled: bool
    continues_before: float | None


async def of(session: Session, address: Address, before: float) -> TimelinePart:
    scopes = map(timeline_id, (EVERY_ROUTE, address.route.label))
    events = await history.events(session, [address.id, *scopes], before, _EVENTS_READ)
    # What was found later says whether a serve was wrong.
    known = events + await history.events(session, [address.id], session.now + 1, _EVENTS_READ)
    entries = [event | describe(event) for event in events[: _SHOWN + 1]]
    serves = await history.serves(session, address.id, before, _SHOWN + 1)
    kept = await stored_html.kept(session, {served.body for served in serves if served.body})
    entries += [_served(served, known) | _html(served, kept) for served in serves]
    entries.sort(key=lambda entry: -entry["at"])
    # Events of one transaction share an instant, and stay on one page.
    last = entries[_SHOWN - 1]["at"] if len(entries) > _SHOWN else None
    shown = [entry | {"at": instant(entry["at"])} for entry in entries if last is None or entry["at"] >= last]
    sampled = await analytics.read(session, analytics.SPANS["30d"], TIMELINE_SKIPPED.name)
    return TimelinePart(shown, bool(sampled), last)


def _entry(tone: str, text: str, lines: Sequence[str] = ()) -> Json:
    """Ends each line as a sentence, so that `truepage explain` can join them."""
    return {"tone": tone, "text": text, "lines": [line if line[-1] in ".!?" else f"{line}." for line in lines]}


def describe(event: Json) -> Json:
    kind, by = event["kind"], _capital(_source(event))
    if kind == "render":
        return _render(event)
    found = [line for path, values in event.get("changed", {}).items() for line in changes.at_the_site(path, *values)]
    match kind:
        case "trigger":
            differing = ", ".join(dict.fromkeys(map(labels.fact, event.get("differing", ()))))
            why = f"found that the page's {differing} differed from the site's" if differing else "reported a change"
            if _is_of_inputs(event):
                why = "found that something which the page shows had changed or gone"
            return _entry("bad", f"{by} {why}. The copy was withdrawn, to be rendered again.", found)
        case "outdated" if event.get("by") == _UNLEARNED:
            return _entry(
                "warn", "The copy relied on a lesson that was unlearned, so it is outdated. A render was queued."
            )
        case "served-wrong":
            span, right_at = labels.duration(event["at"] - event["rightAt"]), labels.moment(event["rightAt"])
            claim = "may have been wrong" if event["field"] == "unknown" else f"was wrong in its {_facts(event)}"
            what = f"The {event['device']} copy {claim}"
            return _entry("bad", f"{what} for up to {span}. It was last known to be right at {right_at}.")
        case "moved":
            lines = [f"Its URL changed from {event['was']} to {event['canonical']}"]
        case "invalidated" if "reason" in event:
            lines = [f"The reason was “{event['reason']}”"]
        case _:
            lines = found if kind in ("caught-up", "outdated", "gone") else []
    tone, sentence = _EVENTS.get(kind, ("info", f"{_capital(kind.replace('-', ' '))}."))
    return _entry(tone, sentence.format_map(event | {"by": by}), lines)


def _facts(served_wrong: Json) -> str:
    return labels.listed(dict.fromkeys(map(labels.fact, served_wrong.get("fields") or [served_wrong["field"]])))


def _is_of_inputs(event: Json) -> bool:
    return any(map(labels.is_in_an_input, event.get("changed", ())))


def _source(event: Json) -> str:
    return labels.SOURCES.get(by := str(event.get("by")), by)


def _render(event: Json) -> Json:
    outcome = labels.RENDERS.get(event["outcome"], str(event["outcome"]))
    tone = "bad" if "error" in event else "good" if event["outcome"] == "stored" else "warn"
    lines = changes.of_render(event) or ([f"It says: {event['says']}"] if "says" in event else [])
    if event.get("despite200"):
        lines = ["The site answered 200, but showed its not-found screen or had no data for the page."]
    if "error" in event:
        lines.append(advice.problem(event["error"]))
    if "destination" in event:
        lines.append(f"It points to {event['destination']}")
    lines += [f"truepage blocked {url} ({why})" for url, why in event.get("blocked", {}).items()]
    if other := event.get("sharedFrom"):
        text = f"The {other} render was stored for {event['device']} too, as both had been getting the same page."
        return _entry(tone, text, lines)
    verb = "" if outcome.startswith("failed") else "was "
    return _entry(tone, f"The {event['device']} render {verb}{outcome}.", lines)


def _served(served: ServeRecord, events: Sequence[Json]) -> Json:
    who = "An unknown crawler" if served.bot == "other" else crawlers.proper_name(served.bot)
    times = f", {labels.number(served.times)} times up to {labels.moment(served.last_at)}" if served.times > 1 else ""
    why_not = labels.NO_RENDER.get(served.detail, served.detail)
    given = labels.ANSWERS.get(served.detail, f"no prerendered page, as {why_not}")
    own = [event for event in events if event.get("device") == served.device]
    source = next((event for event in own if abs(event.get("readAt", 0) - served.read_at) < _SAME_INSTANT), {})
    if served.detail == "entity":
        given = "this page's copy, for another of the product's URLs"
    elif served.detail == BORROWED:
        given = labels.ANSWERS["entity"]
    elif served.detail in ("brief", "render"):
        given = labels.SKIPPED.get(source.get("outcome", ""), given)
    content = f"said: {source['says']}" if "says" in source else "was served"
    lines = [f"The copy of {labels.moment(served.read_at)} {content}"] if served.read_at else []
    found = next((event for event in own if served.read_at and _condemns(event, served)), None)
    if found:
        fact, when = _facts(found), labels.moment(found["at"])
        lines.append(f"Its {fact} may already have been wrong. That was found at {when}.")
    withdrawal = None if found else _unexplained_withdrawal(served, events)
    if withdrawal:
        when, by = labels.moment(withdrawal["at"]), _source(withdrawal)
        lines.append(f"That copy was withdrawn at {when}, when {by} reported a change, which may have come earlier.")
    details = {"device": served.device, "bot": served.bot, "detail": served.detail, "times": served.times}
    details |= {"lastAt": instant(served.last_at), "copyReadAt": instant(served.read_at), "maybeWrong": bool(found)}
    tone = "bad" if found else "warn" if withdrawal else "plain"
    entry = _entry(tone, f"{who} ({served.device}) was given {given}{times}.", lines)
    return {"at": served.first_at, "kind": "served", **details, **entry}


def _condemns(event: Json, served: ServeRecord) -> bool:
    if "copyReadAt" in event:
        return bool(abs(event["copyReadAt"] - served.read_at) < _SAME_INSTANT and served.last_at >= event["rightAt"])
    # Earlier releases named the copy only by when it was last known to be right.
    return bool(abs(event.get("rightAt", 0) - max(served.read_at, served.confirmed_at)) < _SAME_INSTANT)


def _html(served: ServeRecord, kept: set[str]) -> Json:
    """A serve that was recorded by an earlier release names no body."""
    if not served.read_at:
        return {"body": None, "html": None}
    return {"body": served.body, "html": "kept" if served.body in kept else "gone" if served.body else "unrecorded"}


def _unexplained_withdrawal(served: ServeRecord, events: Sequence[Json]) -> Json | None:
    """Finds a later withdrawal that can't say when the copy was last right, such as one by the webhook."""
    later = (event for event in events if served.read_at and event["at"] >= served.first_at)
    for event in sorted(later, key=itemgetter("at")):
        if event["kind"] == "trigger" and served.device in event.get("devices", [served.device]):
            return None if event.get("differing") or _is_of_inputs(event) else event
        if event.get("device") == served.device and event.get("readAt", 0) > served.read_at + _SAME_INSTANT:
            break
    return None


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
