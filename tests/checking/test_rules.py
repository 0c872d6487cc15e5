import json

import pytest
from support.rig import SITE, router_for
from support.shop import FIELDS, rule

from truepage.checking.rules.probe import Unusable, call_for, value_at, values_in_reply
from truepage.config.paths import parse_path, parse_slot
from truepage.config.reading import Source
from truepage.errors import UserError

REPLY = {"a": {"b c": 1}, "items": [{"n": 2, "p": {"v": "x"}, "tags": ["z", "y"]}, {"n": 1, "tags": ["w"]}]}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("a.b c", 1),
        ("items[0].n", 2),
        ("items[*].n", [1, 2]),
        ("items[*].tags[*]", [["w"], ["y", "z"]]),
        ("items[*].{n, p.v}", [[1, None], [2, "x"]]),
        ("items[2].n", None),
        ("a[0]", None),
        ("a[*].n", None),
        ("items.n", None),
        ("a.b c.d", None),
    ],
)
def test_what_a_path_extracts(path, value):
    assert value_at(parse_path(path), REPLY) == value


def test_a_path_may_start_at_a_list():
    assert value_at(parse_path("[*].{n}"), REPLY["items"]) == [[1], [2]]


@pytest.mark.parametrize(
    "path",
    [
        "",
        "a..b",
        "a.",
        "a[",
        "a[-1]",
        "a[x]",
        "a.{b}",
        "a[0].{b}",
        "a[*].{b}.c",
        "a[*].{b[0]}",
        "a[*].{}",
        "a[*].{b,{c}}",
    ],
)
def test_a_malformed_path(path):
    with pytest.raises(ValueError, match=r"not a path|braces go last"):
        parse_path(path)


def call_at(path, **request):
    router = router_for(changeProbe={"rules": [rule(pathPattern="^/p/x([^/]*)(/opt)?", request=request)]})
    address = router.locate(SITE + path)
    return call_for(router.rule_for(address), address)


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("/p/x7", "/7?o="),
        ("/p/xa%2Fb%3Fc&d=1", "/a%2Fb%3Fc%26d%3D1?o="),
        ("/p/xcafé/opt", "/caf%C3%A9?o=%2Fopt"),
        ("/p/x$2", "/%242?o="),
    ],
)
def test_captures_are_url_components(path, url):
    assert call_at(path, urlTemplate="https://api.test/$1?o=$2").url == f"https://api.test{url}"


@pytest.mark.parametrize("path", ["/p/x..", "/p/x.", "/p/x%2e%2E"])
def test_a_capture_cannot_climb_out_of_the_endpoint(path):
    assert call_at(path, urlTemplate="https://api.test/products/$1/price") is None


def test_captures_in_a_body_stay_text():
    body = {"query": '{ product(id: "$1") { title } }', "variables": {"id": "$1", "first": 5, "also": ["$id"]}}
    call = call_at('/p/xé"){x}', urlTemplate="https://api.test/graphql", body=body)
    assert (call.method, json.loads(call.body)) == (
        "POST",
        {
            "query": '{ product(id: "é%22%29%7Bx%7D") { title } }',
            "variables": {"id": 'é"){x}', "first": 5, "also": ["$id"]},
        },
    )


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"<!doctype html>", "HTML"),
        (b'{"title": "a"', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"data": {"title": "a"}}', "every slot is null"),
        (b'{"variants": [{"renamed": 1}]}', "every slot is null"),
        (b'{"title": "a", "errors": [{"message": "partial"}]}', "a value at `errors`"),
    ],
    ids=range(6),
)
def test_an_unusable_reply(body, said):
    [owner] = router_for(changeProbe={"rules": [rule(failWhen="errors")]}).rules
    with pytest.raises(Unusable, match=said):
        values_in_reply(owner, body)
    assert values_in_reply(owner, b'\xef\xbb\xbf{"title": "a", "errors": []}')["title"] == '"a"'


@pytest.mark.parametrize(
    ("path", "before", "after", "differs"),
    [
        ("a", 40, 21, False),
        ("a", "40", 39.5, False),
        ("a", 21, 20, True),
        ("a", 3, 2, True),
        *(("a", 40, other, True) for other in (0, -1, None, "many", True)),
        ("a", {"S": 3, "M": 40}, {"M": 39, "S": 3}, False),
        ("a", [3, 40], [40, 3], True),
        ("a[*]", [3, 100], [3, 99], False),
        ("a[*][*]", [[100, 3], [2]], [[2], [3, 99]], False),
        ("a[*]", [40, 50], [3, 50], True),
        ("a[*].{sku,n}", [{"sku": 70, "n": 40}], [{"sku": 70, "n": 39}], False),
        ("a[*].{sku,n}", [{"sku": 70, "n": 3}], [{"sku": 80, "n": 3}], True),
    ],
)
def test_numbers_above_a_ceiling_are_one_value(path, before, after, differs):
    written = rule(extract=["title", {"path": path, "ceiling": 20}], pageCheck={})
    [owner] = router_for(changeProbe={"rules": [written]}).rules
    old, new = (
        values_in_reply(owner, json.dumps({"title": "Kettle", "a": value}).encode()) for value in (before, after)
    )
    assert (old != new) is differs


def test_each_ceiling_has_a_baseline_of_its_own():
    written = rule(extract=["a", {"path": "a", "ceiling": 5}, {"path": "a", "ceiling": "50"}], pageCheck={})
    [owner] = router_for(changeProbe={"rules": [written]}).rules
    values = values_in_reply(owner, b'{"a": 9}')
    assert [values[path] for path in owner.slots.values()] == ["9", '">5"', "9"]


