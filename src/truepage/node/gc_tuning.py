"""Python's cycle collector, set for a long-running process."""

import gc


def collect_seldom() -> None:
    """Call after the imports. Hits and probes leave few cycles, yet by default it runs after every few of them."""
    gc.freeze()
    gc.set_threshold(20_000)
