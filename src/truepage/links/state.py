"""Keeps what all nodes share of the crawl. Whoever changes the links locks this first."""

import contextlib
from collections.abc import AsyncIterator

import msgspec
import structlog

from truepage.db.json_values import as_json
from truepage.db.session import Session
from truepage.links.problems import Kind, Problem
from truepage.model.routes import Router
from truepage.model.structs import Frozen

log = structlog.get_logger()
NAME = "crawl"
ROBOTS_TXT = "robots.txt {site}"


class Robots(Frozen, frozen=True):
    """How a site's robots.txt was last read."""

    tried_at: float = 0
    digest: str | None = None
    """This is None until it has been read, and no link to the site is followed until then."""
    sitemaps: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    """The sitemaps that are read only because it names them."""


class Crawl(msgspec.Struct):
    robots: dict[str, Robots] = {}
    known: int = 0
    """How many links are stored."""
    followed: int = 0
    """How many of those have been given a target."""
    is_idle: bool = False
    problems: list[Problem] = []

    def report(self, session: Session, problem: Problem) -> None:
        """A site has one problem of each kind. It is logged when it begins."""
        others = [one for one in self.problems if (one.site, one.kind) != (problem.site, problem.kind)]
        if len(others) == len(self.problems):
            session.after_commit(log.warning, "some links are not followed", problem=problem.message, fix=problem.fix)
        self.problems = sorted([*others, problem], key=lambda one: (one.site, one.kind))

    def solve(self, *kinds: Kind, site: str | None = None) -> None:
        self.problems = [one for one in self.problems if one.kind not in kinds or site not in (None, one.site)]


async def read(session: Session) -> Crawl:
    return msgspec.json.decode(await session.meta(NAME) or "{}", type=Crawl)


@contextlib.asynccontextmanager
async def locked(session: Session) -> AsyncIterator[Crawl]:
    stored = await session.locked_meta(NAME)
    yield (crawl := msgspec.json.decode(stored or "{}", type=Crawl))
    if (changed := as_json(crawl)) != stored:
        await session.set_meta(NAME, changed)


def render_gap(router: Router) -> float:
    """Returns the longest that a page in rotation goes without a render, and so without its links being read."""
    return max(router.settings.page.max_age, *(route.interval for route in router.routes.values()))
