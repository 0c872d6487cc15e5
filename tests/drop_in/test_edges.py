"""One table of behaviours, run against every recipe and the middleware."""

import asyncio
import base64
import contextlib
import random
import socket
import tempfile
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web
from support import edges
from support.ports import free_port
from support.service import GOOGLEBOT, GOOGLEBOT_PHONE, ask
from support.site import PRODUCT, Reply, Site, page

from truepage.middleware.crawler_names import CRAWLER_NAMES

WEB_SERVERS = ["nginx", "caddy", "apache", "traefik"]
HOSTED = ["cloudflare", "netlify", "vercel", "cloudfront"]
EDGES = [*WEB_SERVERS, *HOSTED, "express", "asgi", "wsgi"]

BOT = {"User-Agent": GOOGLEBOT}
PERSON = {"User-Agent": "Mozilla/5.0 Firefox/140.0"}
AGENT = {"User-Agent": "curl/8.5", "Accept": "Text/Markdown, */*;q=0.1"}
OURS = {"X-Prerender-RequestId": "1", "Cache-Status": "truepage; fwd=miss; detail=scripted"}
TARGET = "/a%2Fb/caf%C3%A9%25?q=H%26M+1&flag&b=%3F"


class Tap(Site):
    """Stands before truepage and records what it is sent. A URL that ends in a key of `files` gets that reply."""

    def __init__(self, port):
        super().__init__()
        self._port = port

    def find(self, path):
        return next((reply for end, reply in self.files.items() if path.endswith(end)), self.relay)

    async def relay(self, request, token=None):
        headers, body = request.headers.copy(), await request.read()
        if token:
            headers["X-Prerender-Token"] = token
        reply = await asyncio.to_thread(ask, self._port, request.raw_path, request.method, headers, body or None)
        kept = [(name, value) for name, value in reply.headers.items() if name.lower() != "transfer-encoding"]
        return web.Response(body=reply.body, status=reply.status, headers=kept)


@pytest.fixture(scope="module", params=EDGES)
def edge(request, stack, tmp_path_factory):
    name, port = request.param, stack.ports["edge"]
    with (
        contextlib.closing(Tap(stack.service.port)) as tap,
        getattr(edges, name)(tmp_path_factory.mktemp(name), port, tap.port, stack.site.port, stack.token),
    ):
        yield SimpleNamespace(name=name, port=port, tap=tap)
    assert not [request for request in stack.site.requests if stack.token in str(request.headers)]
    assert not [request for request in tap.requests if "X-Prerender" in request.headers]


def is_the_shell(reply):
    return (reply.status, reply.detail, ">Loading<" in reply.text) == (200, "", True)


def test_a_crawler_gets_a_render_that_was_made_through_the_edge(edge, stack):
    reply = ask(edge.port, f"/first/{edge.name}", headers=BOT)
    assert (reply.detail, f"<h1>Drawn</h1>/first/{edge.name}<" in reply.text) == ("render", True)
    assert stack.token not in str(reply.headers)


def test_the_url_arrives_as_it_was_written(edge):
    for target in (TARGET, "/a%252Fb%3Fx=1", "/healthz"):
        assert f"<h1>Drawn</h1>{target.replace('&', '&amp;')}<" in ask(edge.port, target, headers=BOT).text


def test_head_validators_and_the_device(edge):
    etag = ask(edge.port, TARGET, headers=BOT).headers["ETag"]
    assert ask(edge.port, TARGET, "HEAD", BOT).detail == "fresh"
    assert ask(edge.port, TARGET, headers=BOT | {"If-None-Match": etag}).status == 304
    sent = {"User-Agent": GOOGLEBOT_PHONE, "Accept": "text/html", "If-Modified-Since": "Thu, 01 Jan 2026 00:00:00 GMT"}
    ask(edge.port, "/passed/headers", headers=sent)
    assert {name: edge.tap.requests[-1].headers.get(name) for name in sent} == sent


def test_a_page_s_status_and_headers_are_relayed_and_no_redirect_is_followed(edge, stack):
    assert ask(edge.port, "/gone", headers=BOT).status == 404
    headers = {"Location": f"{stack.site.url}/followed", "X-Robots-Tag": "noindex", "Link": "</a>; rel=canonical"}
    edge.tap.files["/moved"] = Reply("", 301, headers=OURS | headers)
    reply = ask(edge.port, "/moved", headers=BOT)
    assert (reply.status, {name: reply.headers[name] for name in headers}) == (301, headers)
    assert not stack.site.asked("/followed")
    edge.tap.files["/unavailable"] = Reply("Later", 503, headers=OURS | {"Retry-After": "30"})
    reply = ask(edge.port, "/unavailable", headers=BOT)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "30")


