"""One run of `truepage learn`: its input checked, its browser and connections opened and closed."""

import contextlib
import re
from collections.abc import AsyncIterator, Sequence

from pydantic import ValidationError

from truepage.config.rules import CAPTURE, Request
from truepage.errors import UserError
from truepage.learn.asking import Asker
from truepage.learn.choosing import Listing, from_sitemap
from truepage.learn.parts import Parts, Place
from truepage.learn.proposal import Proposal
from truepage.learn.samples import Progress, Sample, Sampler
from truepage.learn.search import Search
from truepage.learn.secrets import Secrets
from truepage.learn.verifying import Tally, verify
from truepage.model.routes import WHY_BAD, Address, Router
from truepage.origin.client import OriginClient
from truepage.rendering.browser.renderer import ChromiumRenderer

_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):[ \t]*([!-~][ -~]*)")


class Run:
    def __init__(
        self, router: Router, pages: Sequence[str], sitemap: str | None, size: int, progress: Progress
    ) -> None:
        self.secrets = Secrets(router.settings)
        self._sampler = Sampler(router, ChromiumRenderer(router.settings.render.chromium), self.secrets, progress)
        self._addresses = list({address.key: address for address in map(self._locate, pages)}.values())
        self._sitemap = sitemap
        self._size = size
        self.listing = Listing()

    @property
    def notes(self) -> list[str]:
        """What was left out or set aside, and why."""
        return [self.secrets.scrubbed(note) for note in dict.fromkeys(self._sampler.notes)]

    async def learn(self, endpoint: str | None, headers: Sequence[str]) -> Proposal | None:
        if not self._sitemap and len(self._addresses) < 2:
            raise UserError("give at least two product URLs, or --sitemap: one page can't tell a mapping from chance")
        given = self._headers(headers)
        if endpoint is not None:
            self._check(endpoint)
        async with self._sampled() as (asker, samples):
            return await Search(self._sampler, asker, endpoint, given).run(samples)

    async def verify(self) -> list[Tally]:
        if not self._sampler.router.rules:
            raise UserError("there is no rule to verify: the configuration has none, or changeProbe.enabled is false")
        async with self._sampled() as (asker, samples):
            tallies = await verify(self._sampler, asker, samples)
        if tallies is None:
            raise UserError("nothing was verified: no page both rendered and got an answer to its probe")
        return tallies

    @contextlib.asynccontextmanager
    async def _sampled(self) -> AsyncIterator[tuple[Asker, list[Sample]]]:
        sampler = self._sampler
        async with OriginClient() as client, contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(sampler.renderer.close)
            await sampler.renderer.start()
            chosen: list[Address] = []
            if self._sitemap:
                chosen, self.listing = await from_sitemap(client, sampler, self._sitemap, self._size)
            addresses = {address.key: address for address in [*self._addresses, *chosen]}
            yield Asker(client, sampler.router, self.secrets), await sampler.all_of(list(addresses.values()))

    def _locate(self, url: str) -> Address:
        if isinstance(address := self._sampler.router.locate(url), str):
            raise UserError(f"{url[:200]}: {WHY_BAD[address]}")
        return address

    def _headers(self, headers: Sequence[str]) -> Parts:
        parts: Parts = {}
        for header in headers:
            if not (found := _HEADER.fullmatch(header.strip())):
                raise UserError("--header must be 'Name: value', on one line of ASCII")
            parts[Place("header", (found[1].lower(),))] = self.secrets.given(found[1], found[2])
        return parts

    def _check(self, endpoint: str) -> None:
        if not CAPTURE.search(endpoint):
            raise UserError("--endpoint needs $1 where the id goes; put it in single quotes, or the shell removes that")
        try:
            Request.model_validate({"urlTemplate": self.secrets.revealed(self.secrets.from_environment(endpoint))})
        except ValidationError as error:
            raise UserError(f"--endpoint: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
