"""Handles the console's buttons. Each makes the admin API's own call, and returns to the page that it was on."""

from fastapi import APIRouter, HTTPException, Request
from starlette.datastructures import URL
from starlette.responses import RedirectResponse, Response

from truepage.admin import endpoints, incidents, invalidations, probe, queue, sitemaps
from truepage.admin.console.sign_in import own_path, submitted
from truepage.admin.context import Body, ThisNode
from truepage.admin.credentials import same

routes = APIRouter()

DONE = {
    "pause": "Rendering is paused. Renders under way will finish.",
    "resume": "Rendering has resumed.",
    "pass": "The checks have started.",
    "render": "The page is queued for a new render. Its copies are served meanwhile.",
    "sitemap": "The sitemap is being read.",
    "forget": "The sitemap is no longer read. Its pages stay.",
    "forget-lesson": "The lesson is forgotten, and the pages that relied on it are being judged again.",
    "invalidate": "The copies are withdrawn.",
    "undo": "The copies are served again.",
    "undo-one": "That invalidation is lifted. The others below still withhold the copies that they cover.",
    "accept": "The site's new answers are accepted, and its pages are being rendered again.",
}


class _Undo(Body):
    scope: str
    id: int


@routes.post("/do/{action}")
async def act(request: Request, node: ThisNode, action: str) -> Response:
    fields = await submitted(request)
    if not same(fields.pop("key", ""), request.state.form_key):
        raise HTTPException(403, "This form is not from your console, so nothing was changed. Reload and try again.")
    back = URL(own_path(fields.pop("back", None))).remove_query_params(["done", "scope", "reason", "verifiable"])
    match action:
        case "pause" | "resume":
            await queue.pause(node, queue.Pause(paused=action == "pause"))
        case "pass":
            await probe.run_pass(node, probe.NewPass.model_validate(fields))
        case "render":
            await queue.revalidate(node, queue.UrlsOrScope(urls=[fields.get("url", "")]))
        case "sitemap":
            await sitemaps.add(node, sitemaps.NewSitemap.model_validate(fields))
        case "forget":
            await sitemaps.forget(node, fields.get("url", ""))
        case "forget-lesson":
            await endpoints.forget_lesson(node, fields.get("endpoint", ""), fields.get("path", ""))
        case "invalidate":
            await invalidations.invalidate(node, invalidations.Invalidate.model_validate(fields))
        case "undo":
            row = _Undo.model_validate(fields)
            if (await invalidations.undo(node, row.scope, row.id))["remaining"]:
                action = "undo-one"
        case "accept":
            await incidents.accept(node, incidents.Accept.model_validate(fields))
        case _:
            raise HTTPException(404, "There is no such button.")
    return RedirectResponse(str(back.include_query_params(done=action)), 303)
