"""A URL's timeline: its renders, what differed, and which bot was given which copy, in plain sentences."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import msgspec

from truepage.admin import analytics, history, labels
from truepage.admin.history import Served
from truepage.admin.json_format import Json, instant
from truepage.config.settings import EVERY_ROUTE
from truepage.db.session import Session
from truepage.invalidation.scopes import timeline_id
from truepage.metrics.declared import TIMELINE_SKIPPED
from truepage.model.routes import Address

_SHOWN = 100
_EVENTS_READ = 500
_SAME_INSTANT = 1e-3


class Story(NamedTuple):
    entries: list[Json]
    """The latest first. Each has `at`, `kind`, `tone`, `text` and `lines`, and its own details."""
    sampled: bool
    continues_before: float | None


async def of(session: Session, address: Address, before: float) -> Story:
    scopes = map(timeline_id, (EVERY_ROUTE, address.route.label))
    events = await history.events(session, [address.id, *scopes], before, _EVENTS_READ)
    # What was found later says whether a serve was wrong.
    known = events + await history.events(session, [address.id], session.now + 1, _EVENTS_READ)
    entries = [event | _told(event) for event in events[: _SHOWN + 1]]
    entries += [_served(served, known) for served in await history.serves(session, address.id, before, _SHOWN + 1)]
    entries.sort(key=lambda entry: -entry["at"])
    # Events of one transaction share an instant, and stay on one page.
    last = entries[_SHOWN - 1]["at"] if len(entries) > _SHOWN else None
    shown = [entry | {"at": instant(entry["at"])} for entry in entries if last is None or entry["at"] >= last]
    sampled = await analytics.read(session, analytics.SPANS["30d"], TIMELINE_SKIPPED.name)
    return Story(shown, bool(sampled), last)


def _sentence(tone: str, text: str, lines: Sequence[str] = ()) -> Json:
    return {"tone": tone, "text": text, "lines": list(lines)}


def _told(event: Json) -> Json:
    by = labels.ASKERS.get(asker := str(event.get("by")), asker)
    changes = [
        _change(name, *values, encoded=event["kind"] != "render") for name, values in event.get("changed", {}).items()
    ]
    match event["kind"]:
        case "render":
            return _render(event, changes)
        case "trigger":
            differing = ", ".join(dict.fromkeys(map(labels.fact, event.get("differing", ()))))
            why = f"found that the page's {differing} differed from the site's" if differing else "reported a change"
            return _sentence("bad", f"{_capital(by)} {why}. The copy was withdrawn, to be rendered again.", changes)
        case "served-wrong":
            span = labels.duration(event["at"] - event["rightAt"])
            what = f"The {event['device']} copy was wrong in its {labels.fact(event['field'])}"
            return _sentence(
                "bad", f"{what} for up to {span}: it was last known right at {labels.moment(event['rightAt'])}."
            )
        case "caught-up":
            return _sentence("good", f"{_capital(by)} saw a change that the page already showed.", changes)
        case "held":
            return _sentence("warn", "A new render still differs from the site's data. It is served, and retried.")
        case "pardon":
            return _sentence("good", "The copy is served again: the comparison that withdrew it proved faulty.")
        case "verified":
            return _sentence("good", f"{_capital(by)} found the copy right, so it is served again.")
        case "unproven":
            why = "could not show that the copy has every value that the rule watches"
            return _sentence("info", f"{_capital(by)} {why}, so a new render was asked for.")
        case "gone":
            return _sentence("warn", f"{_capital(by)} found no data for the page, so a new render was asked for.")
        case "moved":
            return _sentence(
                "warn", f"{_capital(by)} saw the product move.", [f"{event['was']} → {event['canonical']}"]
            )
        case "adopted":
            return _sentence("info", f"{_capital(by)} named this as the product's URL, so it was filed for a render.")
        case "alive":
            return _sentence("warn", f"{_capital(by)} found the page back, and its stored 404 was dropped.")
        case "unwanted":
            return _sentence("info", "It was deleted, as no sitemap lists it and nobody had asked for it lately.")
        case "forgotten":
            return _sentence("info", "An operator deleted it from the store.")
        case "cleared":
            return _sentence("warn", "Its copies were removed by a cache clear.")
        case "revalidate":
            return _sentence("info", "A new render was asked for.")
        case "invalidated":
            reason = [event["reason"]] if "reason" in event else []
            return _sentence("warn", f"{_capital(by)} withdrew every copy in the scope “{event['scope']}”.", reason)
        case "invalidation-undone":
            return _sentence("info", f"The withdrawal of the scope “{event['scope']}” was undone.")
    return _sentence("info", f"{_capital(event['kind'].replace('-', ' '))}.")


def _render(event: Json, changes: list[str]) -> Json:
    outcome = labels.RENDERS.get(event["outcome"], event["outcome"])
    tone = "bad" if "error" in event else "good" if event["outcome"] == "stored" else "warn"
    lines = changes or [f"It says: {event['says']}"] if "says" in event else changes
    if event.get("despite200"):
        lines = ["The site answered 200, but showed its not-found screen or had no data for the page."]
    return _sentence(
        tone,
        f"Render for {event['device']} {outcome}.",
        [*lines, *(event[name] for name in ("error", "destination") if name in event)],
    )


def _change(name: str, old: object, new: object, *, encoded: bool) -> str:
    label = f"At the site, {name}" if encoded else _capital(labels.fact(name))
    return f"{label}: {' → '.join(labels.value(_decoded(side) if encoded else side) for side in (old, new))}"


def _decoded(text: object) -> object:
    """A slot's value is JSON, unless it was too long to keep whole."""
    try:
        return msgspec.json.decode(str(text))
    except ValueError:
        return text


