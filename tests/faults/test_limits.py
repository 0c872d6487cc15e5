"""Input past each limit has no end, or is far past it, so only a refusal can pass the caps on memory and time."""

import contextlib
import gzip
import re
import socket
import sys

import psutil
import pytest
from aiohttp import web
from support.ports import until
from support.service import TOKEN
from support.shop import rule
from support.site import Reply, page

ROOM = 600_000_000
SECONDS = 60


def endless(kind, start, filler):
    async def stream(request):
        reply = web.StreamResponse(headers={"Content-Type": kind})
        await reply.prepare(request)
        with contextlib.suppress(ConnectionError):
            await reply.write(start)
            for _ in range(2 * ROOM // len(filler)):
                await reply.write(filler)
        return reply

    return stream


def reply_to(port, request):
    with socket.create_connection(("127.0.0.1", port), SECONDS) as connection:
        connection.sendall(request)
        return connection.recv(65536).decode()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap a running process")
def test_input_past_each_limit_is_refused_by_name(shop, serve):
    service = serve(shop, changeProbe={"rules": [rule(shop.url)], "serveCheck": {"enabled": False}})
    one, two, three = shop.products.values()
    capped = set()

    def cap_every_process():
        """After a render, which leaves a tab for the next. A new tab won't start under a cap, so zygotes get none."""
        service.render(one.path)
        for process in {psutil.Process(service.process.pid), *service.family()} - capped:
            with contextlib.suppress(psutil.NoSuchProcess):
                if "--type=zygote" not in " ".join(process.cmdline()):
                    cap = process.memory_info().data + ROOM
                    process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
                    process.rlimit(psutil.RLIMIT_CPU, (SECONDS, SECONDS))
                    capped.add(process)

    cap_every_process()
    started = psutil.Process(service.process.pid).children()

    answer = service.crawl("/" + "a" * 60_000)
    assert (answer.status, bool(re.search("4 KB|4,?096", answer.text))) == (414, True)

    # A terabyte is promised, and the refusal comes after the first byte too many.
    head = f"POST /prerender_admin/changed HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
    refusal = reply_to(service.admin_port, f"{head}Content-Length: {10**12}\r\n\r\n".encode() + b" " * 1_000_001)
    assert refusal.startswith("HTTP/1.1 413")
    assert "1 MB" in service.call("changed", {"urls": ["a" * 1_000_000]}).text

    shop.files["/api/1"] = endless("application/json", b"[", b"1," * 500_000)
    record = service.sweep()
    assert record["failed"] == 1 and "5 MiB" in str(record)

    start, filler = b"<urlset>", b"<!--" + b" " * 500_000 + b"-->"
    shop.files["/endless.xml"] = endless("application/xml", start, filler)
    shop.files["/bomb.xml.gz"] = Reply(gzip.compress(start) + gzip.compress(filler * 20) * 200, type=None)
    for path in ("/endless.xml", "/bomb.xml.gz"):
        assert "100 MB" in service.call("sitemaps", {"url": service.url(path), "wait": True}).text

    shop.files[two.path] = endless("text/html", b"<!doctype html>", filler)
    shop.files[three.path] = page("for (let n = 0; n < 100; n++) app.append(new Comment('x'.repeat(1e6)))")
    for product in (two, three):
        cap_every_process()
        service.render(product.path)
        until(lambda product=product: "20 MB" in str(service.explain(product.path)))

    assert service.crawl(one.path).detail == "fresh"
    assert psutil.Process(service.process.pid).children() == started
