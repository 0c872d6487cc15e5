"""One site and one service for the whole folder, with a port in `sites` for each edge that a test puts in front."""

import contextlib
from types import SimpleNamespace

import pytest
from support.ports import free_port
from support.service import Service
from support.site import PRODUCT, Reply, Site, page

ECHO = page(
    "app.innerHTML = `<h1>Drawn</h1>`; app.append(location.pathname + location.search + location.hash)", head=PRODUCT
)
GONE = page("document.head.innerHTML += '<meta name=prerender-status-code content=404>'")
HOOK = "a-long-secret-for-webhooks"


class App(Site):
    """A single-page app: it answers 200 to anything."""

    def find(self, path):
        return self.files.get(path, GONE if path.startswith(("/gone", "/truepage-doctor")) else ECHO)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with _stack(tmp_path_factory, ["desktop"]) as started:
        yield started


@pytest.fixture(scope="module")
def stack_with_both_devices(tmp_path_factory):
    """A second device would double the renders of all the tests that don't need one."""
    with _stack(tmp_path_factory, ["desktop", "mobile"]) as started:
        yield started


@contextlib.contextmanager
def _stack(tmp_path_factory, devices):
    site = App({"/app.js": Reply("the script", type="text/javascript"), "/robots.txt": Reply("", type="text/plain")})
    # The edges of test_edges.py take turns on "edge", and so share the copies of its pages.
    names = "edge nginx caddy apache traefik express asgi wsgi cached prerender rendertron doctor"
    ports = {name: free_port() for name in names.split()}
    settings = {
        "sites": [site.url, *(f"http://127.0.0.1:{port}" for port in ports.values()), "http://shop.test"],
        "origin": {"hosts": {"http://shop.test": {"connectTo": f"127.0.0.1:{site.port}"}}},
        "devices": devices,
        "ingress": {
            "token": "t0ken",
            "routes": [{"label": "passed", "pathPattern": "^/passed/", "mode": "passthrough"}],
        },
        "changeProbe": {"hook": {"secret": HOOK}},
        "logLevel": "debug",
    }
    service = Service(tmp_path_factory.mktemp("drop_in") / "node", settings)
    try:
        service.start()
        yield SimpleNamespace(site=site, service=service, ports=ports, token="t0ken", hook=HOOK)
        service.stop()
    finally:
        service.kill()
        site.close()
    assert "Traceback" not in service.log
    assert "t0ken" not in service.log
