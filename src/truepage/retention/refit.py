"""Decides what a change of the settings does to a stored target."""

from truepage.checking.rules.disputes import fitted_to_rule
from truepage.model import schedule, urls
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.routes import Router


def refitted(page: Page, router: Router, now: float) -> Page:
    """A target for which the settings have no place is set aside as an orphan, and not yet deleted."""
    target, address, devices = page.target, router.stored_at(page.key), router.settings.devices
    assert target
    if address is None:
        return page.with_target(orphaned_at=target.orphaned_at or now)
    page = fitted_to_rule(page.targeted(address, devices, now), router.rule_for(address))
    has_inputs = any(copy.inputs for copy in page.copies.values())
    page = page.with_target(by_inputs=has_inputs and router.rule_for(address) is None)
    if target.orphaned_at is not None:
        page = schedule.enqueue(page, now, Urgency.ROUTINE)
    for device in devices:
        job, copy = page.job(device), page.rendered(device)
        if copy and not (job.failures or job.disputes) and job.due_at > now:
            page = page.with_job(
                device,
                due_at=min(
                    schedule.due_after(page.id, copy, address.route.interval),
                    max(
                        copy.read_at + router.settings.page.max_age,
                        schedule.next_due(page.id, copy.read_at, address.route.interval),
                    ),
                ),
            )
    for device, copy in page.copies.items():
        if device not in devices and now - copy.read_at > router.settings.page.max_age:
            page = page.with_copy(device, None)
    return page.without_strays()


def settings_digest(router: Router) -> str:
    """This differs between settings under which `refitted` would give different results."""
    settings = router.settings
    routes = [
        (route.label, route.site, route.mode, route.interval, route.query_params) for route in settings.ingress.routes
    ]
    patterns = [
        pattern and pattern.pattern
        for route in settings.ingress.routes
        for pattern in (route.path_pattern, route.entity_prefix)
    ]
    rules = [
        (rule.written.site, rule.written.path_pattern.pattern, [field.id for field in rule.fields])
        for rule in router.rules
    ]
    return urls.digest(repr((settings.sites, settings.devices, settings.page.interval, routes, patterns, rules)))
