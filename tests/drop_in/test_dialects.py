from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import edges
from support.ports import free_port
from support.rig import SITE, router_for
from support.service import ask

from truepage.serving.compat import dialects
from truepage.serving.refusals import Refusal

URL = f"{SITE}/a%2Fb?x=H%26M"
WHOLE = quote(URL, safe="")
NGINX = {b"x-prerender-int-type": b"Nginx_Rev"}
PROXIED = {b"x-forwarded-host": b"shop.test"}
ROUTER = router_for()


def key(target, headers):
    path, _, query = target.encode().partition(b"?")
    try:
        located = ROUTER.locate(dialects.read(path, query, headers, ROUTER.settings.sites).url)
        return located if isinstance(located, str) else located.key
    except Refusal as refusal:
        return refusal.reason


@pytest.mark.parametrize(
    ("target", "headers", "expected"),
    [
        (f"/{URL}", {}, URL),
        (f"/p/{URL}", PROXIED, URL),
        ("/https:/shop.test/a%2Fb?x=H%26M", {}, URL),
        (f"/{SITE}/a%252Fb%3Fx=H%2526M", NGINX, URL),
        (f"/{URL}", NGINX, URL),
        (f"/{SITE}/a%3Fb", {}, f"{SITE}/a%3Fb"),
        (f"/{SITE}/caf%E9", NGINX, f"{SITE}/caf%E9"),
        (f"/{SITE}/a%252Fb%3Fx=H%2526M", {}, URL),
        (f"/{SITE}/shop%3Fpage=2", {}, f"{SITE}/shop?page=2"),
        (f"/{SITE}/shop%3Foff=10%25", {}, f"{SITE}/shop?off=10%"),
        (f"/{SITE}/caf%25C3%25A9", {}, f"{SITE}/caf%C3%A9"),
        (f"/{SITE}/shop%3Fsale", {b"connection": b"close"}, f"{SITE}/shop?sale"),
        (f"/{SITE}/100%25", {b"connection": b"close"}, f"{SITE}/100%25"),
        (f"/{SITE}/a%2Fb%3Fx=1", {}, f"{SITE}/a%2Fb%3Fx=1"),
        (f"/{SITE}/a%3Fx=1?y=2", {}, f"{SITE}/a%3Fx=1?y=2"),
        (f"/{SITE}/a%252Fb%3Fx=1", {b"x-prerender-int-type": b"Node"}, f"{SITE}/a%252Fb%3Fx=1"),
        ("/https%3A%2F%2Fshop.test/a%2Fb?x=H%26M", {}, URL),
        ("/https%3a%2f%2fshop.test%3A443/a%3Fb%2520", {}, f"{SITE}/a%3Fb%2520"),
        (f"/{quote(URL)}", {}, URL),
        (f"/{WHOLE}", {}, URL),
        (f"/{WHOLE}?y=1&wc-inject-shadydom=true", {}, f"{URL}&y=1"),
        (f"/render?renderType=html&url={WHOLE}", {}, URL),
        (f"/render/{WHOLE}?mobile&timezoneId=UTC", {}, URL),
        (f"/render/{WHOLE}%26wc-inject-shadydom%3Dtrue", {}, URL),
        (f"/render/{SITE}/a%2Fb?mobile", {}, f"{SITE}/a%2Fb"),
        (f"/render/{SITE}/a%3Fx=1", {}, f"{SITE}/a?x=1"),
        ("/render?url=x", PROXIED, f"{SITE}/render?url=x"),
        (f"/render/{WHOLE}", PROXIED, f"{SITE}/render/{WHOLE}"),
        ("/wiki:Kettles", {}, f"{SITE}/wiki:Kettles"),
        ("/?_escaped_fragment_=/p%3Fa=1%26b=2", {}, f"{SITE}/#!/p?a=1&b=2"),
        ("/a?x=1&_escaped_fragment_=", {}, f"{SITE}/a?x=1"),
        ("/?&_escaped_fragment_=", {}, f"{SITE}/"),
        ("/ftp://shop.test/", {}, "url-invalid"),
        ("/render", {}, "url-invalid"),
        ("/render/kettles", {}, "url-invalid"),
        (f"/render?url={WHOLE}&renderType=png", {}, "unsupported"),
        (f"/render?url={WHOLE}&javascript=1", {}, "unsupported"),
        (f"/screenshot/{WHOLE}", {}, "unsupported"),
    ],
)
def test_what_a_request_asks_for(target, headers, expected):
    assert key(target, headers) == expected


@given(st.lists(st.sampled_from(["_escaped_fragment_", "=", "&", "%", "25", "41", "%23", "#!", " ", "é", "+"])))
def test_an_escaped_fragment_s_key_is_its_own_key(pieces):
    first = ROUTER.locate(f"{SITE}/?_escaped_fragment_={''.join(pieces)}").key
    assert ROUTER.locate(first).key == first


def test_an_nginx_that_rewrites_and_does_not_say_so(stack, tmp_path):
    port = free_port()
    with edges.rewriting_nginx(tmp_path, port, stack.service.port, stack.token):
        for target in ("/shop?page=2", "/shop?sale", "/caf%C3%A9", "/a%2Fb%3F%25?q=H%26M+1"):
            assert f"<h1>Drawn</h1>{target}<" in ask(port, target, headers={"Host": "shop.test"}).text


def test_cloudfront_encodes_only_the_prefix(stack):
    target = "/a%2Fb%3Fc?q=H%26M"
    reply = ask(stack.service.port, f"/http%3A%2F%2Fshop.test{target}", headers={"X-Prerender-Token": stack.token})
    assert f"<h1>Drawn</h1>{target}<" in reply.text
