"""Defines the options that commands share, and reads the settings that they name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from truepage.config.reading import DEFAULT_FILE, Document, Source
from truepage.config.settings import Settings
from truepage.errors import UserError
from truepage.model import urls
from truepage.model.routes import WHY_BAD, Address, Router

ConfigFile = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The settings.", show_default=str(DEFAULT_FILE))
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AdminAt = Annotated[str | None, typer.Option("--admin", metavar="HOST:PORT", help="Overrides `admin.listen`.")]

_NO_SITE = "http://no-site.invalid"


def file_in_use(named: Path | None) -> Path | None:
    """Ignores an empty default file, since the shell makes one before it runs `truepage learn … > truepage.yaml`."""
    try:
        return named or (DEFAULT_FILE if DEFAULT_FILE.exists() and DEFAULT_FILE.stat().st_size else None)
    except OSError as error:
        raise UserError(f"cannot read {DEFAULT_FILE}: {error.strerror}") from None


def origin_of(text: str) -> str:
    if url := urls.parse(text):
        return url.origin
    raise UserError(f"{text!r} is not an http(s) URL; write it with its scheme, such as https://www.example.com")


def locate(router: Router, url: str) -> Address:
    if isinstance(address := router.locate(url), str):
        raise UserError(f"{url[:200]}: {WHY_BAD[address]}")
    return address


def settings_for(named: Path | None, addresses: Iterable[str] = ()) -> Settings:
    """Without a file, the origins of the command line's URLs are the sites."""
    path = file_in_use(named)
    overrides: Document = {} if path else {"sites": [origin_of(address) for address in addresses] or [_NO_SITE]}
    return Source(path, overrides).read().settings