def _served(served: Served, events: Sequence[Json]) -> Json:
    who = "An unknown crawler" if served.bot == "other" else _capital(served.bot)
    times = f", {labels.number(served.times)} times up to {labels.moment(served.last_at)}" if served.times > 1 else ""
    given = (
        labels.ANSWERS.get(served.detail)
        or f"no prerendered page, as {labels.NO_RENDER.get(served.detail, served.detail)}"
    )
    if served.detail == "entity":
        given = "this page's copy, for another of the product's URLs"
    own = [event for event in events if event.get("device") == served.device]
    source = next((event for event in own if abs(event.get("readAt", 0) - served.read_at) < _SAME_INSTANT), {})
    lines = []
    if served.read_at:
        lines.append(
            f"The copy of {labels.moment(served.read_at)}" + (f" said: {source['says']}" if "says" in source else ".")
        )
    right_at = max(served.read_at, served.confirmed_at)
    found = next(
        (event for event in own if served.read_at and abs(event.get("rightAt", 0) - right_at) < _SAME_INSTANT), None
    )
    if found:
        fact, when = labels.fact(found["field"]), labels.moment(found["at"])
        lines.append(f"Its {fact} may already have been wrong: that was found at {when}.")
    withdrawal = None if found else _unexplained_withdrawal(served, events)
    if withdrawal:
        when, by = labels.moment(withdrawal["at"]), labels.ASKERS.get(withdrawal["by"], withdrawal["by"])
        lines.append(f"That copy was withdrawn at {when}, when {by} reported a change, which may have come earlier.")
    details = {"device": served.device, "bot": served.bot, "detail": served.detail, "times": served.times}
    details |= {"lastAt": instant(served.last_at), "copyReadAt": instant(served.read_at), "maybeWrong": bool(found)}
    tone = "bad" if found else "warn" if withdrawal else "plain"
    sentence = _sentence(tone, f"{who} ({served.device}) was given {given}{times}.", lines)
    return {"at": served.first_at, "kind": "served", **details, **sentence}


def _unexplained_withdrawal(served: Served, events: Sequence[Json]) -> Json | None:
    """The webhook, or a slot with no field, condemns a copy without saying when it was last right."""
    later = sorted(
        (event for event in events if served.read_at and event["at"] >= served.first_at), key=itemgetter("at")
    )
    for event in later:
        if event["kind"] == "trigger" and served.device in event.get("devices", [served.device]):
            return None if event.get("differing") else event
        if event.get("device") == served.device and event.get("readAt", 0) > served.read_at + _SAME_INSTANT:
            break
    return None


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
