"""Learns from a few pages what all of a site's pages have in common, such as a menu and a footer."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice

from truepage.extract.content import Content
from truepage.model.structs import Frozen

_SAMPLES = 8
_SAMPLE_EVERY = 60
_FROM_EACH_END = 500

Samples = dict[str, frozenset[int]]
"""The checksums of a few pages, by the id of each one's URL. The oldest comes first."""


class Layout(Frozen, frozen=True):
    shared: frozenset[int] = frozenset()
    """The checksums of the passages, headings and load errors that most pages have."""
    samples: int = 0
    sampled_at: float = 0

    def wants_a_sample(self, now: float) -> bool:
        return self.samples < _SAMPLES or now - self.sampled_at >= _SAMPLE_EVERY


def sample_of(content: Content, load_errors: Iterable[int]) -> frozenset[int]:
    """Takes passages from the two ends of a page, where menus and footers are."""
    ends = (*islice(content.passages, _FROM_EACH_END), *islice(reversed(content.passages), _FROM_EACH_END))
    return frozenset((*ends, *content.headings, *load_errors))


def with_sample(samples: Samples, url_id: str, sample: frozenset[int]) -> Samples:
    """Counts one page under two URLs once, or all of it would seem to be shared."""
    others = [(other, known) for other, known in samples.items() if other != url_id and known != sample]
    return dict([*others, (url_id, sample)][-_SAMPLES:])


def layout_of(samples: Collection[frozenset[int]], now: float) -> Layout:
    """A page that another holds whole may be its twin, and the two would make all of its text seem to be shared."""
    distinct = [sample for sample in samples if not any(sample < other for other in samples)]
    times = Counter(number for sample in distinct for number in sample)
    shared = frozenset(number for number, count in times.items() if count > 1 and 2 * count > len(distinct))
    return Layout(shared, len(samples), now)
