"""A `RenderRequest` holds what one render is asked to do."""

import re
from dataclasses import dataclass, replace

from truepage.config.settings import Settings
from truepage.config.values import Device
from truepage.model.routes import Address, Router
from truepage.origin.redaction import Redactor
from truepage.rendering.snapshot import Snapshot

_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_READING_TIME = 1.0
_SHORTEST_SECRET = 4
_LONGEST_MESSAGE = 500


@dataclass(frozen=True)
class RenderRequest:
    router: Router
    address: Address
    device: Device
    screenshot: bool
    started: float
    deadline: float
    """This and `started` are on the event loop's clock."""
    may_skip: bool = True
    """Whether the page's clock may be run ahead, where that is safe."""

    @property
    def settings(self) -> Settings:
        return self.router.settings

    @property
    def read_by(self) -> float:
        """Waiting ends a little before the deadline, so that a page which never becomes idle can still be read."""
        return self.deadline - min(_READING_TIME, self.settings.render.timeout / 5)

    @property
    def selectors(self) -> list[str]:
        """The selectors of `render.waitFor` that apply to this page and device."""
        return [
            wanted.selector
            for wanted in self.settings.render.wait_for
            if (wanted.path_pattern is None or wanted.path_pattern.search(self.address.path))
            and (wanted.devices is None or self.device in wanted.devices)
        ]

    def without_secrets(self, snapshot: Snapshot) -> Snapshot:
        """Makes a snapshot fit to serve: the site or an API may have echoed the headers that we sent."""
        redactor = Redactor.of(self.settings)
        headers = tuple((name, redactor.text(value)) for name, value in snapshot.headers)
        return replace(snapshot, html=snapshot.html and redactor.text(snapshot.html), headers=headers)

    def redact(self, text: str) -> str:
        """Makes words that came from a page fit to log: it may have put a cookie in a URL or an exception."""
        origin = self.settings.origin
        headers = [origin.bypass.value, *(value for host in origin.hosts.values() for value in host.headers.values())]
        secrets = [*self.address.route.cookies.values(), *(value.get_secret_value() for value in headers if value)]
        text = Redactor.of(self.settings).text(text)
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        line = " ".join(text[: 4 * _LONGEST_MESSAGE].split())
        return _CREDENTIALS.sub("", line)[:_LONGEST_MESSAGE].encode(errors="replace").decode().replace("\0", "")
