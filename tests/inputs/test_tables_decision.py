"""What the latest answers say about a copy: confirmed, outdated, wrong or unknown."""

import json
from itertools import permutations

import pytest
from support.rig import SITE

from truepage.checking.inputs import answers, noise
from truepage.checking.inputs.answers import Answer
from truepage.checking.inputs.decision import Evidence, Input, InputState, judge
from truepage.checking.inputs.lessons import ENOUGH, Lesson, Lessons, Quiet
from truepage.checking.inputs.requests import Request
from truepage.checking.inputs.shown import Shown
from truepage.model.copy import Copy, Inputs, Use

RENDERED, ASKED = 1000, 2000
ITEM = {"id": 3, "name": "Blue kettle", "cents": 1999, "stock": 40, "views": 812, "request": "a1", "token": "tk-one"}
PAGE = "<h1>Blue kettle</h1><p>$19.99</p><p>812 views</p>"
LEARNED = Lessons(
    {
        "request": Lesson(volatile=True),
        "views": Lesson(growth=ENOUGH),
        "stock": Lesson(own=Quiet(ENOUGH, 30)),
    }
)


def answer(value, status=200):
    return value if isinstance(value, Answer) else answers.of_data(status, json.dumps(value))


def asked(new, old=ITEM, *, kind="data", own=True, is_wide=False, lessons=LEARNED, **state):
    """Returns an input that the render and a later check have both had an answer to."""
    old, new = answer(old), answer(new)
    request = Request(kind, f"{SITE}/api/items/3", "desktop", SITE, "default")
    state = InputState(**{"version": noise.version(new, lessons), "asked_at": ASKED} | state)
    evidence = Evidence(Input("", "items", request, state), lessons, old, new, is_wide)
    return noise.version(old, lessons), own, evidence


def verdict(*inputs, page=PAGE, unchecked=None):
    uses = tuple(Use(str(n), version, "items", own) for n, (version, own, _) in enumerate(inputs))
    copy = Copy("render", 200, "", "body", RENDERED, inputs=Inputs(uses, unchecked=unchecked))
    return judge(copy, {str(n): one[2] for n, one in enumerate(inputs)}, Shown(page, None), ASKED + 1)


@pytest.mark.parametrize(
    "change, expected",
    [
        ({}, "confirmed"),
        ({"request": "b2"}, "confirmed"),
        ({"request": "b2", "views": 900, "stock": 39}, "confirmed"),
        ({"stock": 3}, "outdated"),
        ({"stock": None}, "outdated"),
        ({"badge": "New"}, "outdated"),
        ({"token": "tk-two"}, "outdated"),
        ({"cents": 1399}, "wrong"),
        ({"cents": 2499}, "wrong"),
        ({"cents": None}, "wrong"),
        ({"cents": 1399, "views": 900, "request": "b2"}, "wrong"),
        ({"name": "Red kettle"}, "wrong"),
        ({"error": "Token expired"}, "unknown"),
    ],
)
def test_a_change_in_the_pages_own_data(change, expected):
    assert verdict(asked(ITEM | change)).kind == expected


def test_a_counter_makes_no_copy_wrong_even_before_it_is_known():
    assert verdict(asked(ITEM | {"views": 900}, lessons=Lessons())).kind == "outdated"


@pytest.mark.parametrize(
    "status, options, expected",
    [
        (404, {}, "wrong"),
        (410, {}, "wrong"),
        (404, {"own": False}, "outdated"),
        (404, {"mass_gone": True}, "suspect"),
        *((status, {}, "unknown") for status in (401, 403, 429, 500, 503)),
    ],
)
def test_a_change_of_status(status, options, expected):
    assert verdict(asked(answer({}, status), **options)).kind == expected


def test_a_request_that_failed_for_the_render_too_is_no_change():
    refused = answer({}, 401)
    assert verdict(asked(ITEM), asked(refused, refused, own=False)).kind == "confirmed"


KETTLE, PAN, WHISK = (
    {"id": n, "name": name, "cents": c}
    for n, name, c in ((3, "Blue kettle", 1999), (4, "Pan", 2500), (5, "Whisk", 700))
)


def without_ids(items):
    return [{"label": item["name"], "cents": item["cents"]} for item in items]


@pytest.mark.parametrize("listed", [list, without_ids])
@pytest.mark.parametrize(
    "new, expected",
    [
        ([PAN, KETTLE], "outdated"),
        ([WHISK, KETTLE, PAN], "outdated"),
        ([KETTLE, PAN | {"cents": 2000}], "outdated"),
        ([KETTLE | {"cents": 1399}, PAN], "wrong"),
        ([PAN], "wrong"),
        # A search index that is being rebuilt gives this too, so a render decides.
        ([], "outdated"),
    ],
)
def test_a_list_makes_a_copy_wrong_only_if_what_it_shows_has_changed_or_gone(listed, new, expected):
    one = asked({"page": 1, "items": listed(new)}, {"page": 1, "items": listed([KETTLE, PAN])}, own=False)
    assert verdict(one).kind == expected


def test_a_change_that_most_of_the_site_shows_only_outdates():
    assert verdict(asked(ITEM | {"name": "Red kettle"}, own=False, is_wide=True)).kind == "outdated"


@pytest.mark.parametrize("heading, expected", [("Blue kettle", "wrong"), ("Our range", "outdated")])
def test_a_price_in_a_catalogue_that_all_pages_load_makes_only_its_own_page_wrong(heading, expected):
    one = asked({"items": [ITEM | {"cents": 2499}]}, {"items": [ITEM]}, own=False, is_wide=True)
    assert verdict(one, page=f"<h1>{heading}</h1><p>Blue kettle</p><p>$19.99</p>").kind == expected


