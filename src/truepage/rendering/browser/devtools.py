"""Speaks the DevTools protocol, which has NUL-terminated JSON messages and a session for each attached target."""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any

import msgspec

Json = dict[str, Any]
Listener = Callable[["DevToolsSession", str, Json], None]


class ProtocolError(Exception):
    """The browser refused a command."""


class Gone(ProtocolError):
    """The target or the whole browser ended before it answered."""


class DevToolsSession:
    def __init__(self, connection: "DevToolsConnection", name: str | None, listener: Listener | None) -> None:
        self.connection = connection
        self.name = name
        self.listener = listener
        self.ended = False
        self._waiting: dict[int, asyncio.Future[Json]] = {}

    def tell(self, method: str, /, **params: object) -> None:
        """Sends a command whose outcome doesn't matter, such as one about a request that may be over."""
        if not self.ended:
            self.connection.send(self.name, method, params)

    def call(self, method: str, /, **params: object) -> asyncio.Future[Json]:
        """Sends at once, so that commands which are awaited together still run in the order written."""
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        if self.ended:
            _fail(reply, Gone("the target has ended"))
        else:
            self._waiting[self.connection.send(self.name, method, params)] = reply
        return reply

    async def run_script(self, method: str, /, **params: object) -> Any:
        """Sends a command that runs JavaScript, and returns the script's value or raises what it threw."""
        reply = await self.call(method, returnByValue=True, **params)
        if "exceptionDetails" in reply:
            raise ProtocolError(reply["result"].get("description", "the page could not be read").partition("\n")[0])
        return reply["result"].get("value")

    async def ask(self, function: str, *arguments: object) -> Any:
        """Calls a function of page/watcher.js in this page or worker."""
        call = f"__truepage.{function}({json.dumps(arguments)[1:-1]})"
        return await self.run_script("Runtime.evaluate", expression=call, awaitPromise=True)

    def receive(self, message: Json) -> None:
        if "id" not in message:
            if self.listener:
                self.listener(self, message["method"], message.get("params", {}))
        elif (reply := self._waiting.pop(message["id"], None)) and not reply.done():
            if "error" in message:
                _fail(reply, ProtocolError(message["error"]["message"]))
            else:
                reply.set_result(message["result"])

    def end(self) -> None:
        self.ended = True
        self.connection.sessions.pop(self.name, None)
        for reply in self._waiting.values():
            if not reply.done():
                _fail(reply, Gone("the target has ended"))
        self._waiting.clear()
        if listener := self.listener:
            self.listener = None
            listener(self, "ended", {})


class DevToolsConnection:
    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._ids = itertools.count(1)
        self._partial: list[bytes] = []
        self.sessions: dict[str | None, DevToolsSession] = {}
        self.root = self.attach(None, None)

    def attach(self, name: str | None, listener: Listener | None) -> DevToolsSession:
        session = self.sessions[name] = DevToolsSession(self, name, listener)
        if name and self.root.ended:
            session.end()
        return session

    def send(self, session: str | None, method: str, params: Json) -> int:
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params}
        self._write(_encode(message | {"sessionId": session} if session else message) + b"\0")
        return number

    def feed(self, data: bytes) -> None:
        *complete, rest = data.split(b"\0")
        if complete:
            complete[0] = b"".join([*self._partial, complete[0]])
            self._partial.clear()
        self._partial.append(rest)
        for text in complete:
            try:
                self._dispatch(_decode(text))
            except Exception as error:
                # One listener's fault must not cost the other tabs their messages.
                asyncio.get_running_loop().call_exception_handler({"message": "DevTools event", "exception": error})

    def end(self) -> None:
        for session in list(self.sessions.values()):
            session.end()

    def _dispatch(self, message: Json) -> None:
        if message.get("method") == "Target.detachedFromTarget":
            if detached := self.sessions.get(message["params"]["sessionId"]):
                detached.end()
        elif session := self.sessions.get(message.get("sessionId")):
            if message.get("method") == "Inspector.targetCrashed":
                session.end()
            else:
                session.receive(message)


def _fail(reply: asyncio.Future[Json], error: ProtocolError) -> None:
    reply.set_exception(error)
    reply.exception()  # Its caller may have gone, which is not worth a line in the log.


# A page's strings may hold lone surrogates, which only the standard library lets through.
def _decode(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text.decode(errors="replace"))


def _encode(message: Json) -> bytes:
    try:
        return msgspec.json.encode(message)
    except UnicodeEncodeError:
        return json.dumps(message).encode()
