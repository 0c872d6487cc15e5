"""Validates the input of `truepage learn`, and opens and closes its browser and connections."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable, Sequence

from pydantic import ValidationError

from truepage.checking.inputs.parts import Parts, Place
from truepage.config.rules import CAPTURE, RuleRequest
from truepage.errors import UserError
from truepage.learn.calls import Caller, first_problem
from truepage.learn.proposal import Proposal
from truepage.learn.samples import SamplePage, Sampler
from truepage.learn.search import Search
from truepage.learn.secrets import Secrets
from truepage.learn.sitemap import Listing, from_sitemap
from truepage.learn.verifying import FieldCounts, verify
from truepage.model.routes import Address, Router
from truepage.origin.client import OriginClient
from truepage.rendering.browser.renderer import ChromiumRenderer

Progress = Callable[[str], None]
_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):[ \t]*([!-~][ -~]*)")


class Run:
    def __init__(self, router: Router, pages: Sequence[Address], sitemap: str | None, size: int) -> None:
        self.secrets = Secrets(router.settings)
        self.notes: list[str] = []
        """These say what was left out, and why. They may repeat, and may quote a secret."""
        self._router = router
        self._addresses = {address.key: address for address in pages}
        self._sitemap = sitemap
        self._size = size
        self.listing = Listing()

    async def learn(self, endpoint: str | None, headers: Sequence[str], show: Progress) -> Proposal | None:
        if not self._sitemap and len(self._addresses) < 2:
            raise UserError("give at least two product URLs, or --sitemap: one page can't tell a mapping from chance")
        given = self._headers(headers)
        if endpoint is not None:
            self._check(endpoint)
        async with self._sampled(show) as (sampler, caller, samples):
            return await Search(sampler, caller, endpoint, given).run(samples)

    async def verify(self, show: Progress) -> list[FieldCounts]:
        if not self._router.rules:
            raise UserError("there is no rule to verify: the configuration has none, or changeProbe.enabled is false")
        async with self._sampled(show) as (sampler, caller, samples):
            results = await verify(sampler, caller, samples)
        if results is None:
            raise UserError("nothing was verified: no page both rendered and got an answer to its check")
        return results

    @contextlib.asynccontextmanager
    async def _sampled(self, show: Progress) -> AsyncIterator[tuple[Sampler, Caller, list[SamplePage]]]:
        router, renderer = self._router, ChromiumRenderer(self._router.settings.render.chromium)
        sampler = Sampler(router, renderer, self.secrets, lambda doing: show(self.secrets.scrubbed(doing)), self.notes)
        async with OriginClient() as client, contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(renderer.close)
            await renderer.start()
            if self._sitemap:
                chosen, self.listing = await from_sitemap(client, sampler, self._sitemap, self._size)
                self._addresses |= {address.key: address for address in chosen}
            yield (
                sampler,
                Caller(client, router, self.secrets),
                await sampler.render_all(list(self._addresses.values())),
            )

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
            RuleRequest.model_validate({"urlTemplate": self.secrets.revealed(self.secrets.from_environment(endpoint))})
        except ValidationError as error:
            raise UserError(f"--endpoint: {first_problem(error)}") from None
