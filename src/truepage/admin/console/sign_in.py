"""Signs a browser in to the console, by a link or a token, and out again."""

import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import RedirectResponse, Response

from truepage.admin import sign_outs
from truepage.admin.console.templating import SECURITY_HEADERS, html_reply
from truepage.admin.context import ThisNode
from truepage.admin.credentials import SESSION_LASTS, Role

routes = APIRouter()


def cookie_name(request: Request) -> str:
    """Returns a name with the port in it, because browsers share cookies between the ports of a host."""
    port = re.search(r":(\d{1,5})$", request.headers.get("host", ""))
    return f"truepage{port[1] if port else ''}"


def form(request: Request, problem: str | None = None, then: str | None = None) -> Response:
    asked = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
    return html_reply(request, "sign_in", 401, problem=problem, then=then or asked)


async def submitted(request: Request) -> dict[str, str]:
    """Returns a form's fields, unless the browser says that it came from another site's page."""
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(403, "This form was sent from another site's page, so nothing was changed.")
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def own_path(path: str | None) -> str:
    return path if path and re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


@routes.get("/sign-in")
async def by_link(request: Request, node: ThisNode, code: str = "") -> Response:
    if role := node.tokens().role_signed_in("link", code):
        return _signed_in(request, node, role, "/")
    return form(request, "That link has expired. `truepage console` prints a new one." if code else None, "/")


@routes.post("/sign-in")
async def by_token(request: Request, node: ThisNode) -> Response:
    fields = await submitted(request)
    if role := node.tokens().role_of(fields.get("token", "")):
        return _signed_in(request, node, role, own_path(fields.get("then")))
    return form(request, "That is not a token of this service.", own_path(fields.get("then")))


@routes.post("/sign-out")
async def sign_out(request: Request, node: ThisNode) -> Response:
    await submitted(request)
    ticket = request.cookies.get(cookie_name(request), "")
    if node.tokens().role_signed_in("session", ticket):
        await node.store.write(lambda session: sign_outs.add(session, ticket))
    reply = RedirectResponse("/sign-in", 303)
    reply.delete_cookie(cookie_name(request))
    return reply


def _signed_in(request: Request, node: ThisNode, role: Role, then: str) -> Response:
    reply, secure = RedirectResponse(then, 303, SECURITY_HEADERS), request.headers.get("x-forwarded-proto") == "https"
    reply.set_cookie(
        cookie_name(request), node.tokens().session(role), SESSION_LASTS, secure=secure, httponly=True, samesite="lax"
    )
    return reply
