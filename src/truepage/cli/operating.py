"""Defines the commands that each make a call or two to the admin API."""

from typing import Annotated, Any
from urllib.parse import quote

import typer
import uvloop
from rich.filesize import decimal

from truepage.admin.labels import counted
from truepage.cli import output
from truepage.cli.admin_client import AdminClient, admin_address, admin_token
from truepage.cli.options import AdminAt, AsJson, ConfigFile, settings_for
from truepage.cli.output import Pairs
from truepage.errors import UserError


def status(config: ConfigFile = None, admin: AdminAt = None, as_json: AsJson = False) -> None:
    """Show what is stored, what is due, and which nodes are running."""
    client = AdminClient(config, admin)
    overview = client.call("GET", "overview") | client.call("GET", "sitemaps")
    if as_json:
        output.print_json(overview)
    else:
        output.print_pairs(_status(overview))


def _status(now: dict[str, Any]) -> Pairs:
    queue = now["queue"]
    yield "sites", ", ".join(now["sites"])
    labels = {"listed": "listed", "discovered": "discovered", "suppressed": "skipped", "orphaned": "orphaned"}
    kinds = ", ".join(f"{now[kind]:,} {label}" for kind, label in labels.items() if now[kind])
    yield "pages", f"{now['targets']:,}" + (f" ({kinds})" if kinds else "")
    yield "copies", f"{now['copies']:,} ({decimal(now['copyBytes'])}), {now['wrong']:,} known wrong"
    if now["unchecked"]:
        yield (
            "unchecked",
            f"{counted(now['unchecked'], 'page')} can't be confirmed by inputs; see the console's Probe view",
        )
    yield "queue", f"{queue['due']:,} due, {queue['leased']:,} rendering" + (", PAUSED" if queue["paused"] else "")
    for node in now["nodes"]:
        yield "node", f"{node['name']}: {', '.join(node['roles'])}; {counted(node['slots'], 'renderer')}"
        yield "problem", node["problem"]
    for row in now["incidents"]:
        yield "INCIDENT", f"{row['summary']} Good copies are still served. If the site really changed: truepage accept"
    for row in now["invalidations"]:
        yield "invalidated", f"{row['scope']} at {row['at']} (id {row['id']}) {row['reason']}"
    for sitemap in now["sitemaps"]:
        walk = sitemap["lastWalk"]
        found = f"{counted(walk['urls'], 'URL')}, {walk['skipped']:,} skipped" if walk else "not read yet"
        yield "sitemap", f"{sitemap['url']}: {found}"
        yield "problem", walk and walk.get("warning")
        yield from (("problem", error) for error in (walk["errors"] if walk else ()))


def revalidate(
    what: Annotated[list[str], typer.Argument(metavar="URL...|SCOPE", help="URLs, or `all` or a route's label.")],
    config: ConfigFile = None,
    admin: AdminAt = None,
    as_json: AsJson = False,
) -> None:
    """Render pages again. Their copies are served meanwhile."""
    body = {"scope": what[0]} if len(what) == 1 and "/" not in what[0] else {"urls": what}
    with output.working("Queueing"):
        reply = AdminClient(config, admin).call("POST", "revalidate", body)
    _report(reply, f"Queued {counted(reply['filed'], 'URL')}.", as_json)


def forget(
    urls: Annotated[list[str], typer.Argument(metavar="URL...")],
    config: ConfigFile = None,
    admin: AdminAt = None,
    as_json: AsJson = False,
) -> None:
    """Delete pages from the store. A sitemap or a crawler can bring one back."""
    reply = AdminClient(config, admin).call("POST", "forget", {"urls": urls})
    _report(reply, f"Forgot {counted(reply['forgotten'], 'URL')}.", as_json)


def _report(reply: dict[str, Any], message: str, as_json: bool) -> None:
    if as_json:
        output.print_json(reply)
    else:
        output.out.print(message)
    if rejected := reply.get("rejected"):
        raise UserError("\n".join(f"{entry['url']}: {entry['why']}" for entry in rejected))


def invalidate(
    scope: Annotated[str, typer.Argument(help="`all`, or a route's label.")],
    config: ConfigFile = None,
    admin: AdminAt = None,
    reason: Annotated[str, typer.Option(help="A note that `status` shows beside it.")] = "",
    verifiable: Annotated[bool, typer.Option("--verifiable", help="Serve again what a sweep finds right.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the copies it would withhold.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Lift the scope's latest invalidation.")] = False,
    only_id: Annotated[
        int | None, typer.Option("--id", metavar="N", help="With --undo: lift this one, as `status` numbers them.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop serving every copy in a scope until it is rendered again."""
    if undo and dry_run:
        raise UserError("--undo and --dry-run don't go together")
    if only_id is not None and not undo:
        raise UserError("--id goes with --undo")
    client = AdminClient(config, admin)
    if undo:
        path = f"invalidations/{quote(scope, safe='', errors='replace')}"
        reply = client.call("DELETE", path, **({} if only_id is None else {"id": str(only_id)}))
        others = ", ".join(f"{row['id']} of `{row['scope']}`" for row in reply["remaining"])
        message = f"The copies of `{scope}` are served again."
        if others:
            message = (
                f"Invalidation {reply['id']} of `{scope}` is lifted. These still withhold what they cover: {others}."
            )
    elif dry_run:
        reply = client.call("POST", "invalidate", {"scope": scope, "dryRun": True})
        message = f"This would withhold {counted(reply['copies'], 'copy', 'copies')}."
    else:
        reply = client.call("POST", "invalidate", {"scope": scope, "reason": reason, "verifiable": verifiable})
        message = (
            f"No copy of `{scope}` made before {reply['at']} is served. To undo: truepage invalidate {scope} --undo"
        )
    _report(reply, message, as_json)


def accept(
    site: Annotated[str | None, typer.Argument(help="One of `sites`. The default is all with an incident.")] = None,
    config: ConfigFile = None,
    admin: AdminAt = None,
    as_json: AsJson = False,
) -> None:
    """End an incident: the site really has moved or changed, so its new answers replace the stored pages."""
    reply = AdminClient(config, admin).call("POST", "incidents/accept", {"site": site})
    _report(reply, f"The new answers of {', '.join(reply['accepted'])} are accepted.", as_json)


def token(config: ConfigFile = None) -> None:
    """Print the admin API's token."""
    print(uvloop.run(admin_token(settings_for(config))))


def console(config: ConfigFile = None, admin: AdminAt = None) -> None:
    """Print a link that signs in to the console."""
    from truepage.admin.credentials import sign_in_link

    settings = settings_for(config)
    print(sign_in_link(admin_address(settings, admin), uvloop.run(admin_token(settings))))
