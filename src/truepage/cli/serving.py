"""Defines the commands that run the service, or prepare its settings and its store."""

import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
import uvloop
from rich.progress import Progress

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, file_in_use, settings_for
from truepage.config.reading import DEFAULT_FILE, Document, Source
from truepage.config.values import is_postgres
from truepage.errors import UserError
from truepage.node import gc_tuning

Listen = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Overrides `listen`.")]
AdminListen = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Overrides `admin.listen`.")]


def serve(
    sites: Annotated[
        list[str] | None, typer.Argument(metavar="[SITE]...", help="Origins to serve; no file is needed.")
    ] = None,
    config: ConfigFile = None,
    crawl: Annotated[
        bool, typer.Option("--crawl", help="Find pages by following links, as `discovery.followLinks` does.")
    ] = False,
    roles: Annotated[str, typer.Option(help="What this node does.")] = "serve,render,watch",
    listen: Listen = None,
    admin_listen: AdminListen = None,
) -> None:
    """Run the service."""
    from truepage.admin.credentials import sign_in_link
    from truepage.node.node import ROLES, Node

    chosen = [role.strip() for role in roles.split(",")]
    if unknown := [role for role in chosen if role not in ROLES]:
        raise UserError(f"unknown role {unknown[0]!r}; the roles are {', '.join(ROLES)}")
    if not (path := file_in_use(config)) and not sites:
        raise UserError(f"name a site, as in `truepage serve https://www.example.com`, or write {DEFAULT_FILE}")
    overrides = _ports(listen, admin_listen) | ({"sites": sites} if sites else {})
    overrides |= {"discovery": {"followLinks": True}} if crawl else {}

    async def run() -> None:
        node = Node(Source(path, overrides), list(dict.fromkeys(chosen)))
        async with node.running() as context:
            settings = node.live.configuration.settings
            # The link stays out of the log, as it is a credential for the next hour.
            print(f"Console: {sign_in_link(settings.admin.listen, context.token())}", flush=True)
            if output.out.is_terminal and "serve" in chosen:
                print(f"Try it:  curl -i http://{settings.listen.reachable()}/{settings.sites[0]}/")
            await node.stopping.wait()

    _run_service(run())


def demo(config: ConfigFile = None, listen: Listen = None, admin_listen: AdminListen = None) -> None:
    """Start a small script-drawn shop, and the service in front of it."""
    from truepage.demo.tour import run_demo

    _run_service(run_demo(config, _ports(listen, admin_listen)))


def check(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Validate the configuration, and name the settings that have no effect."""
    path, notes = config or DEFAULT_FILE, []
    try:
        configuration = Source(path).read()
        notes = configuration.notes
        if not as_json:
            for note in notes:
                output.out.print(output.text(note, "yellow"))
        if configuration.warnings:
            raise UserError("\n".join(configuration.warnings))
    except UserError as error:
        if not as_json:
            raise
        output.print_json({"ok": False, "problems": _encodable(str(error).splitlines()), "notes": _encodable(notes)})
        raise typer.Exit(1) from None
    if as_json:
        output.print_json({"ok": True, "problems": [], "notes": _encodable(notes)})
    else:
        settings = configuration.settings
        parts = {"site": settings.sites, "route": settings.ingress.routes, "probe rule": settings.change_probe.rules}
        sizes = [counted(len(entries), noun) for noun, entries in parts.items()]
        output.out.print(output.text(f"{path} is valid: {', '.join(sizes)}."))


def _encodable(lines: list[str]) -> list[str]:
    """A line may quote a key or a file's name that is not valid Unicode."""
    return [line.encode(errors="backslashreplace").decode() for line in lines]


def _ports(listen: str | None, admin_listen: str | None) -> Document:
    return ({"listen": listen} if listen else {}) | ({"admin": {"listen": admin_listen}} if admin_listen else {})


def _run_service(service: Coroutine[Any, Any, None]) -> NoReturn:
    status = 0
    gc_tuning.collect_seldom()
    try:
        uvloop.run(service)
    except UserError as error:
        output.print_error(error)
        status = 1
    sys.stdout.flush()
    # granian's threads can still call into the interpreter while it is being torn down.
    os._exit(status)


def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty database, as postgresql://…")],
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Copy the embedded store into PostgreSQL. Stop the service first; its folder stays as it is."""
    from truepage.db.transfer import transfer

    location = settings_for(config).store.get_secret_value()
    if is_postgres(location):
        raise UserError("`store` is already PostgreSQL; run this while it still names the folder")
    if not to.startswith(("postgresql://", "postgres://")):
        raise UserError("--to must be a postgresql:// URL")
    with Progress(console=output.err, transient=True, disable=not output.err.is_terminal) as bars:
        bar = bars.add_task("Starting")

        def show(table: str, done: int, total: int) -> None:
            bars.update(bar, description=table, completed=done, total=total)

        moved = uvloop.run(transfer(Path(location), to, show))
    if as_json:
        output.print_json(moved)
    else:
        sizes = f"{counted(moved['targets'], 'page')} and {counted(moved['copies'], 'copy', 'copies')}"
        output.out.print(f"Copied {sizes}. Now set `store` to that URL, and start the service.")
