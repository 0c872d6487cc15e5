import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from truepage.checking.rules.comparators import compare, shows_change
from truepage.extract.record import Offer, Product, Rating, Record
from truepage.model.routes import Field

AGREE, DISAGREE, NO_CLAIM = True, False, None
KEY = "https://shop.test/p/1/kettle"
TUPLE = ("sku", "availability", "price")


def field(fact, comparator, **options):
    return Field("0:fact", "0", "path", fact, comparator, **options)


def verdict(mapping, record, value):
    return compare(mapping, record, json.dumps(value), KEY)


def selling(*offers):
    return Record(product=Product(offers=tuple(Offer(*offer) for offer in offers)))


@pytest.mark.parametrize(
    ("page", "origin", "expected"),
    [
        ("Café au lait", " Cafe\u0301\u00a0 au\nlait ", AGREE),
        ("Kettle", "kettle", DISAGREE),
        ("Kettle", "<b>Kettle</b>", DISAGREE),
        ("<b>Kettle</b>", "<b>Kettle</b>", AGREE),
        ("Alder® Kettle", "Alder&reg; Kettle", AGREE),
        ("1984", 1984, AGREE),
        *(("Kettle", nothing, NO_CLAIM) for nothing in (None, "", " ", [], {"en": "Kettle"}, True)),
        (None, "Kettle", NO_CLAIM),
    ],
)
def test_text(page, origin, expected):
    assert verdict(field("title", "text"), Record(title=page), origin) is expected


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("https://cdn.test/p/1/men's?wid=1000", AGREE),
        ("/p/1/men%27s", AGREE),
        ("men's", AGREE),
        ("/p/1/men's/", DISAGREE),
        ("/p/1%2Fmen's", DISAGREE),
        ("/p/1/Men's", DISAGREE),
        *((nothing, NO_CLAIM) for nothing in ("", 7, "http://", "mailto:a@b.test")),
    ],
)
def test_path(origin, expected):
    assert (
        verdict(field("canonical", "path"), Record(canonical="https://shop.test/p/1/men's?wid=400"), origin) is expected
    )


@pytest.mark.parametrize(
    ("origin", "tolerance", "expected"),
    [
        ("4.0", 0, AGREE),
        (4, 0, AGREE),
        (4.04, 0, DISAGREE),
        (4.1, 0.1, AGREE),
        (4.11, 0.1, DISAGREE),
        *((nothing, 0, NO_CLAIM) for nothing in ("", "NaN", "4 stars", True, [4])),
    ],
)
def test_number(origin, tolerance, expected):
    mapping = field("product.rating.value", "number", tolerance=tolerance)
    assert verdict(mapping, Record(product=Product(rating=Rating(4.0))), origin) is expected


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (10.5, AGREE),
        ("10.50", AGREE),
        (10.499999999, AGREE),
        ("$10.50", AGREE),
        (11, DISAGREE),
        ([20, 10.5, 99], AGREE),
        ([[20], [10.5]], AGREE),
        ([10.5], DISAGREE),
        ([10.5, None], NO_CLAIM),
        *((nothing, NO_CLAIM) for nothing in ([], "call us", False, {"amount": 1}, -1, 1e300)),
    ],
)
def test_price_set(origin, expected):
    assert (
        verdict(field("product.offers", "priceSet"), selling(("a", "10.5", "USD"), ("b", "20", "USD"), ("c",)), origin)
        is expected
    )


@pytest.mark.parametrize(
    ("page", "currency", "origin", "expected"),
    [
        ("1000", "JPY", 1000.4, AGREE),
        ("1000", "USD", 1000.4, DISAGREE),
        ("1.234", "KWD", 1.231, DISAGREE),
        ("1.234", None, 1.231, AGREE),
        ("1.01", None, 1.005, AGREE),
        (None, "USD", 1, NO_CLAIM),
    ],
)
def test_prices_round_to_the_minor_unit(page, currency, origin, expected):
    assert verdict(field("product.offers", "priceSet"), selling(("a", page, currency)), origin) is expected


