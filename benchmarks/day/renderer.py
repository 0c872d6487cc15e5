"""A render of the shop's page as it is at this moment."""

from dataclasses import replace

from benchmarks.day.shop import Shop, product_at
from truepage.core.rendered import Snapshot
from truepage.core.routes import Router
from truepage.observe import renders
from truepage.observe.renders import Prepared
from truepage.store.queue import Job


class Renderer:
    def __init__(self, shop: Shop, router: Router) -> None:
        self._shop = shop
        self._router = router
        self._prepared: dict[str, Prepared] = {}

    def render(self, job: Job) -> Prepared:
        """Each distinct page is parsed once. Its links are absolute, so it reads the same under every spelling."""
        html = self._shop.page(product_at(job.address))
        if not (known := self._prepared.get(html)):
            known = self._prepared[html] = renders.prepare(Snapshot(200, html), job, self._router)
        return replace(known, copy=known.copy.but(read_at=job.lease.at))
