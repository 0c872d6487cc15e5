"""Reads the findings, with the most crawled pages first, and says what the audit can't know."""

from collections.abc import Iterator
from typing import NamedTuple

from truepage.audit import auditor
from truepage.audit.auditor import Tally
from truepage.audit.batch import END
from truepage.audit.checks import CHECKS, LEVELS, AuditCheck
from truepage.db.session import Session

Cursor = tuple[int, str]
START: Cursor = (2**62, END)


class FaultyPage(NamedTuple):
    crawls: int
    id: str
    url: str
    detail: str

    @property
    def cursor(self) -> Cursor:
        return self.crawls, self.id


class FailedCheck(NamedTuple):
    name: str
    check: AuditCheck
    total: int
    crawls: int
    pages: list[FaultyPage]
    """The first few of the `total`."""


class AuditReport(NamedTuple):
    findings: list[FailedCheck]
    """The worst level comes first, and within a level the finding whose pages are crawled most."""
    tally: Tally
    is_whole: bool
    """Otherwise the first round is still under way, and the tally is of the pages so far."""


async def pages_failing(session: Session, name: str, after: Cursor, limit: int) -> list[FaultyPage]:
    return await session.fetch(FaultyPage, "ranked_findings", name=name, crawls=after[0], url_id=after[1], limit=limit)


async def read(session: Session, most_pages: int) -> AuditReport:
    state, findings = await auditor.state_of(session), []
    tally = state.finished or state.running
    for name, check in CHECKS.items():
        if not (pages := await pages_failing(session, name, START, most_pages + 1)):
            continue
        # The rows may be newer than the tally, so where they are all in hand, they are counted instead.
        total, crawls = len(pages), sum(page.crawls for page in pages)
        if total > most_pages:
            total, crawls = max(total, tally.found.get(name, 0)), max(crawls, tally.crawls.get(name, 0))
        findings.append(FailedCheck(name, check, total, crawls, pages[:most_pages]))
    findings.sort(key=lambda finding: (LEVELS.index(finding.check.level), -finding.crawls))
    return AuditReport(findings, tally, state.finished is not None)


def blind_spots(tally: Tally) -> Iterator[str]:
    """Yields a sentence for each kind of page that was not checked in full."""
    reasons = {
        "waiting": "not rendered yet, and so not checked",
        "earlier": "stored by a release of truepage that had no audit. Until the next render, only the checks "
        "of the sitemap apply. To have that sooner, use Render again on the Pages view",
        "shell-unseen": "not checked for a noindex or a canonical URL that scripts change, since the server's own HTML "
        "was not kept. That happens if it is very large, or if `changeProbe.inputs` is off",
        "sheets-unknown": "linked to a style sheet that has not answered yet, and may be gone",
    }
    for name, reason in reasons.items():
        if count := tally.pages.get(name):
            yield f"{count:,} {'page is' if count == 1 else 'pages are'} {reason}."
