"""Fits the user's settings to one run over one site."""

import re
from pathlib import Path

from truepage.config.reading import Document, Source, merged
from truepage.config.settings import Settings
from truepage.model import urls
from truepage.whole_site.addresses import Addresses, is_loopback
from truepage.whole_site.renders import ROOT_PATHS

_DEFAULTS: Document = {"discovery": {"maxTargets": 5000}}
_RENDERS_FORMAT = 3
"""Raise this when `SavedRender` gains a field, so that pages which were kept without it are rendered again."""
_ON_LOOPBACK = 1000
"""A server on this machine has no visitors to slow down, so it gets this many checks a second."""


def for_one_run(file: Path | None, addresses: Addresses, folder_at: str | None = None) -> Settings:
    """`folder_at` is the host and port of the server that stands in for the site, if there is one."""
    written = Source(file, {"sites": [addresses.site]}).read()
    given = written.settings
    changes: Document = {
        "devices": given.devices[:1],
        "sitemaps": [*(given.sitemaps if not folder_at else ()), f"{addresses.home}sitemap.xml"],
        "discovery": {"followLinks": True},
        # A rule speaks only for some of a page's facts, and a file must be right as a whole.
        "changeProbe": {"rules": [], "dryRun": False},
        "indexNow": {"key": None},
    }
    if folder_at:
        changes["origin"] = {"hosts": {addresses.site: {"connectTo": folder_at}}}
    chose_a_rate = "rate_per_second" in given.change_probe.model_fields_set
    fast = [addresses.site] * bool(folder_at) if chose_a_rate else [addresses.site, *given.render.allow_private]
    # `connectTo` can lead a local name to any server.
    fast = [one for one in fast if is_loopback(one) and one not in given.origin.hosts]
    changes["changeProbe"]["hostRates"] = dict.fromkeys(fast, _ON_LOOPBACK) | given.change_probe.host_rates
    if addresses.path != "/":
        ours = [f"{re.escape(addresses.path[:-1])}(/|$)", *(f"{re.escape(path)}$" for path in ROOT_PATHS)]
        outside = {"label": "outside-the-export", "pathPattern": f"^(?!{'|'.join(ours)})", "mode": "passthrough"}
        changes["ingress"] = {"routes": [outside, *written.document.get("ingress", {}).get("routes", ())]}
    return Settings.model_validate(merged(merged(_DEFAULTS, written.document), changes))


def fingerprint(settings: Settings, addresses: Addresses) -> str:
    """It changes with the settings that can change a page although none of its inputs does."""
    routes = [(route.path_pattern.pattern, route.locale, route.timezone) for route in settings.ingress.routes]
    cookies = [settings.render.cookies, *(route.cookies or {} for route in settings.ingress.routes)]
    sent = [*cookies, *(host.headers for host in settings.origin.hosts.values())]
    values = [{name: value.get_secret_value() for name, value in one.items()} for one in sent]
    render = settings.render.model_dump(include={"locale", "timezone", "wait_for", "block", "allow_private"})
    return urls.digest(repr((_RENDERS_FORMAT, addresses, settings.devices, routes, values, render)))
