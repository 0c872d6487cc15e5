"""A small file system really fills, with no `storeMaxBytes` set."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.ports import until
from support.postgres import PostgresServer
from support.site import page


@pytest.fixture
def disk():
    # Not under tmp_path, which PostgreSQL's user can't enter.
    with tempfile.TemporaryDirectory(prefix="truepage-disk-") as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", folder], check=False).returncode:
            pytest.skip("mounting a small file system takes root on Linux")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def server(disk):
    with contextlib.closing(PostgresServer(within=disk)) as server:
        yield server


def fill(disk, leaving):
    with (filler := disk / "filler").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - leaving)
    return filler


def render_until_full(shop, service):
    for n in range(30):
        shop.files[f"/large/{n}"] = page(body=f"<h1>Large</h1><p hidden>{secrets.token_urlsafe(1_000_000)}")
        if service.crawl(f"/large/{n}").detail != "render":
            break
    until(lambda: service.metric("store_full") and "the store is full" in service.log)


def marks_and_serves_on(shop, service):
    one, two, three = shop.products.values()
    two.price, three.blurb = 22, "Whistles"
    until(lambda: service.crawl(one.path).detail == "fresh")
    assert service.sweep()["triggered"] == 2
    service.changed(three.path)
    assert [service.crawl(product.path).detail for product in (one, two, three)] == ["fresh", "origin", "origin"]
    assert shop.renders == 3


def resumes(shop, service):
    until(lambda: shop.products[2].body() in service.crawl(shop.products[2].path).text)
    until(lambda: "has room again" in service.log)


def test_sqlites_disk_fills(disk, shop, stocked):
    service = stocked(str(disk / "store"))
    filler = fill(disk, leaving=24_000_000)
    render_until_full(shop, service)
    marks_and_serves_on(shop, service)
    filler.unlink()
    resumes(shop, service)


@pytest.mark.parametrize("first_to_run_out", ["a table", "the log"])
def test_postgresqls_disk_fills(server, disk, shop, stocked, first_to_run_out):
    service = stocked(url := server.new_database())

    def reserved():
        return server.sql(url, "SELECT pg_relation_size(to_regclass('reserve')) >= 64e6") == "t"

    def the_next_try_is_due():
        server.sql(url, "UPDATE meta SET value = '1' WHERE name = 'full since'")

    until(reserved)
    if first_to_run_out == "a table":
        # A log file to spare, as a server that has run for a while has.
        server.sql(url, "SELECT pg_switch_wal()")
        server.sql(url, "CHECKPOINT")
    filler = fill(disk, leaving=3_000_000)
    if first_to_run_out == "the log":
        server.crash_for_want_of_log(url)
    render_until_full(shop, service)
    marks_and_serves_on(shop, service)
    assert shutil.disk_usage(disk).free > 30_000_000

    # The room that the reserve left is not taken for room that was freed.
    the_next_try_is_due()
    until(lambda: server.sql(url, "SELECT value FROM meta WHERE name = 'full since'") != "1")
    assert service.metric("store_full") and not reserved()

    filler.unlink()
    the_next_try_is_due()
    resumes(shop, service)
    assert reserved()
