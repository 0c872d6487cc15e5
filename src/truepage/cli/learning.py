"""Defines `truepage learn`, which writes a rule from sample pages or tries the configured ones."""

import sys
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
import uvloop

from truepage.cli import output
from truepage.cli.options import AsJson, ConfigFile, locate, settings_for
from truepage.errors import UserError
from truepage.model.routes import Router

if TYPE_CHECKING:
    from truepage.learn.proposal import Proposal
    from truepage.learn.run import Run
    from truepage.learn.verifying import FieldCounts

_LONGEST_VALUE = 500


def learn(
    urls: Annotated[
        list[str] | None, typer.Argument(metavar="URL...", help="Product pages; five or more is best.")
    ] = None,
    config: ConfigFile = None,
    sitemap: Annotated[str | None, typer.Option(metavar="URL", help="Take the pages from this sitemap.")] = None,
    sample: Annotated[int, typer.Option(metavar="N", min=2, max=200, help="How many to take from it.")] = 8,
    endpoint: Annotated[
        str | None, typer.Option(metavar="TEMPLATE", help="An API that the pages don't call, with $1 for the id.")
    ] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="Send this to the API.")] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Try the configured rules on the pages instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a probe rule from sample pages. Exits 1 if it finds none, or if a verified field mostly disagrees."""
    from truepage.learn.run import Run
    from truepage.learn.writing import one_line

    if not urls and not sitemap:
        raise UserError("give a few product URLs, or --sitemap URL")
    if verify and (endpoint or header):
        raise UserError("--verify tries the configured rules as they are, so it takes no --endpoint or --header")
    router = Router(settings_for(config, [*(urls or ()), *filter(None, [sitemap])]))
    run = Run(router, [locate(router, url) for url in urls or ()], sitemap, sample)
    try:
        with output.working("Starting the browser") as show:
            found = uvloop.run(run.verify(show)) if verify else uvloop.run(run.learn(endpoint, header or (), show))
    finally:
        for note in dict.fromkeys(run.notes):
            output.err.print(output.text(one_line(run.secrets.scrubbed(note))))
    if isinstance(found, list):
        _print_results(found, as_json)
    elif found:
        _print_proposal(found, run, sitemap, as_json)
    else:
        if as_json:
            output.print_json({"changeProbe": {"rules": []}, "ingress": {"routes": []}})
        advice = "check it and its --header" if endpoint else "if the shop has a product API, name it with --endpoint"
        raise UserError(f"found nothing that a rule could rely on; {advice}")


def _print_proposal(proposal: "Proposal", run: "Run", sitemap: str | None, as_json: bool) -> None:
    from truepage.learn.writing import as_yaml, one_line, plain

    fragment = proposal.fragment()
    needed = run.secrets.needed_by(plain(fragment))
    remarks = proposal.remarks(run.listing) + [
        f"Set the environment variable {name} to {source}." for name, source in needed.items()
    ]
    if as_json:
        output.print_json(plain(fragment))
    else:
        if not fragment["ingress"]["routes"]:
            del fragment["ingress"]
        heading = [f"Learned from {len(proposal.samples)} pages. Try it on others with `truepage learn --verify`."]
        # A query may hold an API key.
        sitemaps = {"sitemaps": [sitemap]} if sitemap and not {"?", "@"} & set(sitemap) else {}
        text = as_yaml({"sites": [proposal.site]} | sitemaps | fragment, heading + remarks, run.secrets.scrubbed)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    for remark in remarks if as_json or not sys.stdout.isatty() else ():
        output.err.print(output.text(one_line(run.secrets.scrubbed(remark))))


def _print_results(results: "list[FieldCounts]", as_json: bool) -> None:
    wrong = [f"{result.rule} {result.field}" for result in results if result.mostly_disagrees]
    if as_json:
        output.print_json({"ok": not wrong, "fields": results})
    elif not results:
        output.out.print("The origin answered, but these rules have no field to compare.")
    width = max((len(result.rule + result.field) for result in results), default=0) + 1
    for result in () if as_json else results:
        counts = f"{result.agree} agree, {result.disagree} disagree, {result.no_claim} no claim"
        output.out.print(output.text(f"{f'{result.rule} {result.field}':{width}}  {counts}"))
        for one in result.disagreements:
            sides = f"    page    {_short(one.page)}\n    origin  {_short(one.origin)}"
            output.out.print(output.text(f"  {one.url}\n{sides}"))
    if wrong:
        raise UserError(f"mostly disagrees: {', '.join(wrong)}")


def _short(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (--json has all of it)"
