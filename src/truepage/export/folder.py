"""Lists a build folder's files, and serves them on loopback as a static host would serve a single-page app."""

import contextlib
import mimetypes
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from aiohttp import payload, web

from truepage.errors import UserError
from truepage.export import html
from truepage.export.file_names import NoFile, file_of, is_private
from truepage.extract.addresses import base_of
from truepage.model import urls
from truepage.whole_site.addresses import Addresses

_LISTS_PAGES = re.compile(r"robots\.txt|.*sitemap.*\.(xml|txt)")


class Folder:
    def __init__(self, root: Path, addresses: Addresses) -> None:
        self._root = root
        self._addresses = addresses
        self.left_out: dict[str, str] = {}
        """Why each of these files is neither served nor copied."""
        self.files = dict(self._walk(root, (root.resolve(),)))
        if "index.html" not in self.files:
            raise UserError(f"{root} has no index.html; name the folder that your build writes, such as dist")
        self.shell = self.files.get("200.html", self.files["index.html"])
        self._check_scripts()

    def _walk(self, folder: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
        for file in sorted(folder.iterdir()):
            name = file.relative_to(self._root).as_posix()
            if is_private(name):
                self.left_out[name] = "it is not meant to be public"
            elif not file.exists() or not (real := file.resolve()).is_relative_to(within[0]) or real in within:
                self.left_out[name] = "it is a symbolic link to no file of the folder"
            elif file.is_dir():
                yield from self._walk(file, (*within, real))
            elif file.is_file():
                yield name, file

    def _check_scripts(self) -> None:
        """An app that was built for another path would fail on every page, in a way that doesn't say why."""
        tree, addresses = html.parse(self.shell.read_text("utf-8", "replace")), self._addresses
        sources = (script.attributes["src"] or "" for script in tree.css("script[src]"))
        found = (urls.parse(source, base_of(tree, addresses.home)) for source in sources)
        own = [url for url in found if url and url.origin == addresses.site]
        if own and not any(map(self.file_at, own)):
            raise UserError(
                f"{self.shell} loads {own[0].path}, which is not in the folder when that is published at "
                f"{addresses.path}; give --base the path that the app was built for"
            )

    def file_at(self, url: urls.Url) -> Path | None:
        for path in (url.path, f"{url.path.removesuffix('/')}/index.html", f"{url.path}.html"):
            with contextlib.suppress(NoFile):
                if file := self.files.get(file_of(self._addresses, urls.Url(url.origin, path, "", ""))):
                    return file
        return None

    @contextlib.asynccontextmanager
    async def served(self) -> AsyncIterator[str]:
        """Yields the host and port."""
        runner = web.ServerRunner(web.Server(self._answer), access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        """It sends no validator, since a build may give a changed file the same time and size as before."""
        file = self.file_at(urls.Url(self._addresses.site, request.rel_url.raw_path, "", ""))
        if not (file := file or (self.shell if "text/html" in request.headers.get("Accept", "") else None)):
            return web.Response(status=404)
        kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        kind += "; charset=utf-8" * kind.startswith("text/")
        headers = {"Content-Type": kind, "Cache-Control": "max-age=3600"}
        if _LISTS_PAGES.fullmatch(file.name):
            # These may name further sitemaps at the published address, which must be read from the folder.
            return web.Response(body=self._addresses.rendered(file.read_text("utf-8", "replace")), headers=headers)
        return web.Response(body=payload.get_payload(file.open("rb"), disposition=None), headers=headers)
