"""Puts a failed render's error into words, with a fix. Only the message is stored, so it goes by that."""

import re
from typing import NamedTuple

LOOK = "Look at it with `truepage render URL --screenshot FILE`. If it draws late, set `render.waitFor`."
MEND_REQUESTS = "Mend the requests or scripts that failed. An API at a private address needs `render.allowPrivate`."
_BYPASS = "If the site's bot protection stops truepage, let a secret header through and set `origin.bypass`."
_SITE_LOG = "See what the site's own log says about this URL."

# The first pattern that is found in a message gives its fix.
_FIXES = (
    (r"^too little was drawn after .*: answered \d+$", "See what the log of that request's server says about it."),
    (
        r"^too little was drawn.*render\.timeout",
        "Find out why that request takes so long. If it has to, raise `render.timeout`.",
    ),
    (r"^too little was drawn", MEND_REQUESTS),
    (r"^the page has lost", "If the page really changed, there is nothing to do. If not, mend what fails to load."),
    (r"^pages of .* suddenly", "Fix the site. If it really changed, accept its new answers under Queue."),
    (r"^the page declared", "The page sets this status itself, in a meta tag. Mend what makes it do so."),
    (r"^the origin answered (401|403|405|406)", _BYPASS),
    (r"^the origin answered 429", f"Lower `render.maxPerSecond`. {_BYPASS}"),
    (r"^the origin answered 503", f"{_SITE_LOG} {_BYPASS}"),
    (r"^the origin answered", _SITE_LOG),
    (r"selector .* is not valid CSS", "Correct that selector in `render.waitFor`."),
    (r"render\.waitFor selector", "Correct or narrow that entry of `render.waitFor`, or raise `render.timeout`."),
    (r"^After .* had not sent the page", f"{_SITE_LOG} If the page has to be that slow, raise `render.timeout`."),
    (r"^After \d", "Raise `render.timeout`, or add what never ends to `render.block`."),
    (r"redirects to itself|no usable Location", "Mend the site's redirect for this URL."),
    (r"than the limit of", "Put the URL on a route with `mode: passthrough`, or make the page smaller."),
    (r"net::ERR_(CERT|SSL)_", "Mend the site's certificate. If a private authority issued it, set `origin.ca`."),
    (r"net::ERR_(EMPTY_RESPONSE|CONNECTION_(RESET|CLOSED)|HTTP2_)", f"{_SITE_LOG} {_BYPASS}"),
    (r"net::ERR_(CONTENT_|IN(COMPLETE|VALID)_|RESPONSE_HEADERS_|TOO_MANY_)|gave up on the page", _SITE_LOG),
    (r"^The page could not be fetched", "Let this machine reach the site, or name the way there in `origin.hosts`."),
    (r"^The (browser died|tab)", "Give the browser more memory, or add the heaviest scripts to `render.block`."),
    (r"^The page left for", LOOK),
)
_OTHERWISE = "Read the node's log, and run `truepage doctor` on this URL."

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


def advice(error: str) -> Advice:
    fix = next((fix for pattern, fix in _FIXES if re.search(pattern, error)), _OTHERWISE)
    words = re.sub(r"(?i)\bthe origin\b", "the site", _NETWORK_ERROR.sub(_in_words, error))
    return Advice(f"{words[:1].upper()}{words[1:].removesuffix('.')}.", fix)


def _in_words(code: re.Match[str]) -> str:
    return _NETWORK_ERRORS.get(code[1]) or f"the browser reported “{code[1].replace('_', ' ').lower()}”"
