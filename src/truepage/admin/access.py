"""Checks who sent each request to the admin port, whether they may make it, and the size of its body."""

from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truepage.admin import sign_outs
from truepage.admin.console import sign_in
from truepage.admin.console.templating import html_reply
from truepage.admin.context import Context
from truepage.db.database import StoreUnavailable
from truepage.serving.request_bodies import BodyTooLarge, BodyUnfinished, RequestBodies

MAX_BODY_BYTES = 1_000_000
_PUBLIC_PATHS = ("/healthz", "/readyz", "/sign-in", "/sign-out")
_API_PATHS = ("/prerender_admin", "/metrics")


def error_reply(request: Request, message: str, status: int) -> Response:
    """Returns JSON to a caller of the API, and a page to a browser."""
    if request.url.path.startswith(_API_PATHS):
        return JSONResponse({"error": message}, status)
    return html_reply(request, "error", status, message=message, code=status, back=getattr(request.state, "back", None))


class AccessControl:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context
        self._bodies = RequestBodies()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            refusal = await self._refusal(request)
        except StoreUnavailable as error:
            refusal = error_reply(request, str(error), 503)
        if refusal:
            return await refusal(scope, receive, send)
        # The framework's own refusal would not name the limit.
        try:
            body = b"" if scope["method"] in ("GET", "HEAD") else await self._bodies.read(receive, MAX_BODY_BYTES)
        except BodyTooLarge:
            return await JSONResponse({"error": "the body is over the limit of 1 MB"}, 413)(scope, receive, send)
        except BodyUnfinished as why:
            return await JSONResponse({"error": str(why)}, 408)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # `curl -d` calls its JSON a form. The API takes no change by cookie, so no other site's form can have sent it.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        return await self._app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replay, send)

    async def _refusal(self, request: Request) -> Response | None:
        tokens, path = self._context.tokens(), request.scope["path"]
        changes, is_api = request.method not in ("GET", "HEAD"), path.startswith(_API_PATHS)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        session = request.cookies.get(sign_in.cookie_name(request), "")
        role = tokens.role_of(token) if scheme.lower() == "bearer" else None
        request.state.role, request.state.form_key = role, tokens.form_key(session)
        if path in _PUBLIC_PATHS:
            return None
        if role is None and not (changes and is_api):
            role = request.state.role = tokens.role_signed_in("session", session)
            if role is not None and await self._context.store.read(partial(sign_outs.includes, ticket=session)):
                role = request.state.role = None
        if role is None and not is_api:
            return sign_in.form(request)
        if role is None:
            problem = {"error": "send the admin token as `Authorization: Bearer <token>`"}
            return JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})
        if changes and role != "full":
            return JSONResponse({"error": "this token is read-only; a change needs admin.token"}, 403)
        return None
