"""Tells a page that was refused its data from one that only learned that nobody is signed in."""

import re

from truepage.extract.content import Content
from truepage.extract.reader import read_page
from truepage.model.routes import Address
from truepage.rendering.snapshot import LoadError, RefusedRequest
from truepage.whole_site.renders import SavedRender

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
# A word such as `user` counts only at the end, since /user/7/posts is content.
_OF_THE_VISITOR = re.compile(
    r"/(?:me|my|self|viewer|auth|oauth2?|oidc|sso)(?:/|$)"
    r"|[/.-](?:me|who-?am-?i|session|auth|authenticated?|login|logged-?in|token|refresh|identity|user-?info|current"
    r"|(?:current)?user|account|profile|customer|cart|basket|wishlist|favou?rites|notifications)(?:\.\w+)?/?$"
)


def is_about_the_visitor(error: LoadError) -> bool:
    """Whether this is a 401 or 403 for something that only someone who is signed in has, such as /api/me."""
    refused = _for_lack_of_access(error)
    return bool(refused and _OF_THE_VISITOR.search(_WORD_BREAK.sub("-", refused.path).lower()))


def of_its_data(render: SavedRender, address: Address, not_found: SavedRender | None) -> LoadError | None:
    """Returns a 401 or 403 that may have left the page without its content, since it got no data of its own.

    That the `not_found` page meets it too excuses nothing, since an app may load all its content at every address.
    """
    if set(render.data) - set(not_found.data if not_found else ()):
        return None
    for error in render.load_errors:
        if not (refused := _for_lack_of_access(error)) or is_about_the_visitor(error):
            continue
        # Every visitor who isn't signed in gets such a 401 too, while a 403 may be meant for us alone.
        is_usual = not_found and refused.status == 401 and error.id in (one.id for one in not_found.load_errors)
        if not (not_found and is_usual and _has_more_to_say(render, not_found, address)):
            return error
    return None


def _for_lack_of_access(error: LoadError) -> RefusedRequest | None:
    return error.refused if error.refused and error.refused.status in (401, 403) else None


def _has_more_to_say(render: SavedRender, not_found: SavedRender, address: Address) -> bool:
    layout = Content(read_page(not_found.html or "", address.key), address, ()).passages
    return not Content(read_page(render.html or "", address.key), address, layout).is_slight
