from support.site import Reply, data, page

from truepage.config.settings import Settings
from truepage.model.routes import Router
from truepage.rendering.browser.recording import Recording

ASK = """
fetch('/moved'); fetch('/missing'); fetch('/fragment');
fetch('/graphql', {method: 'POST', headers: {'X-Key': 'k'}, body: 'é'.repeat(9000)});
"""


async def test_a_recording_holds_the_data_requests_that_were_answered(render, host):
    moved = Reply(status=302, headers={"Location": "/price"})
    site = host({"/": page(ASK), "/moved": moved, "/price": data(1), "/graphql": data(2), "/fragment": Reply("<p>")})
    router, recording = Router(Settings.model_validate({"sites": [site.url]})), Recording()
    await render.renderer.render(router, router.locate(site.url), "desktop", recording=recording)
    got, posted = sorted(recording.requests, key=lambda request: request.method)
    assert (got.url, got.body) == (f"{site.url}/price", None)
    assert (posted.url, posted.headers["x-key"], posted.body) == (f"{site.url}/graphql", "k", "é" * 9000)
