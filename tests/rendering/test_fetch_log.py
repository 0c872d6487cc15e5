"""What a render records of its requests must be what a check gets for them, or else the page can't be confirmed."""

import time

import pytest
from support.site import Reply, data, page

from truepage.checking.inputs import answers
from truepage.checking.inputs.asking import HttpAsker
from truepage.checking.inputs.capture import capture
from truepage.checking.inputs.shown import Shown
from truepage.config.settings import Settings
from truepage.model.routes import Router
from truepage.origin.client import OriginClient

SHOW = ".then(reply => reply.text()).then(text => app.append(text))"
FILES = {
    "/data": data({"name": "Blue kettle"}),
    "/text": Reply("# Café “kettle”".encode(), type="text/markdown"),
    "/latin.js": Reply("app.append('© Kettles')".encode("latin-1"), type="text/javascript; charset=iso-8859-1"),
    "/frame": page("fetch('/data').then(reply => reply.text()).then(text => parent.postMessage(text, '*'))"),
}
ADD = "document.body.append(Object.assign(document.createElement('{}'), {{src: '{}'}}))"


async def captured(host, render, html):
    site = host(FILES | {"/page": html})
    router, snapshot = Router(Settings.model_validate({"sites": [site.url]})), await render(site)
    return router, capture(
        snapshot.fetched, router, router.locate(f"{site.url}/page"), "desktop", Shown(snapshot.html, None)
    )


@pytest.mark.parametrize(
    "html, path",
    [
        (page(f"fetch('/data'){SHOW}", head="<link rel=preload as=fetch crossorigin href=/data>"), "/data"),
        (page(f"fetch('/text'){SHOW}"), "/text"),
        (page(ADD.format("script", "/latin.js")), "/latin.js"),
        (page("onmessage = event => app.append(event.data);" + ADD.format("iframe", "/frame")), "/data"),
    ],
    ids=["preloaded", "text with no character set", "script in Latin-1", "through a frame"],
)
async def test_a_check_gets_the_answer_that_the_render_recorded(host, render, html, path):
    router, found = await captured(host, render, html)
    [one] = [one for one in found.inputs if one.request.url.endswith(path)]
    async with OriginClient() as client:
        reply = await HttpAsker(client, time.time).ask(router, one.request, {})
    assert (found.unchecked, answers.changes(one.answer, reply.answer)) == (None, [])


@pytest.mark.parametrize(
    "script",
    [
        "fetch('/data').then(reply => reply.blob()).then(blob => blob.text()).then(text => app.append(text))",
        "sessionStorage.kept ? app.append(sessionStorage.kept) : fetch('/data').then(reply => reply.text())"
        ".then(text => { sessionStorage.kept = text; location.reload() })",
    ],
    ids=["as a blob", "before a reload"],
)
async def test_data_that_the_browser_may_not_give_back_is_never_overlooked(host, render, script):
    _, found = await captured(host, render, page(script))
    recorded = [one.answer.values.get("name") for one in found.inputs if one.request.kind == "data"]
    assert recorded == ["Blue kettle"] or "/data" in found.unchecked