@pytest.mark.parametrize(
    ("unit", "page", "currency", "origin", "expected"),
    [
        *(("minor", "32.99", "USD", cents, AGREE) for cents in (3299, "3299", " 3299 ", 3299.0, "3299.00", 3298.6)),
        *(("minor", "32.99", "USD", other, DISAGREE) for other in (3298, 32.99, 329900, 0)),
        *(("minor", "32.99", "USD", nothing, NO_CLAIM) for nothing in ("$32.99", "3,299", "", -3299, True, 1e300)),
        ("minor", "3299", "JPY", 3299, AGREE),
        ("minor", "3299", "JPY", 329900, DISAGREE),
        ("minor", "32.99", "KWD", 32990, AGREE),
        ("minor", "32.99", "KWD", 3299, DISAGREE),
        ("minor", "32.99", None, 3299, NO_CLAIM),
        ("hundredths", "32.99", None, 3299, AGREE),
        ("hundredths", "32.99", "KWD", 3299, AGREE),
        ("hundredths", "3299", "JPY", "329900", AGREE),
        ("hundredths", "3299", "JPY", 3299, DISAGREE),
        ("major", "32.99", "USD", 3299, DISAGREE),
    ],
)
def test_price_units(unit, page, currency, origin, expected):
    record = selling(("a", page, currency), ("without a price",))
    assert verdict(field("product.offers", "priceSet", price_unit=unit), record, origin) is expected
    by_sku = field("product.offers", "skus", columns=("sku", "price"), price_unit=unit)
    assert verdict(by_sku, record, [["a", origin]]) is expected


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (["Kitchen", "Kettles"], AGREE),
        ([{"label": "Kettles", "url": "/k"}], AGREE),
        (["Home", "Kitchen", "Kettles"], AGREE),
        (["Kitchen"], DISAGREE),
        (["Shop", "Home", "Kitchen", "Kettles"], DISAGREE),
        *((nothing, NO_CLAIM) for nothing in ([], [{"name": "Kettles"}], ["Kitchen", None], "Kettles")),
    ],
)
def test_names(origin, expected):
    mapping = field("breadcrumbs", "names", name_key="label")
    assert verdict(mapping, Record(breadcrumbs=("Home", "Kitchen", "Kettles")), origin) is expected


SKUS = field("product.offers", "skus", columns=TUPLE, stock_words={"gone": False})
PAGE = selling(("1", "10", "USD", "InStock"), ("2", "20", "USD", "OutOfStock"), ("twice", "1"), ("twice", "2"))


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        *(
            ([[1, word, 10]], AGREE)
            for word in (True, "in_stock", "https://schema.org/InStock", "Limited Availability")
        ),
        *(([["2", word, None]], AGREE) for word in (False, "SoldOut", "discontinued", "GONE")),
        ([["1", True, 10], ["beyond the page", False, 5]], AGREE),
        ([[["1", True, 10]], [["2", False, 20]]], AGREE),
        ([["1", "PreOrder", 10]], AGREE),
        ([["1", False, 10], ["2", False, 20]], DISAGREE),
        ([["1", True, 20], ["2", False, 10]], DISAGREE),
        ([["1", "PreOrder", None]], NO_CLAIM),
        ([["other", True, 10]], NO_CLAIM),
        ([["twice", True, 9]], NO_CLAIM),
        ([["1", True, 10], ["1", True, 11]], NO_CLAIM),
        ([], NO_CLAIM),
    ],
)
def test_skus(origin, expected):
    assert verdict(SKUS, PAGE, origin) is expected


def test_a_tuple_names_its_positions():
    mapping = field("product.offers", "skus", columns=("currency", None, "sku"))
    assert [verdict(mapping, PAGE, [[currency, "x", "1"]]) for currency in ("usd", "EUR")] == [AGREE, DISAGREE]


@pytest.mark.parametrize(
    ("page", "origin", "expected"),
    [
        (["OutOfStock", "InStock"], True, AGREE),
        (["OutOfStock", "SoldOut"], ["out_of_stock", False], AGREE),
        (["OutOfStock"], [False, True], DISAGREE),
        (["OutOfStock", "PreOrder"], True, NO_CLAIM),
        (["InStock"], "BackOrder", NO_CLAIM),
    ],
)
def test_any_offer_in_stock(page, origin, expected):
    assert (
        verdict(field("product.offers", "inStock"), selling(*((None, None, None, word) for word in page)), origin)
        is expected
    )


ONE, TWO = ["1", True, 10], ["2", False, 20]


