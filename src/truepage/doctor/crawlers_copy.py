"""Judges the page that Googlebot was given: by itself, against a new render, and by its style sheets."""

from truepage.config.settings import Settings
from truepage.doctor import rendering
from truepage.doctor.client import CrawlerReply
from truepage.doctor.diagnosis import Diagnosis, quoted
from truepage.doctor.rendering import NewRender
from truepage.doctor.surroundings import Surroundings
from truepage.extract import record
from truepage.extract.content import Content
from truepage.extract.style_sheets import sheets_of
from truepage.model.copy import GONE
from truepage.model.routes import Address
from truepage.origin.client import OriginClient
from truepage.origin.style_sheets import SheetProblem, problems_with
from truepage.rendering.advice import LOOK
from truepage.rendering.snapshot import REDIRECTS

_MOST_LISTED = 20
_RENDER_AGAIN = "Run `truepage revalidate URL`. `truepage explain URL` says when the copy was made, and what it met."
_UNRENDERED_FIX = "This is the site's own reply, which no browser has drawn. Mend what `edge` reports."
_DEAD_FIX = (
    "Run `truepage revalidate URL`, and keep a build's files online for some days after the next deploy, since copies "
    "link them until they are rendered again. If the site itself still links one, mend that link."
)
_UNKNOWN_FIX = "Open each in a browser. One at a private address is asked for only if it is in `render.allowPrivate`."


def judged(reply: CrawlerReply, address: Address, surroundings: Surroundings, new: NewRender | None) -> list[Diagnosis]:
    """Returns nothing for a reply that has no page to judge."""
    good = new.good if new else None
    if good and reply.is_rendered and reply.status in (*GONE, *REDIRECTS):
        found = f"Googlebot gets {reply.status}, but a new render gives a page"
        return [Diagnosis("copy", "warning", found, f"If the page should be indexed: {_RENDER_AGAIN}")]
    if reply.status != 200 or reply.html is None:
        return []
    copy, fix = surroundings.content(reply.html, address), _RENDER_AGAIN if reply.is_rendered else _UNRENDERED_FIX
    placeholder, loss = surroundings.placeholder_in(copy), good and copy.loss(good.summary(), had_errors=False)
    if placeholder and (placeholder.certain or loss or (new and new.incomplete)):
        found = f"Googlebot gets a placeholder, with {rendering.shown_by(placeholder)}"
        if good or not new or reply.detail is None:
            return [Diagnosis("copy", "fault", found, fix, _lacking(copy, good) if good else ())]
        return [Diagnosis("copy", "fault", found, f"{new.fix} Then run `truepage revalidate URL`.", new.causes)]
    if good and loss:
        found = f"compared with a new render, Googlebot's copy lacks {loss}"
        return [Diagnosis("copy", "fault", found, fix, _lacking(copy, good))]
    if good and (lacking := _lacking(copy, good)):
        fix = f"Ignore this if the page differs at every visit. Otherwise: {fix}"
        return [Diagnosis("copy", "warning", "a new render has what Googlebot's copy lacks", fix, lacking)]
    if placeholder:
        found = f"Googlebot's copy has little text of its own: {quoted(placeholder.text)}"
        fix = f"Ignore this if that is the whole page. Otherwise: {LOOK if reply.is_rendered else fix}"
        return [Diagnosis("copy", "warning", found, fix)]
    return [Diagnosis("copy", "ok", f"Googlebot gets a page with {copy.reading.text_length:,} characters of text")]


def _lacking(copy: Content, new: Content) -> tuple[str, ...]:
    """Lists the facts that differ, and which of the new render's longest passages are missing."""
    changed = record.changed_facts(record.pack(copy.reading.record), record.pack(new.reading.record))
    lines = [f"{fact}: {quoted(now)}, but the copy has {quoted(old)}" for fact, (old, now) in changed.items() if now]
    if copy.reading.noindex and not new.reading.noindex:
        lines.append("the copy says `noindex`")
    lines += [f"text: {quoted(new.passages[one])}" for one in new.summary().passages if one not in copy.passages]
    return tuple(lines[:_MOST_LISTED])


async def style_sheets(reply: CrawlerReply, url: str, settings: Settings) -> list[Diagnosis]:
    if reply.status != 200 or not (sheets := sheets_of(reply.html or "", url)):
        return []
    async with OriginClient() as client:
        problems = await problems_with(sheets, client, settings)
    results = []
    if dead := [problem for problem in problems if problem.dead]:
        found = "Googlebot's copy needs style sheets that are gone, so Google draws it without them"
        results.append(Diagnosis("styles", "fault", found, _DEAD_FIX, _listed(dead)))
    if unknown := [problem for problem in problems if not problem.dead]:
        found = "style sheets of Googlebot's copy could not be checked"
        results.append(Diagnosis("styles", "warning", found, _UNKNOWN_FIX, _listed(unknown)))
    return results or [Diagnosis("styles", "ok", "no style sheet of Googlebot's copy is gone")]


def _listed(problems: list[SheetProblem]) -> tuple[str, ...]:
    return tuple(f"{problem.url} ({problem.why})" for problem in problems[:_MOST_LISTED])
