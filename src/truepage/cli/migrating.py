"""`truepage migrate`."""

from pathlib import Path
from typing import Annotated

import typer
import uvloop
from rich.progress import Progress

from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, settings_for
from truepage.errors import UserError


def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty database, as postgresql://…")],
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Copy the embedded store into PostgreSQL. Stop the service first; its folder stays as it is."""
    from truepage.db.transfer import transfer

    location = settings_for(config).store.get_secret_value()
    if "://" in location:
        raise UserError("`store` is already PostgreSQL; run this while it still names the folder")
    if not to.startswith(("postgresql://", "postgres://")):
        raise UserError("--to must be a postgresql:// URL")
    with Progress(console=output.err, transient=True, disable=not output.err.is_terminal) as bars:
        bar = bars.add_task("Starting")
        moved = uvloop.run(
            transfer(
                Path(location),
                to,
                lambda table, done, total: bars.update(bar, description=table, completed=done, total=total),
            )
        )
    if as_json:
        output.print_json(moved)
    else:
        counted = f"{output.plural(moved['targets'], 'target')} and {output.plural(moved['copies'], 'copy', 'copies')}"
        output.out.print(f"Copied {counted}. Now set `store` to that URL, and start the service.")
