"""Runs the checks of `truepage doctor`, in the order in which their faults should be mended."""

from truepage.config.settings import Settings
from truepage.doctor import edge, rendering, site
from truepage.doctor.client import fetch
from truepage.doctor.diagnosis import Diagnosis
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
    router = Router(settings)
    if isinstance(address := router.locate(str(url)), Address) and not address.route.passthrough:
        results += await rendering.rendered(router, address)
    return results + await site.robots(url, settings)
