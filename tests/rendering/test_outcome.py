from dataclasses import replace

import pytest
from support.rig import GONE, NOINDEX, SITE, canonical, html, redirect, router_for

from truepage.extract.reader import read_page
from truepage.model.job import ContentSummary
from truepage.rendering.outcome import Background, assess, outcome_name
from truepage.rendering.snapshot import LoadError, NoSnapshot, Snapshot

ROUTER = router_for()
PRODUCT = '<script type="application/ld+json">{"@type": "Product", "name": "Kettle", "offers": {"price": 1}}</script>'


def outcome(snapshot, path="/men's", **known):
    address = ROUTER.locate(SITE + path)
    reading = read_page(snapshot.html, address.key) if isinstance(snapshot, Snapshot) and snapshot.html else None
    return outcome_name(assess(snapshot, reading, address, ROUTER, Background(**known)).outcome)


def troubled(snapshot, **changes):
    return replace(snapshot, load_errors=(LoadError("exception", "uncaught TypeError", 1),), **changes)


@pytest.mark.parametrize(
    ("snapshot", "known", "expected"),
    [
        (html(), {}, "stored"),
        (html(""), {}, "doubtful"),
        (NOINDEX, {"listed": True}, "noindex"),
        (html(headers=(("x-robots-tag", "noindex, nofollow"),)), {}, "noindex"),
        (canonical("/men's?utm_source=x"), {}, "stored"),
        (canonical("/other"), {}, "canonical-mismatch"),
        (canonical("https://elsewhere.test/men's"), {}, "canonical-mismatch"),
        (canonical("/other"), {"listed": True}, "stored"),
        (canonical("/men%27s"), {}, "stored"),
        (canonical("/men%27s"), {"canonical_is_active": True}, "canonical-variant"),
        (canonical("/men%27s"), {"canonical_is_active": True, "listed": True}, "stored"),
        (GONE, {}, "http-gone"),
        (Snapshot(410, None), {}, "http-gone"),
        (redirect("/new"), {}, "redirect"),
        (Snapshot(301, ""), {}, "http-error"),
        (Snapshot(200, None), {}, "not-html"),
        *((Snapshot(status, None), {}, "http-error") for status in (202, 401, 403, 405, 408, 429, 500, 503)),
        (NoSnapshot("timeout", "too slow"), {}, "timeout"),
    ],
)
def test_what_a_render_amounts_to(snapshot, known, expected):
    assert outcome(snapshot, **known) == expected


@pytest.mark.parametrize(
    ("snapshot", "previous", "expected"),
    [
        (troubled(html("Something went wrong")), None, "incomplete"),
        (troubled(html("<h1>Kettle</h1>")), None, "stored"),
        (troubled(html("x" * 200)), None, "stored"),
        (troubled(html("x" * 199)), None, "incomplete"),
        (troubled(html("x" * 500)), ContentSummary(True, False, 100), "incomplete"),
        (troubled(html("<h1>Kettle</h1>")), ContentSummary(True, True, 6), "incomplete"),
        (troubled(html("<h1>Kettle</h1>", PRODUCT)), ContentSummary(True, True, 12), "stored"),
        (troubled(html("<h1>Kettle</h1>", PRODUCT)), ContentSummary(True, True, 13), "incomplete"),
        (troubled(html(), strained=True), None, "doubtful"),
        (troubled(NOINDEX), ContentSummary(True, True, 500), "incomplete"),
        (troubled(redirect("/error", 302)), ContentSummary(True, True, 500), "incomplete"),
        (troubled(GONE, declared=True), ContentSummary(True, True, 500), "http-gone"),
    ],
)
def test_a_troubled_render_needs_substance(snapshot, previous, expected):
    assert outcome(snapshot, previous=previous) == expected


@pytest.mark.parametrize(
    ("text", "is_aside", "expected"),
    [
        ("<h1>No longer sold</h1>", True, "noindex"),
        ("<h1>No longer sold</h1>", False, "incomplete"),
        ("<h1>Kettle</h1>Loading", True, "incomplete"),
    ],
)
def test_a_side_request_that_hangs_does_not_hide_a_new_noindex(text, is_aside, expected):
    page = html(text, "<meta name=robots content=noindex>")
    snapshot = replace(page, load_errors=(LoadError("outage", "never answered", 1, is_aside),))
    assert outcome(snapshot, previous=ContentSummary(True, True, 500)) == expected
