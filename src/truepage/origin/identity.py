"""Who we say we are to a site."""

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.core.routes import Rules
from truepage.middleware import stranger

_ENGINE = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0"
_PLATFORMS: dict[Device, str] = {
    "desktop": f"Mozilla/5.0 (X11; Linux x86_64) {_ENGINE} Safari/537.36",
    "mobile": f"Mozilla/5.0 (Linux; Android 10; K) {_ENGINE} Mobile Safari/537.36",
}

CHECK_HEADERS = {"Cache-Control": "no-cache", "X-Truepage-Check": "1"}
"""Sent when truepage asks whether something has changed, so that caches step aside and logs can tell."""


def user_agent(device: Device, chrome_version: int = 156) -> str:
    """Names no crawler, so that the site's edge never sends our own request back to us."""
    return f"{_PLATFORMS[device].format(version=chrome_version)} Prerender (truepage)"


def headers_for(settings: Settings, origin: str, *, secrets: bool = True) -> dict[str, str]:
    """What a request to this origin carries besides its own headers. For an origin that no setting names, nothing."""
    headers = {}
    if secrets and (host := settings.origin.hosts.get(origin)):
        headers = {name: value.get_secret_value() for name, value in host.headers.items()}
    if origin in settings.sites:
        headers["X-Prerender"] = "1"
        configured = {name.lower() for name in headers}
        headers |= {name: value for name, value in stranger.HEADERS.items() if name.lower() not in configured}
        bypass = settings.origin.bypass
        if secrets and bypass.header and bypass.value:
            headers[bypass.header] = bypass.value.get_secret_value()
    return headers


def page_headers(route: Rules) -> dict[str, str]:
    """Asks for a document as a render would, so that the two are of one language and currency."""
    headers = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Language": route.locale}
    if route.cookies:
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in route.cookies.items())
    return headers
