"""Finds the endpoints that the samples call, tries each, and proposes the best source of their data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from truepage.checking.inputs.parts import DataRequest, Parts, origin_of, taken_apart
from truepage.checking.inputs.reads import is_a_read
from truepage.config.rules import CAPTURE
from truepage.errors import UserError
from truepage.learn import names, patterns
from truepage.learn.calls import Caller
from truepage.learn.endpoints import Endpoint, endpoints
from truepage.learn.patterns import Shape
from truepage.learn.proposal import Proposal
from truepage.learn.samples import SamplePage, Sampler
from truepage.learn.trials import Trial, entity_shape, trimmed, try_document, try_endpoint

_MOST_TRIALS = 12


@dataclass
class Search:
    sampler: Sampler
    caller: Caller
    named: str | None = None
    """The template of an endpoint to try instead of those that the pages call."""
    headers: Parts = field(default_factory=dict)

    async def run(self, rendered: Sequence[SamplePage]) -> Proposal | None:
        """Adds a note to the sampler for each page or request that it leaves out."""
        samples, note = self._products(rendered), self.sampler.notes.append
        paths = [sample.address.path for sample in samples]
        titles = [names.words(f"{sample.record.h1} {sample.record.title}") for sample in samples]
        shapes = patterns.shapes(paths, frozenset.intersection(*titles))
        if len(set(paths)) == 1:
            note("These pages differ only in their query, and a rule can capture an id only from the path.")
        trial = await self._best(self._candidates(samples, shapes), samples)
        priced = any(sample.record.product and sample.record.product.offers for sample in samples)
        facts: list[str] = []
        if not (trial and (trial.sees_prices or self.named)):
            self.sampler.progress("Reading the origin's own HTML")
            facts = await try_document(self.caller, samples)
            # A rule that is blind to prices would vouch for pages whose prices are wrong.
            if not facts or (priced and "product.offers" not in facts):
                note(f"The origin's own HTML does not state the pages' {'offers' if facts else 'facts'}.")
                facts = []
            if trial and (facts or priced or not any(slot.field for slot in trial.slots)):
                note(f"Not using {trial.endpoint.label}: it does not state the products' own prices.")
                trial = None
        if not trial and not facts:
            return None
        if trial:
            self.sampler.progress("Finding out what the call can do without")
            trial = await trimmed(self.caller, trial)
        self.sampler.progress("Asking for made-up slugs")
        entity = await entity_shape(self.sampler, samples, [trial.endpoint.shape] if trial else shapes)
        return Proposal(self.sampler.router.settings, samples, trial, facts, entity)

    def _products(self, samples: Sequence[SamplePage]) -> Sequence[SamplePage]:
        if len(samples) < 2:
            raise UserError("learning takes at least two pages that render, and five or more are better")
        if len({sample.address.site for sample in samples}) > 1:
            raise UserError("these pages are of several sites; learn a rule for one site at a time")
        products = [sample for sample in samples if sample.record.product]
        if len(products) < 2:
            return samples
        self.sampler.notes += [
            f"Left out {one.address.path}: it states no product." for one in samples if one not in products
        ]
        return products

    def _candidates(self, samples: Sequence[SamplePage], shapes: Sequence[Shape]) -> list[Endpoint]:
        hidden = self.sampler.secrets.hidden
        if self.named:
            request, wanted = DataRequest("GET", self.named, {}), max(map(int, CAPTURE.findall(self.named)))
            parts = hidden(taken_apart(request)) | self.headers
            fitting = {tuple(shape.ids): shape for shape in reversed(shapes) if len(shape.ids[0]) == wanted}
            # An id has a digit more often than a word of a slug does.
            likeliest = sorted(
                (shape for shape in shapes if shape in fitting.values()),
                key=lambda shape: not all(any(map(str.isdigit, "".join(ids))) for ids in shape.ids),
            )
            return [Endpoint(shape, "GET", origin_of(request), parts) for shape in likeliest]
        usable = []
        for seen in (found := endpoints([sample.requests for sample in samples], shapes)):
            given = self.headers if self._may_have_keys(seen, samples[0]) else {}
            endpoint = seen._replace(parts=hidden(seen.parts) | given)
            if not is_a_read(seen.method, seen.path, seen.parts):
                self.sampler.notes.append(f"Not calling {endpoint.label}: it is not plainly a read.")
            elif names.words(seen.path) & (names.OTHER_PRODUCTS - {"next"}):
                self.sampler.notes.append(f"Not calling {endpoint.label}: it is about other products.")
            else:
                usable.append(endpoint)
        if not found:
            self.sampler.notes.append("No JSON request of these pages follows from their paths.")
        return usable

    def _may_have_keys(self, endpoint: Endpoint, sample: SamplePage) -> bool:
        """`--header` is for the shop's own API, not for whoever else its pages call."""
        host, site = (urlsplit(origin).netloc for origin in (endpoint.origin, sample.address.site))
        return f".{host}".endswith(f".{site.removeprefix('www.')}") or self.headers.keys() <= endpoint.parts.keys()

    async def _best(self, candidates: Sequence[Endpoint], samples: Sequence[SamplePage]) -> Trial | None:
        trials, refusals = [], dict[str, str]()
        for endpoint in candidates[:_MOST_TRIALS]:
            self.sampler.progress(f"Trying {endpoint.label}")
            if isinstance(trial := await try_endpoint(self.caller, endpoint, samples), str):
                refusals.setdefault(endpoint.label, trial)
            else:
                trials.append(trial)
                if self.named and trial.sees_prices and len(trial.samples) == len(samples):
                    break
        if not (self.named and trials):
            self.sampler.notes += [f"Not using {name}: {why}." for name, why in refusals.items()]
        return max(trials, key=lambda trial: trial.score, default=None)
