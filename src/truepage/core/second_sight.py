"""A render that loses much of the stored page replaces nothing, until a later render gives the same."""

from truepage.config.values import spell_duration
from truepage.core import results
from truepage.core.content import alike
from truepage.core.pages import FirstSight, Lease, Turn
from truepage.core.results import Assessment, Failure, Result


def confirmed(assessment: Assessment, turn: Turn, lease: Lease, now: float, wait: float) -> Result:
    """`wait` is how much later the second render must begin."""
    result, first = assessment.result, turn.first_sight
    if not assessment.loss or isinstance(result, Failure):
        return result
    # Whether a page is stored in doubt is no part of what it gave.
    gave = "stored" if isinstance(result, results.Keep) else results.outcome(result)
    sight = FirstSight(lease.at, gave, assessment.content.substance())
    message = f"the page has lost {assessment.loss}; that is believed if it is still so after {spell_duration(wait)}"
    if first is None:
        return Failure("unconfirmed", message, now + wait, sight)
    if first.outcome != sight.outcome or not alike(first.substance, sight.substance):
        return Failure("unconfirmed", message, None, sight)
    if lease.at < first.read_at + wait:
        return Failure("unconfirmed", message, first.read_at + wait, first)
    return result
