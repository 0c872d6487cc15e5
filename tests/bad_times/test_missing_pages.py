"""A page that doesn't exist is a 404."""

import asyncio
import dataclasses
import json

import pytest
from support.articles import FAILED, THROWN, article
from support.rig import DAY, HOUR, SITE, html, redirect, router_for
from support.troubled_shop import HOME, NOT_FOUND, framed

from truepage.checking.inputs import replies
from truepage.extract.content import Content
from truepage.extract.reader import read_page
from truepage.model.job import ContentSummary
from truepage.model.structs import replace
from truepage.rendering.not_found.screen import INVENTED_PATH, LearnedScreen, learn
from truepage.rendering.outcome import Background, assess, outcome_name
from truepage.rendering.worker import Worker

ROUTER = router_for()
NOTHING = LearnedScreen()


def content(snapshot, path):
    address = ROUTER.locate(SITE + path)
    return Content(read_page(snapshot.html, address.key), address, ())


def learned(invented, before=NOTHING):
    return learn(content(invented, INVENTED_PATH), content(HOME, "/"), before, 100)


def outcome(snapshot, path="/posts/new", **known):
    page = content(snapshot, path)
    known = Background(shared=content(HOME, "/").passages.keys() & content(NOT_FOUND, "/").passages.keys(), **known)
    return outcome_name(assess(snapshot, page.reading, page.address, ROUTER, known).outcome)


def screen(path, suggested, banner="Free delivery"):
    links = "".join(f"<li><a href=/{name}>{name}</a> $1{len(name)}.99" for name in suggested)
    return framed(f"<p>{banner}</p><h1>Not found</h1><p>Nothing is at <code>{path}</code>.</p><ul>{links}</ul>")


@pytest.mark.parametrize(
    "invented",
    [HOME, *map(framed, ["", "<p>12:30</p>", "Loading", "<h1>Something went wrong</h1>", "<h1>Wartungsarbeiten</h1>"])],
    ids=["home", "empty", "a clock", "the shell", "an error", "a notice"],
)
def test_nothing_is_learned_from_a_screen_that_says_nothing_of_its_own(invented):
    assert learned(invented) is None


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (screen("/posts/new", ["urn", "samovar"]), "http-gone"),
        (dataclasses.replace(screen("/posts/new", ["urn"]), load_errors=(THROWN,)), "http-gone"),
        (dataclasses.replace(screen("/posts/new", ["urn"]), load_errors=(FAILED,)), "incomplete"),
        (dataclasses.replace(screen("/posts/new", ["urn"]), declared=True), "doubtful"),
        (screen("/posts/new", [f"kettle{n}" for n in range(12)]), "doubtful"),
        (framed("<h1>Contact</h1><p>Nothing is at the old address.</p>"), "stored"),
        (article(), "stored"),
    ],
)
def test_a_page_with_the_screens_content_is_a_404(page, expected):
    assert outcome(page, not_found=learned(screen(INVENTED_PATH, ["pot", "pan"]))) == expected


def test_a_template_that_draws_any_address_makes_no_page_a_404():
    def town(name):
        return framed(f"<h1>Plumbers in {name}</h1><p>Call us today.</p>")

    assert outcome(town("leeds"), "/leeds", not_found=learned(town(INVENTED_PATH[1:]))) == "stored"


BEFORE = content(article(), "/posts/new").summary()
SHORT = framed("<h1>Blue kettle</h1><p>Ten euros.</p>")


