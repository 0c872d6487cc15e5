"""A failed render's error is put into words, with a fix."""

from typing import get_args

import pytest
from support.articles import BLOCKED, DOWN
from support.rig import SITE, html, router_for
from support.site import Reply, data, page

from truepage.extract.reader import read_page
from truepage.rendering.advice import Remedy, advice, problem, remedy_for_network_error
from truepage.rendering.outcome import assess
from truepage.rendering.snapshot import Snapshot


def fix_for(snapshot):
    router, drawn = router_for(), getattr(snapshot, "html", None)
    failure = assess(snapshot, drawn and read_page(drawn, SITE), router.locate(f"{SITE}/a"), router).outcome
    return advice(failure.message, failure.remedy).fix


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("the origin answered 403", "The site answered 403."),
        ("After 8s, the origin had not sent the page.", "After 8s, the site had not sent the page."),
        ("a script: net::ERR_CONNECTION_RESET", "A script: the server broke off the connection."),
        ("It failed: net::ERR_NEW_KIND.", "It failed: the browser reported “new kind”."),
        ("KeyError", "KeyError."),
    ],
)
def test_an_error_in_words(error, words):
    assert problem(error) == words


def test_each_remedy_has_its_own_fix_and_an_error_of_another_release_the_general_one():
    general = advice("It failed.", None)
    assert "`truepage doctor`" in general.fix and advice("It failed.", "from-a-later-release") == general
    assert len({advice("", remedy).fix for remedy in get_args(Remedy)} - {general.fix}) == len(get_args(Remedy))


@pytest.mark.parametrize(
    ("snapshot", "fix"),
    [
        (Snapshot(403, None), "`origin.bypass`"),
        (Snapshot(429, None), "`render.maxPerSecond`"),
        (Snapshot(500, None), "site's own log"),
        (Snapshot(403, "", declared=True), "meta tag"),
        (html("", load_errors=(DOWN,), settled=False), "raise `render.timeout`"),
        (html("", load_errors=(BLOCKED,)), "`render.allowPrivate`"),
    ],
)
def test_the_fix_for_a_reply(snapshot, fix):
    assert fix in fix_for(snapshot)


@pytest.mark.parametrize(
    ("code", "fix"),
    [("EMPTY_RESPONSE", "log"), ("CERT_AUTHORITY_INVALID", "`origin.ca`"), ("NEW_KIND", "`origin.hosts`")],
)
def test_the_fix_for_a_network_error(code, fix):
    assert fix in advice("", remedy_for_network_error(f"net::ERR_{code}")).fix


@pytest.mark.parametrize(
    ("reply", "settings", "fix"),
    [
        (page("fetch('/api')"), {}, "that request's server"),
        (page(), {"waitFor": [{"selector": "h1["}]}, "Correct that selector"),
        (Reply(status=302), {}, "site's redirect"),
    ],
)
async def test_the_fix_for_a_render(rehost, render, reply, settings, fix):
    assert fix in fix_for(await render(rehost({"/page": reply, "/api": data({}, status=500)}), render=settings))


async def test_a_failing_job_keeps_its_remedy(rig):
    await rig.list("/a")
    await rig.render(Snapshot(429, None))
    assert (await rig.page("/a")).job("desktop").remedy == "rate"
