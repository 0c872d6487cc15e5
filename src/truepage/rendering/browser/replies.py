"""Reads the JSON replies of a page's data requests, since a 200 may still report an error or a missing thing."""

import asyncio
from functools import partial

from truepage.model.page import GONE
from truepage.rendering.browser import data_replies
from truepage.rendering.browser.data_replies import Subject
from truepage.rendering.browser.devtools import Json, Session
from truepage.rendering.browser.load_errors import LoadErrors
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.traffic import DATA, Request

_MOST_READ = 200
_PATIENCE = 1.0


class Replies:
    def __init__(self, job: RenderRequest, troubles: LoadErrors) -> None:
        self._subject = Subject(job.address.key)
        self._troubles = troubles
        self._posted: dict[str, str] = {}
        self._readable: set[str] = set()
        self._reads: list[asyncio.Future[Json]] = []

    def sent(self, paused: Json) -> None:
        """Only here does the browser show a long body, such as a GraphQL query with its variables."""
        if paused["resourceType"] in DATA and "postData" in paused["request"] and len(self._posted) < _MOST_READ:
            self._posted[paused.get("networkId", "")] = paused["request"]["postData"]

    def answered(self, name: str, request: Request, response: Json) -> None:
        if request.kind not in DATA or not request.essential:
            return
        status, kind = response["status"], response["mimeType"]
        if status in GONE and self._names_the_page(name, request):
            self._troubles.subject_missing(request)
        elif status in GONE:
            self._troubles.failed(request, f"answered {status}", "refusal")
        elif status == 200 and (kind.endswith("json") or kind == "text/plain"):
            self._readable.add(name)
        elif self._names_the_page(name, request):
            self._troubles.subject_found |= status == 200
            self._troubles.subject_failed |= status >= 400

    def finished(self, session: Session, name: str, request: Request) -> None:
        if name in self._readable and len(self._reads) < _MOST_READ:
            self._reads.append(read := session.call("Network.getResponseBody", requestId=name))
            read.add_done_callback(partial(self._read, name, request))

    async def all_read(self) -> None:
        if self._reads:
            await asyncio.wait(self._reads, timeout=_PATIENCE)

    def _read(self, name: str, request: Request, read: asyncio.Future[Json]) -> None:
        # The browser keeps no reply that is larger than its buffer, and such a one is no bare error.
        body = "" if read.cancelled() or read.exception() or read.result()["base64Encoded"] else read.result()["body"]
        error, named = data_replies.error_in(body), self._names_the_page(name, request)
        asked = f"{request.url} {self._posted.get(name, '')}"
        if named and (data_replies.says_not_found(error, body, asked) if error else data_replies.is_null(body)):
            self._troubles.subject_missing(request)
        elif error:
            self._troubles.failed(request, f"answered 200 with the error “{error[:100]}”", "error")
            self._troubles.subject_failed |= named
        else:
            self._troubles.subject_found |= named

    def _names_the_page(self, name: str, request: Request) -> bool:
        return self._subject.is_named_by(request.url, self._posted.get(name, ""))
