"""Finds the files that an app's scripts name, such as lazy chunks and workers, and the names that can't be known."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from truepage.export import references, webpack
from truepage.export.expressions import Formula
from truepage.model import urls

_VARIABLE = r"[\w$][\w$.()\[\]]{0,60}"
_PIECE = r"""(?:"[\w@~/.-]*"|'[\w@~/.-]*'|`[\w@~/.-]*`)"""
_PUT_TOGETHER = re.compile(
    r"`(?:[\w@~/.-]*+\$\{[^{}`]{1,100}\}){1,6}[\w@~/.-]+(?=[`?])"
    r"""|["'](?:[\w@~/.-]*+\{\{\w+\}\}){1,6}[\w@~/.-]+(?=["'?])"""
    rf"|{_PIECE}(?:\s*\+\s*{_VARIABLE}\s*\+\s*{_PIECE}|\.concat\({_VARIABLE},\s*{_PIECE}\)){{1,6}}"
)
_HOLE = re.compile(r"""\$\{[^{}]*\}|\{\{\w+\}\}|["'`]\)?(?:\s*\+|\.concat\()[^"'`]+["'`]""")
_IN_A_FOLDER = re.compile(rf"\*?(?!//)[\w@~.-]*/.*\*.*\.(?:{references.FILE_TYPES})")
_DEEPEST = 6


@dataclass
class _Runtime:
    name_of: Formula
    folders: list[str]
    tried: set[str] = field(default_factory=set)


class Scripts:
    """It remembers what it has read, since one script may load a chunk that only another can name."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._runtimes: list[_Runtime] = []
        self._chunk_ids: set[str] = set()
        self._patterns: dict[str, str] = {}
        self._modules: set[str] = set()
        self.unreadable: list[str] = []
        """The scripts whose way of naming chunks was not understood."""

    def read(self, script: str, address: str) -> Iterator[urls.Url]:
        """Yields where the files may be. Only trying can tell which folder a name starts from."""
        folders, namings = self._folders_of(address), list(webpack.namings_in(script))
        if namings and (public_path := webpack.public_path_in(script)):
            folders += map(str, _resolved(public_path, [self._home]))
        for naming in namings:
            if naming.name_of:
                self._runtimes.append(_Runtime(naming.name_of, folders))
            else:
                self.unreadable.append(address)
            self._chunk_ids |= naming.ids
            # Its pieces are no names of their own.
            script = script.replace(naming.code, "", 1)
        self._chunk_ids |= webpack.ids_in(script)
        self._modules.update(references.modules_in(script))
        for found in _PUT_TOGETHER.finditer(script):
            pattern = _HOLE.sub("*", found[0]).strip("\"'`)")
            if _IN_A_FOLDER.fullmatch(pattern):
                self._patterns.setdefault(pattern, address)

        for name in dict.fromkeys(references.in_script(script)):
            # An import starts from the script, and a `fetch` from the page.
            yield from _resolved(name, (address, self._home) if name.startswith(".") else folders)
        for runtime in self._runtimes:
            for chunk in sorted(self._chunk_ids - runtime.tried):
                runtime.tried.add(chunk)
                if file := runtime.name_of(chunk):
                    yield from _resolved(file, runtime.folders)

    def unknown(self) -> dict[str, str]:
        """Returns each name with a part that is filled in later, such as /locales/*.json, and the script that has it.

        A bundler turns an import of such a name into a table of the modules that match, whose files are known.
        """
        return {
            pattern: address
            for pattern, address in sorted(self._patterns.items())
            if not any(map(re.compile(".*".join(map(re.escape, pattern.split("*")))).fullmatch, self._modules))
        }

    def _folders_of(self, address: str) -> list[str]:
        """A bundler names a file from its output folder, which holds the script or lies above it."""
        url = urls.parse(address)
        above = PurePosixPath(f"{url.path}_").parents[:_DEEPEST] if url else ()
        return [self._home, *(f"{url.origin}{str(folder).rstrip('/')}/" for folder in above if url)]


def _resolved(name: str, starts: Iterable[str]) -> Iterable[urls.Url]:
    return filter(None, dict.fromkeys(urls.parse(name, start) for start in starts))
