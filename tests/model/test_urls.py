import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.rig import SITE, router_for

from truepage.model import urls

ROUTER = router_for(
    sites=[SITE, "https://blog.test"],
    ingress={
        "routes": [
            {"label": "posts", "pathPattern": "^/p/", "site": "https://blog.test"},
            {"label": "product", "pathPattern": "^/p/", "queryParams": ["size", "a b"], "interval": "2h"},
            {"label": "bare", "pathPattern": "^/bare", "queryParams": []},
        ]
    },
)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("HTTPS://Shop.TEST:443", "/"),
        ("https://user:secret@shop.test/a", "/a"),
        (" https://shop.test/a/../b/./c\n", "/b/c"),
        ("https://shop.test\\a", "/a"),
        (f"{SITE}/%7eada/%41%2d", "/~ada/A-"),
        (f"{SITE}/a%2fb?brand=H%26M", "/a%2Fb?brand=H%26M"),
        (f"{SITE}/café?q=é", "/caf%C3%A9?q=%C3%A9"),
        (f"{SITE}/Case/?b=2&a=1", "/Case/?b=2&a=1"),
        (f"{SITE}/a#reviews", "/a"),
        (f"{SITE}/a#!/view", "/a#!/view"),
        (f"{SITE}/a?", "/a"),
        (f"{SITE}/a?utm_source=x&id=1&gclid=2&FBCLID=3&utm%5Fmedium=4", "/a?id=1"),
        (f"{SITE}/a?autumn_sale=1", "/a?autumn_sale=1"),
        (f"{SITE}/p/1?colour=red&size=9&a+b=1", "/p/1?size=9&a+b=1"),
        (f"{SITE}/bare?x=1", "/bare"),
        (f"{SITE}/100%", "/100%"),
        (f"{SITE}/%%32%65", "/%%32e"),
    ],
)
def test_the_key_of(url, key):
    assert ROUTER.locate(url).key == SITE + key


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("", "url-invalid"),
        ("http://", "url-invalid"),
        ("/relative", "url-invalid"),
        ("file:///etc/passwd", "url-invalid"),
        (f"blob:{SITE}/a", "url-invalid"),
        (f"{SITE}/\ud800", "url-invalid"),
        ("http://shop.test/", "ignored-domain"),
        ("https://shop.test:8443/", "ignored-domain"),
        ("https://shop.test.evil.test/", "ignored-domain"),
        ("https://shop.test@evil.test/", "ignored-domain"),
        (f"{SITE}/{'a' * 4096}", "url-too-long"),
        (f"{SITE}/{'é' * 1000}", "url-too-long"),
    ],
)
def test_no_key_for(url, why):
    assert ROUTER.locate(url) == why


@settings(max_examples=1500)
@given(st.lists(st.sampled_from([*"%%%2e5fF/.?#!&=' é\\\t+", "%2e", "%32", "%65", "%25", "utm_a", "p/", "size"])))
def test_a_key_is_its_own_key(pieces):
    address = ROUTER.locate(f"{SITE}/{''.join(pieces)}")
    assert ROUTER.locate(address.key) == address


def test_the_first_route_for_the_site_applies():
    routes = [ROUTER.locate(url).route for url in ("https://blog.test/p/1", f"{SITE}/p/1", f"{SITE}/other")]
    assert [(route.label, route.interval) for route in routes] == [
        ("posts", 86400),
        ("product", 7200),
        ("default", 86400),
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/men's", "/men%27s", True),
        ("/a(1)", "/a%281%29", True),
        ("/a/b", "/a%2Fb", False),
        ("/a+b", "/a%2Bb", False),
        ("/%2527", "/'", False),
        ("/a", "/a/", False),
    ],
)
def test_the_same_document(one, other, same):
    assert (urls.document(SITE + one) == urls.document(SITE + other)) is same


PIECES = st.lists(st.sampled_from([*"///..aZ0_-~,+=:@&?", "%2e", "é", " ", "#", "'", "\\"]), max_size=7).map("".join)
STARTS = st.sampled_from(["", SITE, "http://Shop.test:80", "http://0x7f.1:080", "https://a..b", "http://:1", "ftp://a"])


@settings(max_examples=2000)
@given(STARTS, PIECES, STARTS, PIECES)
def test_the_short_cut_for_plain_urls_agrees_with_the_parser(start, rest, base_start, base_rest):
    base = f"{base_start}/{base_rest}" if base_start and not start else None
    assert urls.parse(f"{start}/{rest}", base) == urls._as_a_browser(f"{start}/{rest}", base)
