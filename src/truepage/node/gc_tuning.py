"""Tunes Python's garbage collector for a long-running process."""

import gc


def collect_seldom() -> None:
    """Call this after the imports. Hits and checks leave few cycles, yet by default it collects after every few."""
    gc.freeze()
    gc.set_threshold(20_000)
