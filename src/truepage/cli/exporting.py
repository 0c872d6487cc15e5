"""Defines the command that writes a rendered site as static files."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, file_in_use

_MOST_LISTED = 20
_INTERRUPTED = 130


def export(
    source: Annotated[str, typer.Argument(metavar="SITE|FOLDER", help="A site's URL, or a build folder such as dist.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    base: Annotated[
        str | None, typer.Option(metavar="URL", help="Where DIR will be published.", show_default="SITE")
    ] = None,
    config: ConfigFile = None,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to keep what the next run needs.", show_default="in ~/.cache/truepage"),
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Believe that many pages have really gone or moved at once.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the rendered site as static files. A later run renders only what changed. Exits 1 if a page fails."""
    from truepage import logs
    from truepage.export.run import Export

    try:
        with output.progress("Starting") as show:
            job = Export(source, out, base, file_in_use(config), state, accept=accept)
            logs.configure(job.log_level)
            report = job.run(show)
    except KeyboardInterrupt:
        output.err.print(output.text(f"Stopped. Every file in {out} is whole, and the same command carries on."))
        raise typer.Exit(_INTERRUPTED) from None
    if as_json:
        output.print_json(report)
    else:
        _print_list("Left out", report.left_out, output.out)
        for note in report.notes:
            output.out.print(output.text(note, "yellow"))
        files = f"{counted(report.written, 'file')} written, {report.removed:,} removed"
        pages = f"{counted(report.pages, 'page')} up to date in {out}"
        output.out.print(output.text(f"{pages}: {report.rendered:,} rendered, {files}."))
        _print_list("Failed", report.failed, output.err)
    if report.failed:
        output.print_error("the export is incomplete; what failed keeps its old file, if it had one")
        raise typer.Exit(1)


def _print_list(heading: str, reasons: dict[str, str], console: Console) -> None:
    if reasons:
        console.print(output.text(f"{heading}:", "bold"))
        listed = sorted(reasons.items())[:_MOST_LISTED]
        output.print_pairs([(f"  {name[:80]}", why) for name, why in listed], console)
    if len(reasons) > _MOST_LISTED:
        console.print(f"  and {len(reasons) - _MOST_LISTED:,} more, which --json lists")
