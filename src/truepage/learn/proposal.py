"""What was learned, as settings with the evidence for each line."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from truepage.checking.rules.comparators import fact_of
from truepage.config.rules import COMPARATORS
from truepage.config.settings import DEFAULT_ROUTE, Settings
from truepage.learn.choosing import Listing
from truepage.learn.coverage import coverage_remarks
from truepage.learn.patterns import Shape, plain_pattern
from truepage.learn.replies import Finding
from truepage.learn.samples import Sample
from truepage.learn.spellings import MADE_UP
from truepage.learn.trials import Trial, calling
from truepage.learn.writing import Noted
from truepage.model.rules import Field

_SLOT_NAMES = {
    "metaDescription": "description",
    "product.rating.value": "rating",
    "product.rating.count": "ratingCount",
}


@dataclass(frozen=True)
class Proposal:
    settings: Settings
    samples: Sequence[Sample]
    trial: Trial | None
    document_facts: Sequence[str]
    """With no trial: what the origin's own HTML states."""
    entity: Shape | None

    @property
    def site(self) -> str:
        return self.samples[0].address.site

    @property
    def pattern(self) -> str:
        if shape := self.trial.endpoint.shape if self.trial else self.entity:
            return shape.pattern
        return plain_pattern([sample.address.path for sample in self.samples])

    def fragment(self) -> dict[str, Any]:
        rule = self._head([rule.label for rule in self.settings.change_probe.rules])
        rule |= self._request_rule(self.trial) if self.trial else self._document_rule()
        return {"changeProbe": {"rules": [rule]}, "ingress": {"routes": self._routes()}}

    def remarks(self, listing: Listing) -> list[str]:
        remarks = []
        mapped = self.document_facts
        if trial := self.trial:
            mapped = [finding.field.fact for finding in trial.findings if finding.field]
            silent = [sample.address.path for sample in self.samples if sample not in trial.samples]
            remarks += [f"The endpoint failed for {path}." for path in silent]
            remarks += ["This rule sees no price, so it can't notice one change."] * (not trial.sees_prices)
        stated = [fact for fact in COMPARATORS if any(fact_of(sample.record, fact) for sample in self.samples)]
        if unmapped := [fact for fact in stated if fact not in mapped]:
            remarks.append(f"Stated by the pages, but not compared: {', '.join(unmapped)}.")
        if "product.offers" in stated and not (trial and any(finding.is_quantity for finding in trial.findings)):
            remarks.append('This rule sees no quantity in stock. If pages can say "Only 3 left", it may not notice.')
        if self.entity and (route := self.samples[0].address.route.label) != DEFAULT_ROUTE:
            remarks.append(f"Your route `{route}` matches these pages: add entityPrefix and entityServe to that one.")
        return remarks + coverage_remarks(listing, self.site, self.pattern)

    def _head(self, taken: Collection[str]) -> dict[str, Any]:
        return {"label": _unused("product", taken)} | ({"site": self.site} if len(self.settings.sites) > 1 else {})

    def _document_rule(self) -> dict[str, Any]:
        return {
            "pathPattern": Noted(self.pattern, f"matches all {len(self.samples)} pages"),
            "source": Noted("document", f"the HTML agrees with the render on {', '.join(self.document_facts)}"),
        }

    def _request_rule(self, trial: Trial) -> dict[str, Any]:
        rule = calling(trial.endpoint)
        captured = ", ".join(f"${number} is {text}" for number, text in enumerate(trial.endpoint.shape.ids[0], 1))
        rule["pathPattern"] = Noted(rule["pathPattern"], f"in {self.samples[0].address.path}, {captured}")
        answered = f"answered for {len(trial.samples)} of {len(self.samples)} pages, with no cookies"
        rule["request"]["urlTemplate"] = Noted(rule["request"]["urlTemplate"], answered)
        if "failWhen" in rule:
            rule["failWhen"] = Noted(rule["failWhen"], "GraphQL reports a failure with a 200")
        slots: dict[str, str] = {}
        extract: dict[str, Noted] = {}
        check: dict[str, Any] = {"fields": []}
        for finding in trial.findings:
            if finding.path not in slots:
                slots[finding.path] = _unused(_slot_name(finding), extract)
                uses = [one.field.fact for one in trial.findings if one.field and one.path == finding.path]
                note = f"holds {', '.join(uses)}" if uses else f"{finding.evidence}; any change triggers"
                extract[slots[finding.path]] = Noted(finding.slot, finding.evidence if finding.is_quantity else note)
            if (field := finding.field) and field.compare == "inStock":
                check["availableFrom"] = Noted(slots[finding.path], finding.evidence)
            elif field:
                check["fields"].append(Noted(_entry(slots[finding.path], field), finding.evidence))
                if field.price_unit != "major":
                    check["priceUnit"] = Noted(field.price_unit, _unit_evidence(field, trial.samples))
                for key, state in (("availableValues", True), ("unavailableValues", False)):
                    if words := [word for word, means in field.stock_words.items() if means == state]:
                        rule[key] = Noted(words, f"on SKUs that the pages call {'in' if state else 'out of'} stock")
        return rule | {"extract": extract, "pageCheck": check}

    def _routes(self) -> list[dict[str, Any]]:
        if not self.entity:
            return []
        tried = min(len(MADE_UP), len(self.samples))
        return [
            self._head([route.label for route in self.settings.ingress.routes])
            | {
                "pathPattern": self.entity.pattern,
                "entityPrefix": Noted(
                    self.entity.pattern, f"{tried} made-up spellings had the same canonical and facts"
                ),
                "entityServe": Noted(True, "only counts until ingress.entityServe.dryRun is false"),
            }
        ]


def _entry(slot: str, field: Field) -> dict[str, Any]:
    entry: dict[str, Any] = {"slot": slot, "fact": field.fact, "compare": field.compare}
    if field.tolerance:
        entry["tolerance"] = field.tolerance
    if field.name_key != "name":
        entry["nameKey"] = field.name_key
    if field.columns not in ((), ("sku", "availability", "price")):
        entry["tuple"] = list(field.columns)
    return entry


def _unit_evidence(field: Field, samples: Sequence[Sample]) -> str:
    offers = [offer for sample in samples for offer in fact_of(sample.record, field.fact) or () if offer.price]
    currencies = ", ".join(sorted({offer.currency for offer in offers if offer.currency}))
    scale = "100 times the pages'" if field.price_unit == "hundredths" else "the pages', in each currency's minor unit"
    return f"the endpoint's prices are {scale}" + (f"; seen with {currencies}" if currencies else "")


def _slot_name(finding: Finding) -> str:
    if field := finding.field:
        by_comparator = {"priceSet": "price", "inStock": "inStock"}.get(field.compare)
        return by_comparator or _SLOT_NAMES.get(field.fact, field.fact.removeprefix("product."))
    return str(["shown", *re.findall(r"[A-Za-z][A-Za-z0-9_]*", finding.path)][-1])


def _unused(name: str, taken: Collection[str]) -> str:
    return next(one for one in itertools.chain([name], (f"{name}{n}" for n in itertools.count(2))) if one not in taken)
