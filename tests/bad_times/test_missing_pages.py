"""A page that doesn't exist is a 404."""

from dataclasses import replace

import pytest
from support.articles import FAILED, THROWN, article
from support.rig import SITE, router_for
from support.troubled_shop import HOME, NOT_FOUND, framed

from truepage.core import data_replies, not_found, results
from truepage.core.content import Content
from truepage.core.facts.reader import read_page
from truepage.core.pages import Substance

ROUTER = router_for()


def content(snapshot, path):
    address = ROUTER.locate(SITE + path)
    return Content(read_page(snapshot.html, address.key), address, ())


def learned(invented):
    found = not_found.learn(content(invented, not_found.INVENTED_PATH), content(HOME, "/"), 0)
    return found and found.screen


def outcome(snapshot, path="/posts/new", **known):
    page = content(snapshot, path)
    known = results.Known(shared=content(HOME, "/").passages.keys() & content(NOT_FOUND, "/").passages.keys(), **known)
    return results.outcome(results.assess(snapshot, page.reading, page.address, ROUTER, known).result)


def screen(path, suggested, banner="Free delivery"):
    links = "".join(f"<li><a href=/{name}>{name}</a> $1{len(name)}.99" for name in suggested)
    return framed(f"<p>{banner}</p><h1>Not found</h1><p>Nothing is at <code>{path}</code>.</p><ul>{links}</ul>")


@pytest.mark.parametrize("invented", [HOME, framed(""), framed("<p>12:30</p>")], ids=["home", "empty", "a clock"])
def test_nothing_is_learned_from_a_screen_that_says_nothing_of_its_own(invented):
    assert learned(invented) is None


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (screen("/posts/new", ["urn", "samovar"]), "http-gone"),
        (replace(screen("/posts/new", ["urn"]), troubles=(THROWN,)), "http-gone"),
        (replace(screen("/posts/new", ["urn"]), troubles=(FAILED,)), "incomplete"),
        (replace(screen("/posts/new", ["urn"]), declared=True), "doubtful"),
        (screen("/posts/new", [f"kettle{n}" for n in range(12)]), "doubtful"),
        (framed("<h1>Contact</h1><p>Nothing is at the old address.</p>"), "stored"),
        (article(), "stored"),
    ],
)
def test_a_page_with_the_screens_content_is_a_404(page, expected):
    assert outcome(page, not_found=learned(screen(not_found.INVENTED_PATH, ["pot", "pan"]))) == expected


def test_a_template_that_draws_any_address_makes_no_page_a_404():
    def town(name):
        return framed(f"<h1>Plumbers in {name}</h1><p>Call us today.</p>")

    assert outcome(town("leeds"), "/leeds", not_found=learned(town(not_found.INVENTED_PATH[1:]))) == "stored"


BEFORE = content(article(), "/posts/new").substance()
SHORT = framed("<h1>Blue kettle</h1><p>Ten euros.</p>")


@pytest.mark.parametrize(
    ("page", "found", "previous", "expected"),
    [
        (SHORT, False, None, "http-gone"),
        (framed(""), True, None, "http-gone"),
        (SHORT, True, BEFORE, "http-gone"),
        (SHORT, True, None, "stored"),
        (SHORT, False, Substance(True, False, 0, troubles=(7,)), "stored"),
        (article(), False, None, "stored"),
        (replace(SHORT, declared=True), False, None, "stored"),
    ],
)
def test_so_is_one_whose_own_data_is_missing_and_that_drew_little(page, found, previous, expected):
    assert outcome(replace(page, subject_missing=(7,), subject_found=found), previous=previous) == expected


@pytest.mark.parametrize(
    ("path", "url", "body", "named"),
    [
        ("/item/9", "/api/items/9", "", True),
        ("/item/9", "/api/items/19", "", False),
        ("/item/9", "/api/v9/nav", "", False),
        ("/product/prd-7/blue", "/data/7.json", "", True),
        ("/p/blue-kettle-123", "/api?id=123", "", True),
        ("/posts/caf%C3%A9.html", "/api/posts/caf%C3%A9", "", True),
        ("/posts/hello", "/graphql", '{"variables": {"slug": "hello"}}', True),
        ("/posts/hello", "/api/posts/hello-world", "", False),
        ("/posts/hello", "/api/posts", "", False),
        ("/view?productId=5&lang=en", "/api/5", "", True),
        ("/view?productId=5&lang=en", "/locales/en.json", "", False),
        ("/#!/posts/hello", "/api/hello", "", True),
        ("/", "/api/home", "", False),
    ],
)
def test_which_requests_name_a_page(path, url, body, named):
    assert data_replies.Subject(SITE + path).is_named_by(f"https://api.9.test{url}", body) is named


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ('{"errors": [{"message": "down"}], "data": null}', "down"),
        ('\ufeff{"error": "down"}', "down"),
        ('{"error": {"code": 5}}', '{"code":5}'),
        ('{"error": true}', "true"),
        ('[{"result": 1}, {"error": {"message": "down"}}]', "down"),
        ('{"errors": [{"message": "PersistedQueryNotFound"}]}', None),
        *((f'{{"error": {empty}}}', None) for empty in ("null", "[]", "{}", '""', "false", "0", '"0"')),
        ('{"post": {"error": "is its subject"}}', None),
        ('"error" is no JSON', None),
        ('{"error":' + "[" * 5000, None),
    ],
)
def test_an_error_in_a_reply(body, error):
    assert data_replies.error_in(body) == error


@pytest.mark.parametrize(
    ("body", "null"),
    [
        ("null", True),
        ('{"data": {"post": null}, "extensions": {"cost": 1}}', True),
        ('{"data": {"post": null, "menu": []}}', False),
        ('{"title": "null"}', False),
        ("[]", False),
        ("{}", False),
    ],
)
def test_a_reply_of_nulls(body, null):
    assert data_replies.is_null(body) is null
