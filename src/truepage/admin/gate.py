"""What every request to the admin port passes first: the token, and the limit on its body."""

import hmac

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truepage.admin.context import Context

MAX_BODY_BYTES = 1_000_000
_OPEN = ("/healthz", "/readyz")


class Gate:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in _OPEN and not self._authorized(Headers(scope=scope)):
            problem = {"error": "send the admin token as `Authorization: Bearer <token>`"}
            return await JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        # The framework's own refusal would not name the limit.
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                return await JSONResponse({"error": "the body is past the limit of 1 MB"}, 413)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # `curl -d` calls its JSON a form. The token is a header, so no other site's form can have sent it.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        return await self._app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replay, send)

    def _authorized(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(
            token.strip().encode(), self._context.token().encode()
        )
