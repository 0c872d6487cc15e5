"""The search for mappings, as tables of what pages state and what the endpoint answers."""

import pytest

from truepage.extract.record import Offer, Product, Rating, Record
from truepage.learn.mappings import find_slots
from truepage.learn.replies import Replies, SampleReply
from truepage.learn.samples import SamplePage
from truepage.learn.shown import sees_prices
from truepage.model.routes import Address


def replies(record, reply, text=lambda n: "", again=None):
    """Each argument is a function of the product's number."""
    answers = []
    for n in range(1, 5):
        address = Address(f"https://shop.test/p/{n}", "", "https://shop.test", f"/p/{n}", None)
        answers.append(SampleReply(SamplePage(address, record(n), text(n)), (str(n),), reply(n), (again or reply)(n)))
    return Replies(answers)


def search(*shop):
    return {found.path: found.field and found.field.compare for found in find_slots(replies(*shop))}


def product(**facts):
    return Record(product=Product(**facts))


def rated(n):
    return product(rating=Rating(n, 12))


def priced(n):
    return product(offers=(Offer(price=f"{n}9.5"),))


def with_skus(n):
    return product(offers=(Offer(f"s{n}", f"{n}9.5", "USD", "InStock"),))


def half_sold(n):
    return product(offers=(Offer(f"s{n}", None, None, "InStock" if n % 2 else "OutOfStock"),))


def price(n):
    return n * 10 + 9.5


CASES = {
    "an id equal to the rating": (rated, lambda n: {"id": n, "number": n}, {}),
    "the rating beside that id": (rated, lambda n: {"id": n, "stars": n + 0.0}, {"stars": "number"}),
    "a rating that the page rounds": (rated, lambda n: {"rating": n + 0.04}, {"rating": "number"}),
    "constants that happen to match": (rated, lambda n: {"pageSize": 12, "reviewsPerPage": 12, "months": 12}, {}),
    "a constant with the right name": (rated, lambda n: {"reviewCount": 12}, {"reviewCount": "number"}),
    "the site's own title": (lambda n: Record(title="Shop"), lambda n: {"title": "Shop"}, {}),
    "a sale that has not started": (
        priced,
        lambda n: {"price": price(n), "salePrice": None, "listPrice": None},
        {"price": "priceSet", "salePrice": None},
    ),
    "stock in words of the shop's own": (
        half_sold,
        lambda n: {"status": "LIVE" if n % 2 else "ENDED", "reviewState": "open" if n < 3 else "shut"},
        {"status": None},
    ),
    "one sample disagrees": (lambda n: Record(h1=f"A{n}"), lambda n: {"name": f"A{min(n, 3)}"}, {}),
    "one sample is null": (lambda n: Record(h1=f"A{n}"), lambda n: {"name": f"A{n}" if n > 1 else None}, {}),
    "a key that no path can spell": (lambda n: Record(h1=f"A{n}"), lambda n: {"a.b": f"A{n}", "${X}": f"A{n}"}, {}),
    "images that differ only by query": (
        lambda n: product(image=f"https://shop.test/i?n={n}"),
        lambda n: {"logo": "/i", "image": f"https://shop.test/i?n={n}"},
        {"image": "text"},
    ),
    "crumbs under another key": (
        lambda n: Record(breadcrumbs=("Home", "Z", f"A{n}")),
        lambda n: {"trail": [{"label": "Z"}, {"label": f"A{n}"}]},
        {"trail": "names"},
    ),
    "a list price": (priced, lambda n: {"listPrice": price(n), "price": price(n)}, {"price": "priceSet"}),
    "only a list price": (priced, lambda n: {"listPrice": price(n)}, {"listPrice": None}),
    "cents": (priced, lambda n: {"price": int(price(n) * 100)}, {"price": "priceSet"}),
    "the whole catalogue": (priced, lambda n: {"all": [{"v": price(m)} for m in range(1, 5)]}, {}),
    "other products": (priced, lambda n: {"related": [{"price": price(n)}]}, {}),
    "a flag that is always true": (
        with_skus,
        lambda n: {"v": [{"sku": f"s{n}", "active": True, "price": price(n)}]},
        {"v[*].{sku,price}": "skus"},
    ),
    "nested variants": (
        with_skus,
        lambda n: {"c": [{"s": [{"sku": f"s{n}", "inStock": True, "price": price(n)}]}, {"s": []}]},
        {"c[*].s[*].{sku,inStock,price}": "skus"},
    ),
    "an inverted flag": (half_sold, lambda n: [{"sku": f"s{n}", "soldOut": n % 2 == 0}], {"[*].{sku,soldOut}": "skus"}),
    "stock as a quantity": (half_sold, lambda n: {"qty": n % 2 * 7}, {"qty": None}),
    "stock that never varied": (with_skus, lambda n: {"inStock": True}, {"inStock": None}),
}


@pytest.mark.parametrize(("record", "reply", "expected"), CASES.values(), ids=CASES)
def test_mappings(record, reply, expected):
    assert search(record, reply) == expected


