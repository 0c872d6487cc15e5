"""Keeps up or ends a page's disputes: the fields whose disagreement has made one of its copies wrong."""

from truepage.checking.rules.comparators import Comparison
from truepage.config.values import Device
from truepage.model import schedule
from truepage.model.page import Page
from truepage.model.routes import Rule
from truepage.model.structs import replace


def disputes_after_render(
    page: Page, device: Device, comparison: Comparison, now: float, first_retry: float, interval: float
) -> Page:
    """`comparison` is that of the new copy with the baseline."""
    job = page.job(device)
    remaining = {field.id: job.disputes[field.id] for field in comparison.disagreeing if field.id in job.disputes}
    held = {name: replace(one, retries=one.retries + 1) for name, one in remaining.items() if one.retries}
    if not held:
        return page.with_job(device, disputes=remaining)
    wait = schedule.back_off(first_retry, min(one.retries for one in held.values()) - 1, interval)
    # The guard never counts the retries of a field that is held.
    page = page.with_check(device, replace(page.copies[device].check, counted=tuple(held)))
    return page.with_job(device, disputes=remaining | held, due_at=min(job.due_at, now + wait))


def fitted_to_rule(page: Page, rule: Rule | None) -> Page:
    """Ends the disputes of fields that the page's rule no longer has. With no rule, a failed call is forgotten too."""
    assert page.target
    ids = {field.id for field in rule.fields} if rule else set()
    for device, job in page.target.jobs.items():
        if job.disputes.keys() - ids:
            page = page.with_job(device, disputes={name: job.disputes[name] for name in job.disputes.keys() & ids})
    return page if rule else page.with_target(call_failure=None)
