"""What `learn` says about the listed pages that its rule leaves out."""

import pytest

from truepage.learn.sitemap import Listing, coverage_remarks
from truepage.model.routes import Address

SITE = "https://shop.test"


def listed(*paths, site=SITE):
    return [Address(site + path, "", site, path, None) for path in paths]


@pytest.mark.parametrize(
    ("pages", "kinds"),
    [
        (listed("/c/pots", "/c/pans/2", "/"), ["the home page: 1, such as /", "under /c/: 2, such as /c/pots"]),
        (listed("/about", "/help/"), ["at the top level: 2, such as /about"]),
        (
            listed("/en/c/pots", "/en/about"),
            ["under /en/c/: 1, such as /en/c/pots", "directly under /en/: 1, such as /en/about"],
        ),
        (listed("/p/1", site="https://other.test"), ["on https://other.test: 1, such as /p/1"]),
    ],
)
def test_each_kind_has_a_count_and_an_example(pages, kinds):
    heading, *lines = coverage_remarks(Listing(listed("/p/1") + pages), SITE, "^/p/")
    assert heading == f"This rule does not cover {len(pages)} of the sitemap's {len(pages) + 1} pages:"
    assert [line.strip() for line in lines] == kinds


def test_nothing_is_said_when_every_page_is_covered():
    assert coverage_remarks(Listing(listed("/p/1")), SITE, "^/p/") == coverage_remarks(Listing(), SITE, "^/p/") == []


def test_a_long_list_is_summed_up():
    lines = coverage_remarks(Listing(listed(*(f"/c{n}/{m}" for n in range(30) for m in "ab"), "/")), SITE, "^/p/")
    assert (len(lines), lines[1], lines[-1]) == (
        12,
        "  the home page: 1, such as /",
        "  other kinds: 42, such as /c9/a",
    )


def test_a_page_that_matches_but_is_no_product_is_named():
    listing = Listing(listed("/kettle-1", "/about"), without_product={f"{SITE}/about"})
    heading, kind = coverage_remarks(listing, SITE, "^/([^/]+)$")
    assert "seem not to be products" in heading and kind == "  at the top level: 1, such as /about"
