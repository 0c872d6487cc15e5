"""Runs the checks of `truepage doctor`, in the order in which their faults should be mended."""

from truepage.config.settings import Settings
from truepage.doctor import crawlers_copy, edge, rendering, site
from truepage.doctor.client import CrawlerReply, fetch
from truepage.doctor.diagnosis import Diagnosis
from truepage.doctor.surroundings import surroundings_of
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.model.urls import Url


async def examine(url: Url, settings: Settings, service: str, *, sites_known: bool) -> list[Diagnosis]:
    """`service` is the crawler port, which is asked only to tell why a reply did not come from it."""
    results = [edge.in_sites(url, settings)] if sites_known else []
    public = str(replace(url, hashbang=""))
    reply = await fetch(public)
    if isinstance(reply, str):
        fix = "Check the URL, and that the site is up and can be reached from this machine."
        return [*results, Diagnosis("edge", "fault", f"{public} can't be reached: {reply}", fix)]
    results.append(await edge.routed(url, reply, settings, service))
    if reply.detail is not None:
        results += [await edge.ai_crawlers(public), await edge.loop(public), await site.invented_url(url)]
    return results + await examine_page(url, reply, Router(settings)) + await site.robots(url, settings)


async def examine_page(url: Url, reply: CrawlerReply, router: Router) -> list[Diagnosis]:
    """`reply` is what Googlebot got for the URL without its `#!`, which no request carries."""
    address, crawled = router.locate(str(url)), router.locate(public := str(replace(url, hashbang="")))
    if not (isinstance(address, Address) and isinstance(crawled, Address)):
        return []
    surroundings = await surroundings_of(router, crawled, reply)
    new = None if address.route.passthrough else await rendering.rendered(router, address, surroundings)
    return [
        *(new.diagnoses if new else ()),
        *crawlers_copy.judged(reply, crawled, surroundings, None if url.hashbang else new),
        *await crawlers_copy.style_sheets(reply, public, router.settings),
    ]
