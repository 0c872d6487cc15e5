"""Waits for a socket's or an event stream's opening exchange, and for the answers to what the page sends on it.

These waits are short, since the page may be complete without them. One that lacks content gets more `patience`.
"""

from dataclasses import dataclass, field

from truepage.rendering.browser.traffic import REPEAT_LIMIT, REQUEST_LIMIT, Traffic, without_numbers

CONNECT_LIMIT = 1.0
GREETING_LIMIT = 0.5
REPLY_LIMIT = 1.0
_COMPARED = 200


@dataclass
class _Socket:
    url: str
    began: float
    answer_due: float = 0
    has_spoken: bool = False
    kinds_sent: set[str] = field(default_factory=set)


class Sockets:
    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self.open: dict[str, _Socket] = {}
        self._first_opened: dict[str, float] = {}
        self.failed: list[str] = []
        """The URLs of those that closed before anything came."""

    def created(self, name: str, url: str, now: float) -> None:
        # A socket that connects again and again would otherwise hold the page for ever.
        began = self._first_opened.setdefault(without_numbers(url.partition("?")[0]), now)
        self._wait(name, self.open.setdefault(name, _Socket(url, began)), now, CONNECT_LIMIT)

    def connected(self, name: str, now: float) -> None:
        if socket := self.open.get(name):
            self._wait(name, socket, now, GREETING_LIMIT)

    def sent(self, name: str, message: str, now: float) -> None:
        if not (socket := self.open.get(name)):
            return
        kind = without_numbers(message[:_COMPARED])
        is_heartbeat = kind in socket.kinds_sent and now > socket.began + REPEAT_LIMIT / 2
        if not is_heartbeat:
            socket.kinds_sent.add(kind)
            self._wait(name, socket, now, REPLY_LIMIT)

    def received(self, name: str, now: float) -> None:
        """No message ends the wait for an answer: a protocol may send several for one request, or for another."""
        if not (socket := self.open.get(name)):
            return
        if not socket.has_spoken:  # The first message is often only a greeting.
            socket.has_spoken = True
            self._wait(name, socket, now, GREETING_LIMIT)
        elif not socket.kinds_sent:
            self._traffic.arrived(name)

    def closed(self, name: str) -> None:
        if socket := self.open.pop(name, None):
            self._traffic.arrived(name)
            if not socket.has_spoken:
                self.failed.append(socket.url)

    def _wait(self, name: str, socket: _Socket, now: float, seconds: float) -> None:
        if now < socket.began + (REPEAT_LIMIT if socket.url in self.failed else REQUEST_LIMIT):
            socket.answer_due = max(socket.answer_due, now + seconds if socket.kinds_sent else 0)
            self._traffic.expect(name, max(socket.answer_due, now + seconds))