@pytest.mark.parametrize(
    ("page", "found", "previous", "expected"),
    [
        (SHORT, False, None, "http-gone"),
        (framed(""), True, None, "http-gone"),
        (SHORT, True, BEFORE, "http-gone"),
        (SHORT, True, None, "stored"),
        (SHORT, False, ContentSummary(True, False, 0, load_errors=(7,)), "stored"),
        (SHORT, False, replace(content(SHORT, "/posts/new").summary(), load_errors=()), "stored"),
        (framed("<h1>New in</h1><p>Ten euros.</p>"), False, None, "stored"),
        (
            framed("<h1>Kettles</h1>" + "".join(f"<a href=/{n}>Kettle {n}</a>" for n in range(48))),
            False,
            None,
            "stored",
        ),
        (article(), False, None, "stored"),
        (dataclasses.replace(SHORT, declared=True), False, None, "stored"),
    ],
)
def test_so_is_one_whose_own_data_is_missing_and_that_drew_little(page, found, previous, expected):
    assert outcome(dataclasses.replace(page, subject_missing=(7,), subject_found=found), previous=previous) == expected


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
        ("/contact", "/api/session?returnTo=%2Fcontact", "", False),
        ("/contact", "/api/page?path=%2Fcontact", "", True),
    ],
)
def test_which_requests_name_a_page(path, url, body, named):
    assert replies.Subject(SITE + path).is_named_by(f"https://api.9.test{url}", body) is named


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
    assert replies.error_in(body) == error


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
    assert replies.is_null(body) is null


@pytest.mark.parametrize(
    ("error", "missing"),
    [
        ({"message": "Post not found"}, True),
        ({"message": "Not found."}, True),
        ({"message": "Nein", "extensions": {"code": "NOT_FOUND"}}, True),
        ({"message": "Session not found"}, False),
        ({"message": "getaddrinfo ENOTFOUND posts", "code": "ENOTFOUND"}, False),
    ],
)
def test_which_errors_say_that_the_page_is_missing(error, missing):
    reply = json.dumps({"errors": [error]})
    assert replies.says_not_found(replies.error_in(reply), reply, "/graphql { post(id: 9) }") is missing


def test_a_page_behind_a_query_is_not_the_home_page():
    assert [outcome(NOT_FOUND, path, not_found=learned(NOT_FOUND)) for path in ("/?p=9", "/")] == [
        "http-gone",
        "stored",
    ]


def test_a_sidebar_around_an_empty_middle_makes_no_short_page_a_404():
    sidebar = "<p>Opening hours</p>"
    page = content(framed(f"{sidebar}<p>Call 555 0100.</p>"), "/contact")
    assert not learned(framed(sidebar)).screen.matches(page)
    pictures = framed(f"{sidebar}<img src=a.jpg>")
    shared = content(pictures, "/gallery").passages.keys()
    assert not learned(framed(sidebar)).screen.matches(Content(page.reading, page.address, shared))


@pytest.mark.parametrize(
    ("before", "troubles", "result", "waits"),
    [
        (NOTHING, (), "http-gone", False),
        (replace(NOTHING, at=1), (), "http-gone", True),
        (NOTHING, (THROWN,), "incomplete", True),
    ],
    ids=["the screen is as it was", "the screen is new", "the page threw"],
)
def test_a_good_page_is_not_lost_to_a_screen_that_may_be_an_error(before, troubles, result, waits):
    page = content(NOT_FOUND, "/posts/new")
    known = Background(
        replace(BEFORE, read_at=50, load_errors=()),
        not_found=(found := learned(NOT_FOUND, before)),
        shared=found.layout,
    )
    found = assess(dataclasses.replace(NOT_FOUND, load_errors=troubles), page.reading, page.address, ROUTER, known)
    assert (outcome_name(found.outcome), bool(found.loss)) == (result, waits)


def test_a_long_word_costs_no_more_than_its_length():
    """At this length, a search that is quadratic would take hours."""
    word = "a" * 2_000_000
    assert outcome(framed(f"<h1>{word}</h1>"), not_found=learned(NOT_FOUND)) == "stored"


SHORT, SCREEN = framed("<h1>Contact</h1>"), learned(NOT_FOUND)


