"""Names each check, and says what its finding means and how to fix it."""

from typing import Literal, NamedTuple

Level = Literal["error", "warning", "notice"]
LEVELS: tuple[Level, ...] = ("error", "warning", "notice")
"""The worst comes first."""


class AuditCheck(NamedTuple):
    level: Level
    title: str
    fix: str


CHECKS = {
    "noindex-before-scripts": AuditCheck(
        "error",
        "The page says noindex until its scripts run",
        "Remove the noindex tag from the HTML that the server sends, and add it by script only on pages that should "
        "stay out of search. When Google is sent that HTML, it may stop at the tag and never run the scripts.",
    ),
    "canonical-changed-by-scripts": AuditCheck(
        "error",
        "Scripts change the canonical URL",
        "Have the server send the right canonical tag, or none at all and let the script add it. Google reads the tag "
        "both before and after scripts run, and may pick either.",
    ),
    "placeholder": AuditCheck(
        "error",
        "The page shows a spinner or an error in place of its content",
        "Crawlers get no content from it. Have a developer run `truepage render URL`, which names the requests that "
        "failed. If the page is only slow, `render.waitFor` can name an element to wait for.",
    ),
    "render-failed": AuditCheck(
        "error",
        "The page can't be loaded",
        "Crawlers get no finished page here, and nothing else could be checked. Open the page in a browser, and have "
        "a developer run `truepage render URL` to see the cause.",
    ),
    "broken-link": AuditCheck(
        "error",
        "The page links to a page that is gone",
        "Point each link at the page that replaced the old one, or remove it. If many pages have the link, look in "
        "the menu or the footer, or redirect the old URL.",
    ),
    "listed-gone": AuditCheck(
        "error",
        "The sitemap lists a page that is gone",
        "Take the URL out of the sitemap. If the page should exist, restore it, or redirect it to its replacement.",
    ),
    "listed-noindex": AuditCheck(
        "error",
        "The sitemap lists a page that says noindex",
        "If the page should be found, remove its noindex tag or X-Robots-Tag header. Otherwise take it out of the "
        "sitemap.",
    ),
    "dead-style-sheet": AuditCheck(
        "error",
        "A style sheet of the page is gone",
        "Google draws the page without these styles. If a deploy removed the file, render the page again, and keep "
        "each build's files online for some days after the next deploy. Otherwise correct the link to it.",
    ),
    "too-large": AuditCheck(
        "error",
        "The page's HTML is over 2 MB",
        "Googlebot reads only the first 2 MB. Move inline images, styles and data into files of their own, or split "
        "a long list into pages.",
    ),
    "missing-title": AuditCheck(
        "error",
        "The page has no title",
        "Give the page a <title> that says what it is about. It is the headline of the search result.",
    ),
    "canonical-to-home": AuditCheck(
        "warning",
        "The page names the home page as its canonical URL",
        "This asks search engines to index the home page in its place. Unless it is a copy of the home page, give it "
        "a canonical tag with its own URL. The usual cause is one tag in a template that all pages share.",
    ),
    "incomplete-product": AuditCheck(
        "warning",
        "Product markup has no price or no stock",
        "Add an offer with price, priceCurrency and availability to the product's structured data, so that search "
        "results can show them.",
    ),
    "duplicate-title": AuditCheck(
        "warning",
        "Pages share a title",
        "Give each page a title of its own. If they are one page under several URLs, have their canonical tags all "
        "name the same one.",
    ),
    "listed-redirect": AuditCheck(
        "warning",
        "The sitemap lists a URL that redirects",
        "List the URL that it redirects to instead.",
    ),
    "listed-not-canonical": AuditCheck(
        "warning",
        "The sitemap lists a page whose canonical URL is another",
        "List the canonical URL instead. If the page should be indexed itself, correct its canonical tag.",
    ),
    "missing-description": AuditCheck(
        "warning",
        "The page has no description",
        'Add a <meta name="description"> that sums up the page in a sentence or two. Without one, search engines '
        "choose their own snippet.",
    ),
    "missing-h1": AuditCheck(
        "warning",
        "The page has no main heading",
        "Put the page's headline in an <h1>, as text. A logo alone doesn't count.",
    ),
    "duplicate-description": AuditCheck(
        "notice",
        "Pages share a description",
        "Write a description for each page, starting with the most crawled. Search engines tend to ignore one that "
        "many pages have.",
    ),
    "missing-canonical": AuditCheck(
        "notice",
        "The page names no canonical URL",
        'Add one <link rel="canonical"> to the head, with the page\'s own full URL, so that links with tracking '
        "parameters count for this page. Two tags that disagree count as none.",
    ),
}
