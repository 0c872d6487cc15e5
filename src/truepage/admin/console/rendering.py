"""Turns a template into a reply. Every value is escaped, and the browser may run only our own script and style."""

import base64
import hashlib
import time
from datetime import datetime
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.filesize import decimal
from starlette.requests import Request
from starlette.responses import HTMLResponse

from truepage.admin import labels
from truepage.admin.analytics import SPANS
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
    return "now" if abs(ahead) < 1 else f"in {distance}" if ahead > 0 else f"{distance} ago"


_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.filters |= {
    name: getattr(labels, name) for name in ("number", "counted", "percent", "duration", "fact", "value")
}
_templates.filters |= {
    "moment": lambda instant: labels.moment(_seconds(instant)),
    "relative": _relative,
    "bytes": decimal,
    "masked": masked,
}
_templates.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "link": link}
_templates.globals |= {"labels": labels, "spans": SPANS, "span": None, "done": None}


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    common = {"request": request, "role": request.state.role, "form_key": request.state.form_key}
    html = _templates.get_template(f"{template}.html").render(common | values)
    return HTMLResponse(html, status, {"Content-Security-Policy": _POLICY, **SECURITY_HEADERS})
