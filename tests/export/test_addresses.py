import contextlib
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truepage.errors import UserError
from truepage.export.file_names import NoFile, page_file_of
from truepage.model import urls
from truepage.whole_site.addresses import FOLDER_ORIGIN, Addresses

SITE = Addresses.of("https://example.com", None)


def file_for(path, addresses=SITE):
    return page_file_of(addresses, urls.parse(addresses.site + path))


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/", "index.html"),
        ("/a", "a/index.html"),
        ("/a/", "a/index.html"),
        ("/a.html", "a.html"),
        ("/people/j.doe", "people/j.doe/index.html"),
        ("/caf%C3%A9", "café/index.html"),
        ("/café au lait", "café au lait/index.html"),
        ("/100%25", "100%/index.html"),
        ("/a/%2e%2e/%2E%2E/b", "b/index.html"),
    ],
)
def test_a_page_gets_the_file_that_a_static_host_looks_for(path, name):
    assert file_for(path) == name


@pytest.mark.parametrize(
    "path",
    [
        "/..%2F..%2Fx",
        "/a%2Fb",
        "/a%5Cb",
        "//a",
        "/a//",
        "/%00",
        "/%FF",
        "/.git/x",
        "/" + "é" * 128,
        "/a" * 600,
        "/a?b=1",
    ],
)
def test_some_pages_can_have_no_file(path):
    with pytest.raises(NoFile):
        file_for(path)


@given(st.lists(st.sampled_from(["/", ".", "..", "%2e", "%2F", "%5C", "\\", "%", "%25", "a", ".html"])).map("".join))
def test_no_path_leads_out_of_the_folder(path):
    with contextlib.suppress(NoFile):
        name = PurePosixPath(file_for("/" + path))
        assert not name.is_absolute() and ".." not in name.parts


def test_the_output_folder_stands_for_the_path_of_the_base():
    addresses = Addresses.of(None, "https://me.example/repo")
    assert [file_for(path, addresses) for path in ("/repo", "/repo/", "/repo/a")] == ["index.html"] * 2 + [
        "a/index.html"
    ]
    with pytest.raises(NoFile, match="outside /repo/"):
        file_for("/repository", addresses)
    with pytest.raises(UserError, match="can't change its path"):
        Addresses.of("https://example.com/docs", "https://example.com/manual")


@pytest.mark.parametrize(
    ("site", "base", "text", "published"),
    [
        (None, "https://a.example", f"{FOLDER_ORIGIN}/x", "https://a.example/x"),
        (None, "https://a.example", "On truepage-export.localhost.", "On a.example."),
        (None, None, f"'{FOLDER_ORIGIN}/x' '{FOLDER_ORIGIN}'", "'/x' '/'"),
        ("http://localhost:41", "https://a.example", r"http:\/\/localhost:41\/x", r"https:\/\/a.example\/x"),
        (
            "http://localhost:41",
            "https://a.example",
            "?u=http%3A%2F%2Flocalhost%3A41%2F",
            "?u=https%3A%2F%2Fa.example%2F",
        ),
        ("http://localhost:41", "https://a.example", "http://localhost:4173/", "http://localhost:4173/"),
        (
            "https://a.example",
            "https://b.example",
            "https://a.example.org a.example",
            "https://a.example.org a.example",
        ),
    ],
)
def test_only_the_rendered_origin_is_replaced(site, base, text, published):
    assert Addresses.of(site, base).published(text) == published
