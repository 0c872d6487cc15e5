"""Audits a site with no running service: it is rendered once into a store of its own, which the auditor goes round."""

import tempfile
from functools import partial
from pathlib import Path

import msgspec
import uvloop

from truepage.audit import report, sheets
from truepage.audit.auditor import Auditor
from truepage.audit.checks import Level
from truepage.audit.recording import audited_device
from truepage.config.reading import Source
from truepage.db.session import Session
from truepage.db.store import Store
from truepage.errors import UserError
from truepage.model.routes import Router
from truepage.origin.client import OriginClient
from truepage.origin.downloads import DownloadError
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.home_page import home_page
from truepage.whole_site.result import WholeSite
from truepage.whole_site.run import Show, render_site
from truepage.whole_site.settings import for_one_run

_ALL = 10**9


class AuditFinding(msgspec.Struct):
    check: str
    level: Level
    title: str
    urls: list[str]
    details: dict[str, str]
    """What was found on each URL, for the checks that have more to say."""
    fix: str


class Result(msgspec.Struct):
    pages: int
    findings: list[AuditFinding]
    notes: list[str]
    """What the audit could not reach or check."""


class SiteAudit:
    def __init__(self, site: str, config: Path | None) -> None:
        self._addresses = Addresses.of(site, None)
        given = Source(config, {"sites": [self._addresses.site]}).read().settings
        self._settings = for_one_run(config, self._addresses).model_copy(update={"devices": (audited_device(given),)})
        # The result says what went wrong, and the log speaks of a service.
        self.log_level = given.log_level if "log_level" in given.model_fields_set else "critical"

    def run(self, show: Show) -> Result:
        try:
            with tempfile.TemporaryDirectory(prefix="truepage-audit-") as folder:
                return uvloop.run(self._run(Path(folder), show))
        except OSError as error:
            raise UserError(f"cannot use {error.filename or 'a temporary folder'}: {error.strerror}") from None

    async def _run(self, folder: Path, show: Show) -> Result:
        async with OriginClient() as client:
            async with home_page(client, self._settings, self._addresses, "audit") as reply:
                if "html" not in reply.content_type:
                    raise DownloadError("it is not an HTML page")
            site = await render_site(self._settings, self._addresses, folder, client, show)
            self._require_a_crawl(site)
            async with Store.open(str(folder / "store")) as store:
                await store.write(partial(_drop_invented, site=site))
                show("Checking the pages")
                # The first round finds the style sheets, and the second knows which are dead.
                await Auditor(store).finish_round()
                asked, router, began = 0, Router(self._settings), store.now()
                while count := await sheets.ask_due(store, lambda: router, client, began):
                    show(f"Checking style sheets: {(asked := asked + count):,} done")
                await Auditor(store).finish_round()
                found = await store.read(partial(report.read, most_pages=_ALL))
        notes = [*(f"{one.message} {one.fix}" for one in site.problems), *report.blind_spots(found.tally)]
        if site.unfollowed:
            notes.append(
                f"Links that were not checked, since robots.txt or a limit kept them out or they lead to files: "
                f"{len(site.unfollowed):,}, such as {site.unfollowed[0][:300]}"
            )
        notes += [site.incident] if site.incident else []
        return Result(found.tally.pages.get("audited", 0), list(map(_listed, found.findings)), notes)

    def _require_a_crawl(self, site: WholeSite) -> None:
        """Otherwise a build would pass for having had nothing checked."""
        if all(page.outcome == "failed" for page in site.pages):
            raise UserError(f"no page could be rendered; {site.pages[0].address.key}: {site.pages[0].error}")
        for problem in site.problems:
            if problem.kind == "robots":
                raise UserError(f"{problem.message.partition('. ')[0]}, so no link could be followed")
            if problem.kind == "home" and len(site.pages) == 1:
                raise UserError(f"{problem.message} {problem.fix}")


async def _drop_invented(session: Session, site: WholeSite) -> None:
    for page in await session.existing([site.invented.address.id] if site.invented else []):
        session.delete(page)


def _listed(finding: report.FailedCheck) -> AuditFinding:
    """Nothing has crawled these pages, so they go in the order of their URLs."""
    pages, (level, title, fix) = sorted(finding.pages, key=lambda page: page.url), finding.check
    details = {page.url: page.detail for page in pages if page.detail}
    return AuditFinding(finding.name, level, title, [page.url for page in pages], details, fix)
