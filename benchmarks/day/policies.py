"""The ways of keeping copies right that are compared, each as settings of the same service."""

from typing import Any, NamedTuple

from benchmarks.day.shop import SITE
from benchmarks.day.workload import Workload
from benchmarks.workloads.catalogue import PAGE_CHECK
from truepage.config.reading import merged
from truepage.config.settings import Settings
from truepage.model.routes import Router

DEVICE = "mobile"

_SHOWN = {
    "title": "product.title",
    "url": "product.url",
    "variants": "product.variants[*].{sku,availability,price.current}",
}
_PLAIN_RULE = {
    "label": "pdp",
    "pathPattern": "^/product/prd-([^/]+)",
    "request": {"urlTemplate": "https://api.shop.example/products/$1"},
    "extract": _SHOWN,
}
_FIRST_RULE = _PLAIN_RULE | {
    "extract": _SHOWN | {"stock": "product.stockCount"},
    "pageCheck": PAGE_CHECK,
}
_PRODUCT_ROUTE = {
    "label": "product",
    "pathPattern": "^/product/",
    "interval": "7d",
    "entityPrefix": "^/product/prd-[^/]+/",
    "entityServe": True,
}
_ARMED = {"dryRun": False}
_NO_INPUTS = {"inputs": {"enabled": False}}


class Policy(NamedTuple):
    name: str
    settings: dict[str, Any]
    sweeps_without_pause: bool = False

    def router(self, workload: Workload) -> Router:
        shared = {"sites": [SITE], "devices": [DEVICE], "changeProbe": {"ratePerSecond": workload.probe_rate}}
        return Router(Settings.model_validate(merged(shared, self.settings)))


TIMER = Policy("a timer", {"changeProbe": _NO_INPUTS})
PLAIN_PROBE = Policy(
    "an origin-only probe",
    {"changeProbe": {"rules": [_PLAIN_RULE], "serveCheck": {"enabled": False}, "renderCheck": False} | _NO_INPUTS},
    sweeps_without_pause=True,
)
DEFAULTS = Policy("truepage's defaults", {"changeProbe": {"rules": [_FIRST_RULE]}})
WITH_ROUTE = Policy(
    "truepage with a product route",
    DEFAULTS.settings
    | {
        "ingress": {"routes": [_PRODUCT_ROUTE], "entityGate": _ARMED, "entityServe": _ARMED},
        "entities": {"adopt": _ARMED},
    },
)
POLICIES = {policy.name: policy for policy in (TIMER, PLAIN_PROBE, DEFAULTS, WITH_ROUTE)}
