"""Turns what a render fetched into inputs with their answers, and says why the page can't be confirmed, if so."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from truepage.checking.inputs import answers, requests
from truepage.checking.inputs.answers import ASSETS, STATUS, Answer, Value
from truepage.checking.inputs.replies import Subject
from truepage.checking.inputs.requests import LARGEST_REQUEST, Fetched, Request, described
from truepage.checking.inputs.shown import Shown
from truepage.config.values import Device
from truepage.model import urls
from truepage.model.copy import KEPT_HEADERS
from truepage.model.routes import Address, Router
from truepage.model.structs import replace
from truepage.origin.redaction import secret_mask

MOST_INPUTS = 100
_PIECES = re.compile(r'[^"\\\x00-\x1f\ufffd<>{}\[\]]+')
_MOST_PIECES = 2000
_SCRIPT_FILE = re.compile(r"^[^?]*\.(?:m?js|css)(?:\?(?!.*\b(?:event|action)=)|$)")
_ACKNOWLEDGEMENT = re.compile(
    r'(?:[\s{},]|"(?:ok|success|status|result|message)":\s*(?=true|1\b|200|"(?:ok|success)")|"id":\s*"?[\w-]+"?'
    r'|"?\b(?:ok|success|true|null|200|1)\b"?)*+',
    re.IGNORECASE,
)


class Captured(NamedTuple):
    id: str
    request: Request
    label: str
    """The name of its endpoint."""
    answer: Answer
    own: bool
    """The request names the page, by its id or slug."""


class Capture(NamedTuple):
    inputs: list[Captured]
    unchecked: str | None
    shown: Shown


def capture(
    fetched: Sequence[Fetched], router: Router, address: Address, device: Device, shown: Shown, read_at: float = 0
) -> Capture:
    mask, subject = secret_mask(router.settings, address.route), Subject(address.key)
    inputs: dict[str, Captured] = {}
    unasked: list[tuple[str, Fetched]] = []
    reasons = []
    for one in fetched:
        request = requests.request_for("data" if one.kind == "stream" else one.kind, one.request, address, device)
        if one.kind == "asset":
            request = replace(request, url=answers.unstamped(request.url, read_at))
        is_left_out = urls.matches_any(router.settings.change_probe.inputs.exclude, request.url)
        if one.kind == "asset" and (is_left_out or requests.is_hashed(request.url, dict(one.headers))):
            continue
        # A script tag may stand for a call, such as `/count.php?id=5`.
        if one.kind == "asset" and not (_SCRIPT_FILE.search(request.url) or requests.may_repeat(one.request)):
            continue
        if why := _why_not_asked(one, request, address, mask, is_left_out=is_left_out):
            name = f"{described(replace(request, url=mask(request.url)))}, which {why}"
            unasked.append((name, one))
            # A flag or an empty list shows in no words of its own, so a request that may well be a read counts as one.
            if (
                one.kind == "data"
                and not is_left_out
                and _has_data(one)
                and not requests.is_plainly_a_write(one.request)
            ):
                reasons.append(f"it may show something from {name}")
        elif answer := _answer(one, mask, read_at):
            own = one.kind == "document" or subject.is_named_by(request.url, request.body or "")
            label, name = requests.endpoint_label(request, address), requests.id_of(request)
            inputs[name] = Captured(name, request, label, answer, own and one.kind != "asset")
        else:
            reasons.append(f"the reply to {described(request)} was too large or too slow to keep, or never came")
    document = next((one for one in inputs.values() if one.request.kind == "document"), None)
    if len(inputs) > MOST_INPUTS:
        reasons.insert(0, f"it makes more than {MOST_INPUTS} requests")
        inputs = {document.id: document} if document else {}
    known = {value for one in inputs.values() for value in one.answer.values.values()}
    reasons += [f"it may show something from {name}" for name, one in unasked if _may_supply(one, known, shown)]
    if document:
        build = replace(document.request, kind="build")
        name = requests.id_of(build, str(document.answer.values.get(ASSETS)))
        inputs[name] = Captured(
            name, build, requests.endpoint_label(build, address), answers.of_build(document.answer), False
        )
    else:
        reasons.append("its document can't be asked for again")
    return Capture(list(inputs.values()), next(iter(reasons), None), shown)


def _why_not_asked(
    one: Fetched, request: Request, address: Address, mask: Callable[[str], str], *, is_left_out: bool
) -> str | None:
    if one.kind == "stream":
        return "is a stream"
    if is_left_out:
        return "is in changeProbe.inputs.exclude"
    if one.kind == "data" and not (
        requests.may_repeat(one.request, address.path) and (request.method == "GET" or _has_data(one))
    ):
        return "may be a write"
    sent = " ".join([request.url, request.body or "", *(f"{name}: {value}" for name, value in request.headers.items())])
    if mask(sent) != sent:
        return "holds one of your secrets"
    return "is too large or not text" if len(sent) > LARGEST_REQUEST or "\ufffd" in sent or "\0" in sent else None


def _answer(one: Fetched, mask: Callable[[str], str], read_at: float) -> Answer | None:
    if one.kind == "asset":
        answer = answers.of_asset(one.status, one.reply, dict(one.headers))
        return answer if one.status != 200 or len(answer.values) > 1 else None
    if one.reply is None and one.status == 200:
        return None
    with suppress(answers.TooLarge):
        if one.kind == "data":
            return answers.of_data(one.status, mask(one.reply or ""))
        headers = [(name, mask(value)) for kept in KEPT_HEADERS for name, value in one.headers if name == kept]
        return answers.of_document(one.status, headers, mask(one.reply or ""), one.request.url, read_at)
    return None


def _has_data(one: Fetched) -> bool:
    """Whether the reply is more than an acknowledgement."""
    if one.reply is None or one.status >= 300:
        return one.status == 200 or requests.is_graphql(one.request)
    return one.status == 200 and not _ACKNOWLEDGEMENT.fullmatch(one.reply[:200])


def _may_supply(one: Fetched, known: set[Value], shown: Shown) -> bool:
    """Whether the page shows something of this reply that no input has."""
    if one.reply is None or one.kind == "document":
        return one.status == 200
    values: list[Value] = [piece.strip(" :,") for piece in _PIECES.findall(one.reply)]
    with suppress(answers.TooLarge):
        if answers.BYTES not in (parsed := answers.of_data(200, one.reply).values):
            values = [value for path, value in parsed.items() if path != STATUS]
    distinct = dict.fromkeys(value for value in values if value not in known and value not in (0, 1, "0", "1"))
    telling = [value for value in distinct if not isinstance(value, str) or len(value) > 3 or value[:1].isdigit()]
    return len(telling) > _MOST_PIECES or any(map(shown.shows, telling))
