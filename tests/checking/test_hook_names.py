import json

import pytest

from truepage.checking.hook import names
from truepage.checking.inputs import answers
from truepage.checking.inputs.requests import Request


def named(*texts):
    return names.in_event(json.dumps(texts).encode())


def link(kind, name):
    return {"sys": {"type": "Link", "linkType": kind, "id": name}}


SHOPIFY = {
    "variants": [{"id": 11, "product_id": 9007199254740993, "price": "19.99", "sku": "K1", "image_id": None}],
    "variant_gids": [{"admin_graphql_api_id": f"gid://shopify/ProductVariant/{number}"} for number in (11, 12)],
    "admin_graphql_api_id": "gid://shopify/Product/9007199254740993",
    "id": 9007199254740993,
    "handle": "kettle",
    "title": "Blue kettle",
    "updated_at": "2026-01-31T10:00:00-05:00",
}
SHOPIFY_DELETED = {"id": 9007199254740993}
SHOPIFY_STOCK = {
    "inventory_item_id": 31,
    "location_id": 4,
    "available": 0,
    "admin_graphql_api_id": "gid://shopify/InventoryLevel/5?inventory_item_id=31",
}
CONTENTFUL = {
    "sys": {"id": "5KsDBWseXY6QegucYAoacS", "type": "Entry", "revision": 4}
    | {key: link(key, f"the{key}") for key in ("space", "environment", "contentType", "createdBy")},
    "fields": {"slug": {"en-US": "tea", "de": "tee"}, "author": {"en-US": link("Entry", "ann")}},
}
SANITY = {"_id": "drafts.a1", "_rev": "r9", "_type": "post", "slug": {"_type": "slug", "current": "tea"}}
SANITY_RELEASE = {"_id": "versions.spring.a1", "_type": "post", "author": {"_type": "reference", "_ref": "ann"}}
SANITY_TRANSACTION = {"dataset": "production", "ids": {"created": [None], "deleted": ["a1"], "all": ["a1"]}}
STRAPI = {"event": "entry.publish", "model": "post", "entry": {"id": 3, "documentId": "hgv1vny5", "views": 80}}


def supabase(kind, record, old_record):
    return {"type": kind, "table": "items", "schema": "public", "record": record, "old_record": old_record}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (SHOPIFY, ["9007199254740993", "kettle", "11", "k1", "12"]),
        (SHOPIFY_DELETED, ["9007199254740993"]),
        (SHOPIFY_STOCK, ["31", "4", "5"]),
        (CONTENTFUL, ["5ksdbwsexy6qegucyaoacs", "tea", "tee", "ann"]),
        (SANITY, ["a1", "tea"]),
        (SANITY_RELEASE, ["a1", "ann"]),
        (SANITY_TRANSACTION, ["a1"]),
        (STRAPI, ["3", "hgv1vny5"]),
        (supabase("INSERT", {"id": 3, "slug": "a", "price": 20}, None), ["3", "a"]),
        (supabase("UPDATE", {"id": 3, "slug": "b"}, {"id": 3, "slug": "a"}), ["3", "b", "a"]),
        (supabase("DELETE", None, {"id": 3, "slug": "b"}), ["3", "b"]),
        ("tea", ["tea"]),
        ([{"ids": [2**70]}, 5], ["5", str(2**70)]),
        ({"url": "https://shop.test/blog/th%C3%A9.html?a=b/c", "thing": "blue-kettle"}, ["thé", "blue-kettle"]),
        ({"id": None, "valid": True, "paid": 5, "day": "2026-01-31", "slug": "x" * 600}, []),
        (None, []),
    ],
)
def test_the_names_in_an_event(event, expected):
    assert len(found := names.in_event(json.dumps(event).encode())) == len(expected)
    assert found == named(*expected)


def test_bodies_as_they_come():
    assert names.in_event(b'\xef\xbb\xbf{"id": 7}\r\n') == named("7")
    assert names.in_event(b"") == []
    assert len(names.in_event(b'{"id": "\\ud800\\u0000", "sku": %s}' % (b"9" * 5000))) == 1


def test_a_large_event_gives_its_outermost_names():
    found = names.in_event(json.dumps({"variants": [{"id": n} for n in range(100_000)], "handle": "tea"}).encode())
    assert (len(found), found[:2]) == (names.MOST_IN_AN_EVENT, named("tea", "0"))


@pytest.mark.parametrize(
    ("url", "body", "reply", "expected"),
    [
        ("/api/price/7.json", None, {"cents": 1999}, ["7"]),
        ("/rest/items?id=eq.7&limit=20", None, [], ["7"]),
        ("/rest/items?select=name&id=in.(7,8)", None, [], ["7", "8"]),
        ("/data/query/production?query=*%5B0%5D&%24slug=%22tea%22", None, {"result": {"title": "Tea"}}, ["tea"]),
        ("/api/items?ids=1%2C2", None, {}, ["1", "2"]),
        ("/graphql", '{"variables": {"handle": "tea"}}', {"data": {"id": "gid://shopify/Product/7"}}, ["tea", "7"]),
        ("/api/list", None, {"items": [{"id": 1, "brand": {"id": 9}}, {"id": 2}], "requestId": "r"}, ["1", "2", "9"]),
    ],
)
def test_the_names_in_an_input(url, body, reply, expected):
    request = Request("data", f"https://shop.test{url}", "desktop", "https://shop.test", "default", body=body)
    assert names.in_input(request, answers.of_data(200, json.dumps(reply))) == named(*expected)


def test_the_names_in_a_url():
    assert names.in_url("https://shop.test/p/Blue-Kettle-7.html?variantId=9") == named("blue-kettle-7", "9", "7")
