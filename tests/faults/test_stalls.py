"""The time-outs of a port, shortened so that they can be seen to pass."""

import asyncio
import sys

import pytest
from support.ports import free_port

from truepage.config.values import HostPort
from truepage.node import connections
from truepage.node.ports import listening
from truepage.serving import asgi, request_bodies
from truepage.serving.refusals import Refusal, read_body

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a connection is doing")

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
UNFINISHED = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n1"


async def ask(endpoint, request):
    reader, writer = await asyncio.open_connection(endpoint.host, endpoint.port)
    writer.write(request)
    return reader, writer


@pytest.mark.parametrize("stalled", [GET, UNFINISHED], ids=["reading", "sending"])
async def test_a_lone_client_that_stalls_is_let_go_and_one_that_waits_for_us_is_not(monkeypatch, stalled):
    monkeypatch.setattr(connections, "_PATIENCE", 0.3)
    monkeypatch.setattr(connections, "_LOOK_EVERY", 0.05)
    endpoint, let_go = HostPort("127.0.0.1", free_port()), asyncio.Event()

    async def app(scope, receive, send):
        if scope["path"] == "/patient":
            await let_go.wait()
            return await asgi.say(send, 200, "")
        if scope["method"] == "GET":
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": bytes(20_000_000), "more_body": True})
        while (await receive())["type"] != "http.disconnect":
            pass
        return let_go.set()

    async with listening(app, endpoint), asyncio.timeout(15):
        reader, patient = await ask(endpoint, GET.replace(b"/ ", b"/patient "))
        _, writer = await ask(endpoint, stalled)
        assert (await reader.readline()).startswith(b"HTTP/1.1 200")
        patient.close()
        writer.close()


async def test_a_body_that_never_ends_is_refused_in_words(monkeypatch):
    monkeypatch.setattr(request_bodies, "_SECONDS", 0.1)
    endpoint, bodies = HostPort("127.0.0.1", free_port()), request_bodies.RequestBodies()

    async def app(_, receive, send):
        try:
            await read_body(bodies, receive, 10, "10 bytes")
        except Refusal as refusal:
            await refusal.send(send, [])

    async with listening(app, endpoint), asyncio.timeout(15):
        reader, writer = await ask(endpoint, UNFINISHED)
        reply = await reader.read()
        writer.close()
    assert reply.startswith(b"HTTP/1.1 408") and b"did not arrive within" in reply
