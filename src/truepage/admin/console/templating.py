"""Turns a template into a reply. Every value is escaped, and the browser may run only our own script and style."""

import base64
import hashlib
import re
import time
from collections.abc import Sequence
from datetime import datetime
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from rich.filesize import decimal
from starlette.requests import Request
from starlette.responses import HTMLResponse

from truepage.admin import labels
from truepage.admin.analytics import SPANS
from truepage.admin.console import notices
from truepage.logs import masked

_STYLE, _SCRIPT = (files(__package__).joinpath(name).read_text("utf-8") for name in ("console.css", "live.js"))


def _csp_hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


SECURITY_HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store"}
_POLICY = (
    f"default-src 'none'; style-src {_csp_hash(_STYLE)}; script-src {_csp_hash(_SCRIPT)}; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def link(path: str, **query: object) -> str:
    stated = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{stated}" if stated else path


def _seconds(instant: float | str) -> float:
    return datetime.fromisoformat(instant).timestamp() if isinstance(instant, str) else instant


def _relative(instant: float | str) -> str:
    ahead = _seconds(instant) - time.time()
    distance = labels.duration(round(abs(ahead)))
    if abs(ahead) < 1:
        return "now" if ahead > 0 else "just now"
    return f"in {distance}" if ahead > 0 else f"{distance} ago"


def _labelled(rows: Markup, columns: Sequence[str]) -> Markup:
    """Gives each cell its column's name, which a narrow table shows beside it. Values are escaped, so hold no tags."""
    names = iter(columns)

    def label(tag: re.Match[str]) -> str:
        nonlocal names
        if tag[1] == "tr":
            names = iter(columns)
            return tag[0]
        name = next(names, "").lstrip("#")
        return f'{tag[0]} data-label="{escape(name)}"' if name and "colspan" not in tag[2] else tag[0]

    return Markup(re.sub(r"<(tr|td)\b([^>]*)", label, str(rows)))


_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters |= {
    name: getattr(labels, name) for name in ("number", "counted", "percent", "duration", "fact", "value")
}
_templates.filters |= {
    "moment": lambda instant: labels.moment(_seconds(instant)),
    "relative": _relative,
    "has_come": lambda instant: _seconds(instant) <= time.time(),
    "bytes": decimal,
    "masked": masked,
    "labelled": _labelled,
}
_templates.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "link": link}
_templates.globals |= {"labels": labels, "spans": SPANS, "span": None}


def html_reply(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    notice = notices.waiting(request) if status == 200 else None
    common = {
        "request": request,
        "role": request.state.role,
        "form_key": request.state.form_key,
        "paused": getattr(request.state, "paused", False),
        "notice": notice,
        # An error stays as it is, unless it is the store's, which ends by itself.
        "live": request.method == "GET" and status in (200, 503),
    }
    html = _templates.get_template(f"{template}.html").render(common | values)
    reply = HTMLResponse(html, status, {"Content-Security-Policy": _POLICY, **SECURITY_HEADERS})
    if notice:
        notices.clear(reply)
    return reply
