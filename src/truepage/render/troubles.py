"""What went wrong while a page loaded, as evidence for whoever decides whether to accept it."""

import re
from dataclasses import replace

from truepage.core import urls
from truepage.core.rendered import MissedRequest, Snapshot
from truepage.origin.client import retry_after
from truepage.render import blocking, status
from truepage.render.devtools import Json
from truepage.render.interception import lower_case
from truepage.render.job import Job
from truepage.render.traffic import DATA, Request

_UNCAUGHT = re.compile(r"^Uncaught (\(in promise\) )?")
_MOST_LISTED = 50


class Troubles:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._troubles: dict[object, str] = {}
        self._missed: dict[str, MissedRequest] = {}
        self._strained = False
        self._throttled = False
        self._retry_after: float | None = None

    def answered(self, request: Request, response: Json) -> None:
        code = response["status"]
        if (code == 429 or code >= 500) and request.kind not in ("Image", "Font") and self._is_own(request.url):
            self._strained = True
            if code in (429, 503):
                self._throttled = True
                if (wait := retry_after(lower_case(response["headers"]).get("retry-after"))) is not None:
                    self._retry_after = max(wait, self._retry_after or 0)
        if code >= 400:
            # A data request's 404 is an answer, such as "this product has no reviews".
            self.failed(request, f"answered {code}", harmless=request.kind in DATA and not status.is_failure(code))
        elif request.kind == "Script" and response["mimeType"] == "text/html":
            self.failed(request, "answered with HTML")

    def failed(self, request: Request, why: str, *, harmless: bool = False) -> None:
        self.missed(request.url, why, blocked=False)
        if request.essential and not harmless and request.kind in ("Script", *DATA):
            what = "script" if request.kind == "Script" else "data request"
            self.note(f"{what} {request.url}: {why}", request.url)

    def cut_short(self, request: Request) -> None:
        if request.essential:
            self.note(f"data request {request.url}: not waited for, after many like it", request.url)

    def missed(self, url: str, why: str, *, blocked: bool) -> None:
        if len(self._missed) < _MOST_LISTED:
            self._missed.setdefault(url, MissedRequest(self._job.redact(url), self._job.redact(why), blocked))

    def thrown(self, details: Json) -> None:
        thrown = details.get("exception", {})
        text = str(thrown.get("description") or thrown.get("value") or details["text"]).partition("\n")[0]
        if not blocking.follows_from_blocking(text):
            self.note(f"uncaught {_UNCAUGHT.sub('', text)}", details["exceptionId"])

    def handled(self, exception: int) -> None:
        """A rejected promise was given its handler late."""
        self._troubles.pop(exception, None)

    def note(self, trouble: str, about: object) -> None:
        if len(self._troubles) < _MOST_LISTED:
            self._troubles.setdefault(about, self._job.redact(trouble))

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        return replace(
            snapshot,
            troubles=tuple(dict.fromkeys(self._troubles.values())),
            missed=tuple(self._missed.values()),
            strained=self._strained,
            throttled=self._throttled,
            retry_after=self._retry_after,
        )

    def _is_own(self, url: str) -> bool:
        """An API that is named in `origin.hosts` is the site's too."""
        parsed, settings = urls.parse(url), self._job.settings
        return parsed is not None and (parsed.origin in settings.sites or parsed.origin in settings.origin.hosts)
