"""The incidents under way, and accepting a site's new answers."""

from functools import partial

from fastapi import APIRouter, HTTPException

from truepage.admin.context import Body, Node
from truepage.admin.json_format import Json, instant
from truepage.db.session import Session
from truepage.model.routes import Router
from truepage.rendering.incidents import storage as incident_storage
from truepage.rendering.incidents.detection import LASTS
from truepage.rendering.incidents.storage import under_way

api = APIRouter()


class Accept(Body):
    site: str | None = None
    """One of `sites`. Unset, every site that has an incident."""


async def described(session: Session, router: Router) -> list[Json]:
    return [
        {
            "site": site,
            "kind": incident.kind,
            "summary": incident.summary(site),
            "pages": incident.pages,
            "beganAt": instant(incident.began_at),
            "acceptedAt": instant(incident.began_at + LASTS),
        }
        for site, incident in (await under_way(session, router)).items()
    ]


@api.post("/incidents/accept")
async def accept(node: Node, body: Accept) -> Json:
    """Ends an incident: the site really has changed, so its new answers replace the stored pages."""
    known = node.router().settings.sites
    named = body.site and body.site.rstrip("/")
    if named and named not in known:
        raise HTTPException(400, f"{named[:200]} is not in `sites`; the sites are {', '.join(known)}")
    accepted = []
    for site in [named] if named else known:
        if await node.store.write(partial(incident_storage.accept, site=site)):
            accepted.append(site)
    if not accepted:
        raise HTTPException(409, f"{named} has no incident" if named else "no site has an incident")
    return {"accepted": accepted}