def test_a_variants_price_in_a_catalogue_that_all_pages_load_makes_its_products_page_wrong():
    old, new = (
        {"items": [{"id": 3, "name": "Blue kettle", "variants": [{"id": 7, "name": "Small", "cents": n}]}]}
        for n in (1999, 2499)
    )
    one = asked(new, old, own=False, is_wide=True)
    kinds = [verdict(one, page=f"<h1>{heading}</h1><p>$19.99</p>").kind for heading in ("Blue kettle", "Pan")]
    assert kinds == ["wrong", "outdated"]


def test_a_neighbour_in_the_catalogue_that_had_the_same_price_proves_nothing_wrong():
    old, new = ({"shelves": [{"id": 1, "items": [ITEM, {"id": 4, "name": "Pan", "cents": n}]}]} for n in (1999, 2499))
    assert verdict(asked(new, old, own=False, is_wide=True)).kind == "outdated"


@pytest.mark.parametrize("title, expected", [("Blue kettle", "outdated"), ("Frying pan", "wrong"), ("All", "wrong")])
def test_a_shelf_in_a_products_title_does_not_make_its_neighbours_prices_the_pages_own(title, expected):
    old, new = (
        {"shelves": [{"id": 1, "name": "Kitchen", "items": [ITEM, {"id": 4, "name": "Frying pan", "cents": n}]}]}
        for n in (1999, 2499)
    )
    page = f"<title>{title} | Kitchen | Acme</title><p>$19.99</p>"
    assert verdict(asked(new, old, own=False, is_wide=True), page=page).kind == expected


def test_a_products_category_or_colour_in_its_title_leaves_its_variants_prices_its_own():
    product, blue = {"id": 3, "name": "Blue kettle", "tags": [{"id": 1, "name": "Kitchen"}]}, {"id": 6, "name": "Blue"}
    old, new = ({"items": [product | {"variants": [blue, {"id": 7, "cents": n}]}]} for n in (1999, 2499))
    page = "<title>Blue kettle | Kitchen</title><p>$19.99</p>"
    assert verdict(asked(new, old, own=False, is_wide=True), page=page).kind == "wrong"


@pytest.mark.parametrize("change, expected", [({"badge": "New"}, ("outdated", True)), ({"cents": 1}, ("wrong", False))])
def test_only_a_wrong_copy_has_no_use_for_a_failed_call(change, expected):
    beside_a_refusal = verdict(asked(ITEM | change), asked(answer({}, 403)))
    before_a_time_out = verdict(asked(ITEM | change, error="it timed out", failed_at=ASKED + 1))
    assert {(one.kind, one.has_failed) for one in (beside_a_refusal, before_a_time_out)} == {expected}


def test_a_maintenance_page_in_place_of_json_proves_nothing_wrong():
    assert verdict(asked(answers.of_data(200, "<h1>Back soon</h1>"))).kind in ("outdated", "unknown")


@pytest.mark.parametrize(
    "body, expected",
    [
        ("<h1>Blue kettle</h1><p>$13.99</p><script src=/a.js></script>", "wrong"),
        ("<h1>Blue kettle</h1><p>New</p><p>$19.99</p><script src=/a.js></script>", "outdated"),
        ("<h1>Blue kettle</h1><p>$19.99</p><script src=/b.js></script>", "outdated"),
    ],
)
def test_a_change_in_the_document(body, expected):
    old = "<h1>Blue kettle</h1><p>$19.99</p><script src=/a.js></script>"
    new, old = (answers.of_document(200, (), html, SITE) for html in (body, old))
    assert verdict(asked(new, old, kind="document")).kind == expected


def test_a_changed_script_only_outdates():
    old, new = (answers.of_asset(200, content, {}) for content in ("one", "two"))
    assert verdict(asked(new, old, kind="asset", own=False)).kind == "outdated"


def test_the_gravest_finding_decides_in_any_order():
    inputs = {
        "confirmed": asked(ITEM),
        "unknown": asked(ITEM, error="it did not answer in time", failed_at=ASKED),
        "outdated": asked(ITEM | {"stock": 0}),
        "wrong": asked(ITEM | {"cents": 1399}),
    }
    for kinds in permutations(inputs, 2):
        assert verdict(*map(inputs.get, kinds)).kind == max(kinds, key=list(inputs).index)


def test_an_answer_from_before_the_render_says_nothing_against_it():
    found = verdict(asked(ITEM | {"cents": 1399}, asked_at=RENDERED - 1))
    assert (found.kind, found.at) == ("confirmed", RENDERED)


def test_a_copy_is_confirmed_as_of_its_oldest_answer():
    assert verdict(asked(ITEM), asked(ITEM, asked_at=1500)).at == 1500


def test_an_unchecked_page_is_never_confirmed_but_can_be_wrong():
    same, cheaper = (verdict(asked(ITEM | {"cents": cents}), unchecked="a stream") for cents in (1999, 1399))
    assert (same.kind, same.error, cheaper.kind) == ("unknown", "a stream", "wrong")


def test_a_finding_says_what_changed_but_quotes_no_token():
    found = verdict(asked(ITEM | {"cents": 1399}))
    assert (found.changed, found.fields) == ({"`cents` in `GET /api/items/3`": ["1999", "1399"]}, ("cents",))
    for name, old, new in (("token", "tk-one", "tk-two"), ("t", "tk-one", "tk-two"), ("apiKey", 73519, 86420)):
        said = str(verdict(asked(ITEM | {name: new}, ITEM | {name: old})).changed)
        assert name in said and str(old) not in said and str(new) not in said
