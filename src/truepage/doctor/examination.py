"""The checks of `truepage doctor`, in the order in which their faults should be mended."""

from truepage.config.settings import Settings
from truepage.doctor import edge, rendering, site
from truepage.doctor.findings import Finding
from truepage.doctor.outside import ask
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.model.urls import Url


async def examine(url: Url, settings: Settings, service: str, *, sites_known: bool) -> list[Finding]:
    """`service` is the crawler port, which is asked only to tell why a reply did not come from it."""
    findings = [edge.in_sites(url, settings)] if sites_known else []
    public = str(replace(url, hashbang=""))
    reply = await ask(public)
    if isinstance(reply, str):
        fix = "Check the URL, and that the site is up and can be reached from this machine."
        return [*findings, Finding("edge", "fault", f"{public} can't be reached: {reply}", fix)]
    findings.append(await edge.routed(url, reply, settings, service))
    if reply.detail is not None:
        findings += [await edge.ai_crawlers(public), await edge.steps_aside(public), await site.invented_url(url)]
    router = Router(settings)
    if isinstance(address := router.locate(str(url)), Address) and not address.route.passthrough:
        findings += await rendering.rendered(router, address)
    return findings + await site.robots(url, settings)