@pytest.mark.parametrize(
    ("page", "path", "known", "is_new", "age", "signs", "expected"),
    [
        (article(), "/a", SCREEN, True, DAY - 1, "", False),
        (article(), "/a", SCREEN, True, DAY, "", True),
        (SHORT, "/", SCREEN, True, DAY, "", False),
        (NOT_FOUND, "/a", SCREEN, True, HOUR, "deployed", False),
        (SHORT, "/a", SCREEN, False, 599, "", False),
        (SHORT, "/a", SCREEN, False, 600, "", True),
        (SHORT, "/a", SCREEN, True, 9, "", False),
        (SHORT, "/a", SCREEN, True, 10, "", True),
        (SHORT, "/a", SCREEN, True, 1, "deployed", True),
        (SHORT, "/a", NOTHING, True, 1, "", False),
        (SHORT, "/a", NOTHING, True, 1, "failed", True),
        (SHORT, "/a", SCREEN, True, 1, "failed", False),
        (SHORT, "/a", NOTHING, False, 1, "failed", False),
        (SHORT, "/", NOTHING, True, 1, "failed", False),
        (article(), "/a", NOTHING, True, 1, "failed", False),
    ],
)
def test_when_the_screen_is_learned_again(page, path, known, is_new, age, signs, expected):
    found = Content(content(page, path).reading, ROUTER.locate(SITE + path), SCREEN.layout)
    previous, now = None if is_new else found.summary(), known.at + age
    deployed_at = now if signs == "deployed" else 0
    assert known.is_too_old_for(found, previous, now, deployed_at, site_has_failed=signs == "failed") is expected


class Drawn:
    """A renderer whose site shows `screen` for every URL that it doesn't have."""

    def __init__(self, pages):
        self.pages, self.screen, self.asked = pages, NOT_FOUND, []

    async def render(self, router, address, device, **_):
        self.asked.append(address.path)
        page = self.pages.get(address.path, self.screen)
        return await page() if callable(page) else page


async def visit(rig, worker, path):
    rig.wait(1)
    await rig.revalidate(path)
    await worker.render(rig.router, await rig.claim())
    page = await rig.page(path)
    return page.target.suppressed or ("doubtful" if page.copies["desktop"].doubtful else "stored")


async def test_the_screen_is_learned_once_and_again_after_a_deploy_behind_a_language_redirect(rig):
    moved = {path: redirect(f"/en{path}", 302) for path in ("/", INVENTED_PATH)}
    site = Drawn(moved | {"/en/": HOME, "/en/a": article()})
    worker = Worker(rig.store, lambda: rig.router, site, None, "node", lambda: 1)
    assert [await visit(rig, worker, f"/en/{path}") for path in "axy"] == ["stored", "http-gone", "http-gone"]
    assert site.asked.count("/en/") == 1
    site.screen = framed("<h1>Hier ist nichts</h1>")
    assert await visit(rig, worker, "/en/z") == "http-gone"


async def test_a_short_screen_that_every_address_shows_is_in_doubt_whatever_it_says(rig):
    site = Drawn({"/contact": SHORT})
    site.screen = html("<h1>Tagasi varsti</h1><p>Uuendame oma poodi.</p>")
    worker = Worker(rig.store, lambda: rig.router, site, None, "node", lambda: 1)
    assert [await visit(rig, worker, path) for path in ("/a", "/contact")] == ["doubtful", "stored"]
    site.pages = {"/": HOME, "/a": article()}
    assert await visit(rig, worker, "/a") == "stored"


async def test_nothing_is_learned_from_an_invented_url_that_had_a_trouble(rig):
    site = Drawn({"/": HOME})
    site.screen = framed("<h1>Hoppla</h1>", load_errors=(THROWN,))
    assert await visit(rig, Worker(rig.store, lambda: rig.router, site, None, "node", lambda: 1), "/a") == "stored"


async def test_a_page_is_stored_in_doubt_if_the_invented_url_hangs(rig, monkeypatch):
    monkeypatch.setattr("truepage.rendering.not_found.learner._PATIENCE", 0.01)
    site = Drawn({INVENTED_PATH: asyncio.Event().wait})
    worker = Worker(rig.store, lambda: rig.router, site, None, "node", lambda: 1)
    assert await visit(rig, worker, "/a") == "doubtful"
    await worker.drain(0)
