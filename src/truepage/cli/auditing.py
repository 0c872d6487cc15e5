"""Defines the command that audits a site for search engines."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from truepage.admin.labels import counted
from truepage.audit.checks import LEVELS
from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, file_in_use

if TYPE_CHECKING:
    from truepage.site_audit import AuditFinding

_MOST_LISTED = 10
_INTERRUPTED = 130
_FOUND = 3
_STYLES = {"error": "bold red", "warning": "bold yellow", "notice": "bold"}


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"


def audit(
    site: Annotated[str, typer.Argument(metavar="SITE", help="A site's URL, such as https://www.example.com.")],
    fail_on: Annotated[
        FailOn | None,
        typer.Option(case_sensitive=False, help="Exit with 3 if a finding has this level or a worse one."),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Render a whole site, and list what would keep its pages out of search results. Needs no running service."""
    from truepage import logs
    from truepage.site_audit import SiteAudit

    try:
        with output.progress("Starting") as show:
            job = SiteAudit(site, file_in_use(config))
            logs.configure(job.log_level)
            result = job.run(show)
    except KeyboardInterrupt:
        output.err.print("Stopped before the audit had finished.")
        raise typer.Exit(_INTERRUPTED) from None
    levels = [finding.level for finding in result.findings]
    if as_json:
        output.print_json(result)
    else:
        for finding in result.findings:
            _print_finding(finding)
        for note in result.notes:
            output.out.print(output.text(note, "yellow"))
        counts = ", ".join(counted(levels.count(level), level) for level in LEVELS if level in levels)
        output.out.print(f"{counted(result.pages, 'page')} audited: {counts or 'nothing found'}.")
    if fail_on and any(level in levels for level in LEVELS[: LEVELS.index(fail_on.value) + 1]):
        output.print_error(f"the audit has findings at the level {fail_on} or worse")
        raise typer.Exit(_FOUND)


def _print_finding(finding: "AuditFinding") -> None:
    heading = f"{finding.level.upper()}  {finding.title} ({finding.check}, {counted(len(finding.urls), 'page')})"
    output.out.print(output.text(heading, _STYLES[finding.level]))
    for url in finding.urls[:_MOST_LISTED]:
        detail = " ".join(finding.details.get(url, "").split())
        output.out.print(output.text(f"  {url}") + output.text(detail and f"  {detail}", "dim"))
    if len(finding.urls) > _MOST_LISTED:
        output.out.print(f"  and {len(finding.urls) - _MOST_LISTED:,} more, which --json lists")
    output.out.print(f"  Fix: {finding.fix}\n")
