"""Makes a page's file from its render and its shell, which is the document that the site sent.

Without scripts, the file is the render. With them, `start.js` turns it back into the shell, whose scripts then run.
"""

import base64
import re
from functools import cache
from html import escape
from importlib.resources import files

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from truepage.export import references
from truepage.extract.addresses import absolute
from truepage.extract.reader import read_page
from truepage.extract.robots import says_noindex
from truepage.model import urls
from truepage.rendering.snapshot import Headers

_START = "script[data-truepage-shell]"
_RUNS = re.compile(r"|module|importmap|speculationrules|(?:text|application)/(?:x-)?(?:java|ecma|j)script[\d.]*")
_STARTS_THE_APP = ":is(script, link[rel~=modulepreload i], meta[http-equiv=content-security-policy i])"
_PATH_RELATIVE = re.compile(r"(?![\s#/\\]|[a-z][a-z\d+.-]*:)", re.IGNORECASE)
_CHARSET = '<meta charset="utf-8">'
_NOINDEX = '<meta name="robots" content="noindex">'


def parse(html: str) -> LexborHTMLParser:
    return LexborHTMLParser(html, scripting=True, options=LexborDocumentOptions.WO_EVENTS)


def decoded(document: bytes) -> str:
    return html_to_unicode(None, document)[1]


def tags_for(headers: Headers, url: urls.Url) -> str:
    """A file has no headers, so what they tell a crawler must be said in its head."""
    reading = read_page("", str(url), headers=headers)
    is_hidden = says_noindex(value for name, value in headers if name == "x-robots-tag")
    canonical = reading.record.canonical
    return _NOINDEX * is_hidden + (f'<link rel="canonical" href="{escape(canonical)}">' if canonical else "")


def page(render: str, document: str, url: urls.Url, tags: str = "") -> str:
    """`tags` go in the shell too, so that they stay for a crawler that runs scripts."""
    tree, (shell, path) = parse(render), _shell_in(document)
    _append(tree.head, tags)
    _append(shell.head, tags)
    # A site that is itself an export has /about at /about/, but its router may still know only /about.
    path = path if path and path.rstrip("/") == url.path.rstrip("/") else url.path
    return _joined(tree, shell, urls.Url(url.origin, path, "", ""), is_at_its_path=True)


def not_found(render: str | None, document: str, url: urls.Url) -> str:
    """The page is shown at any address, so it must not name the invented one at which it was rendered."""
    shell, _ = _shell_in(document)
    tree = parse(render.replace(url.path, "") if render else _without_scripts(document))
    _remove(tree, "link[rel~=canonical i], meta[property='og:url'], meta[name=robots i]")
    _append(tree.head, _NOINDEX)
    return _joined(tree, shell, url, is_at_its_path=False)


def redirect(destination: str, document: str | None, url: urls.Url) -> str:
    """A redirect that the app made, as to a login page, is left to the app for those who run scripts."""
    to = escape(destination)
    refresh = f'<meta http-equiv="refresh" content="0; url={to}">'
    refresh = f"<noscript>{refresh}</noscript>" if document else refresh
    stub = (
        f'<!DOCTYPE html><html><head>{_CHARSET}<title>Moved</title><link rel="canonical" href="{to}">'
        f'{refresh}</head><body><a href="{to}">{to}</a></body></html>'
    )
    return page(stub, document, url) if document else stub


def inline_scripts(tree: LexborHTMLParser) -> list[str]:
    return [script.text() for script in tree.css("script:not([src])") if _runs(script)]


def is_exported(document: str) -> bool:
    return parse(document).css_first(_START) is not None


def shell_of(document: str) -> str:
    """Returns the document as it is, unless it is an exported page."""
    return _shell_in(document)[0].html or "" if is_exported(document) else document


def _shell_in(document: str) -> tuple[LexborHTMLParser, str | None]:
    """For an exported page, this returns the shell that it was made from, and the path that it was made for."""
    tree = parse(document)
    if not (start := tree.css_first(_START)):
        return tree, None
    shell = parse(base64.b64decode(start.attributes["data-truepage-shell"] or "").decode(errors="replace"))
    _append(shell.head, _html_of(tree.css(f"{_START} ~ *")))
    _append(shell.body, _html_of(tree.css("truepage-shell ~ *")))
    return shell, start.attributes.get("data-path")


def _joined(render: LexborHTMLParser, shell: LexborHTMLParser, url: urls.Url, *, is_at_its_path: bool) -> str:
    for tree in (render, shell):
        _root_relative_urls(tree, url)
    _remove(shell, "meta[charset], meta[http-equiv=content-type i]")
    if shell.head and (charset := parse(_CHARSET).css_first("meta")):
        shell.head.child.insert_before(charset) if shell.head.child else shell.head.insert_child(charset)
    if not shell.css_first("script") and is_at_its_path:
        return shell.html or ""
    in_head, in_body = (_take_scripts(part) for part in (shell.head, shell.body))
    _remove(shell, "noscript")
    # Encoded, the shell's "Loading…" is not taken for the page's text by a crawler that only strips tags.
    encoded = base64.b64encode((shell.html or "").encode(errors="replace")).decode()
    path = f' data-path="{escape(url.path)}"' if is_at_its_path else ""
    # The shell's Content Security Policy comes after our script, since it applies only to what follows it.
    _append(render.head, f'<script data-truepage-shell="{encoded}"{path}>{start_script()}</script>{in_head}')
    _append(render.body, f"<truepage-shell></truepage-shell>{in_body}")
    return render.html or ""


@cache
def start_script() -> str:
    lines = (line.strip() for line in files(__package__).joinpath("start.js").read_text("utf-8").splitlines())
    return "".join(line for line in lines if not line.startswith("//"))


def _take_scripts(part: LexborNode | None) -> str:
    """Removes and returns what has to be met by the parser, in its order. Blocks of data stay."""
    taken = [
        element
        for element in (part.css(f"{_STARTS_THE_APP}:not(svg *)") if part else [])
        if element.tag != "script" or _runs(element)
    ]
    html = _html_of(taken)
    for element in taken:
        element.decompose()
    return html


def _runs(script: LexborNode) -> bool:
    return bool(_RUNS.fullmatch((script.attributes.get("type") or "").strip().lower()))


def _without_scripts(document: str) -> str:
    shell, _ = _shell_in(document)
    _remove(shell, f"{_STARTS_THE_APP}, meta[charset]")
    return (shell.html or "").replace("<head>", f"<head>{_CHARSET}", 1)


def _root_relative_urls(tree: LexborHTMLParser, url: urls.Url) -> None:
    """`logo.png` means another file at /about/ than at /about."""

    def from_the_root(reference: str) -> str:
        resolved = _PATH_RELATIVE.match(reference) and absolute(reference, str(url))
        return resolved.removeprefix(url.origin) if resolved else reference

    if base := tree.css_first("base[href]"):
        base.attrs["href"] = from_the_root(base.attributes["href"] or "")
    elif not url.path.endswith("/"):
        references.rewrite(tree, from_the_root)


def _html_of(elements: list[LexborNode]) -> str:
    return "".join(element.html or "" for element in elements)


def _append(parent: LexborNode | None, html: str) -> None:
    if parent and html and (body := parse(f"<body>{html}").body):
        for element in list(body.iter()):
            parent.insert_child(element)


def _remove(tree: LexborHTMLParser, selector: str) -> None:
    for element in tree.css(selector):
        element.decompose()
