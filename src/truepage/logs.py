"""Writes structured logs to standard error, as aligned text on a terminal and as JSON lines elsewhere."""

import logging
import re
import select
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TextIO, cast

import structlog

_KEY_IN_QUERY = re.compile(
    r"([?&][\w.-]*(?:key|token|secret|auth|sig|signature|password|credential)=)[^&\s]*?(?=&|:?\s|$)", re.IGNORECASE
)
_WRITE_TIMEOUT = 1.0

_hidden: dict[str, str] = {}


class _Stderr:
    """Drops what can't be written, since a log that is closed or no longer read must not stop the service."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._timeout = _WRITE_TIMEOUT

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError):
            # A pipe that is ready takes this much without blocking, even at four bytes a character.
            step = select.PIPE_BUF if text.isascii() else select.PIPE_BUF // 4
            for start in range(0, len(text), step):
                ready = select.select([], [self._stream], [], self._timeout)[1]
                self._timeout = _WRITE_TIMEOUT if ready else 0
                if not ready:
                    return
                self._stream.write(text[start : start + step])
                self._stream.flush()

    def flush(self) -> None:
        """Each write is flushed."""


def hide(secrets: Mapping[str, str]) -> None:
    """Makes `masked` replace each of these texts with its placeholder from now on."""
    global _hidden
    _hidden = dict(sorted({**_hidden, **secrets}.items(), key=lambda pair: -len(pair[0])))


def masked(data: Any) -> Any:
    """Returns the data without the keys that its URLs may hold, as a private sitemap's URL does."""
    if isinstance(data, dict):
        return {name: masked(value) for name, value in data.items()}
    if isinstance(data, list):
        return [masked(value) for value in data]
    if not isinstance(data, str):
        return data
    for secret, placeholder in _hidden.items():
        data = data.replace(secret, placeholder)
    return _KEY_IN_QUERY.sub(r"\1***", data)


def configure(level: str) -> None:
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        # Rich's traceback formatter prints local variables, which can hold secrets.
        # Values are quoted, or a page could put an escape sequence in one.
        renderer = structlog.dev.ConsoleRenderer(
            exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
        )
    shared: list[structlog.typing.Processor] = [
        structlog.processors.format_exc_info,
        lambda _, __, event: masked(event),
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    stream = cast(TextIO, _Stderr())
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    libraries = logging.StreamHandler(stream)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
