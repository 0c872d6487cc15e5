"""What the actors of one simulated day share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.day.clock import Clock
from benchmarks.day.renderer import Renderer
from benchmarks.day.shop import SITE, Shop
from truepage.db.database import T
from truepage.db.store import Store
from truepage.model.routes import Address, Router

NODE = "simulated"


@dataclass(frozen=True)
class World:
    clock: Clock
    shop: Shop
    renderer: Renderer
    store: Store
    router: Router

    def address(self, product: int, slug: str | None = None) -> Address:
        return self.router.locate(SITE + self.shop.path(product, slug))

    def write(self, work: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> Awaitable[T]:
        """One of the service's transactions, which take a session and the router first."""
        return self.store.write(lambda session: work(session, self.router, *arguments, **options))
