import pytest
from support.shop import rule


@pytest.fixture
def stocked(shop, serve):
    """stocked(store, **settings) starts a node, renders the shop and seeds its baselines."""

    def start(store, **settings):
        probe = {"ratePerSecond": 500, "rules": [rule(shop.url)], "serveCheck": {"enabled": False}}
        service = serve(shop, store=store, changeProbe=probe, **settings)
        service.stock()
        assert service.sweep()["unchanged"] == len(shop.products)
        return service

    return start
