"""Maps the console's paths to its views."""

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Depends, Request
from starlette.responses import Response

from truepage.admin import analytics
from truepage.admin.analytics import Span
from truepage.admin.console import (
    actions,
    audit,
    crawlers,
    one_endpoint,
    one_url,
    overview,
    page_groups,
    pages,
    probe,
    queue,
    recent_events,
    recent_requests,
    sign_in,
    traffic,
    url_box,
    wrong_copies,
)
from truepage.admin.console.templating import html_reply
from truepage.admin.context import ThisNode
from truepage.admin.json_format import Json
from truepage.db.session import Session
from truepage.model.routes import Router
from truepage.rendering.queue import paused

View = Callable[[Session, Router, Span], Awaitable[Json]]

VIEWS: dict[str, View] = {"overview": overview.view, "traffic": traffic.view, "probe": probe.view, "queue": queue.view}


async def _note_pause(request: Request, node: ThisNode) -> None:
    """Every view promises a render somewhere, so the frame of each says when rendering is paused."""
    request.state.paused = await node.store.read(paused)


routes, _views = APIRouter(), APIRouter(dependencies=[Depends(_note_pause)])


def _add(name: str, view: View) -> None:
    @_views.get("/" if name == "overview" else f"/{name}")
    async def show(request: Request, node: ThisNode, range: str = "") -> Response:
        router = node.router()

        async def read(session: Session) -> Json:
            span = await analytics.span_named(session, range)
            return await view(session, router, span) | {"span": span}

        return html_reply(request, name, **await node.store.read(read))


for _name, _view in VIEWS.items():
    _add(_name, _view)
_LISTS = (pages, page_groups, wrong_copies, recent_requests, recent_events, crawlers, audit)
for _part in (*_LISTS, url_box, one_url, one_endpoint):
    _views.include_router(_part.routes)
for _router in (_views, sign_in.routes, actions.routes):
    routes.include_router(_router)
