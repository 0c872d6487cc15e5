"""Defines the commands that look at one document, with no store and no running service."""

import contextlib
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, file_in_use, locate, origin_of, settings_for
from truepage.config.values import Device
from truepage.errors import UserError
from truepage.extract.reader import read_page
from truepage.model.routes import Router
from truepage.rendering.outcome import Failure, outcome_name
from truepage.rendering.snapshot import MAX_PAGE_BYTES, Headers, Snapshot
from truepage.sitemaps import listing

FileOrUrl = Annotated[str, typer.Argument(metavar="FILE|URL")]

_CHUNK = 1 << 16
_MISSED_SHOWN = 20


def render(
    url: str,
    config: ConfigFile = None,
    device: Annotated[Device | None, typer.Option(show_default="the first of `devices`")] = None,
    screenshot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save a PNG of the page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Render one page as the service would, and print its HTML. Exits 1 if the render fails."""
    from truepage.rendering.preview import preview

    router = Router(settings_for(config, [url]))
    address = locate(router, url)
    with output.working(f"Rendering {address.key}"):
        page, reading, result = uvloop.run(preview(router, address, device, screenshot=bool(screenshot)))
    error = result.message if isinstance(result, Failure) else None
    if as_json:
        output.print_json(
            {
                "status": page and page.status,
                "outcome": outcome_name(result),
                "error": error,
                "headers": page.headers if page else (),
                "facts": reading and reading.record,
                "missed": page.missed if page else (),
                "timings": page.timings if page else {},
                "html": page and page.html,
            }
        )
    elif page:
        _print_page(page, outcome_name(result))
    if screenshot and page and page.screenshot:
        try:
            screenshot.write_bytes(page.screenshot)
        except OSError as refused:
            raise UserError(f"cannot write {screenshot}: {refused.strerror}") from None
    if error:
        raise UserError(f"{address.key} was not rendered: {error}")


def _print_page(page: Snapshot, outcome: str) -> None:
    if page.html:
        sys.stdout.buffer.write((output.printable(page.html) if sys.stdout.isatty() else page.html).encode() + b"\n")
        sys.stdout.flush()
    missed = [("blocked" if request.blocked else "failed", f"{request.url} ({request.why})") for request in page.missed]
    output.print_pairs(
        [("status", page.status), ("outcome", outcome), *page.headers, *missed[:_MISSED_SHOWN]], output.err
    )


def facts(
    document: FileOrUrl,
    config: ConfigFile = None,
    url: Annotated[str | None, typer.Option(help="The page's address, for its relative URLs.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The output is JSON either way.")] = False,
) -> None:
    """Print the page record of an HTML document, with no browser."""
    if url:
        origin_of(url)

    async def read() -> None:
        async with _opened(document, config) as (chunks, address, charset, headers):
            html = bytearray()
            async for chunk in chunks:
                html += chunk
                if len(html) > MAX_PAGE_BYTES:
                    raise UserError("larger than the limit of 20 MB for a page")
        output.print_json(
            read_page(bytes(html), url or address, charset=charset, headers=headers, now=time.time()).record
        )

    uvloop.run(read())


def sitemap(document: FileOrUrl, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """List what one sitemap holds. Its children are named, not read."""
    from truepage.sitemaps.walker import entries_in

    router = Router(settings_for(config)) if file_in_use(config) else None
    listed: dict[str, list[str]] = {"urls": [], "sitemaps": []}

    async def read() -> int:
        skipped = 0
        async with _opened(document, config) as (chunks, address, _, _):
            async for batch in entries_in(chunks):
                for entry in batch:
                    if router and entry.kind == "page" and not listing.address_of(entry.url, address, router):
                        skipped += 1
                    else:
                        listed["urls" if entry.kind == "page" else "sitemaps"].append(entry.url)
        return skipped

    with output.working(f"Reading {document}"):
        skipped = uvloop.run(read())
    if as_json:
        output.print_json(listed | {"skipped": skipped})
        return
    sys.stdout.writelines(f"{output.printable(url)}\n" for url in (*listed["sitemaps"], *listed["urls"]))
    summary = f"{counted(len(listed['urls']), 'URL')}, {counted(len(listed['sitemaps']), 'sitemap')}"
    output.err.print(summary + (f"; {skipped:,} skipped as outside `sites` or passthrough" if skipped else ""))


@contextlib.asynccontextmanager
async def _opened(
    document: str, config: Path | None
) -> AsyncIterator[tuple[AsyncIterator[bytes], str | None, str | None, Headers]]:
    """Yields a file's or a URL's bytes, and any address, character set and headers. Errors name the document."""
    settings = settings_for(config, [document] if "://" in document else [])
    try:
        if "://" in document:
            from truepage.origin.client import OriginClient, asked_url
            from truepage.origin.downloads import download

            async with OriginClient() as client, download(client, settings, document) as reply:
                yield reply.content.iter_any(), asked_url(reply), reply.charset, tuple(reply.headers.items())
        else:
            yield _chunks(Path(document)), None, None, ()
    except OSError as error:
        raise UserError(f"cannot read {document}: {error.strerror}") from None
    except UserError as error:
        raise UserError(f"{document}: {error}") from None


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk
