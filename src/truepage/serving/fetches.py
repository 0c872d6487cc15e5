"""Counts how often each crawler, and each kind of crawler, fetches each page."""

import math
import random
from collections import Counter
from collections.abc import Mapping

from truepage.db.json_values import as_json
from truepage.db.page_history import FETCH_ROWS
from truepage.db.session import Session
from truepage.serving import crawlers

SAMPLED_AT = "fetches sampled at"
_MOST_PER_BATCH = 500


def of_kind(kind: crawlers.Kind) -> str:
    """Returns the name that a kind is counted under. No bot's name has a colon."""
    return f"kind:{kind}"


async def add(session: Session, fetches: Mapping[tuple[str, str], int]) -> None:
    """Takes a count for each URL's id and bot. A URL that has no target is left out."""
    if len(fetches) > _MOST_PER_BATCH:
        fetches = thinned(fetches)
        await session.set_meta(SAMPLED_AT, str(session.now))
    counts = Counter(fetches)
    for (url_id, bot), times in fetches.items():
        counts[url_id, of_kind(crawlers.kind(bot))] += times
    rows = as_json([(*fetch, times) for fetch, times in sorted(counts.items())])
    writes = await session.column(int, "add_fetches", fetches=rows, now=session.now)
    session.add_to_history_total(FETCH_ROWS, writes.count(1))


def thinned(fetches: Mapping[tuple[str, str], int]) -> dict[tuple[str, str], int]:
    """Large counts stay exact. Small ones are drawn by lot and raised, so that they are right on average."""
    rest, places = sum(fetches.values()), _MOST_PER_BATCH
    # One busy page must not make the sample of all the others coarse.
    for times in sorted(fetches.values(), reverse=True):
        if times * places <= rest:
            break
        rest, places = rest - times, places - 1
    least = math.ceil(rest / places)
    return {fetch: max(times, least) for fetch, times in fetches.items() if random.random() * least < times}
