import subprocess
import sys
from itertools import chain

import pytest
from support import edges
from support.ports import free_port
from support.service import GOOGLEBOT, ask

from truepage.middleware import AsgiMiddleware, WsgiMiddleware, routing
from truepage.middleware.crawler_names import CRAWLER_NAMES
from truepage.origin.client import user_agent

BOT = {"User-Agent": GOOGLEBOT}
every_edge = pytest.mark.parametrize("name", ["nginx", "caddy", "asgi", "wsgi"])


@every_edge
def test_crawlers_get_renders_and_the_rest_get_the_site(stack, tmp_path, name):
    port = stack.ports[name]
    with getattr(edges, name)(tmp_path, port, stack.service.port, stack.site.port, stack.token):
        target = "/a%2Fb/caf%C3%A9%25?q=H%26M+1"
        assert f"<h1>Drawn</h1>{target}" in ask(port, target, headers=BOT).text
        for agent in ("GPTBot/1.2", "ClaudeBot/1.0", "PerplexityBot/1.0"):
            reply = ask(port, target, headers={"User-Agent": agent, "Accept-Encoding": "gzip"})
            assert (reply.detail, target in reply.text) == ("fresh", True)
        assert ask(port, target, "HEAD", BOT).detail == "fresh"
        assert ask(port, target, headers=BOT | {"If-None-Match": reply.headers["ETag"]}).status == 304
        assert "<h1>Drawn</h1>/a%252Fb%3Fx=1<" in ask(port, "/a%252Fb%3Fx=1", headers=BOT).text
        assert ask(port, "/gone", headers=BOT).status == 404
        assert "<h1>Drawn</h1>/healthz" in ask(port, "/healthz", headers=BOT).text
        for path, method, headers in [
            (target, "GET", {"User-Agent": "Mozilla/5.0 Firefox/140.0"}),
            (target, "GET", BOT | {"X-Prerender": "1"}),
            (target, "POST", BOT),
            ("/app.js?v=2", "GET", BOT),
            ("/.well-known/thing", "GET", BOT),
        ]:
            reply = ask(port, path, method, headers)
            assert (reply.status, reply.headers["X-Prerender-RequestId"]) == (200, None), (path, method, headers)


@every_edge
@pytest.mark.parametrize("trouble", ["down", "refusing"])
def test_the_site_answers_when_the_service_does_not(stack, tmp_path, name, trouble):
    port, service = stack.ports[name], free_port() if trouble == "down" else stack.service.port
    with getattr(edges, name)(tmp_path, port, service, stack.site.port, "mistyped"):
        reply = ask(port, f"/{name}%2F{trouble}", headers=BOT)
    assert (reply.status, reply.detail, "Loading" in reply.text) == (200, "", True)
    [request] = stack.site.asked(f"/{name}%2F{trouble}")
    assert "X-Prerender-Token" not in request.headers


@pytest.mark.parametrize("name", ["nginx", "caddy"])
def test_a_folder_of_files_answers_when_the_service_is_down(tmp_path, name):
    (tmp_path / "index.html").write_text("the shell")
    port = free_port()
    with getattr(edges, name)(tmp_path, port, free_port(), None, files=tmp_path):
        reply = ask(port, "/product/1", headers=BOT)
    assert (reply.status, reply.text) == (200, "the shell")


@every_edge
def test_every_name_on_the_list_is_sent(stack, tmp_path, name):
    port = stack.ports[name]
    with getattr(edges, name)(tmp_path, port, stack.service.port, stack.site.port, stack.token):
        for crawler in chain(*CRAWLER_NAMES.values()):
            assert ask(port, "/passed/list", headers={"User-Agent": f"A ({crawler.title()})"}).detail, crawler


@pytest.mark.parametrize("device", ["desktop", "mobile"])
def test_our_own_agent_is_no_crawler(device):
    assert not routing.wanted("GET", "/", user_agent(device), from_truepage=False)


def test_the_middleware_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import truepage.middleware;"
        "print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'truepage'}\n"


@pytest.mark.parametrize("middleware", [AsgiMiddleware, WsgiMiddleware])
@pytest.mark.parametrize("options", [{"service": "localhost:3000"}, {"site": "https://a.test/shop"}, {"token": "t\n"}])
def test_a_bad_option_is_named_at_start(middleware, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        middleware(None, **options)
