from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rig import SITE, router_for

from truepage.serve import dialects
from truepage.serve.refusals import Refusal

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
