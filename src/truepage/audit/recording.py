"""Stores a render's facts. That changes only the page's own row, so that renders never wait for each other here."""

from truepage.audit.facts import AuditFacts
from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.model import urls


def audited_device(settings: Settings) -> Device:
    """Google indexes what a phone is shown."""
    return "mobile" if "mobile" in settings.devices else settings.devices[0]


async def record(session: Session, url_id: str, facts: AuditFacts) -> None:
    frame, sheets = None, as_json(facts.sheets)
    if facts.menu or facts.sheets:
        frame = urls.digest(facts.menu + sheets.encode())[:16]
        await session.sql.rows("add_audit_frame", id=frame, links=facts.menu, sheets=sheets)
    row = {"title": facts.title, "description": facts.description, "links": facts.links, "notes": as_json(facts.notes)}
    await session.sql.rows("save_audit_facts", url_id=url_id, frame=frame, **row)
