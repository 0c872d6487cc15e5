"""The incidents under way, and accepting a site's new answers."""

from functools import partial

from fastapi import APIRouter, HTTPException

from truepage.admin.context import Body, Node
from truepage.admin.spelling import Json, instant
from truepage.core.incidents import LASTS
from truepage.core.routes import Router
from truepage.observe import incidents
from truepage.store import sites
from truepage.store.session import Session

api = APIRouter()


class Accept(Body):
    site: str | None = None
    """One of `sites`. Unset, every site that has an incident."""


async def described(session: Session, router: Router) -> list[Json]:
    return [
        {
            "site": site,
            "kind": incident.way,
            "summary": incident.summary(site),
            "pages": incident.pages,
            "beganAt": instant(incident.began_at),
            "acceptedAt": instant(incident.began_at + LASTS),
        }
        for site, incident in (await sites.incidents(session, router)).items()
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
        if change := await node.store.write(partial(incidents.accept, site=site)):
            change.publish()
            accepted.append(site)
    if not accepted:
        raise HTTPException(409, f"{named} has no incident" if named else "no site has an incident")
    return {"accepted": accepted}
