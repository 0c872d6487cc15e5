"""Trying one source of truth on the samples: an endpoint, or the origin's own HTML."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from truepage.checking.rules.comparators import compare, fact_of, value_of
from truepage.learn.asking import WHOLE, Asker, Malformed
from truepage.learn.endpoints import Endpoint
from truepage.learn.mappings import findings
from truepage.learn.parts import put_together
from truepage.learn.replies import Answer, Finding, Replies, distinct
from truepage.learn.samples import Sample
from truepage.learn.shown import sees_prices

_A_CLOCK = re.compile(r"\d{10}(?:\d{3})?")


class Trial(NamedTuple):
    endpoint: Endpoint
    findings: list[Finding]
    samples: list[Sample]
    """Those that it answered for."""
    sees_prices: bool

    @property
    def merit(self) -> tuple[int, ...]:
        fields = [finding.field for finding in self.findings if finding.field]
        offers = sum(len(field.columns) or 1 for field in fields if field.fact == "product.offers")
        return self.sees_prices, len(self.samples), offers, len(fields), len(self.findings)


def calling(endpoint: Endpoint) -> dict[str, Any]:
    """The part of a rule that makes the call."""
    request = put_together(endpoint.origin, endpoint.parts)
    rule = {"pathPattern": endpoint.shape.pattern, "request": request}
    if any(
        place.name == "operationName" or (place.name == "query" and re.search("{|%7B", str(value)))
        for place, value in endpoint.parts.items()
    ):
        rule["failWhen"] = "[0].errors" if isinstance(request.get("body"), list) else "errors"
    return rule


async def try_endpoint(asker: Asker, endpoint: Endpoint, samples: Sequence[Sample]) -> Trial | str:
    """What it maps, or why it is of no use."""
    try:
        rule = asker.for_whole_replies(calling(endpoint))
    except Malformed as error:
        return f"a rule can't make this call: {error}"
    answers, failures = [], 0
    for sample, ids in zip(samples, endpoint.shape.ids, strict=True):
        first = await asker.ask(rule, sample.address)
        second = first if first.error else await asker.ask(rule, sample.address)
        if not second.error:
            answers.append(Answer(sample, ids, value_of(first.values[WHOLE.text]), value_of(second.values[WHOLE.text])))
        elif (failures := failures + 1) * 3 > len(samples):
            return f"called as the probe would, with no cookies, {second.error}"
    if not (found := findings(replies := Replies(answers))):
        return "it states nothing of the pages"
    return Trial(endpoint, found, [answer.sample for answer in answers], sees_prices(replies, found))


async def trimmed(asker: Asker, trial: Trial) -> Trial:
    """Without the headers and secrets that make no difference, so that there is less to set and to expire."""

    async def observed(endpoint: Endpoint, sample: Sample) -> dict[str, str]:
        rule = asker.ready(calling(endpoint) | {"extract": [finding.slot for finding in trial.findings]})
        return (await asker.ask(rule, sample.address)).values

    endpoint = trial.endpoint
    expected = [(sample, await observed(endpoint, sample)) for sample in trial.samples]
    for place, value in trial.endpoint.parts.items():
        whole_secret = re.fullmatch(r"\$\{\w+\}", str(value)) and place.within != "path"
        if place.within == "header" or whole_secret or (place.within == "query" and _A_CLOCK.fullmatch(str(value))):
            for sample, values in expected:
                if not values or await observed(endpoint.without(place), sample) != values:
                    break
            else:
                endpoint = endpoint.without(place)
    return trial._replace(endpoint=endpoint)


async def try_document(asker: Asker, samples: Sequence[Sample]) -> list[str]:
    """The facts that the origin's HTML states as the finished pages do; none, unless one tells the pages apart."""
    rule = asker.ready({"pathPattern": "", "source": "document"})
    seen = [(sample, (await asker.ask(rule, sample.address)).values) for sample in samples]
    facts, varied = [], False
    for field in rule.fields:
        stating = [(sample, values) for sample, values in seen if fact_of(sample.record, field.fact)]
        verdicts = [compare(field, one.record, values.get(field.path), one.address.key) for one, values in stating]
        if stating and all(verdicts):
            facts.append(field.fact)
            # A canonical can be echoed from the URL by a server that knows nothing of the product.
            varied |= field.fact != "canonical" and distinct(values[field.path] for _, values in stating) > 1
    return facts if varied else []
