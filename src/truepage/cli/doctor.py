"""Defines `truepage doctor`, which checks an installation from outside."""

from typing import Annotated

import typer
import uvloop

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, file_in_use, origin_of, settings_for
from truepage.errors import UserError
from truepage.model import urls
from truepage.model.routes import WHY_BAD

_STYLES = {"ok": "green", "warning": "yellow", "fault": "bold red"}
_INDENT = " " * 22


def doctor(
    url: Annotated[str, typer.Argument(metavar="URL", help="A public page of the site.")],
    config: ConfigFile = None,
    service: Annotated[
        str | None, typer.Option(metavar="URL", help="The crawler port.", show_default="`listen`")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check, from outside, that crawlers get a page from truepage, and name the fix for each fault. Exits 1 on one."""
    from truepage.doctor.examination import examine

    if len(url) > urls.MAX_URL_BYTES:
        raise UserError(f"the URL is {WHY_BAD['url-too-long']}")
    origin_of(url)
    page, settings = urls.parse(url), settings_for(config, [url])
    assert page
    port = origin_of(service or f"http://{settings.listen.reachable()}")
    with output.working(f"Checking {page}"):
        results = uvloop.run(examine(page, settings, port, sites_known=bool(file_in_use(config))))
    faults = sum(diagnosis.level == "fault" for diagnosis in results)
    if as_json:
        output.print_json({"url": str(page), "ok": not faults, "findings": results})
    else:
        for diagnosis in results:
            level = output.text(f"{diagnosis.level:8}", _STYLES[diagnosis.level])
            output.out.print(level, output.text(f"{diagnosis.check:12} {diagnosis.found}"))
            for line in (*diagnosis.details, *([f"Fix: {diagnosis.fix}"] if diagnosis.fix else ())):
                output.out.print(output.text(_INDENT + line))
        output.out.print(f"\n{counted(faults, 'fault') if faults else 'No faults'}.")
    if faults:
        raise typer.Exit(1)
