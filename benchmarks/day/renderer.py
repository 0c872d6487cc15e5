"""A render of the shop's page as it is at this moment."""

from benchmarks.day.shop import Shop, product_at
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob
from truepage.model.structs import replace
from truepage.rendering import results
from truepage.rendering.results import Prepared
from truepage.rendering.snapshot import Snapshot


class Renderer:
    def __init__(self, shop: Shop, router: Router) -> None:
        self._shop = shop
        self._router = router
        self._prepared: dict[str, Prepared] = {}

    def render(self, job: LeasedJob) -> Prepared:
        """Each distinct page is parsed once. Its links are absolute, so it reads the same under every spelling."""
        html = self._shop.page(product_at(job.address))
        if not (known := self._prepared.get(html)):
            known = self._prepared[html] = results.prepare(Snapshot(200, html), job, self._router)
        return replace(known, copy=replace(known.copy, read_at=job.lease.at))
