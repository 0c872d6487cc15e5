"""Defines `truepage explain`, which shows what the service knows about one URL."""

import json
from typing import Any

from rich.filesize import decimal

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.admin_client import AdminClient
from truepage.cli.options import AdminAt, AsJson, ConfigFile
from truepage.cli.output import Pairs

_TIMELINE_SHOWN = 15
_VALUE_SHOWN = 160


def explain(url: str, config: ConfigFile = None, admin: AdminAt = None, as_json: AsJson = False) -> None:
    """Show what a crawler would get for a URL now, and why."""
    explained = AdminClient(config, admin).call("GET", "explain", url=url)
    if as_json:
        output.print_json(explained)
    else:
        output.print_pairs(_explanation(explained))


def _explanation(page: dict[str, Any]) -> Pairs:
    target = page["target"]
    yield "URL", page["key"]
    yield "route", page["route"]["label"]
    if target:
        source = next((way for way in ("listed", "linked", "discovered") if target[way]), "unlisted")
        state = f"skipped ({target['suppressed']})" if target["suppressed"] else "kept rendered"
        yield "tracked", f"{source}, {state}, {counted(target['crawls'], 'crawl')}"
    else:
        yield "tracked", "no"
    for device, answer in page["answers"].items():
        yield device, f"{answer['detail']}: {answer['why']}"
        if copy := page["copies"].get(device):
            size = f"{decimal(copy['htmlBytes'])} of HTML ({decimal(copy['gzippedBytes'])} compressed)"
            yield "  copy", f"status {copy['status']}, {size}, read {copy['readAt']}"
            yield "  title", (copy["record"] or {}).get("title")
            yield from (("  note", note) for note in copy["notes"])
        if job := target and target["turns"].get(device):
            yield "  next render", job["dueAt"] if target["lane"] else "after a crawler next asks for it"
            yield from zip(("  last error", "  fix"), (job["advice"] or {}).values(), strict=False)
        yield from _inputs(copy["inputs"] if copy else [])
    if entity := page["entity"]:
        source = f"canonical {entity['canonical']}, by {entity['observer']} at {entity['firstReadAt']}"
        yield "entity", source if entity["canonical"] else "its canonical URL is not known"
    yield from _comparison(page["baseline"])
    for entry in page["timeline"][:_TIMELINE_SHOWN]:
        yield entry["at"][:19].replace("T", " "), " ".join([entry["text"], *entry["lines"]])


def _inputs(inputs: list[dict[str, Any]]) -> Pairs:
    for one in inputs:
        state = f"checked {one['checkedAt']}" if one["checkedAt"] else "not checked since the render"
        if one["checkedAt"] and one["finding"] == "confirmed":
            state += f", unchanged but for noise ({', '.join(one['ignored'])})" if one["ignored"] else ", unchanged"
        yield "  input", f"{one['request']}: {state}"
        yield "    error", one["error"]
        yield from (("    changed", change) for change in one["changes"])


def _comparison(baseline: dict[str, Any] | None) -> Pairs:
    if not baseline:
        return
    last_read = f"origin last read {baseline['readAt']}" if baseline["readAt"] else "not asked yet"
    yield "rule", f"{baseline['rule']}, {last_read}"
    if failure := baseline["failure"]:
        yield "call fails", f"since {failure['since']}: {failure['error']}"
    yield "signal", baseline["signal"]
    for field in baseline["fields"]:
        sides = {(_short(side["value"]), side["verdict"], side["held"]): side for side in field["pages"].values()}
        if field["origin"] is None and all(side["value"] is None for side in sides.values()):
            continue
        yield (
            "field",
            f"{field['field']} by {field['compare']}" + ("" if field["armed"] else ", TURNED OFF for all pages"),
        )
        yield "  origin", _short(field["origin"])
        for device, side in ({"page": next(iter(sides.values()))} if len(sides) == 1 else field["pages"]).items():
            note = ", set aside for this page" if side["held"] else ""
            yield f"  {device}", f"{_short(side['value'])}  ({side['verdict']}{note})"


def _short(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, dict) and "sku" in item for item in value):
        value = [list(offer.values()) for offer in value]
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _VALUE_SHOWN else f"{text[:_VALUE_SHOWN]}…"
