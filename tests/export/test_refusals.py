"""Which pages that met a 401 or a 403 may be published."""

from functools import partial

import pytest
from support.rig import SITE, router_for

from truepage.model.job import ContentSummary, RenderJob
from truepage.rendering.snapshot import LoadError, RefusedRequest
from truepage.whole_site import pages, refusals
from truepage.whole_site.pages import SitePage
from truepage.whole_site.renders import SavedRender
from truepage.whole_site.result import WholeSite

ADDRESS = router_for().locate(f"{SITE}/teas")
FOOTER = f"<div>{'We deliver on weekdays, and take back whatever you do not like. ' * 5}</div>"
SHORT, LONG = "<h1>Teas</h1><p>We have none.</p>", f"<h1>Teas</h1><p>{'We have sold tea since 1921. ' * 9}</p>"


def refusal(path, status=401):
    refused = RefusedRequest(status, path.partition("?")[0])
    return LoadError("refusal", f"data request https://api.test{path}: answered {status}", 1, refused=refused)


@pytest.mark.parametrize(
    "path",
    [
        "/me",
        "/api/v1/users/me/",
        "/api/whoAmI?x=1",
        "/auth/v1/user",
        "/api/get_session",
        "/trpc/user.me",
        "/api/currentUser",
        "/my/orders",
        "/cart.json",
    ],
)
def test_a_request_about_the_visitor(path):
    assert refusals.is_about_the_visitor(refusal(path)) and refusals.is_about_the_visitor(refusal(path, 403))
    assert not refusals.is_about_the_visitor(refusal(path, 400))


@pytest.mark.parametrize("path", ["/graphql", "/home", "/user/7/posts", "/authors", "/sessions", "/page?path=/me", "/"])
def test_a_request_that_may_be_for_content(path):
    assert not refusals.is_about_the_visitor(refusal(path))


@pytest.mark.parametrize(
    ("error", "is_site_wide", "drawn", "data", "outcome", "expected"),
    [
        (refusal("/teas"), True, SHORT, (), "page", "failed"),
        (refusal("/teas"), True, SHORT, ("menu",), "page", "failed"),
        (refusal("/teas"), False, LONG, (), "page", "failed"),
        (refusal("/teas", 403), True, LONG, (), "page", "failed"),
        (refusal("/teas", 403), True, SHORT, (), "canonical-mismatch", "failed"),
        (refusal("/teas", 403), True, "<h1>No entry</h1>", (), "http-gone", "failed"),
        (refusal("/teas", 403), True, SHORT, ("menu", "price"), "page", "page"),
        (refusal("/graphql"), True, LONG, (), "page", "page"),
        (refusal("/me"), True, SHORT, (), "page", "page"),
        (refusal("/me", 403), False, SHORT, (), "page", "page"),
        (refusal("/me"), True, "<h1>No entry</h1>", (), "http-gone", "http-gone"),
        (refusal("/orders"), False, SHORT, (), "noindex", "noindex"),
        (refusal("/orders"), False, SHORT, (), "redirect", "redirect"),
    ],
)
def test_a_page_that_was_refused_its_only_data_fails(error, is_site_wide, drawn, data, outcome, expected):
    render = SavedRender(200, drawn + FOOTER, "", load_errors=(error,), data=data)
    not_found = SavedRender(200, f"<h1>No entry</h1>{FOOTER}", "", load_errors=(error,) * is_site_wide, data=("menu",))
    page, invented = SitePage(ADDRESS, outcome, lambda: render), SitePage(ADDRESS, "http-gone", lambda: not_found)
    [judged] = WholeSite([page], invented, [], [], set()).without_the_refused().pages
    assert judged.outcome == expected and (error.text in (judged.error or "")) == (expected == "failed")


@pytest.mark.parametrize(
    ("home", "other", "others", "is_published"),
    [
        ("<h1>Wartungsarbeiten</h1>", "<h1>Wartungsarbeiten</h1>", 0, False),
        ("<h1>Tagasi varsti</h1>", "<h1>Tagasi varsti</h1>", 4, False),
        ("<img src=a.jpg><p>Photographs by Jo</p>", "<img src=b.jpg><p>Photographs by Jo</p>", 4, True),
        ("<h1>Installation, Wartung und Reparatur</h1>", "<h1>Installation, Wartung und Reparatur</h1>", 0, True),
        (SHORT, SHORT, 3, True),
        (LONG + FOOTER, LONG + FOOTER, 9, True),
        ("<h1>Boiler maintenance</h1>", "<h1>Not found</h1>", 0, True),
    ],
)
def test_a_notice_that_every_address_shows_is_not_published(home, other, others, is_published):
    first, rest = (SitePage(ADDRESS, "page", partial(SavedRender, 200, drawn, "")) for drawn in (home, other))
    assert (
        WholeSite([first, *[rest] * others], rest, [], [], set()).notice_in_place_of_pages() is None
    ) is is_published


@pytest.mark.parametrize(
    ("heading", "is_published"), [("Down for maintenance", False), ("Wartungsarbeiten", False), ("Sold out", True)]
)
def test_a_page_that_has_shrunk_to_a_notice_is_not_published(heading, is_published):
    job = RenderJob(0, summary=ContentSummary(True, False, len(heading), shrunk=True))
    assert (pages._doubt(SavedRender(200, f"<h1>{heading}</h1>", ""), ADDRESS, job, ()) is None) is is_published
