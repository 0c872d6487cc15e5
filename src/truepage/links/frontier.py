"""Records the links that pages have, and forgets those that no page has had for a while."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Literal, NamedTuple

from isal import igzip

from truepage.db.json_values import id_list
from truepage.db.session import BATCH, Session
from truepage.links import extraction, problems, state, traps
from truepage.links.problems import Problem
from truepage.links.reports import LinkReport
from truepage.links.robots_txt import AGENT, RobotsTxt
from truepage.links.state import Crawl
from truepage.model import urls
from truepage.model.routes import Address, Router

LinkState = Literal["waiting", "disallowed", "queued", "followed", "no-page"]
_ADMITTED = ("queued", "followed", "no-page")
_IN_ORDER = 1e-6
_MOST_READ = 2_000_000


class Link(NamedTuple):
    id: str
    key: str
    state: LinkState
    steps: int
    is_new: bool


class Frontier:
    """The links, within one transaction that has locked the crawl."""

    def __init__(self, session: Session, router: Router, crawl: Crawl, rules: Mapping[str, RobotsTxt]) -> None:
        self.session = session
        self.router = router
        self.crawl = crawl
        self.rules = rules

    def is_disallowed(self, key: str) -> bool:
        rules = self.rules.get("/".join(key.split("/", 3)[:3]))
        return rules is not None and not rules.allows(AGENT, key)

    async def record(self, report: LinkReport, seen: MutableMapping[str, bool]) -> None:
        """`seen` holds the links that were lately recorded, and whether each was only a step. They cost no read."""
        source = next(iter((await self._links([urls.digest(report.source)])).values()), None)
        if source and source.state == "queued":
            await self.move([source], "followed")
        found: list[tuple[Address, int]] = []
        for key in report.links:
            if seen.get(key, True) and (address := extraction.page_at(key, self.router)):
                steps = traps.steps_between(report.source, address) if report.source else 0
                if key not in seen or not steps:
                    found.append((address, steps))
                    seen[key] = steps > 0
        unknown = await self._see_again(found) if found else []
        leads_on = any(not steps and not self.is_disallowed(address.key) for address, steps in unknown)
        so_far = await self._steps_to(source) if source and unknown and not leads_on else 0
        for number, (address, steps) in enumerate(sorted(unknown, key=lambda link: link[1])):
            goes_on = leads_on and steps > 0 and traps.turns_the_page(report.source, address)
            filters = None if goes_on else traps.filtered_list(report.source, address)
            found_at = self.session.now + number * _IN_ORDER
            # A site that has just been added to the settings is not new, although the links to it are.
            is_new = report.is_news and report.source.startswith(f"{address.site}/")
            await self._add(address, 1 if goes_on else steps and so_far + steps, filters, is_new, found_at)

    async def _steps_to(self, link: Link) -> int:
        """A page with words of its own is real, so the count begins again. Its links still wait for surer ones."""
        if link.steps <= traps.DEEP or not (address := self.router.stored_at(link.key)):
            return link.steps
        bodies = [copy.body for copy in (await self.session.page(address)).copies.values() if copy.body]
        for _, gzipped in await self.session.look_up("bodies", bodies[0]) if bodies else ():
            wording = traps.wording(igzip.decompress(gzipped)[:_MOST_READ], address)
            for steps in await self.session.column(int, "note_wording", id=link.id, wording=wording, if_new=traps.DEEP):
                return steps
        return link.steps

    async def _links(self, ids: Sequence[str]) -> dict[str, Link]:
        return {link.id: link for link in await self.session.fetch(Link, "links", ids=id_list(ids))}

    async def _see_again(self, found: list[tuple[Address, int]]) -> list[tuple[Address, int]]:
        """Notes that the stored links are still there, and returns the others. A listed page needs no link."""
        session, ids = self.session, id_list(address.id for address, _ in found)
        is_listed = dict(await session.fetch(tuple[str, bool], "listed_targets", ids=ids))
        found = [(address, steps) for address, steps in found if not is_listed.get(address.id)]
        stored, rows = await self._links([address.id for address, _ in found]), []
        for address, steps in found:
            if link := stored.get(address.id):
                was_deleted = link.state == "followed" and link.id not in is_listed
                self.crawl.followed -= was_deleted
                now_in = "waiting" if was_deleted else link.state
                rows.append({"id": link.id, "state": now_in, "steps": steps and link.steps, "now": session.now})
        await session.sql.each("see_link", rows)
        return [(address, steps) for address, steps in found if address.id not in stored]

    async def _add(self, address: Address, steps: int, filters: str | None, is_new: bool, found_at: float) -> None:
        if is_disallowed := self.is_disallowed(address.key):
            # It is kept in case robots.txt changes, but takes no room that other links need.
            if self.crawl.known >= self.router.settings.discovery.max_targets / 2:
                return
        elif problem := await self._refusal(address, steps, filters):
            self.crawl.report(self.session, problem)
            return
        row = {"id": address.id, "key": address.key, "site": address.site, "steps": steps, "filters": filters}
        row |= {"state": "disallowed" if is_disallowed else "waiting", "is_new": is_new, "found_at": found_at}
        await self.session.sql.rows("add_link", now=self.session.now, **row)
        self.crawl.known += 1

    async def _refusal(self, address: Address, steps: int, filters: str | None) -> Problem | None:
        session, most = self.session, self.router.settings.discovery.max_targets
        if steps > traps.MOST_STEPS:
            return problems.endless(address, session.now)
        combinations = sum(await session.column(int, "count_combinations", filters=filters)) if filters else 0
        if combinations >= traps.MOST_COMBINATIONS:
            return problems.too_many_filters(address, session.now)
        # As many again may wait, so that the crawl goes on as soon as the limit is raised.
        is_full = self.crawl.known >= 2 * traps.room_for(steps, most)
        return problems.out_of_room(address, most, session.now) if is_full else None

    async def move(self, links: Sequence[Link], to: LinkState | None) -> None:
        """With None, the links are forgotten. A page that loses its link stays for as long as crawlers ask for it."""
        session = self.session
        self.crawl.followed += sum((to in _ADMITTED) - (link.state in _ADMITTED) for link in links)
        if to:
            await session.sql.each("move_link", [{"id": link.id, "state": to} for link in links])
        else:
            await session.sql.each("delete_link", [{"id": link.id} for link in links])
            self.crawl.known -= len(links)
        for page in await session.existing(one.id for one in links if one.state in _ADMITTED and to not in _ADMITTED):
            if page.target and page.target.linked:
                session.put(page.with_target(linked=False, wanted_at=session.now))

    async def prune(self) -> int:
        """Lets go of a batch of the links that have lapsed, or that a lowered limit has no room for."""
        session, crawl = self.session, self.crawl
        before = session.now - 2 * state.render_gap(self.router)
        await self.move(lapsed := await session.fetch(Link, "lapsed_links", before=before, limit=BATCH), None)
        crawl.problems = [
            one
            for one in crawl.problems
            if not one.is_limit or (one.at > before and not self.is_disallowed(one.example))
        ]
        if (excess := crawl.followed - self.router.settings.discovery.max_targets) > 0:
            await self.move(await session.fetch(Link, "furthest_links", limit=min(excess, BATCH)), "waiting")
        return len(lapsed)

    async def apply_robots(self, after: str) -> str | None:
        """Holds a batch of links against a robots.txt that has changed. Returns where it ended."""
        links = await self.session.fetch(Link, "links_after", after=after, limit=BATCH)
        changed = [link for link in links if self.is_disallowed(link.key) != (link.state == "disallowed")]
        await self.move([link for link in changed if link.state == "disallowed"], "waiting")
        await self.move([link for link in changed if link.state != "disallowed"], "disallowed")
        return links[-1].id if links else None
