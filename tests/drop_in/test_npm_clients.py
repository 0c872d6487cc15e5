import signal

import pytest
from support import edges
from support.ports import until
from support.service import GOOGLEBOT, ask
from support.site import PRODUCT, page

TARGET = "/a%2Fb?q=H%26M"


def test_prerender_node(stack):
    port, bot = stack.ports["prerender"], {"User-Agent": GOOGLEBOT}
    with edges.npm_client("prerender", port, stack.service.port, stack.site.port, stack.token):
        first, second = ask(port, TARGET, headers=bot), ask(port, TARGET, headers=bot)
        assert (first.detail, second.detail) == ("render", "fresh")
        assert f"<h1>Drawn</h1>{TARGET}" in second.text
        assert ask(port, "/gone", headers=bot).status == 404
        assert "<h1>Drawn</h1>/#!/cart" in ask(port, "/?_escaped_fragment_=/cart", headers={"User-Agent": "Old"}).text


def test_prerender_node_damages_a_character_that_falls_between_two_chunks(stack):
    """The page on moving from another prerenderer warns of this."""
    port, bot = stack.ports["prerender"], {"User-Agent": GOOGLEBOT}
    stack.site.files["/euros"] = page("app.textContent = '€'.repeat(20000)", head=PRODUCT)
    with edges.npm_client("prerender", port, stack.service.port, stack.site.port, stack.token):
        relayed = ask(port, "/euros", headers=bot).text
        stored = stack.service.crawl(f"http://127.0.0.1:{port}/euros", X_Prerender_Token=stack.token).text
    assert (stored.count("€"), "\N{REPLACEMENT CHARACTER}" in stored) == (20000, False)
    assert relayed.count("€") < 20000 and "\N{REPLACEMENT CHARACTER}" in relayed


@pytest.fixture
def with_no_token(stack):
    def set_token(token):
        stack.service.configure(ingress={"token": token})
        stack.service.process.send_signal(signal.SIGHUP)
        until(lambda: (stack.service.crawl("/passed/token").status == 403) == bool(token))

    set_token(None)
    yield stack.service
    set_token(stack.token)


def test_rendertron_middleware(stack, with_no_token):
    """It can send no token."""
    port, service, bot = stack.ports["rendertron"], with_no_token, {"User-Agent": "bingbot/2.0"}
    with edges.npm_client("rendertron", port, service.port, stack.site.port):
        assert f"<h1>Drawn</h1>{TARGET}<" in ask(port, TARGET, headers=bot).text
        assert ask(port, "/gone", headers=bot).status == 404
    for target, method in [
        ("/recache", "POST"),
        ("/invalidate/", "GET"),
        ("/cache-clear-status/x", "GET"),
        (f"/render/{service.site}/?refreshCache=true", "GET"),
    ]:
        reply = ask(service.port, target, method)
        assert (reply.status, reply.headers["X-Prerender-Reject-Reason"]) == (403, "no-token-set")
