"""Structured logs on standard error: aligned text on a terminal, one JSON object a line elsewhere."""

import logging
import re
import sys
from typing import Any

import structlog

_KEY_IN_QUERY = re.compile(
    r"([?&][\w.-]*(?:key|token|secret|auth|sig|signature|password|credential)=)[^&\s]*?(?=&|:?\s|$)", re.IGNORECASE
)


def masked(said: Any) -> Any:
    """Without the keys that URLs may hold, as a private sitemap's does."""
    if isinstance(said, dict):
        return {name: masked(value) for name, value in said.items()}
    if isinstance(said, list):
        return [masked(value) for value in said]
    return _KEY_IN_QUERY.sub(r"\1***", said) if isinstance(said, str) else said


def configure(level: str) -> None:
    renderer: list[structlog.typing.Processor]
    if sys.stderr.isatty():
        # The plain formatter, since rich's prints local variables and those can hold secrets.
        # Values are quoted, or a page could put an escape sequence in one.
        renderer = [
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, repr_native_str=True)
        ]
    else:
        renderer = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    stamps: list[structlog.typing.Processor] = [
        lambda _, __, event: masked(event),
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    structlog.configure(
        processors=[*stamps, *renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderer]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
