import compileall
from pathlib import Path

import pytest
from hypothesis import settings
from support.postgres import PostgresServer
from support.rig import Clock, Rig
from support.service import Service
from support.shop import Shop
from support.site import Site
from support.watched import Watched

import truepage
from truepage.db.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Tests start the command hundreds of times. Where Python caches no bytecode, each start would compile it all."""
    compileall.compile_dir(Path(truepage.__file__).parent, quiet=1)


@pytest.fixture
def host():
    """host(files) starts a loopback site."""
    sites = []

    def start(files=None, **options):
        sites.append(Site(files, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where an empty store of each kind can be opened."""
    return str(tmp_path / "store") if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def rig(location):
    clock = Clock()
    async with Store.open(location, clock) as store:
        yield Rig(store, clock)


@pytest.fixture
def serve(tmp_path):
    """serve(site, roles=None, **settings) starts the service in front of a site."""
    services = []

    def start(site, roles=None, **settings):
        services.append(Service(tmp_path / f"node{len(services)}", {"sites": [site.url], **settings}, roles))
        services[-1].start()
        return services[-1]

    yield start
    for service in services:
        try:
            service.stop()
        finally:
            service.kill()
            print(service.log[-5000:])
    assert not any("Traceback" in service.log for service in services)


@pytest.fixture
def shop():
    shop = Shop()
    yield shop
    shop.close()


@pytest.fixture
async def watched(rig):
    """watched(size, **settings) renders that many products, and seeds their baselines unless told not to."""

    async def start(size=1, seed=True, **settings):
        watcher = Watched(rig.store, rig.clock, size)
        watcher.configure(**settings)
        await watcher.stock(ask_first=seed)
        if seed:
            await watcher.sweep()
        return watcher

    return start
