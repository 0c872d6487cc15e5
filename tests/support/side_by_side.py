"""Checks that mostly wait, for a limit of the product's to pass, can share that time."""

import asyncio


async def side_by_side(*checks):
    """Runs each to its end, and reports all that failed."""
    results = await asyncio.gather(*checks, return_exceptions=True)
    if failures := [result for result in results if isinstance(result, BaseException)]:
        raise BaseExceptionGroup("checks failed", failures)
