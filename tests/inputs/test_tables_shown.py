"""Whether a copy shows a value, and whether two copies show the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truepage.checking.inputs import answers
from truepage.checking.inputs.shown import Shown
from truepage.extract.reader import parse


def shown(body, record=None):
    return Shown(f"<html><body>{body}</body></html>", record)


@pytest.mark.parametrize(
    "value, text",
    [
        (1999, "$19.99"),
        (19.99, "£19.99"),
        ("19.99", "USD 19.99"),
        (19.9, "19,90\u00a0€"),
        (20, "$20.00"),
        (2000, "$20"),
        (99, "$0.99"),
        (129900, "$1,299.00"),
        (1299.5, "1.299,50 €"),
        (1299.5, "1\u202f299,50\u00a0€"),
        (1299.5, "CHF 1'299.50"),
        (1299.5, "CHF\u00a01’299.50"),
        (1299, "1 299 kr"),
        (1299, "1299 zł"),
        (1299, "R$ 1.299,00"),
        (1980, "¥1,980"),
        (1980, "￥1,980"),
        (1980, "1,980円"),
        (25000, "25,000원"),
        (129900, "₹1,29,900"),
        (1299, "1 299 ₽"),
        (19.99, "<span>$</span><span>19.99</span>"),
        (1999, "$19<sup>.99</sup>"),
        ("$19.99", "Now $19.99"),
    ],
)
def test_a_price_is_money_in_any_locale(value, text):
    page = shown(f"<p>{text}</p>")
    assert page.shows(value) and page.shows_as_money(value) and page.matters(value)


@given(st.integers(1, 10**8), st.sampled_from(["${},.", "{} €.,", "{}\u00a0€\u202f,", "CHF {}'."]))
def test_any_amount_is_found_as_cents_and_as_a_decimal(cents, style):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", style[-2:]))
    page = shown(f"<p>{style[:-2].format(written)}</p>")
    assert page.shows_as_money(cents) and page.shows_as_money(cents / 100)
    assert not page.shows(cents + 1)


@pytest.mark.parametrize(
    "value, body",
    [
        (1234, "1,234 views"),
        (40, "40 in stock"),
        (4.5, "Rated 4.5"),
        ("Blue kettle", "<h1>Blue\n  kettle</h1>"),
        ("Salt & pepper", "Salt &amp; pepper"),
        ("<p>It boils <b>very</b> quickly indeed.</p>", "<p>It boils <b>very</b> quickly indeed.</p>"),
        ("## It boils quickly", "<h2>It boils quickly</h2>"),
        ("/img/kettle.jpg", "<img src='/img/kettle.jpg'>"),
        ("A steel kettle", "<meta name=description content='A steel kettle'>"),
        ("水壶", "<h1>水壶</h1>"),
    ],
)
def test_other_values_show_but_are_not_money(value, body):
    assert shown(body).shows(value) and not shown(body).matters(value)


@pytest.mark.parametrize(
    "value, body",
    [
        (1399, "$19.99"),
        (19, "1999 views"),
        (40, "<div class='col-40' data-stock=40>In stock</div>"),
        (40, "<script>state = {stock: 40}</script><style>p { order: 40 }</style>"),
        ("red", "Hundreds sold"),
        ("", "Kettle"),
        (None, "null"),
        (True, "1 true"),
        (answers.ABSENT, answers.ABSENT),
    ],
)
def test_these_do_not_show(value, body):
    assert not shown(body).shows(value)


def test_a_long_text_is_found_by_its_start():
    text = "A kettle that boils water quickly and quietly. " * 10
    assert shown(f"<p>{text}</p>").shows(answers.of_data(200, f'{{"text": "{text}"}}').values["text"])


def test_what_is_in_the_record_matters():
    page = shown("", '{"title":"Blue kettle","reviews":12}')
    assert [page.matters(value) for value in ("Blue kettle", 12, "Red pan", 1)] == [True, True, False, False]


@pytest.mark.parametrize(
    "old, new, masked, is_same",
    [
        ("<p data-v=1 id=a>Kettle</p>", "<p data-v=2 id=b>Kettle</p>", [], True),
        ("<p>Kettle</p><script>a = 1</script>", "<p>Kettle</p><script>a = 2</script>", [], True),
        ("<p>$19.99</p>", "<p>$13.99</p>", [], False),
        ("<a href=/a>Go</a>", "<a href=/b>Go</a>", [], False),
        ("<button>Buy</button>", "<button disabled>Buy</button>", [], False),
        ("<p class=in>Stock</p>", "<p class=out>Stock</p>", [], False),
        ("<p>A</p><p>B</p>", "<p>B</p><p>A</p>", [], False),
        ("<p>A</p>", "<p>A</p><p>Only a few left</p>", [], False),
        ("<p>A</p><p>Sale</p>", "<p>A</p>", [], False),
        ("<p>41 views</p>", "<p>42 views</p>", [], False),
        ("<p>41 views</p>", "<p>42 views</p>", [42], True),
        ("<p>999 views</p>", "<p>1,002 views</p>", [1002], True),
        ("<p>1 view</p>", "<p>2 views</p>", [2], True),
        ("<p>41 views, $19.99</p>", "<p>42 views, $13.99</p>", [42], False),
        ("<p>41 views</p><p>$41.00</p>", "<p>42 views</p><p>$42.00</p>", [42], False),
        ("<p>41 views</p><p>In stock</p>", "<p>42 views</p><p>Sold out</p>", [42], False),
        ("<p>Request a1f</p>", "<p>Request b2e</p>", ["b2e"], True),
        ("<p>Request a1f, $19.99</p>", "<p>Request b2e, $13.99</p>", ["b2e"], False),
    ],
)
def test_copies_are_compared_by_what_they_show_with_tickers_masked(old, new, masked, is_same):
    assert shown(new).same_as(shown(old), masked) == is_same


def test_a_block_of_recommendations_may_differ_but_nothing_beside_it():
    def page(price, *names):
        links = "".join(f"<li><a href=/p/{name}>{name}</a></li>" for name in names)
        return shown(f"<h1>Kettle</h1><p>{price}</p><ul>{links}</ul><footer>Shop</footer>")

    old, listed = page("$19.99", "pan", "whisk"), ["ladle", "sieve", "grater"]
    assert page("$19.99", *listed).same_as(old, listed=listed)
    assert not page("$13.99", *listed).same_as(old, listed=listed)


def test_a_page_is_not_parsed_again_for_its_numbers_unless_it_has_very_many(monkeypatch):
    parsed = []
    monkeypatch.setattr("truepage.checking.inputs.shown.parse", lambda html: parsed.append(html) or parse(html))
    few, other, many = "Only 4107 left", "Only 4108 left", " and ".join(map(str, range(4000, 4400)))
    assert [Shown(html, None).shows(4107) for html in 2 * (few, other, many)] == 2 * [True, False, True]
    assert parsed == [few, other, many, many]
