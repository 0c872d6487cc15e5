"""Tries a guess on the samples: an endpoint, the origin's own HTML, or that the slug in a URL doesn't matter."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from truepage.checking.inputs.parts import put_together
from truepage.checking.rules.comparators import compare, fact_of, value_of
from truepage.learn.calls import WHOLE, Caller, first_problem
from truepage.learn.endpoints import Endpoint
from truepage.learn.mappings import find_slots
from truepage.learn.patterns import Shape, with_slug
from truepage.learn.replies import Replies, SampleReply, Slot, distinct
from truepage.learn.samples import SamplePage, Sampler
from truepage.learn.shown import sees_prices
from truepage.model import urls
from truepage.model.routes import Address

MADE_UP = ("made-up-spelling", "no-such-name", "invented")
_MOST_SHAPES = 6
_TIMESTAMP = re.compile(r"\d{10}(?:\d{3})?")


class Trial(NamedTuple):
    endpoint: Endpoint
    slots: list[Slot]
    samples: list[SamplePage]
    """The pages for which the endpoint answered."""
    sees_prices: bool

    @property
    def score(self) -> tuple[int, ...]:
        fields = [slot.field for slot in self.slots if slot.field]
        offers = sum(len(field.columns) or 1 for field in fields if field.fact == "product.offers")
        return self.sees_prices, len(self.samples), offers, len(fields), len(self.slots)


def call_settings(endpoint: Endpoint) -> dict[str, Any]:
    """Returns the part of a rule that makes the call."""
    request = put_together(endpoint.origin, endpoint.parts)
    rule = {"pathPattern": endpoint.shape.pattern, "request": request}
    if any(
        place.name == "operationName" or (place.name == "query" and re.search("{|%7B", str(value)))
        for place, value in endpoint.parts.items()
    ):
        rule["failWhen"] = "[0].errors" if isinstance(request.get("body"), list) else "errors"
    return rule


async def try_endpoint(caller: Caller, endpoint: Endpoint, samples: Sequence[SamplePage]) -> Trial | str:
    """Returns what the endpoint maps, or why it is of no use."""
    try:
        rule = caller.for_whole_replies(call_settings(endpoint))
    except ValidationError as error:
        return f"a rule can't make this call: {first_problem(error)}"
    answers, failures = [], 0
    for sample, ids in zip(samples, endpoint.shape.ids, strict=True):
        first = await caller.ask(rule, sample.address)
        second = first if first.error else await caller.ask(rule, sample.address)
        if not second.error:
            reply, again = (value_of(call.values[WHOLE.text]) for call in (first, second))
            answers.append(SampleReply(sample, ids, reply, again))
        elif (failures := failures + 1) * 3 > len(samples):
            return f"called as the probe would, with no cookies, {second.error}"
    if not (found := find_slots(replies := Replies(answers))):
        return "it states nothing of the pages"
    return Trial(endpoint, found, [answer.sample for answer in answers], sees_prices(replies, found))


async def trimmed(caller: Caller, trial: Trial) -> Trial:
    """Drops the headers and secrets that make no difference, so that there is less to set and to expire."""

    async def observed(endpoint: Endpoint, sample: SamplePage) -> dict[str, str]:
        rule = caller.compiled(call_settings(endpoint) | {"extract": [slot.setting for slot in trial.slots]})
        return (await caller.ask(rule, sample.address)).values

    endpoint = trial.endpoint
    expected = [(sample, await observed(endpoint, sample)) for sample in trial.samples]
    for place, value in trial.endpoint.parts.items():
        whole_secret = re.fullmatch(r"\$\{\w+\}", str(value)) and place.within != "path"
        if place.within == "header" or whole_secret or (place.within == "query" and _TIMESTAMP.fullmatch(str(value))):
            for sample, values in expected:
                if not values or await observed(endpoint.without(place), sample) != values:
                    break
            else:
                endpoint = endpoint.without(place)
    return trial._replace(endpoint=endpoint)


async def try_document(caller: Caller, samples: Sequence[SamplePage]) -> list[str]:
    """Returns the facts that the origin's HTML states as the renders do, provided that one tells the pages apart."""
    rule = caller.compiled({"pathPattern": "", "source": "document"})
    seen = [(sample, (await caller.ask(rule, sample.address)).values) for sample in samples]
    facts, varied = [], False
    for field in rule.fields:
        stating = [(sample, values) for sample, values in seen if fact_of(sample.record, field.fact)]
        agreements = [compare(field, one.record, values.get(field.path), one.address.key) for one, values in stating]
        if stating and all(agreements):
            facts.append(field.fact)
            # A canonical can be echoed from the URL by a server that knows nothing of the product.
            varied |= field.fact != "canonical" and distinct(values[field.path] for _, values in stating) > 1
    return facts if varied else []


async def entity_shape(sampler: Sampler, samples: Sequence[SamplePage], shapes: Sequence[Shape]) -> Shape | None:
    """Returns the first shape whose ids give the same page under any slug. A redirect is better left to the origin."""
    if len({sample.record.canonical for sample in samples} - {None}) < len(samples):
        return None
    possible = [
        shape
        for shape in shapes
        if len(set(shape.ids)) == len(samples)
        and with_slug(shape, samples[0].address.path, MADE_UP[0])
        and all(_names_its_entity(shape, sample) for sample in samples)
    ]
    for shape in possible[:_MOST_SHAPES]:
        for sample, slug in zip(samples, MADE_UP, strict=False):
            address = sampler.router.locate(f"{sample.address.site}{with_slug(shape, sample.address.path, slug)}")
            other = await sampler.render(address) if isinstance(address, Address) else None
            if not isinstance(other, SamplePage) or other.record != sample.record:
                break
        else:
            return shape
    return None


def _names_its_entity(shape: Shape, sample: SamplePage) -> bool:
    canonical = urls.parse(sample.record.canonical or "")
    if not canonical or canonical.origin != sample.address.site or canonical.query:
        return False
    named, own = (re.search(shape.pattern, path) for path in (canonical.path, sample.address.path))
    return bool(named and own and named.groups() == own.groups())
