"""Answers "are crawlers getting true pages?" in one sentence, which says yes only on evidence."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from truepage.admin.coverage import Coverage, Group
from truepage.admin.labels import counted, number, percent

_MOST_REASONS = 3
_MOST = 0.9
_FEW_FAILURES = 0.05


class Situation(NamedTuple):
    """Its counts are those of the period."""

    period: str
    coverage: Coverage
    checking: Literal["on", "off", "dry run"] = "on"
    no_renders: str | None = None
    """Why nothing is being rendered."""
    has_incident: bool = False
    held: int = 0
    requests: float = 0
    prerendered: float = 0
    fallbacks: float = 0
    wrong_serves: float = 0
    checks: float = 0
    failed_checks: float = 0
    sweep_failed: bool = False


class Headline(NamedTuple):
    tone: Literal["good", "info", "warn", "bad"]
    sentence: str


def of(situation: Situation) -> Headline:
    coverage, faults, doubts = situation.coverage, list(_faults(situation)), list(_doubts(situation))
    right = f"{_pages(coverage, 'right')} matched the site when checked in the last 24 hours"
    if not (coverage.pages or coverage.is_sampled):
        why = ["the site has an incident"] * situation.has_incident + [*filter(None, [situation.no_renders])]
        return _said("warn" if why else "info", "Crawlers are not getting rendered pages yet", ["none is stored", *why])
    if faults:
        return _said("bad", "Not all crawlers are getting true pages", faults + doubts)
    if not situation.prerendered:
        idle = f"no crawler has been given a rendered page in the last {situation.period}"
        return _said(
            "warn" if doubts or situation.requests else "info",
            "It is not known yet whether crawlers get true pages",
            [idle, *(doubts or [right])],
        )
    lapses = list(_lapses(situation))
    if doubts:
        return _said("warn", "Crawlers may not be getting true pages", doubts + lapses)
    if coverage.share("right") < _MOST:
        return _said(
            "warn" if lapses else "info", "It is not known yet whether all crawlers get true pages", [right, *lapses]
        )
    if lapses:
        return _said("warn", "Crawlers are mostly getting true pages", [right, *lapses])
    return _said("good", "Crawlers are getting true pages, as far as checks can tell", [right])


def _faults(situation: Situation) -> Iterator[str]:
    """Yields what is known to be wrong now."""
    if situation.coverage.pages["placeholder"]:
        yield f"{_pages(situation.coverage, 'placeholder')} had a placeholder such as “Loading…” in place of content"
    if situation.held:
        yield f"{counted(situation.held, 'page')} still differed from the site after a new render"
    if situation.checking == "dry run" and situation.wrong_serves:
        yield "copies that were found wrong are still served"


def _doubts(situation: Situation) -> Iterator[str]:
    """Yields what keeps truepage from knowing, or from mending what it finds."""
    if situation.has_incident:
        yield "the site has an incident, so its latest pages are not being stored"
    if situation.no_renders:
        yield f"{situation.no_renders}, so a page that changes is not replaced"
    if situation.coverage.share("withheld") > 1 - _MOST:
        yield f"{_pages(situation.coverage, 'withheld')} must be rendered again before being served"
    if situation.checking != "on":
        yield "checks are turned off" if situation.checking == "off" else "checks are in a dry run"
    elif situation.failed_checks > _FEW_FAILURES * situation.checks:
        failed = f"{number(situation.failed_checks)} of {counted(situation.checks, 'check')}"
        yield f"{failed} failed in the last {situation.period}"
    elif situation.sweep_failed:
        yield "the last sweep failed"
    if situation.coverage.share("doubtful") > 1 - _MOST:
        yield f"{_pages(situation.coverage, 'doubtful')} had errors when rendered"
    if situation.checking != "off" and situation.coverage.share("unchecked") > 1 - _MOST:
        yield f"nothing checks {_pages(situation.coverage, 'unchecked')}"


def _lapses(situation: Situation) -> Iterator[str]:
    """Yields what has gone wrong in the period."""
    lately = f"in the last {situation.period}"
    if situation.wrong_serves:
        yield f"a wrong copy was served at most {counted(situation.wrong_serves, 'time')} {lately}"
    if situation.fallbacks:
        yield f"{counted(situation.fallbacks, 'request')} got no rendered page {lately}"


def _pages(coverage: Coverage, group: Group) -> str:
    if coverage.is_sampled:
        return f"about {percent(coverage.share(group))} of the stored pages"
    return f"{number(coverage.pages[group])} of {counted(coverage.pages.total(), 'stored page')}"


def _said(tone: Literal["good", "info", "warn", "bad"], answer: str, reasons: list[str]) -> Headline:
    *others, last = reasons[:_MOST_REASONS]
    return Headline(tone, f"{answer}: {'; '.join([*others, f'and {last}' if others else last])}.")
