"""The pages that a rule is learned from, or tried on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser

from truepage.extract.reader import read_page
from truepage.extract.record import Record
from truepage.learn.secrets import Secrets
from truepage.model.routes import Address, Router
from truepage.rendering.browser.recording import DataRequest, Recording
from truepage.rendering.browser.renderer import ChromiumRenderer
from truepage.rendering.outcome import Failure, assess
from truepage.rendering.snapshot import NoSnapshot

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Sample:
    address: Address
    record: Record
    text: str = ""
    """What a visitor can read."""
    requests: Sequence[DataRequest] = ()
    document: Record | None = None
    """Of the origin's own HTML, where a configured rule has `source: document`."""


@dataclass
class Sampler:
    router: Router
    renderer: ChromiumRenderer
    secrets: Secrets
    progress: Progress
    notes: list[str] = field(default_factory=list)
    _rendered: dict[str, Sample | str] = field(default_factory=dict)

    async def all_of(self, addresses: Sequence[Address]) -> list[Sample]:
        samples = []
        for number, address in enumerate(addresses, 1):
            self.progress(f"Rendering page {number} of {len(addresses)}")
            if isinstance(sample := await self.one(address), Sample):
                samples.append(sample)
            else:
                self.notes.append(f"Left out {address.site}{address.path}: {sample}")
        return samples

    async def one(self, address: Address) -> Sample | str:
        """The page, or why it is no sample."""
        if address.key not in self._rendered:
            self._rendered[address.key] = await self._render(address)
        return self._rendered[address.key]

    async def _render(self, address: Address) -> Sample | str:
        recording = Recording()
        page = await self.renderer.render(self.router, address, self.router.settings.devices[0], recording=recording)
        for request in recording.requests:
            self.secrets.notice(request, address.path)
        if isinstance(page, NoSnapshot):
            return _without_queries(page.message)
        for missed in page.missed:
            if missed.blocked and "private" in missed.why.lower():
                note = f"The page could not load from {'/'.join(missed.url.split('/')[:3])}: {missed.why}"
                self.notes += [note] * (note not in self.notes)
        reading = read_page(page.html, address.key) if page.html else None
        result = assess(page, reading, address, self.router).outcome
        if isinstance(result, Failure):
            return _without_queries(result.message)
        if location := dict(page.headers).get("location"):
            return _without_queries(f"it redirects to {location}")
        if page.status != 200 or not (page.html and reading):
            return "it is not an HTML page" if page.status == 200 else f"it answered {page.status}"
        document = page.document and read_page(page.document[0], address.key, charset=page.document[1]).record
        return Sample(address, reading.record, visible_text(page.html), recording.requests, document)


def visible_text(html: str) -> str:
    """Read twice, since a tag may part two words or only the halves of a price."""
    tree = LexborHTMLParser(html)
    for element in reversed(tree.css("script, style, noscript, [hidden]")):
        element.decompose()
    return " ".join(f"{tree.body.text(separator=' ')} {tree.body.text()}".split()) if tree.body else ""


def _without_queries(message: str) -> str:
    """A request that failed was not recorded, so its secrets are not known."""
    return re.sub(r"\?\S+", "", message)
