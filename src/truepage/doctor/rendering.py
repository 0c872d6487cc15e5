"""Does the page render, and what did it ask for in vain?"""

from truepage.doctor.findings import Finding
from truepage.errors import UserError
from truepage.extract.reader import read_page
from truepage.model.routes import Address, Router
from truepage.rendering.browser.renderer import ChromiumRenderer
from truepage.rendering.outcome import Failure, Keep, assess, outcome_name
from truepage.rendering.snapshot import Snapshot

_FIXES = {
    "unreachable": "Let this machine reach the site, or name the way there in `origin.hosts`.",
    "timeout": "Raise `render.timeout`, or add what never ends to `render.block`.",
    "crash": "Give the browser more memory, or add the heaviest scripts to `render.block`.",
    "too-large": "Put the URL on a passthrough route.",
    "http-error": "If the site's bot protection stops truepage, let a secret header through and set `origin.bypass`.",
    "incomplete": "Mend the requests or scripts that failed. An API at a private address needs `render.allowPrivate`.",
}


async def rendered(router: Router, address: Address) -> list[Finding]:
    renderer = ChromiumRenderer(router.settings.render.chromium)
    try:
        await renderer.start()
        snapshot = await renderer.render(router, address, router.settings.devices[0])
    except UserError as error:
        return [Finding("render", "fault", "the browser does not start on this machine", str(error))]
    finally:
        await renderer.close()
    page = snapshot if isinstance(snapshot, Snapshot) else None
    reading = read_page(page.html, address.key) if page and page.html else None
    result = assess(snapshot, reading, address, router).outcome
    if isinstance(result, Failure):
        finding = Finding("render", "fault", f"the page does not render: {result.message}", _FIXES[result.cause])
    elif isinstance(result, Keep):
        finding = _drawn(result.summary.text_length)
    else:
        found = f"the page renders, but would not be kept ({outcome_name(result)})"
        finding = Finding("render", "warning", found, "Check the canonical URL of a page that should be indexed.")
    return [finding, *(_missed(page) if page else ())]


def _drawn(characters: int) -> Finding:
    if characters:
        return Finding("render", "ok", f"the page renders, with {characters:,} characters of text")
    fix = "Look at it with `truepage render URL --screenshot FILE`. If it draws late, set `render.waitFor`."
    return Finding("render", "fault", "the page renders with no text", fix)


def _missed(page: Snapshot) -> list[Finding]:
    failed, blocked = (
        tuple(f"{request.url} ({request.why})" for request in page.missed if request.blocked is kind)
        for kind in (False, True)
    )
    findings = []
    if failed:
        fix = "Mend those that the content needs, and add the rest to `render.block`."
        findings.append(Finding("requests", "warning", "requests of the page failed", fix, failed))
    if blocked:
        fix = "If the content needs one, take it out of `render.block`, or add its origin to `render.allowPrivate`."
        findings.append(Finding("requests", "warning", "requests of the page were blocked", fix, blocked))
    return findings
