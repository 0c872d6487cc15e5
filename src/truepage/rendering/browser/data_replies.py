"""Reads the JSON replies to a page's data requests, since a 200 may still report an error or a missing thing."""

import asyncio
from functools import partial

from truepage.checking.inputs.replies import Subject, error_in, is_null, says_not_found
from truepage.model.copy import GONE
from truepage.rendering.browser.devtools import DevToolsSession, Json
from truepage.rendering.browser.fetch_log import READ_TIMEOUT, FetchLog
from truepage.rendering.browser.load_errors import LoadErrors
from truepage.rendering.browser.traffic import DATA, PageRequest

_MOST_READ = 200


class DataReplies:
    def __init__(self, key: str, errors: LoadErrors, log: FetchLog) -> None:
        self._subject = Subject(key)
        self._errors = errors
        self._log = log
        self._readable: set[str] = set()
        self._reads: list[asyncio.Future[Json]] = []

    def answered(self, name: str, request: PageRequest, response: Json) -> None:
        if request.kind not in DATA or not request.essential:
            return
        status, kind = response["status"], response["mimeType"]
        if status in GONE and self._names_the_page(name, request):
            self._errors.subject_missing(request)
        elif status in GONE:
            self._errors.refused(request, status)
        elif status == 200 and (kind.endswith("json") or kind == "text/plain"):
            self._readable.add(name)
        elif self._names_the_page(name, request):
            self._errors.subject_found |= status == 200
            self._errors.subject_failed |= status >= 400

    def finished(self, session: DevToolsSession, name: str, request: PageRequest) -> None:
        if name in self._readable and len(self._reads) < _MOST_READ:
            self._reads.append(read := self._log.read(session, name))
            read.add_done_callback(partial(self._read, name, request))

    def is_for_the_page(self, request: PageRequest) -> bool:
        """Whether the request asks for the page's own data, by its id or slug."""
        return self._subject.is_named_by(request.url, request.exact)

    async def all_read(self) -> None:
        if self._reads:
            await asyncio.wait(self._reads, timeout=READ_TIMEOUT)

    def _read(self, name: str, request: PageRequest, read: asyncio.Future[Json]) -> None:
        # The browser keeps no reply that is larger than its buffer, but a mere error is never that large.
        body = "" if read.cancelled() or read.exception() or read.result()["base64Encoded"] else read.result()["body"]
        error, named = error_in(body), self._names_the_page(name, request)
        asked = f"{request.url} {self._log.body_of(name)}"
        if named and (says_not_found(error, body, asked) if error else is_null(body)):
            self._errors.subject_missing(request)
        elif error:
            self._errors.failed(request, f"answered 200 with the error “{error[:100]}”", "error")
            self._errors.subject_failed |= named
        else:
            self._errors.subject_found |= named

    def _names_the_page(self, name: str, request: PageRequest) -> bool:
        return self._subject.is_named_by(request.url, self._log.body_of(name))