@pytest.mark.parametrize("by_sku", [False, True])
@pytest.mark.parametrize(
    ("currencies", "factors", "spelled", "unit"),
    [
        (["USD"], [1], int, "major"),
        (["USD"], [100], int, "hundredths"),
        (["USD"], [100], str, "hundredths"),
        ([None], [100], int, "hundredths"),
        (["JPY"], [1], int, "major"),
        (["JPY"], [100], int, "hundredths"),
        (["KWD"], [1000], int, "minor"),
        (["USD", "JPY"], [100, 1], int, "minor"),
        (["USD"], [1000], int, None),
        (["USD"], [100, 1], int, None),
    ],
)
def test_the_unit_of_prices(currencies, factors, spelled, unit, by_sku):
    def record(n):
        return product(offers=(Offer(f"s{n}" if by_sku else None, f"{n}9", currencies[n % len(currencies)]),))

    def reply(n):
        return {"v": [{"sku": f"s{n}", "price": spelled((n * 10 + 9) * factors[n % len(factors)])}]}

    fields = [found.field for found in find_slots(replies(record, reply)) if found.field]
    expected = [("skus" if by_sku else "priceSet", unit)] if unit else []
    assert [(field.compare, field.price_unit) for field in fields] == expected


def slots(reply, text=lambda n: "", again=None):
    return [found.setting for found in find_slots(replies(with_skus, reply, text, again)) if not found.field]


def capped(path, ceiling=20):
    return {"path": path, "ceiling": ceiling}


def variant(n, **more):
    return {"v": [{"sku": f"s{n}", "inStock": True, "price": price(n)} | more]}


STOCK = {
    "no sample is low": (lambda n: {"stock": 40 + n}, [capped("stock")]),
    "a quantity as text": (lambda n: {"stock": f"4{n}"}, [capped("stock")]),
    "beside a mapped flag": (lambda n: variant(n, qty=40 + n), [capped("v[*].{sku,qty}")]),
    "deeper in a variant": (lambda n: variant(n, inventory={"count": 50 + n}), [capped("v[*].{sku,inventory.count}")]),
    "ten of everything": (lambda n: variant(n, qty=10), [capped("v[*].{sku,qty}", 9) | {"orZero": True}]),
    "variants with no name": (lambda n: {"v": [{"left": 40}, {"left": 50}]}, [capped("v[*].left")]),
    "rows of numbers": (lambda n: {"inventory": [{"sku": 70 + n, "n": 40}]}, [capped("inventory[*].{sku,n}")]),
    "rounded by the endpoint": (lambda n: {"qty": "10+"}, ["qty"]),
    "a word when there are many": (lambda n: {"qty": "many" if n > 1 else 30}, [capped("qty")]),
    "a list of quantities": (lambda n: {"quantities": [40, 50]}, [capped("quantities")]),
    "a map by SKU": (lambda n: {"stock": {f"s{n}": 40}}, [capped("stock")]),
    "beside a clock": (lambda n: {"stock": {"count": 40, "updatedAt": 1790000000, "id": 7}}, [capped("stock.count")]),
    "a number that is given only when low": (lambda n: {"remaining": None}, ["remaining"]),
    "every sample is sold out": (lambda n: {"stock": 0}, ["stock"]),
    "a notice beside a mapped flag": (lambda n: variant(n, lowStock=False), ["v[*].lowStock"]),
    "every flag that is not proved": (lambda n: {"available": True, "soldOut": False}, ["soldOut", "available"]),
    "other numbers": (lambda n: {"weight": 40 + n, "stockId": n, "related": [{"stock": 9}]}, []),
}


@pytest.mark.parametrize(("reply", "expected"), STOCK.values(), ids=STOCK)
def test_stock_is_watched_though_no_page_shows_it(reply, expected):
    assert slots(reply) == expected


@pytest.mark.parametrize(
    ("quantities", "shown_up_to", "expected"),
    [
        ([3, 40, 50, 60], 5, capped("stock")),
        ([3, 30, 70, 90], 50, capped("stock", 60)),
        ([3, 30, 70, 900], 1000, "stock"),
        ([0, 2, 3, 4], 5, "stock"),
    ],
)
def test_a_ceiling_is_above_what_pages_show(quantities, shown_up_to, expected):
    def text(n):
        return f"Only {quantities[n - 1]} left" * (quantities[n - 1] <= shown_up_to)

    assert slots(lambda n: {"stock": quantities[n - 1]}, text) == [expected]


def test_a_quantity_may_move_between_two_calls_but_not_at_every_call():
    assert slots(lambda n: {"stock": 50}, again=lambda n: {"stock": 49}) == [capped("stock")]
    assert slots(lambda n: {"stock": 9}, again=lambda n: {"stock": 9 - (n == 1)}) == [capped("stock")]
    assert slots(lambda n: {"stock": 9}, again=lambda n: {"stock": 8}) == []


def test_what_the_page_shows_is_watched_unless_it_never_holds_still():
    def reply(n, calls=0):
        return {"price": 1000 + price(n), "hidden": 70 + n, "note": f"<b>Ships</b> in {n} days", "busy": 40 + n + calls}

    def text(n):
        return f"1.0{n}9,50 € Ships in {n} days. {40 + n} looking"

    assert search(lambda n: Record(), reply, text, lambda n: reply(n, 1)) == {"price": None, "note": None}


@pytest.mark.parametrize(
    ("record", "reply", "own"),
    [
        (priced, lambda n: {"price": int(price(n) * 100)}, True),
        (priced, lambda n: {"listPrice": price(n)}, False),
        (priced, lambda n: {"items": [{"price": price(n + 1)}]}, False),
        (lambda n: Record(), lambda n: {"items": [{"price": price(n + 1)}]}, False),
        (lambda n: Record(), lambda n: {"price": price(n)}, True),
    ],
)
def test_only_the_products_own_price_counts(record, reply, own):
    shop = replies(record, reply, lambda n: f"${price(n)}. You may like this, at ${price(n + 1)}")
    assert find_slots(shop) and sees_prices(shop, find_slots(shop)) == own