@pytest.mark.parametrize("encoding", ["identity", "gzip", "gzip;q=0"])
def test_a_long_page_that_is_not_ascii_arrives_whole(edge, stack, encoding):
    stack.site.files["/long"] = page("app.textContent = '価格€🙂'.repeat(20000)", head=PRODUCT)
    reply = ask(edge.port, "/long", headers=BOT | {"Accept-Encoding": encoding})
    assert reply.text.count("価格€🙂") == 20000
    assert encoding == "gzip" or reply.headers["Content-Encoding"] is None


def test_everyone_else_gets_the_site(edge):
    before = len(edge.tap.requests)
    for path, method, headers in [
        (TARGET, "GET", PERSON),
        (TARGET, "GET", {}),
        (TARGET, "GET", BOT | {"X-Prerender": "1"}),
        (TARGET, "POST", BOT),
        (TARGET, "GET", AGENT | {"X-Prerender": "1"}),
        (TARGET, "GET", AGENT | {"Cookie": "session=1"}),
        (TARGET, "GET", AGENT | {"Authorization": "Bearer 1"}),
        (TARGET, "GET", PERSON | {"X-Truepage-Request": "%7B%22url%22%3A%22http%3A%2F%2Fshop.test%2F%22%7D"}),
        ("/app.js?v=2", "GET", BOT),
        ("/feed.XML", "GET", BOT),
        ("/.well-known/thing", "GET", BOT),
    ]:
        assert ask(edge.port, path, method, headers).status == 200, (path, method, headers)
        assert len(edge.tap.requests) == before, (path, method, headers)


def test_a_path_is_never_read_as_another_than_the_site_would_get(edge, stack):
    """Some edges resolve `..` before a recipe sees the path, for the site as for truepage."""
    for target in ("/passed//../dots", "/passed//%2E%2e/dots", "/passed\\backslash"):
        before = len(stack.site.requests)
        for headers in (PERSON, BOT):
            ask(edge.port, target, headers=headers)
        # A render of another page may be under way.
        persons, crawlers = (one.raw_path for one in stack.site.requests[before:] if one.raw_path.endswith(target[-4:]))
        assert crawlers == persons, target


def test_the_names_on_the_list_are_sent(edge):
    """Each recipe's list is generated. What can go wrong in one is its ends, and a sign that it has to escape."""
    names = list(chain(*CRAWLER_NAMES.values()))
    with_each_sign = {sign: name for name in names for sign in name if not sign.isalpha()}
    edge.tap.files["/list"] = Reply("", headers=OURS)
    for crawler in {names[0], names[-1], *with_each_sign.values()}:
        assert ask(edge.port, "/list", headers={"User-Agent": f"A ({crawler.title()})"}).detail, crawler


def test_anyone_who_asks_for_markdown_gets_it(edge):
    reply = ask(edge.port, TARGET, headers=AGENT)
    assert (reply.headers.get_content_type(), "# Drawn" in reply.text) == ("text/markdown", True)


def test_truepage_is_sent_no_cookie_and_no_credential(edge):
    assert ask(edge.port, TARGET, headers=BOT | {"Cookie": "session=s3cret", "Authorization": "Bearer s3cret"}).detail
    assert "s3cret" not in str(edge.tap.requests[-1].headers)


def test_people_and_crawlers_never_share_a_cached_reply(edge):
    before = len(edge.tap.requests)
    for _ in range(2):
        assert is_the_shell(ask(edge.port, "/cached/page", headers=PERSON))
        reply = ask(edge.port, "/cached/page", headers=BOT)
        assert ("<h1>Drawn" in reply.text, reply.headers["Cache-Control"]) == (True, "private, no-cache")
    assert len(edge.tap.requests) == before + 2


def test_the_site_answers_when_truepage_refuses_or_fails(edge, stack):
    troubles = {
        "refused": lambda request: edge.tap.relay(request, token="mistyped"),
        "502": Reply("", 502, headers=OURS),
        "504": Reply("", 504, headers=OURS),
        "dropped": lambda request: request.transport.abort() or Reply(),
    }
    if edge.name not in WEB_SERVERS:
        troubles["tunnel"] = Reply("The tunnel is down", 530)
    signed_in = BOT | {"Authorization": "Bearer 1"}
    for trouble, reply in troubles.items():
        edge.tap.files[f"%2F{trouble}"] = reply
        assert is_the_shell(ask(edge.port, f"/{edge.name}%2F{trouble}?a=%26", headers=signed_in)), trouble
        [request] = stack.site.asked(f"/{edge.name}%2F{trouble}")
        assert not {"x-prerender-token", "x-truepage-request"} & set(map(str.lower, request.headers)), trouble
        assert ("Authorization" in request.headers) == (edge.name != "apache"), trouble
        assert request.query_string or edge.name == "asgi"


