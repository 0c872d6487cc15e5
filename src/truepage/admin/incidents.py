"""Lists the incidents under way, and lets an operator end one."""

from functools import partial

from fastapi import APIRouter, HTTPException

from truepage.admin.context import Body, ThisNode
from truepage.admin.json_format import Json, instant
from truepage.db.session import Session
from truepage.model.routes import Router
from truepage.rendering.incidents import storage as incident_storage
from truepage.rendering.incidents.detection import LASTS

api = APIRouter()


class Accept(Body):
    site: str | None = None
    """One of `sites`. By default, every site's incident ends."""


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
        for site, incident in (await incident_storage.under_way(session, router)).items()
    ]


@api.post("/incidents/accept")
async def accept(node: ThisNode, body: Accept) -> Json:
    """Ends an incident because the site really has changed. Its new answers then replace the stored pages."""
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
