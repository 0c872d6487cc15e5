"""Puts a failed render's error into words, with a fix. Whoever reports the error names its `Remedy`."""

import re
from typing import Literal, NamedTuple

LOOK = "Look at it with `truepage render URL --screenshot FILE`. If it draws late, set `render.waitFor`."
MEND_REQUESTS = "Mend the requests or scripts that failed. An API at a private address needs `render.allowPrivate`."
_BYPASS = "If the site's bot protection stops truepage, let a secret header through and set `origin.bypass`."
_SITE_LOG = "See what the site's own log says about this URL."

Remedy = Literal[
    "request-log",
    "slow-request",
    "requests",
    "shrunk",
    "incident",
    "declared",
    "bypass",
    "rate",
    "site-log",
    "site-log-or-bypass",
    "invalid-selector",
    "unmatched-selector",
    "slow-document",
    "endless",
    "redirect",
    "size",
    "certificate",
    "route",
    "memory",
    "look",
]
"""These names are stored with failing jobs. One that this release doesn't know gets the general advice."""

_FIXES: dict[str | None, str] = {
    "request-log": "See what the log of that request's server says about it.",
    "slow-request": "Find out why that request takes so long. If it has to, raise `render.timeout`.",
    "requests": MEND_REQUESTS,
    "shrunk": "If the page really changed, there is nothing to do. If not, mend what fails to load.",
    "incident": "Fix the site. If it really changed, accept its new answers under Queue.",
    "declared": "The page sets this status itself, in a meta tag. Mend what makes it do so.",
    "bypass": _BYPASS,
    "rate": f"Lower `render.maxPerSecond`. {_BYPASS}",
    "site-log": _SITE_LOG,
    "site-log-or-bypass": f"{_SITE_LOG} {_BYPASS}",
    "invalid-selector": "Correct that selector in `render.waitFor`.",
    "unmatched-selector": "Correct or narrow that entry of `render.waitFor`, or raise `render.timeout`.",
    "slow-document": f"{_SITE_LOG} If the page has to be that slow, raise `render.timeout`.",
    "endless": "Raise `render.timeout`, or add what never ends to `render.block`.",
    "redirect": "Mend the site's redirect for this URL.",
    "size": "Put the URL on a route with `mode: passthrough`, or make the page smaller.",
    "certificate": "Mend the site's certificate. If a private authority issued it, set `origin.ca`.",
    "route": "Let this machine reach the site, or name the way there in `origin.hosts`.",
    "memory": "Give the browser more memory, or add the heaviest scripts to `render.block`.",
    "look": LOOK,
}
_OTHERWISE = "Read the node's log, and run `truepage doctor` on this URL."

_FOR_A_STATUS: dict[int, Remedy] = {429: "rate", 503: "site-log-or-bypass"}
_REFUSALS = (401, 403, 405, 406)
_FOR_A_NETWORK_ERROR: dict[Remedy, tuple[str, ...]] = {
    "certificate": ("CERT_", "SSL_"),
    "site-log-or-bypass": ("EMPTY_RESPONSE", "CONNECTION_RESET", "CONNECTION_CLOSED", "HTTP2_"),
    "site-log": ("CONTENT_", "INCOMPLETE_", "INVALID_", "RESPONSE_HEADERS_", "TOO_MANY_"),
}

_NETWORK_ERRORS = {
    "EMPTY_RESPONSE": "the server closed the connection without answering",
    "CONNECTION_CLOSED": "the server closed the connection",
    "CONNECTION_RESET": "the server broke off the connection",
    "CONNECTION_REFUSED": "the server refused the connection",
    "CONNECTION_TIMED_OUT": "the server did not answer in time",
    "TIMED_OUT": "the server did not answer in time",
    "SOCKS_CONNECTION_FAILED": "no connection could be made",
    "CERT_AUTHORITY_INVALID": "the certificate is from an authority that is not trusted",
    "CERT_COMMON_NAME_INVALID": "the certificate is for another name",
    "CERT_DATE_INVALID": "the certificate has expired, or is not valid yet",
    "SSL_PROTOCOL_ERROR": "no secure connection could be made",
    "CONTENT_DECODING_FAILED": "the reply is not compressed in the way that it says",
    "CONTENT_LENGTH_MISMATCH": "the reply was cut short",
    "INCOMPLETE_CHUNKED_ENCODING": "the reply was cut short",
    "INVALID_HTTP_RESPONSE": "the reply is not HTTP",
    "HTTP2_PROTOCOL_ERROR": "the server broke the rules of HTTP/2",
    "TOO_MANY_REDIRECTS": "there were too many redirects",
    "UNSAFE_PORT": "browsers refuse that port",
    "FAILED": "the request failed",
}
_NETWORK_ERROR = re.compile(r"net::ERR_(\w+)")


class Advice(NamedTuple):
    problem: str
    """It is a whole sentence."""
    fix: str
    """Settings and commands in it stand between backticks."""


def advice(error: str, remedy: str | None) -> Advice:
    return Advice(problem(error), _FIXES.get(remedy, _OTHERWISE))


def problem(error: str) -> str:
    words = re.sub(r"(?i)\bthe origin\b", "the site", _NETWORK_ERROR.sub(_in_words, error))
    return f"{words[:1].upper()}{words[1:].removesuffix('.')}."


def remedy_for_status(status: int) -> Remedy:
    return "bypass" if status in _REFUSALS else _FOR_A_STATUS.get(status, "site-log")


def turns_away(status: int) -> bool:
    return remedy_for_status(status) in ("bypass", "rate")


def remedy_for_network_error(code: str) -> Remedy:
    """`code` is the browser's, such as `net::ERR_CERT_DATE_INVALID`."""
    name = code.removeprefix("net::ERR_")
    return next((remedy for remedy, starts in _FOR_A_NETWORK_ERROR.items() if name.startswith(starts)), "route")


def _in_words(code: re.Match[str]) -> str:
    return _NETWORK_ERRORS.get(code[1]) or f"the browser reported “{code[1].replace('_', ' ').lower()}”"
