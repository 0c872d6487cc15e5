"""The dates of sitemaps and feeds."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


def epoch_seconds(text: str) -> float | None:
    """A W3C or RFC 822 date, in UTC unless it has a zone. None for anything else, such as `01/02/2024`."""
    if not text or len(text) > 64:
        return None
    if _YEAR_OR_MONTH.fullmatch(text):
        text = f"{text}-01-01"[:10]
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, IndexError):
            moment = parse(text.upper().removesuffix(" UTC"))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return None
