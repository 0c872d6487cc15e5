"""Defines `truepage probe`, which starts a sweep or the canary and reports what it found."""

import time
from collections import Counter
from typing import Annotated, Any

import typer
from rich.progress import MofNCompleteColumn, Progress

from truepage.cli import output
from truepage.cli.admin_client import AdminClient
from truepage.cli.options import AdminAt, AsJson, ConfigFile
from truepage.cli.output import Pairs
from truepage.errors import UserError

_COUNTS = {
    "triggered": "marked wrong or outdated, and queued",
    "caughtUp": "changed, but the page already showed it",
    "ignored": "changed only in ignored values",
    "pageMismatch": "disagreed with the origin",
    "held": "still disagree after a new render",
    "deferred": "left for the next pass by maxTriggersPerSweep",
    "verified": "served again after an invalidation",
    "unproven": "queued, as a value could not be compared and may have changed since the render",
    "gone": "queued, as the origin has no data for them",
}


def probe(
    config: ConfigFile = None,
    admin: AdminAt = None,
    canary: Annotated[bool, typer.Option("--canary", help="Check the canary's sample, not every page.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and leave copies and the queue alone.")] = False,
    as_json: AsJson = False,
) -> None:
    """Ask the origin about every page now, and render those that changed. The pass goes on if you interrupt this."""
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
        output.print_pairs(_summary(run))
    if run["stopped"]:
        raise UserError(f"the {run['kind']} stopped early: {run['stopped']}")


def _summary(run: dict[str, Any]) -> Pairs:
    buckets = [
        f"{run[name]:,} {name}" for name in ("seeded", "rebaselined", "unchanged", "changed", "failed") if run[name]
    ]
    yield "probed", f"{run['probed']:,}" + (f": {', '.join(buckets)}" if buckets else "")
    if run["dryRun"]:
        yield "dry run", "no copy or job was changed"
    if run["kind"] == "canary":
        yield "tripped", "yes" if run["tripped"] else "no, it tripped too recently" if run["heldOff"] else "no"
    for name, meaning in _COUNTS.items():
        if run[name] or name == "triggered":
            would = "would be " if run["dryRun"] and name in ("triggered", "verified", "unproven", "gone") else ""
            yield name, f"{run[name]:,} {would}{meaning}"
    yield from _failures(run)
    for rule, slots in run["slotChanges"].items():
        for slot, times in slots.items():
            yield "slot", f"{rule} {slot}: {times:,} changed"
    for rule, fields in run["fieldGuard"].items():
        for field, guard in fields.items():
            if (times := run["fieldMismatch"].get(rule, {}).get(field, 0)) or not guard["armed"]:
                state = "" if guard["armed"] else "; TURNED OFF, check its mapping"
                yield "field", f"{rule} {field}: {times:,} disagreed{state}"


def _failures(run: dict[str, Any]) -> Pairs:
    """Gives each cause once, with an example. An error may begin with its own request, and only some are kept."""
    times = Counter[str]()
    for error, count in run["errors"].items():
        times[error.rpartition(": ")[2]] += count
    examples = {error.rpartition(": ")[2]: f"{url}: {error}" for url, error in reversed(run["failedUrls"].items())}
    at_least = "at least " * (times.total() < run["failed"])
    for cause in dict.fromkeys([*times, *examples]):
        yield "failure", f"{at_least}{times[cause] or 1:,} times: {cause}"
        if cause in examples:
            yield "such as", examples[cause]
