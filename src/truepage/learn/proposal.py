"""Turns what was learned into settings, with the evidence for each line."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from truepage.checking.rules.comparators import fact_of
from truepage.config.rules import COMPARATORS
from truepage.config.settings import DEFAULT_ROUTE, Settings
from truepage.learn.patterns import Shape, plain_pattern
from truepage.learn.replies import Slot
from truepage.learn.samples import SamplePage
from truepage.learn.sitemap import Listing, coverage_remarks
from truepage.learn.trials import MADE_UP, Trial, call_settings
from truepage.learn.writing import Commented
from truepage.model.routes import Field

_SLOT_NAMES = {
    "metaDescription": "description",
    "product.rating.value": "rating",
    "product.rating.count": "ratingCount",
}


@dataclass(frozen=True)
class Proposal:
    settings: Settings
    samples: Sequence[SamplePage]
    trial: Trial | None
    document_facts: Sequence[str]
    """The facts that the origin's own HTML states, if there is no trial."""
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
            mapped = [slot.field.fact for slot in trial.slots if slot.field]
            silent = [sample.address.path for sample in self.samples if sample not in trial.samples]
            remarks += [f"The endpoint failed for {path}." for path in silent]
            remarks += ["This rule sees no price, so it can't notice one change."] * (not trial.sees_prices)
        stated = [fact for fact in COMPARATORS if any(fact_of(sample.record, fact) for sample in self.samples)]
        if unmapped := [fact for fact in stated if fact not in mapped]:
            remarks.append(f"Stated by the pages, but not compared: {', '.join(unmapped)}.")
        if "product.offers" in stated and not (trial and any(slot.is_quantity for slot in trial.slots)):
            remarks.append('This rule sees no quantity in stock. If pages can say "Only 3 left", it may not notice.')
        if self.entity and (route := self.samples[0].address.route.label) != DEFAULT_ROUTE:
            remarks.append(f"Your route `{route}` matches these pages: add entityPrefix and entityServe to that one.")
        return remarks + coverage_remarks(listing, self.site, self.pattern)

    def _head(self, taken: Collection[str]) -> dict[str, Any]:
        return {"label": _unused("product", taken)} | ({"site": self.site} if len(self.settings.sites) > 1 else {})

    def _document_rule(self) -> dict[str, Any]:
        return {
            "pathPattern": Commented(self.pattern, f"matches all {len(self.samples)} pages"),
            "source": Commented("document", f"the HTML agrees with the render on {', '.join(self.document_facts)}"),
        }

    def _request_rule(self, trial: Trial) -> dict[str, Any]:
        rule = call_settings(trial.endpoint)
        captured = ", ".join(f"${number} is {text}" for number, text in enumerate(trial.endpoint.shape.ids[0], 1))
        rule["pathPattern"] = Commented(rule["pathPattern"], f"in {self.samples[0].address.path}, {captured}")
        answered = f"answered for {len(trial.samples)} of {len(self.samples)} pages, with no cookies"
        rule["request"]["urlTemplate"] = Commented(rule["request"]["urlTemplate"], answered)
        if "failWhen" in rule:
            rule["failWhen"] = Commented(rule["failWhen"], "GraphQL reports a failure with a 200")
        slot_names: dict[str, str] = {}
        extract: dict[str, Commented] = {}
        check: dict[str, Any] = {"fields": []}
        for slot in trial.slots:
            if slot.path not in slot_names:
                slot_names[slot.path] = _unused(_slot_name(slot), extract)
                uses = [one.field.fact for one in trial.slots if one.field and one.path == slot.path]
                note = f"holds {', '.join(uses)}" if uses else f"{slot.evidence}; any change causes a render"
                extract[slot_names[slot.path]] = Commented(slot.setting, slot.evidence if slot.is_quantity else note)
            if (field := slot.field) and field.compare == "inStock":
                check["availableFrom"] = Commented(slot_names[slot.path], slot.evidence)
            elif field:
                check["fields"].append(Commented(_entry(slot_names[slot.path], field), slot.evidence))
                if field.price_unit != "major":
                    check["priceUnit"] = Commented(field.price_unit, _unit_evidence(field, trial.samples))
                for key, state in (("availableValues", True), ("unavailableValues", False)):
                    if words := [word for word, means in field.stock_words.items() if means == state]:
                        rule[key] = Commented(words, f"on SKUs that the pages call {'in' if state else 'out of'} stock")
        return rule | {"extract": extract, "pageCheck": check}

    def _routes(self) -> list[dict[str, Any]]:
        if not self.entity:
            return []
        route = self._head([route.label for route in self.settings.ingress.routes])
        evidence = f"{min(len(MADE_UP), len(self.samples))} made-up slugs had the same canonical and facts"
        route["pathPattern"] = self.entity.pattern
        route["entityPrefix"] = Commented(self.entity.pattern, evidence)
        route["entityServe"] = Commented(True, "only counts until ingress.entityServe.dryRun is false")
        return [route]


def _entry(slot: str, field: Field) -> dict[str, Any]:
    entry: dict[str, Any] = {"slot": slot, "fact": field.fact, "compare": field.compare}
    if field.tolerance:
        entry["tolerance"] = field.tolerance
    if field.name_key != "name":
        entry["nameKey"] = field.name_key
    if field.columns not in ((), ("sku", "availability", "price")):
        entry["tuple"] = list(field.columns)
    return entry


def _unit_evidence(field: Field, samples: Sequence[SamplePage]) -> str:
    offers = [offer for sample in samples for offer in fact_of(sample.record, field.fact) or () if offer.price]
    currencies = ", ".join(sorted({offer.currency for offer in offers if offer.currency}))
    scale = "100 times the pages'" if field.price_unit == "hundredths" else "the pages', in each currency's minor unit"
    return f"the endpoint's prices are {scale}" + (f"; seen with {currencies}" if currencies else "")


def _slot_name(slot: Slot) -> str:
    if field := slot.field:
        by_comparator = {"priceSet": "price", "inStock": "inStock"}.get(field.compare)
        return by_comparator or _SLOT_NAMES.get(field.fact, field.fact.removeprefix("product."))
    return str(["shown", *re.findall(r"[A-Za-z][A-Za-z0-9_]*", slot.path)][-1])


def _unused(name: str, taken: Collection[str]) -> str:
    return next(one for one in itertools.chain([name], (f"{name}{n}" for n in itertools.count(2))) if one not in taken)
