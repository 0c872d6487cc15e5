import base64
import html
import json
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truepage.config.settings import Settings
from truepage.origin.redaction import Redactor, StreamRedactor

SITE, API = "https://shop.test", "https://api.test"
SECRET = "Zq7/\"9f'+<k3y> &w\\=1"
ENCODINGS = {
    "none": str,
    "html": html.escape,
    "decimal": lambda text: text.replace("&", "&#38;").replace("'", "&#039;").replace("+", "&#43;"),
    "json": json.dumps,
    "php json": lambda text: json.dumps(text).replace("/", "\\/"),
    "script json": lambda text: json.dumps(text).replace("<", "\\u003C").replace("&", "\\u0026"),
    "url": quote,
    "form": quote_plus,
}
NESTINGS = [(name, "none") for name in ENCODINGS] + [
    ("json", "html"),
    ("json", "json"),
    ("json", "url"),
    ("html", "html"),
    ("html", "script json"),
    ("url", "url"),
    ("form", "php json"),
]


def redactor(headers=None, bypass=None, origin=None):
    access = {"hosts": {API: {"headers": headers or {}}}, "bypass": bypass and {"header": "X-Let-In", "value": bypass}}
    return Redactor.of(Settings(sites=[SITE], origin=access), origin)


@pytest.mark.parametrize(("inner", "outer"), NESTINGS)
def test_a_secret_is_masked_in_any_usual_encoding(inner, outer):
    text = ENCODINGS[outer](ENCODINGS[inner](f"before{SECRET}after"))
    start, end = text.index("Zq7"), text.index("after")
    assert redactor(bypass=SECRET).text(f"é{text}") == f"é{text[:start]}{'*' * (end - start)}{text[end:]}"


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        ("Authorization", "Bearer abc.def-123", "abc.def-123"),
        ("Authorization", "Basic " + base64.b64encode(b"staging:hunter2-x").decode(), "hunter2-x"),
        ("Cookie", "currency=EUR; id=9f8e7d6c5b", "9f8e7d6c5b"),
        ("X-Api-Key", "correct-horse", "correct-horse"),
        ("X-From-Edge", "550e8400-e29b-41d4", "550e8400-e29b-41d4"),
    ],
)
def test_the_secret_part_of_a_header_is_masked_by_itself(name, value, part):
    text = "staging costs currency=EUR, says %s today"
    assert redactor({name: value}).text(text % part) == text % ("*" * len(part))


@pytest.mark.parametrize(
    "value", ["production", "true", "1", "en-US", "2024-10-01", "Acme Shop", "outdoor-store", "shop.test", SITE]
)
def test_an_ordinary_value_leaves_a_page_alone(value):
    page = f'<title>{value}</title><a href="/{value}/">Store: {value}</a> {{"store": "{value}"}}'
    assert redactor({"X-Stage": value, "Store": value, "Origin": value}).text(page) == page


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Shop", "shop24.example"),
        ("X-Original-Host", "d1a2b3c4.cloudfront.net"),
        ("Tenant", "acme-b2b"),
        ("X-Shop", "55512345"),
        ("X-Tenant-Id", "550e8400-e29b-41d4"),
        ("Cookie", "design=dark-mode"),
    ],
)
def test_a_name_or_number_that_the_page_needs_stays_in_it(name, value):
    shown = value.rpartition("=")[2]
    page = f'<link rel="canonical" href="https://{shown}/a"><img src="/{shown}/k.jpg" class="{shown}">'
    assert redactor({name: value}).text(page) == page


@pytest.mark.parametrize(
    "echo",
    [
        "X-Let-In: %s, and more",
        "{&quot;x-let-in&quot;:[&quot;%s&quot;]}",
        "[HTTP_X_LET_IN] => %s, and more",
        "<td>x-let-in</td>\n<td class=v> %s </td>",
        "<p>%s</p>",
        '{"token":"%s"}',
    ],
)
def test_a_secret_that_is_a_word_is_masked_only_where_it_is_echoed(echo):
    prose = " Buy sesame oil at <a href=/sesame>our shop</a>"
    assert redactor(bypass="sesame").text(echo % "sesame" + prose) == echo % "******" + prose


def test_a_reply_is_masked_only_for_what_its_origin_was_sent():
    assert redactor({"X-Key": "api-key-1"}, "let-me-in", SITE).text("api-key-1 let-me-in") == "api-key-1 *********"


@given(st.lists(st.integers(0, 12_000), max_size=30), st.integers(1, 90))
def test_a_stream_is_masked_wherever_it_is_divided(cuts, step):
    masking = redactor({"X-Stage": "blue"}, SECRET)
    body = (f"{quote(SECRET)} x-stage:\n blue {html.escape(SECRET)} blue".ljust(3000, ".") * 4).encode()
    edges = sorted([*cuts, *range(0, 200, step), len(body)])
    stream = StreamRedactor(masking)
    sent = b"".join(stream.feed(body[start:end]) for start, end in pairwise(edges))
    assert sent + stream.feed(b"", last=True) == masking.data(body) != body


def test_a_whole_line_is_never_held_back():
    assert StreamRedactor(redactor(bypass=SECRET)).feed(b"data: 1\n\nZq7") == b"data: 1\n\n"
