"""The renderer's pure decisions. Nothing here connects anywhere."""

import pytest

from truepage.model import urls
from truepage.origin.client import retry_after
from truepage.origin.guard import is_public
from truepage.rendering.browser import blocking, moves
from truepage.rendering.browser.capacity import concurrency_within, default_concurrency

GIB = 2**30


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200"),
        *("192.0.0.192", "168.63.129.16", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1"),
        *("64:ff9b::a00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"),
    ],
)
def test_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_public(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://region1.google-analytics.com/g/collect", True),
        ("https://www.googletagmanager.com/gtag/js?id=1", True),
        ("https://www.googletagmanager.com/gtm.js?id=1", False),
        ("https://not-hotjar.com/a.js", False),
        ("https://hotjar.com.example/a.js", False),
        ("https://shop.example/?from=https://doubleclick.net/", False),
    ],
)
def test_analytics(url, expected):
    assert blocking.is_analytics(url) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("chat", True), ("a.example/*.js", True), ("*.js*chat", False), ("a?example", False), ("", False)],
)
def test_block_patterns(pattern, expected):
    assert urls.matches_any([pattern], "https://a.example/chat/widget.js?v=1") == expected


@pytest.mark.parametrize(
    ("destination", "expected"),
    [("/p/?id=1", True), ("/p", True), ("/p?lang=en&id=1", True), ("/p?id=2", False), ("/q?id=1", False)],
)
def test_tidying(destination, expected):
    assert moves.is_tidying("https://a.example/p?id=1", f"https://a.example{destination}") == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [("12", 12), ("Thu, 01 Jan 1970 00:00:00 GMT", 0), ("soon", None), ("-1", None), (None, None)],
)
def test_retry_after(value, expected):
    assert retry_after(value) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 16),
        ({"cpu.max": "150000 100000"}, 3),
        ({"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 16),
        ({"cpu.cfs_quota_us": "10000", "cpu.cfs_period_us": "100000"}, 1),
        ({"memory.max": str(GIB)}, 2),
        ({"memory.limit_in_bytes": str(GIB // 4)}, 1),
    ],
)
def test_concurrency(files, expected, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert concurrency_within(8, 64 * GIB, [tmp_path]) == expected


def test_this_machine_can_render():
    assert default_concurrency() >= 1
