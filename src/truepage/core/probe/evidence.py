"""What one copy's record says about the origin's values."""

from collections.abc import Collection, Mapping

from truepage.core.facts.record import Record, unpack
from truepage.core.pages import Copy
from truepage.core.probe.compare import compare, shows_change
from truepage.core.probe.observations import NULL, as_json, fact_of
from truepage.core.probe.rules import CLAIM, Field, Rule


class Evidence:
    def __init__(self, rule: Rule, copy: Copy, values: Mapping[str, str], disarmed: Collection[str], key: str) -> None:
        self._rule = rule
        self._values = values
        self._key = key
        self._disarmed = disarmed
        self._record = unpack(copy.record) if copy.record and rule.fields else Record()
        vouched = copy.vouched.split()
        self.compared: list[tuple[Field, bool]] = []
        """Every field that made a claim, armed or not."""
        for field in rule.fields:
            if field.compare != "same" or field.fact in vouched:
                agrees = compare(field, self._record, values.get(field.path), key)
                if agrees is not None:
                    self.compared.append((field, agrees))
        self.agreeing = [field for field, agrees in self.compared if agrees and field.id not in disarmed]
        self.disagreeing = [field for field, agrees in self.compared if not agrees and field.id not in disarmed]

    def caught_up(self, path: str, old: str | None) -> bool:
        """On positive evidence only. With no `old`, the value did not change, and agreeing with it is enough."""
        fields = [field for field in self.agreeing if field.path == path]
        if not fields or any(field.path == path for field in self.disagreeing):
            return False
        new = self._values[path]
        return old is None or all(shows_change(field, self._record, old, new, self._key) for field in fields)

    def unmapped(self) -> set[str]:
        """The paths that may show, and have no armed field."""
        armed = {field.path for field in self._rule.fields if field.id not in self._disarmed}
        return self._shown() - armed

    def uncompared(self) -> set[str]:
        """The paths that may show and have a value, but that no armed field could compare with this copy."""
        compared = {field.path for field in (*self.agreeing, *self.disagreeing)}
        return self.unmapped() | {path for path in self._shown() - compared if self._values[path] != NULL}

    def _shown(self) -> set[str]:
        rule = self._rule
        return {path for slot, path in rule.slots.items() if slot not in rule.ignored and path in self._values}

    def verifies(self) -> bool:
        pair = [field for field in self._rule.fields if field.label == CLAIM]
        return bool(self.agreeing) and not self.disagreeing and all(field in self.agreeing for field in pair)


def vouched_facts(rule: Rule, rendered: Record, document: Record) -> str:
    """The facts that scripts left as the origin's HTML stated them, and that it can therefore be asked about."""
    stated = {fact: as_json(fact_of(document, fact)) for fact in rule.slots}
    return " ".join(fact for fact, value in stated.items() if NULL != value == as_json(fact_of(rendered, fact)))
