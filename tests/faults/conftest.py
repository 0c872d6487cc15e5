import importlib
import os

import pytest
from support.shop import rule


@pytest.fixture
def shorten(tmp_path, monkeypatch):
    """shorten({"module.NAME": value}) changes a fixed wait in the services that start afterwards."""

    def change(waits):
        lines = []
        for name, value in waits.items():
            module, _, constant = f"truepage.{name}".rpartition(".")
            assert hasattr(importlib.import_module(module), constant)
            lines.append(f"import {module}; {module}.{constant} = {value!r}")
        (tmp_path / "sitecustomize.py").write_text("\n".join(lines))
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    return change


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
