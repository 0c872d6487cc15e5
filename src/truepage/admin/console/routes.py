"""Maps the console's paths to its views."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request
from starlette.responses import Response

from truepage.admin import analytics
from truepage.admin.analytics import Span
from truepage.admin.console import actions, one_endpoint, one_url, overview, pages, probe, queue, sign_in, traffic
from truepage.admin.console.rendering import page
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.db.session import Session
from truepage.model.routes import Router

View = Callable[[Session, Router, Span], Awaitable[Json]]

VIEWS: dict[str, View] = {"overview": overview.view, "traffic": traffic.view, "probe": probe.view, "queue": queue.view}

routes = APIRouter()


def _add(name: str, view: View) -> None:
    @routes.get("/" if name == "overview" else f"/{name}")
    async def show(request: Request, node: ThisNode, range: str = "", done: str = "") -> Response:
        router = node.router()

        async def read(session: Session) -> Json:
            span = analytics.SPANS.get(range) or await analytics.fitting_span(session)
            return await view(session, router, span) | {"span": span}

        return page(request, name, done=actions.DONE.get(done), **await node.store.read(read))


for _name, _view in VIEWS.items():
    _add(_name, _view)
for _part in (sign_in, actions, pages, one_url, one_endpoint):
    routes.include_router(_part.routes)