def read(tmp_path, **changes):
    (tmp_path / "f").write_text(json.dumps({"sites": [SITE], "changeProbe": {"rules": [rule(**changes)]}}, indent=1))
    return Source(tmp_path / "f").read()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"extract": ["a.{b}"]}, "braces go last"),
        ({"extract": [{"path": "a", "celing": 5}]}, "a path with a ceiling"),
        ({"extract": [{"path": "a", "ceiling": -1}]}, "whole number"),
        ({"extract": [{"path": "a", "ceiling": 5}], "pageCheck": {"priceFrom": 0}}, "can't be compared"),
        ({"extract": []}, "extract: is required"),
        ({"request": None}, "request: is required"),
        ({"request": {"urlTemplate": "https://$1.test/"}}, "may not be part of the host"),
        ({"request": {"urlTemplate": "/api/$1"}}, "must be an http"),
        ({"request": {"urlTemplate": "https://a.test/$2"}}, "pathPattern has 1 groups"),
        ({"source": "document"}, "no use with `source: document`"),
        ({"invalidateScope": "prodcut"}, "not a route's label"),
        ({"pageCheck": {"ignoreChanges": [9]}}, "there is no slot 9"),
        ({"pageCheck": {"priceFrom": "cost"}}, "there is no slot cost"),
        ({"pageCheck": {"priceUnit": "minor", "availableFrom": "stock"}}, "priceUnit: applies only to `priceFrom`"),
        ({"pageCheck": {"priceUnit": "cents", "priceFrom": "stock"}}, "hundredths"),
    ],
)
def test_a_malformed_rule_is_refused(tmp_path, changes, said):
    with pytest.raises(UserError, match=said):
        read(tmp_path, **changes)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"slot": "title", "fact": "title", "compare": "priceSet"}, "`priceSet` can't compare `title`; use text"),
        ({"slot": 7, "fact": "title", "compare": "text"}, "there is no slot 7"),
        ({"slot": "title", "fact": "name", "compare": "text"}, "not a fact"),
        ({"slot": "title", "fact": "title", "compare": "text", "tolerance": 1}, "only to `compare: number`"),
        ({"slot": "title", "fact": "title", "compare": "text", "tolerence": 1}, "did you mean `tolerance`"),
        ({"slot": "variants", "fact": "product.offers", "compare": "skus", "tuple": ["price"]}, "must name `sku`"),
        ("title", "key: value"),
    ],
)
def test_a_bad_field_is_dropped_and_the_rest_runs(tmp_path, entry, said):
    configuration = read(tmp_path, fields=[entry, *FIELDS])
    [warning] = configuration.warnings
    assert said in warning and "pageCheck.fields[0]" in warning
    assert len(router_for(**configuration.document).rules[0].fields) == len(FIELDS)


def test_a_bad_field_stays_a_warning_beside_a_price_unit(tmp_path):
    entry = {"slot": "variants", "fact": "offers", "compare": "skus"}
    [warning] = read(tmp_path, pageCheck={"priceUnit": "minor", "fields": [entry]}).warnings
    assert "not a fact" in warning


def test_a_field_on_a_slot_with_a_ceiling_is_dropped(tmp_path):
    entry = {"slot": 0, "fact": "product.offers", "compare": "priceSet"}
    [warning] = read(tmp_path, extract=[{"path": "a", "ceiling": 5}], pageCheck={"fields": [entry]}).warnings
    assert "can't be compared" in warning


def every_kind_of_field(**options):
    extract = {"t": "title", "r": "rating", "c": "crumbs", "p": "price", "s": "inStock"}
    extract["v"] = "variants[*].{sku,stock,price}"
    fields = [
        {"slot": "t", "fact": "h1", "compare": "text"},
        {"slot": "r", "fact": "product.rating.value", "compare": "number", "tolerance": 0.05},
        {"slot": "c", "fact": "breadcrumbs", "compare": "names", "nameKey": "label"},
        {"slot": "p", "fact": "product.offers", "compare": "priceSet"},
        {"slot": "v", "fact": "product.offers", "compare": "skus"},
    ]
    check = {"priceFrom": "p", "availableFrom": "s", "fields": fields} | options
    written = rule(extract=extract, unavailableValues=["gone"], pageCheck=check)
    return router_for(changeProbe={"rules": [written]}).rules[0].fields


STORED_IDS = ["6aa14da0", "ce88221b", "14dce8b0", "631b3b25", "06c4a70f", "20c1da05", "6b183b72"]


def test_the_ids_that_stores_hold_never_change():
    assert [field.id for field in every_kind_of_field()] == STORED_IDS
    assert [field.id for field in every_kind_of_field(priceUnit="major")] == STORED_IDS
    [document] = router_for(changeProbe={"rules": [{"label": "a", "pathPattern": "/", "source": "document"}]}).rules
    assert [field.id for field in document.fields[:2]] == ["c760ad72", "f54523be"]


def test_a_price_unit_edits_every_field_that_compares_a_price_and_no_other():
    edited = [field for field in every_kind_of_field(priceUnit="minor") if field.id not in STORED_IDS]
    assert [(field.label, field.price_unit) for field in edited] == [
        ("p:product.offers", "minor"),
        ("v:product.offers", "minor"),
        ("claim", "minor"),
    ]


@pytest.mark.parametrize(
    ("or_zero", "read"), [(False, [">9", ">9", 9, 1, 0]), (True, [">9 or 0"] * 2 + [9, 1, ">9 or 0"])]
)
def test_zero_may_count_as_above_the_ceiling(or_zero, read):
    path = parse_slot({"path": "stock", "ceiling": 9, "orZero": or_zero})
    assert [value_at(path, {path.steps[0]: quantity}) for quantity in (50, "10", 9, 1, 0)] == read
