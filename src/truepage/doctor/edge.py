"""Checks that the site's edge sends crawlers to truepage, and truepage's own requests to the site."""

from truepage.config.settings import Settings
from truepage.doctor.client import AGENTS, CrawlerReply, fetch
from truepage.doctor.diagnosis import Diagnosis
from truepage.model import urls
from truepage.model.structs import replace
from truepage.model.urls import Url

_RECIPES = "docs/reference/proxies-and-middleware.md"
_LOOP_FIX = f"Have the edge send requests that carry X-Prerender to the site, as the recipes in {_RECIPES} do."


def in_sites(url: Url, settings: Settings) -> Diagnosis:
    if url.origin in settings.sites:
        return Diagnosis("sites", "ok", f"{url.origin} is in `sites`")
    found = f"{url.origin} is not in `sites`, which has {', '.join(settings.sites)}"
    return Diagnosis("sites", "fault", found, _sites_fix(url))


async def routed(url: Url, reply: CrawlerReply, settings: Settings, service: str) -> Diagnosis:
    """`reply` is what Googlebot got from the public URL."""
    if reply.refusal:
        found = f"truepage refuses crawlers with {reply.status} ({reply.refusal})"
        return Diagnosis("edge", "fault", found, _refusal_fix(reply.refusal, url))
    if reply.detail is None:
        found = f"Googlebot's reply ({reply.status}) did not come from truepage"
        return Diagnosis("edge", "fault", found, await _why_not_ours(url, reply, settings, service))
    if reply.status >= 500 or reply.status in (401, 403, 429):
        fix = "Let truepage reach the site: see `origin.bypass` and `origin.hosts`, and run `truepage explain URL`."
        return Diagnosis("edge", "fault", f"Googlebot reaches truepage, but gets {reply.status} ({reply.detail})", fix)
    if reply.detail == "origin":
        fix = "That is right for a passthrough route or `onMiss: origin`. Otherwise `truepage explain URL` says why."
        found = "Googlebot reaches truepage, but gets the site's own reply, unrendered"
        return Diagnosis("edge", "warning", found, fix)
    return Diagnosis("edge", "ok", f"Googlebot is answered by truepage ({reply.status}, {reply.detail})")


async def ai_crawlers(url: str) -> Diagnosis:
    names = [name for name in AGENTS if name != "Googlebot"]
    replies = {name: await fetch(url, name) for name in names}
    passed = {name: reply for name, reply in replies.items() if isinstance(reply, str) or reply.detail is None}
    if not passed:
        return Diagnosis("ai-crawlers", "ok", f"{', '.join(names)} are answered by truepage")
    if all(isinstance(reply, str) or reply.status >= 400 for reply in passed.values()):
        fix = "If you want them to read the site, let them through its bot protection."
        return Diagnosis("ai-crawlers", "warning", f"the site turns away {', '.join(passed)}", fix)
    fix = "Add them to the edge's list of crawlers. They run no JavaScript, so they see an empty page."
    return Diagnosis("ai-crawlers", "fault", f"not sent to truepage: {', '.join(passed)}", fix)


async def loop(url: str) -> Diagnosis:
    reply = await fetch(url, headers={"X-Prerender": "1"})
    if isinstance(reply, str):
        fix = "Have the edge and its bot protection pass such requests to the site: truepage's own carry that header."
        return Diagnosis("loop", "warning", f"a request with X-Prerender gets no reply ({reply})", fix)
    if reply.refusal or reply.detail is not None:
        return Diagnosis("loop", "fault", "a request with X-Prerender is sent back to truepage", _LOOP_FIX)
    return Diagnosis("loop", "ok", "a request with X-Prerender is not sent to truepage")


async def _why_not_ours(url: Url, reply: CrawlerReply, settings: Settings, service: str) -> str:
    if 300 <= reply.status < 400 and (moved := urls.parse(reply.headers.get("location", ""), str(url))):
        return f"The site redirects to {moved}. Check that URL, and have {moved.origin} in `sites`."
    token = settings.ingress.token
    page = f"{service}/{replace(url, hashbang='')}"
    direct = await fetch(page, headers={"X-Prerender-Token": token.get_secret_value()} if token else None)
    if isinstance(direct, str) or not (direct.refusal or direct.detail is not None):
        return (
            f"truepage does not answer at {service} either. Start `truepage serve`, or give its address as --service. "
            f"Then point the edge at it: see {_RECIPES}."
        )
    if direct.refusal:
        return f"truepage at {service} refuses this URL ({direct.refusal}). {_refusal_fix(direct.refusal, url)}"
    if reply.status in (401, 403, 429):
        return "The site's bot protection may have stopped this imitation of Googlebot. Run it from an allowed address."
    return (
        f"truepage answers at {service}, so the edge doesn't ask it, or is refused and falls back. Add a recipe from "
        f"{_RECIPES}; check the address and token in it, and that it asks for {url.origin}, with that scheme."
    )


def _refusal_fix(reason: str, url: Url) -> str:
    if "token" in reason:
        return "Have the edge send the value of `ingress.token` as X-Prerender-Token."
    if reason == "ignored-domain":
        return f"{_sites_fix(url)} If it is there, the edge names another origin, such as http behind a load balancer."
    if reason == "loop":
        return "Have the edge send no X-Prerender header of its own."
    return f"Have the edge ask for /<scheme>://<host><path and query>, as the recipes in {_RECIPES} do."


def _sites_fix(url: Url) -> str:
    return f"Add {url.origin} to `sites`: the scheme, any `www` and the port must all match."
