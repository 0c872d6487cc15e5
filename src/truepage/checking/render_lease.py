"""Begins a render's lease again after a check, since the render has read nothing yet."""

from truepage.db import nodes
from truepage.db.session import Session
from truepage.model import schedule
from truepage.model.page import Page
from truepage.model.routes import Router
from truepage.model.schedule import LeasedJob


async def begin_again(session: Session, router: Router, page: Page, job: LeasedJob) -> LeasedJob:
    """The render now answers all that has happened so far, so it may use no script that any of that has outdated."""
    page = schedule.lease(page, job.lease.device, job.lease.node, session.now, router.settings.render.lease)
    session.put(page)
    assert page.target and page.target.lease
    outdated_at = max(job.scripts_outdated_at, await nodes.scripts_outdated_at(session))
    return job._replace(lease=page.target.lease, scripts_outdated_at=outdated_at)
