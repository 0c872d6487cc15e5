"""`truepage probe`, and how the probe's findings read on a terminal."""

import json
import time
from typing import Annotated, Any

import typer
from rich.progress import MofNCompleteColumn, Progress

from truepage.cli import output
from truepage.cli.admin_client import AdminClient
from truepage.cli.options import AdminAt, AsJson, ConfigFile
from truepage.cli.output import Pairs
from truepage.errors import UserError

_VALUE_SHOWN = 160
_OVERLAYS = {
    "triggered": "marked wrong and filed",
    "caughtUp": "changed, but the page already showed it",
    "ignored": "changed only in ignored slots",
    "pageMismatch": "disagreed with the origin",
    "held": "still disagree after a new render",
    "deferred": "left for the next pass by maxTriggersPerSweep",
    "verified": "served again after an invalidation",
}


def probe(
    config: ConfigFile = None,
    admin: AdminAt = None,
    canary: Annotated[bool, typer.Option("--canary", help="Check the canary's sample, not every page.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and leave copies and the queue alone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask the origin about every page now, and render those that are wrong. The pass goes on if you interrupt this."""
    client = AdminClient(config, admin)
    run = client.call("POST", "change-probe", {"kind": "canary" if canary else "sweep", "dryRun": dry_run})
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=output.err, transient=True, disable=not output.err.is_terminal) as progress:
        bar = progress.add_task(run["kind"].capitalize())
        while not run["endedAt"]:
            progress.update(bar, completed=run["visited"], total=run["expected"])
            time.sleep(0.25)
            run = client.call("GET", f"change-probe/{run['id']}")
    if as_json:
        output.print_json(run)
    else:
        output.print_pairs(_record(run))
    if run["stopped"]:
        raise UserError(f"the {run['kind']} stopped early: {run['stopped']}")


def _record(run: dict[str, Any]) -> Pairs:
    buckets = [
        f"{run[name]:,} {name}" for name in ("seeded", "rebaselined", "unchanged", "changed", "failed") if run[name]
    ]
    yield "probed", f"{run['probed']:,}" + (f": {', '.join(buckets)}" if buckets else "")
    if run["dryRun"]:
        yield "dry run", "no copy or job was changed"
    if run["kind"] == "canary":
        yield "tripped", "yes" if run["tripped"] else "no, it is held off" if run["heldOff"] else "no"
    for name, meaning in _OVERLAYS.items():
        if run[name] or name == "triggered":
            yield name, f"{run[name]:,} {meaning}"
    for error, times in run["errors"].items():
        yield "failure", f"{times:,} times: {error}"
    for rule, slots in run["slotChanges"].items():
        for slot, times in slots.items():
            yield "slot", f"{rule} {slot}: {times:,} changed"
    for rule, fields in run["fieldGuard"].items():
        for field, guard in fields.items():
            if (times := run["fieldMismatch"].get(rule, {}).get(field, 0)) or not guard["armed"]:
                yield (
                    "field",
                    f"{rule} {field}: {times:,} disagreed"
                    + ("" if guard["armed"] else "; DISARMED, check its mapping"),
                )


def comparison(baseline: dict[str, Any] | None) -> Pairs:
    if not baseline:
        return
    yield (
        "rule",
        f"{baseline['rule']}, " + (f"origin last read {baseline['readAt']}" if baseline["readAt"] else "not asked yet"),
    )
    yield "signal", baseline["signal"]
    for field in baseline["fields"]:
        sides = {(_short(side["value"]), side["verdict"], side["held"]): side for side in field["pages"].values()}
        if field["origin"] is None and all(side["value"] is None for side in sides.values()):
            continue
        yield "field", f"{field['field']} by {field['compare']}" + ("" if field["armed"] else ", DISARMED")
        yield "  origin", _short(field["origin"])
        for device, side in ({"page": next(iter(sides.values()))} if len(sides) == 1 else field["pages"]).items():
            yield f"  {device}", f"{_short(side['value'])}  ({side['verdict']}{', held' if side['held'] else ''})"


def _short(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, dict) and "sku" in item for item in value):
        value = [list(offer.values()) for offer in value]
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}…"