def test_a_webhook_reaches_truepage_only_through_a_web_server(edge, stack):
    reply = ask(edge.port, f"/_truepage/hook/{stack.hook}", "POST", {"Content-Type": "application/json"}, '{"id": 7}')
    assert reply.status == (202 if edge.name in WEB_SERVERS else 200)
    before = len(edge.tap.requests)
    ask(edge.port, f"/_truepage/hook/{stack.hook}", headers=PERSON)
    ask(edge.port, "/recache", "POST", PERSON, "{}")
    assert len(edge.tap.requests) == before


@pytest.mark.parametrize("name", EDGES)
def test_the_site_answers_when_truepage_is_down_or_silent(stack, tmp_path, name):
    port, service = free_port(), free_port()
    with getattr(edges, name)(tmp_path, port, service, stack.site.port, stack.token, wait=200):
        assert is_the_shell(ask(port, f"/down/{name}", headers=BOT))
        assert ask(port, f"/down/{name}", "HEAD", BOT).status == 200
        with socket.create_server(("127.0.0.1", service)):
            assert is_the_shell(ask(port, f"/down/{name}", headers=BOT))
    assert stack.token not in str([request.headers for request in stack.site.asked(f"/down/{name}")])


@pytest.mark.parametrize("name", ["nginx", "caddy", "apache", "cloudflare"])
def test_a_folder_of_files_answers_when_truepage_is_down(tmp_path, name):
    # Started as root, Apache becomes a user who can't enter tmp_path.
    with tempfile.TemporaryDirectory() as folder:
        files, port = Path(folder), free_port()
        files.chmod(0o755)
        (files / "index.html").write_text("the shell")
        with getattr(edges, name)(tmp_path, port, free_port(), None, files=files):
            replies = [ask(port, path, headers=BOT) for path in ("/product/1", "/", "/why%3F?a=1")]
    assert [(reply.status, reply.text) for reply in replies] == [(200, "the shell")] * 3


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("apache", "<Location /shut>\nRequire all denied\n</Location>"),
        ("traefik", "{ipAllowList: {sourceRange: ['::2']}}"),
    ],
    ids=["apache", "traefik"],
)
def test_a_crawler_does_not_get_round_the_site_s_access_rules(stack, tmp_path, name, rules):
    port = free_port()
    with getattr(edges, name)(tmp_path, port, free_port(), stack.site.port, rules=rules):
        assert ask(port, "/shut", headers=BOT).status == 403


def test_nginx_s_own_cache_gives_crawlers_no_shell(stack, tmp_path):
    port, cache = stack.ports["cached"], "proxy_cache pages; proxy_cache_key $request_uri; proxy_cache_valid 1h;"
    with edges.nginx(tmp_path, port, stack.service.port, stack.site.port, stack.token, rules=cache):
        assert is_the_shell(ask(port, "/passed/cached", headers=PERSON))
        assert ask(port, "/passed/cached", headers=BOT).detail == "origin"


@pytest.mark.parametrize("name", WEB_SERVERS)
def test_no_secret_is_in_the_error_log_when_truepage_is_down(stack, tmp_path, capfd, name):
    port, hook = free_port(), f"/_truepage/hook/{stack.hook}"
    with getattr(edges, name)(tmp_path, port, free_port(), stack.site.port, stack.token):
        event = "{}" + " " * (2**20 if name == "nginx" else 0)  # This is just over nginx's default limit.
        assert ask(port, hook, "POST", body=event).status in (502, 503), "the sender must try again"
        ask(port, hook, "PUT", body="{}")
        ask(port, "/down", headers=BOT)
    logged = "".join(capfd.readouterr())
    assert stack.hook not in logged and stack.token not in logged


def test_on_cloudfront_the_site_answers_for_a_page_that_is_too_large(stack, tmp_path):
    noise = base64.b64encode(random.Random(1).randbytes(800_000))
    pages = {"/wordy": b"word " * 1_000_000, "/dense": noise, "/endless": b"word " * 2_100_000}
    port, zipping = free_port(), BOT | {"Accept-Encoding": "gzip"}
    with contextlib.closing(Tap(None)) as tap, edges.cloudfront(tmp_path, port, tap.port, stack.site.port):
        tap.files = {path: Reply(body, headers=OURS) for path, body in pages.items()}
        assert ask(port, "/wordy", headers=zipping).text.encode() == pages["/wordy"]
        assert all(is_the_shell(ask(port, path, headers=zipping)) for path in ("/dense", "/endless"))
