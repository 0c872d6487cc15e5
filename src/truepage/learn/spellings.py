"""Whether a product's page is one document under any slug."""

import re
from collections.abc import Sequence

from truepage.learn.patterns import Shape, respelled
from truepage.learn.samples import Sample, Sampler
from truepage.model import urls
from truepage.model.routes import Address

MADE_UP = ("made-up-spelling", "no-such-name", "invented")
_MOST_SHAPES = 6


async def entity_shape(sampler: Sampler, samples: Sequence[Sample], shapes: Sequence[Shape]) -> Shape | None:
    """The first whose ids alone decide the document. A redirect doesn't count: the origin's answer is better."""
    if len({sample.record.canonical for sample in samples} - {None}) < len(samples):
        return None
    possible = [
        shape
        for shape in shapes
        if len(set(shape.ids)) == len(samples)
        and respelled(shape, samples[0].address.path, MADE_UP[0])
        and all(_names_its_entity(shape, sample) for sample in samples)
    ]
    for shape in possible[:_MOST_SHAPES]:
        for sample, slug in zip(samples, MADE_UP, strict=False):
            address = sampler.router.locate(f"{sample.address.site}{respelled(shape, sample.address.path, slug)}")
            other = await sampler.one(address) if isinstance(address, Address) else None
            if not isinstance(other, Sample) or other.record != sample.record:
                break
        else:
            return shape
    return None


def _names_its_entity(shape: Shape, sample: Sample) -> bool:
    canonical = urls.parse(sample.record.canonical or "")
    if not canonical or canonical.origin != sample.address.site or canonical.query:
        return False
    named, own = (re.search(shape.pattern, path) for path in (canonical.path, sample.address.path))
    return bool(named and own and named.groups() == own.groups())