@pytest.mark.parametrize(
    ("old", "new", "proved"),
    [
        ([["1", True, 9], TWO], [ONE, TWO], True),
        ([["1", False, 9], TWO], [ONE, TWO], True),
        ([["1", "PreOrder", 9]], [["1", "PreOrder", 10]], True),
        ([ONE], [ONE, TWO], False),
        *((nothing, [ONE, TWO], False) for nothing in (None, "", [], [[None, None, None]])),
        ([["1", None, 9]], [ONE], False),
        ([["1", False, None]], [ONE], False),
        ([["2", False, 19]], [["2", "restocked", 20]], False),
        ([["1", True, 9, "not compared"]], [[*ONE, "changed"]], False),
        ([ONE, TWO], [ONE], False),
        ([["1", True, 9], ["beyond", True, 1]], [ONE, ["beyond", True, 2]], False),
        ([["1", "LimitedAvailability", 10]], [ONE], False),
        ([["1", True, None]], [ONE], False),
        ([["1", True, 9], [None, True, 1]], [ONE, [None, True, 2]], False),
        ([["1", True, 9], ["twice", True, 1]], [ONE, ["twice", True, 2]], False),
    ],
)
def test_each_changed_sku_is_proved_on_its_own(old, new, proved):
    assert shows_change(SKUS, PAGE, json.dumps(old), json.dumps(new), KEY) is proved


@pytest.mark.parametrize(
    ("old", "proved"), [('"Old"', True), ("null", False), ('" Kettle"', False), ("#digest", False), ("[]", False)]
)
def test_a_change_that_the_comparator_cannot_see_is_not_proved(old, proved):
    assert shows_change(field("title", "text"), Record(title="Kettle"), old, '"Kettle"', KEY) is proved


@pytest.mark.parametrize("old", [None, "", []])
@pytest.mark.parametrize(
    ("mapping", "new"),
    [
        (field("title", "text"), "Kettle"),
        (field("title", "same"), "Kettle"),
        (field("product.offers", "priceSet"), 10),
        (field("product.offers", "inStock"), True),
        (SKUS, [ONE]),
    ],
)
def test_an_old_value_that_makes_no_claim_proves_nothing(mapping, old, new):
    record = Record(title="Kettle", product=PAGE.product)
    assert verdict(mapping, record, new) is AGREE
    assert not shows_change(mapping, record, json.dumps(old), json.dumps(new), KEY)


def test_a_restock_is_not_proved_by_a_price_that_agrees():
    page, restocked = selling(("1", "10", "USD", "OutOfStock")), [["1", 25, 10]]
    assert verdict(SKUS, page, restocked) is AGREE
    assert not shows_change(SKUS, page, "null", json.dumps(restocked), KEY)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(codec="utf-8"), max_size=8)
    | st.sampled_from(["1", "1e99"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("name"), inner),
    max_leaves=8,
)


@settings(max_examples=300)
@given(ANY_JSON, ANY_JSON, st.sampled_from(["major", "minor", "hundredths"]))
def test_no_value_breaks_a_comparator(old, new, unit):
    record = Record(KEY, "a", None, None, ("a",), Product(rating=Rating(4.0), offers=PAGE.product.offers))
    pairs = [("title", "text"), ("canonical", "path"), ("product.rating.value", "number"), ("breadcrumbs", "names")]
    for fact, comparator in [*pairs, *(("product.offers", name) for name in ("priceSet", "inStock", "skus"))]:
        mapping = field(fact, comparator, columns=TUPLE, price_unit=unit)
        assert verdict(mapping, record, new) in (AGREE, DISAGREE, NO_CLAIM)
        assert shows_change(mapping, record, json.dumps(old), json.dumps(new), KEY) in (True, False)


@pytest.mark.parametrize(
    ("mapping", "value"),
    [
        (field("h1", "text"), f'"&#{"9" * 5000};"'),
        (field("product.offers", "priceSet"), "[" * 1200 + "1" + "]" * 1200),
        (field("product.offers", "skus", columns=TUPLE), "[" * 1200 + "1" + "]" * 1200),
    ],
    ids=range(3),
)
def test_an_absurd_value_is_no_claim(mapping, value):
    record = Record(h1="Kettle", product=selling(("a", "1")).product)
    assert (compare(mapping, record, value, KEY), shows_change(mapping, record, value, "1", KEY)) == (NO_CLAIM, False)
