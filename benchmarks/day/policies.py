"""The ways of keeping copies right that are compared, each as settings of the same service."""

from typing import Any, NamedTuple

from benchmarks.day.shop import API, SITE
from benchmarks.day.workload import FULL_SIZE, Workload
from benchmarks.workloads.catalogue import PAGE_CHECK
from benchmarks.workloads.day_plan import DAY
from benchmarks.workloads.day_settings import compressed
from truepage.config.probe import ChangeProbe
from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.model.routes import Router

CALLS_A_SECOND = FULL_SIZE * 40 / 800_000

_FIRST_RULE = {
    "label": "pdp",
    "pathPattern": "^/product/prd-([^/]+)",
    "request": {"urlTemplate": f"{API}/products/$1"},
    "extract": {
        "title": "product.title",
        "url": "product.url",
        "variants": "product.variants[*].{sku,availability,price.current}",
        "stock": "product.stockCount",
    },
    "pageCheck": PAGE_CHECK,
}


class Policy(NamedTuple):
    name: str
    settings: dict[str, Any]

    def router(self, workload: Workload) -> Router:
        return Router(Settings.model_validate(merged(_shortened(workload), self.settings)))


def _shortened(workload: Workload) -> dict[str, Any]:
    """A smaller shop has a shorter day, but no fixed cost may take a larger share of the rate than in the full one."""
    share, usual = workload.length / DAY, ChangeProbe()
    sample = max(usual.canary.min_sample, round(usual.canary.size * share))
    return merged(
        compressed(SITE, 1 / share),
        {
            "changeProbe": {
                "canary": {"size": sample, "interval": f"{usual.canary.interval * sample / usual.canary.size}s"},
                "deployCheck": {"interval": f"{usual.deploy_check.interval}s"},
                "maxTriggersPerSweep": round(usual.max_triggers_per_sweep * share),
                "ratePerSecond": CALLS_A_SECOND,
            }
        },
    )


TIMER = Policy("a timer", {"changeProbe": {"enabled": False}})
NO_RULE = Policy("truepage, with no rule", {})
FIRST_RULE = Policy("truepage, with a rule", {"changeProbe": {"rules": [_FIRST_RULE]}})
POLICIES = {policy.name: policy for policy in (TIMER, NO_RULE, FIRST_RULE)}
