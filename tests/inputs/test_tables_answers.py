"""What counts as a change between two replies."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truepage.checking.inputs import answers
from truepage.checking.inputs.answers import ABSENT, ASSETS, BYTES, ORDER, STATUS

URL = "https://shop.test/p/3"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e9, 1e9) | st.text(max_size=120),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abid1 ", min_size=1, max_size=3), inner),
    max_leaves=8,
)


def data(value, status=200):
    return answers.of_data(status, json.dumps(value))


def changed(old, new):
    return {path: (was, now) for path, was, now in answers.changes(data(old), data(new))}


def document(head="", body="<div id=app></div>", headers=()):
    return answers.of_document(200, headers, f"<html><head>{head}</head><body>{body}</body></html>", URL)


@pytest.mark.parametrize(
    "old, new, expected",
    [
        ({"cents": 1999}, {"cents": 1399}, {"cents": (1999, 1399)}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {}),
        ({"price": 20}, {"price": 20.0}, {}),
        ({"p": {"sale": None}}, {"p": {"sale": 5}}, {"p.sale": (None, 5)}),
        ({"a": 1, "b": None}, {"a": 1}, {"b": (None, ABSENT)}),
        ({"on": 1}, {"on": True}, {"on": (1, True)}),
        ({"stock": 3}, {"stock": "3"}, {"stock": (3, "3")}),
        ({"tags": ["a", "b"]}, {"tags": ["a", "c"]}, {"tags[1]": ("b", "c")}),
        ([{"n": 1}, {"n": 2}], [{"n": 1}, {"n": 3}], {"[1].n": (2, 3)}),
        ([{"id": 1, "n": 1}, {"id": 1, "n": 2}], [{"id": 1, "n": 5}, {"id": 1, "n": 2}], {"[0].n": (1, 5)}),
        ({"items": [{"id": 3, "n": 1}]}, {"items": [{"id": 3, "n": 2}]}, {"items[id=3].n": (1, 2)}),
        ([{"slug": "pan", "n": 1}], [{"slug": "pan", "n": 2}], {"[slug=pan].n": (1, 2)}),
        ([{"node": {"id": "x", "n": 1}}], [{"node": {"id": "x", "n": 2}}], {"[id=x].node.n": (1, 2)}),
    ],
)
def test_json_is_compared_by_path(old, new, expected):
    assert changed(old, new) == expected


def test_a_new_first_element_changes_no_other_that_has_an_id():
    posts = [{"id": n, "title": f"Post {n}"} for n in (3, 2, 1)]
    assert set(changed(posts[1:], posts)) == {ORDER, "[id=3].id", "[id=3].title"}
    assert set(changed(posts, posts[::-1])) == {ORDER}


@pytest.mark.parametrize(
    "one, other",
    [
        ({"items": [{"id": 3, "n": 1}]}, {"items": [{"id": 41, "n": 1}]}),
        ({"items": [{"id": "a[1]", "n": 1}]}, {"items": [{"id": "b", "n": 1}]}),
        ({"byId": {"3": {"n": 1}}}, {"byId": {"41": {"n": 1}}}),
        ({"Product:3": {"n": 1}}, {"Product:41": {"n": 1}}),
    ],
)
def test_what_is_learned_of_one_element_holds_for_the_others(one, other):
    assert set(map(answers.general, data(one).values)) == set(map(answers.general, data(other).values))


@pytest.mark.parametrize(
    "old, new",
    [
        ({"body": "word " * 500 + "end"}, {"body": "word " * 500 + "End"}),
        ({"items": []}, {"items": {}}),
        ({"items": []}, {"items": None}),
        ({"id": 2**63 + 1}, {"id": 2**63 + 2}),
        ({"a.b": 1, "a": {"b": 2}}, {"a.b": 5, "a": {"b": 2}}),
    ],
)
def test_no_change_is_overlooked(old, new):
    assert changed(old, new)


@given(JSON, JSON)
def test_answers_differ_if_their_json_does_and_survive_the_store(one, other):
    assert not answers.changes(data(one), answers.unpack(answers.pack(data(one))))
    assert one == other or changed({"x": one}, {"x": other})


def test_anything_else_is_compared_by_its_bytes():
    old, new = answers.of_data(200, "name,cents\npan,1999"), answers.of_data(200, "name,cents\npan,1399")
    assert [change.path for change in answers.changes(old, new)] == [BYTES]


def test_a_reply_with_too_many_values_is_refused():
    with pytest.raises(answers.TooLarge):
        data(list(range(100_000)))


@pytest.mark.parametrize(
    "status, value, failed, gone",
    [
        (200, {"id": 3}, False, False),
        (200, {"id": 3, "error": None}, False, False),
        (200, {"data": {"id": 3}, "errors": []}, False, False),
        (200, [], False, False),
        (200, {"data": {"product": None}}, False, True),
        (200, {"data": None, "errors": [{"message": "Token expired"}]}, True, False),
        (200, {"error": "rate limit"}, True, False),
        (404, {}, False, True),
        (410, {}, False, True),
        *((status, {}, True, False) for status in (401, 403, 429, 500, 503)),
    ],
)
def test_a_failure_is_told_from_a_thing_that_has_gone(status, value, failed, gone):
    answer = data(value, status)
    assert (answer.failed, answer.gone, answer.values[STATUS]) == (failed, gone, status)


@pytest.mark.parametrize(
    "part, template",
    [
        ("head", "<title>Kettle {}</title>"),
        ("head", "<meta name=description content='From {}'>"),
        ("head", "<link rel=canonical href=/p/{}>"),
        ("head", "<style>p {{ order: {} }}</style>"),
        ("head", '<script type=application/ld+json>{{"price": {}}}</script>'),
        ("body", "<script>window.state = {{cents: {}}}</script>"),
        ("body", "<p>Only <b>{}</b> left</p>"),
        ("body", "<img src=/kettle-{}.jpg>"),
        ("body", """<div data-page='{{"cents": {}}}'></div>"""),
    ],
)
def test_a_documents_text_metadata_and_inline_scripts_are_compared(part, template):
    old, new = (document(**{part: template.format(number)}) for number in (19, 13))
    assert len(answers.changes(old, new)) == 1


@pytest.mark.parametrize("template", ["<script src=/main.{}.js></script>", "<link rel=stylesheet href=/main.{}.css>"])
def test_so_are_the_scripts_and_styles_that_it_names(template):
    old, new = (document(template.format(name)) for name in ("a3f81c9e", "073c9b0a"))
    assert [change.path for change in answers.changes(old, new)] == [ASSETS]
    assert answers.changes(answers.of_build(old), answers.of_build(new))
    assert answers.of_build(old) == answers.of_build(document(template.format("a3f81c9e"), "<h1>Another page</h1>"))


def test_so_are_its_kept_headers():
    assert answers.changes(document(), document(headers=[("x-robots-tag", "noindex")]))
    assert not answers.changes(document(), document(headers=[("link", "</font.woff2>; rel=preload")]))


@pytest.mark.parametrize(
    "old, new",
    [
        ("<p>Kettle</p>", "\n  <p>\n Kettle </p>\n"),
        ("<p>Kettle</p><!-- 12 ms -->", "<p>Kettle</p><!-- 31 ms -->"),
        ("<script nonce=a1 src=/app.js></script>", "<script nonce=b2 src=/app.js></script>"),
        ("<style nonce=a1>p {}</style>", "<style nonce=b2>p {}</style>"),
    ],
)
def test_white_space_comments_and_nonces_are_not(old, new):
    assert not answers.changes(document(body=old), document(body=new))


def test_a_token_in_an_inline_script_is_apart_from_the_price_beside_it():
    def paths(token, cents):
        pages = [
            document(body=f"<script>start({{csrf: '{t}', cents: {c}}})</script>")
            for t, c in (("a1", 19), (token, cents))
        ]
        return {change.path for change in answers.changes(*pages)}

    assert paths("b2", 19) and paths("a1", 13) and not paths("b2", 19) & paths("a1", 13)


@pytest.mark.parametrize(
    "old, new, is_same",
    [('"abc"', 'W/"abc"', True), ('"abc"', '"abc-gzip"', True), ('"abc"', '"abd"', False)],
)
def test_a_script_whose_bytes_were_not_read_is_compared_by_its_validator(old, new, is_same):
    one, other = (answers.of_asset(200, None, {"etag": tag}) for tag in (old, new))
    assert (one == other) == is_same
    assert answers.of_asset(200, "digest", {"etag": old}) == answers.of_asset(200, "digest", {"etag": new})
