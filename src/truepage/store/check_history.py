"""What the serve checks have found since the last sweep began, which bounds what they may set off."""

import msgspec

from truepage.core.value import Value
from truepage.store import cluster
from truepage.store.database import as_json
from truepage.store.session import Session

_NAME = "serve checks"
_LONGEST = 86400
"""With no sweeps, the count starts again daily."""
_CALLS_KEPT = 10


class CheckHistory(Value, frozen=True):
    since: float = 0
    mismatches: int = 0
    unproven: int = 0
    gone: dict[str, tuple[bool, ...]] = {}
    """For each rule's last few calls, whether it newly said "no such thing"."""

    def with_call(self, rule: str, *, gone: bool) -> "CheckHistory":
        return self.but(gone=self.gone | {rule: (*self.gone.get(rule, ()), gone)[-_CALLS_KEPT:]})


async def locked(session: Session) -> CheckHistory:
    history = msgspec.json.decode(await cluster.locked_meta(session, _NAME) or "{}", type=CheckHistory)
    return history if session.now - history.since < _LONGEST else CheckHistory(session.now, gone=history.gone)


async def save(session: Session, history: CheckHistory) -> None:
    await cluster.set_meta(session, _NAME, as_json(history))


async def start_again(session: Session) -> None:
    await save(session, CheckHistory(session.now, gone=(await locked(session)).gone))
