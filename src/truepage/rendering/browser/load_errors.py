"""Collects what went wrong while a page loaded, as evidence for the decision whether to keep the render."""

import re
from dataclasses import replace
from typing import TypedDict, Unpack
from urllib.parse import urlsplit

from truepage.extract.content import checksum
from truepage.model import urls
from truepage.model.copy import GONE
from truepage.origin.client import is_an_outage, retry_after
from truepage.rendering.browser import blocking
from truepage.rendering.browser.devtools import Json
from truepage.rendering.browser.interception import lower_case
from truepage.rendering.browser.proxy import ConnectFailure
from truepage.rendering.browser.render_request import RenderRequest
from truepage.rendering.browser.traffic import DATA, PageRequest
from truepage.rendering.snapshot import LoadError, LoadErrorKind, MissedRequest, RefusedRequest, Snapshot

_UNCAUGHT = re.compile(r"^Uncaught (\(in promise\) )?")
_VARYING = re.compile(r"\?\S*|\b[\w-]*\d[\w-]*")
_STATUS = re.compile(r"answered (\d+)")
_MOST_LISTED = 50


class _Details(TypedDict, total=False):
    is_aside: bool
    is_private: bool
    refused: RefusedRequest | None


class LoadErrors:
    def __init__(self, render_request: RenderRequest) -> None:
        self._settings = render_request.settings
        self._redact = render_request.redact
        self._errors: dict[object, LoadError] = {}
        self._missed: dict[str, MissedRequest] = {}
        self._subject_missing: set[int] = set()
        self.subject_found = False
        self.subject_failed = False
        self._strained = False
        self._throttled = False
        self._retry_after: float | None = None

    @property
    def had_an_outage(self) -> bool:
        return any(error.kind in ("outage", "error") for error in self._errors.values())

    @property
    def kinds(self) -> list[LoadErrorKind]:
        """The kind of each error so far, in their order."""
        return [error.kind for error in self._errors.values()]

    def answered(self, request: PageRequest, response: Json) -> None:
        code = response["status"]
        if (code == 429 or code >= 500) and request.kind not in ("Image", "Font") and self._is_own(request.url):
            self._strained = True
            if code in (429, 503):
                self._throttled = True
                if (wait := retry_after(lower_case(response["headers"]).get("retry-after"))) is not None:
                    self._retry_after = max(wait, self._retry_after or 0)
        if code in GONE and request.kind in DATA:
            # Whether that is a failure depends on what was asked for, which `DataReplies` knows.
            self.missed(request.url, f"answered {code}", blocked=False)
        elif code >= 400:
            self.refused(request, code)
        elif request.kind == "Script" and response["mimeType"] == "text/html":
            self.failed(request, "answered with HTML", "refusal")

    def failed(
        self, request: PageRequest, why: str, kind: LoadErrorKind = "outage", **details: Unpack[_Details]
    ) -> None:
        self.missed(request.url, why, blocked=kind == "blocked")
        if request.essential and request.kind in ("Script", *DATA):
            what = "script" if request.kind == "Script" else "data request"
            self.note(kind, f"{what} {request.url}: {why}", (request.url, why), **details)

    def refused(self, request: PageRequest, status: int) -> None:
        refusal = RefusedRequest(status, self._redact(urlsplit(request.url).path)) if request.kind in DATA else None
        self.failed(request, f"answered {status}", "outage" if is_an_outage(status) else "refusal", refused=refusal)

    def not_connected(self, request: PageRequest, failure: ConnectFailure) -> None:
        self.failed(request, failure.why, _kind_of(failure), is_private=failure.is_private)

    def socket_failed(self, url: str, failure: ConnectFailure) -> None:
        self.missed(url, failure.why, blocked=failure.is_private)
        self.note(_kind_of(failure), f"socket {url}: {failure.why}", url, is_private=failure.is_private)

    def timed_out(self, request: PageRequest, *, is_aside: bool) -> None:
        self.failed(request, "never finished" if request.answered else "never answered", is_aside=is_aside)

    def cut_short(self, request: PageRequest) -> None:
        if request.essential:
            self.note("outage", f"data request {request.url}: not waited for, after many like it", request.url)

    @property
    def missing_subjects(self) -> int:
        return len(self._subject_missing)

    def subject_missing(self, request: PageRequest) -> None:
        self._subject_missing.add(_id_of(f"missing {request.url}"))

    def missed(self, url: str, why: str, *, blocked: bool) -> None:
        if len(self._missed) < _MOST_LISTED:
            self._missed.setdefault(url, MissedRequest(self._redact(url), self._redact(why), blocked))

    def thrown(self, details: Json) -> None:
        thrown = details.get("exception", {})
        text = str(thrown.get("description") or thrown.get("value") or details["text"]).partition("\n")[0]
        if not blocking.follows_from_blocking(text):
            self.note("exception", f"uncaught {_UNCAUGHT.sub('', text)}", details["exceptionId"])

    def logged(self, arguments: list[Json]) -> None:
        """React, Vue and Angular catch what a component throws, and give it to `console.error`."""
        for argument in arguments:
            text = argument.get("description", "").partition("\n")[0]
            if argument.get("subtype") == "error" and not blocking.follows_from_blocking(text):
                self.note("logged", f"logged {text}", text)

    def handled(self, exception: int) -> None:
        """Forgets a rejected promise that was given its handler late."""
        self._errors.pop(exception, None)

    def note(self, kind: LoadErrorKind, text: str, about: object, **details: Unpack[_Details]) -> None:
        if len(self._errors) < _MOST_LISTED:
            text = self._redact(text)
            self._errors.setdefault(about, LoadError(kind, text, _id_of(text), **details))

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        return replace(
            snapshot,
            load_errors=tuple(dict.fromkeys(self._errors.values())),
            subject_missing=tuple(sorted(self._subject_missing))[:_MOST_LISTED],
            subject_found=self.subject_found,
            subject_failed=self.subject_failed,
            missed=tuple(self._missed.values()),
            strained=self._strained,
            throttled=self._throttled,
            retry_after=self._retry_after,
        )

    def _is_own(self, url: str) -> bool:
        """Whether the URL is the site's, as is that of an API in `origin.hosts`."""
        parsed, settings = urls.parse(url), self._settings
        return parsed is not None and (parsed.origin in settings.sites or parsed.origin in settings.origin.hosts)


def _kind_of(failure: ConnectFailure) -> LoadErrorKind:
    return "blocked" if failure.is_private else "outage"


def _id_of(text: str) -> int:
    """Queries, ids and times differ from one render to the next, so they are left out. A status is not."""
    return checksum(f"{_VARYING.sub('', text[:1000])} {_STATUS.findall(text)}")
