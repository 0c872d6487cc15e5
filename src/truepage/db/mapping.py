"""Turns rows into targets and copies and back, and tells the small changes that a narrower statement can write."""

from typing import NamedTuple

import msgspec
from msgspec import structs

from truepage.config.values import Device
from truepage.db.json_values import as_json
from truepage.db.rows import CopyRow, TargetRow, TargetState
from truepage.model import urls
from truepage.model.copy import CheckStatus, Claims, Copy, Inputs
from truepage.model.page import Condition, Page, Target
from truepage.model.structs import replace

_decode_state = msgspec.json.Decoder(TargetState).decode
_decode_inputs = msgspec.json.Decoder(Inputs).decode


class StoredPage(NamedTuple):
    """A page with its place in the queue, which depends on when it was written."""

    page: Page
    lane: int | None = None
    rank: float | None = None
    condition: Condition | None = None


def target_in(row: TargetRow) -> Target:
    return Target(
        site=row.site,
        route=row.route,
        listed=row.listed,
        discovered=row.discovered,
        orphaned_at=row.orphaned_at,
        asked_at=row.asked_at,
        crawls=row.crawls,
        checked_at=row.checked_at,
        entity=row.entity,
        by_inputs=row.by_inputs,
        **structs.asdict(_decode_state(row.state)),
    )


def target_row(stored: StoredPage, target: Target) -> TargetRow:
    return TargetRow(
        id=stored.page.id,
        key=stored.page.key,
        site=target.site,
        route=target.route,
        lane=stored.lane,
        rank=stored.rank,
        leased_until=target.lease.until if target.lease else None,
        listed=target.listed,
        discovered=target.discovered,
        suppressed=target.suppressed,
        orphaned_at=target.orphaned_at,
        asked_at=target.asked_at,
        crawls=target.crawls,
        checked_at=target.checked_at,
        held=bool(target.held),
        entity=target.entity,
        condition=stored.condition,
        by_inputs=target.by_inputs,
        state=as_json(TargetState(*(getattr(target, name) for name in TargetState.__struct_fields__))),
    )


def differs_only_in_jobs(old: Target, new: Target) -> bool:
    same_columns = (old.suppressed, bool(old.held)) == (new.suppressed, bool(new.held))
    return same_columns and new == replace(old, jobs=new.jobs, lease=new.lease)


def copy_in(row: CopyRow) -> Copy:
    inputs = _decode_inputs(row.inputs) if row.inputs else None
    counted = tuple(row.counted.split())
    return Copy(
        *(row.kind, row.status, row.headers, row.body, row.read_at, row.route, row.expires_at),
        row.trust(),
        CheckStatus(row.checked_at, row.check_after, row.check_state, row.canonical_at, counted, row.fully_checked_at),
        Claims(row.record, row.canonical, tuple(row.vouched.split())),
        *(row.size, row.doubtful, row.asked_at, row.entity, inputs, row.change_gap, row.last_modified()),
        placeholder=row.placeholder,
        tally=row.tally(),
    )


def copy_row(page: Page, device: Device) -> CopyRow:
    copy = page.copies[device]
    trust, check, claims = copy.trust, copy.check, copy.claims
    return CopyRow(
        *(page.id, copy.kind, copy.status, copy.headers, copy.body, copy.read_at, copy.route, copy.expires_at),
        *(trust.wrong_at, trust.confirmed_at, trust.verified_at, check.checked_at, check.not_before, check.state),
        outdated_at=trust.outdated_at,
        renewed_at=trust.renewed_at,
        change_gap=copy.change_gap,
        modified_at=copy.modified_at,
        fully_checked_at=check.fully_checked_at,
        device=device,
        key=page.key,
        canonical=claims.canonical,
        canonical_at=check.canonical_at,
        names_itself=claims.canonical == urls.document_id(page.key),
        entity=copy.entity,
        size=copy.size,
        asked_at=copy.asked_at,
        **structs.asdict(copy.tally),
        suspected_by=trust.suspected_by,
        placeholder=copy.placeholder,
        wrong_by=" ".join(trust.blamed) or None,
        counted=" ".join(check.counted),
        vouched=" ".join(claims.vouched),
        doubtful=copy.doubtful,
        record=claims.record,
        inputs=as_json(copy.inputs) if copy.inputs else None,
        unchecked=copy.inputs.unchecked if copy.inputs else None,
    )


def was_only_checked(old: Copy, new: Copy) -> bool:
    """Such a change is written without touching any index or total."""
    same_mark = old.trust.wrong_at == new.trust.wrong_at and old.trust.blamed == new.trust.blamed
    return same_mark and new == replace(old, trust=new.trust, check=new.check, tally=new.tally)


def check_columns(url_id: str, device: Device, copy: Copy) -> dict[str, object]:
    row = structs.asdict(copy.trust) | structs.asdict(copy.check) | structs.asdict(copy.tally)
    row.update(url_id=url_id, device=device, counted=" ".join(copy.check.counted))
    return row
