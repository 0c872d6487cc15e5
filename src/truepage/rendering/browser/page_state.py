"""Gives a type to what `quiet` in page/watcher.js reports of an idle page."""

import msgspec

from truepage.rendering.browser.patience import Lack


class PageState(msgspec.Struct, frozen=True, rename="camel"):
    progress: int
    """This changes whenever the page does something."""
    only_timers: bool = False
    """The page is not idle yet, but waits only for timers. Nothing else is then reported."""
    url: str = ""
    lacks: Lack | None = None
    may_be_unready: bool = False
    """The document is still being parsed, or `window.prerenderReady` is false."""
    may_load_on_scroll: bool = False
    wants_service_worker: bool = False
    workers: int = 0
    """How many workers the page has made."""
    wrote_to_worker: bool = False
    is_counting: bool = False
    """A number is still on its way to its value."""
    went_too_far: bool = False
    """Running a count ahead has changed more than the count."""
    unfinished_bodies: str = ""
    """The URLs of the overdue replies that the page is still reading, with spaces between them."""
    next_wait: float = 0
    wait_ends: float = 0
    next_repeat: float = 0
    """These three are as in `patience.Outlook`."""
