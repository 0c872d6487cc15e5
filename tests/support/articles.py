"""Pages with no structured data, inside a menu that nothing marks as one."""

from support.troubled_shop import framed
from truepage.rendering.snapshot import LoadError

FAILED = LoadError("error", "data request /graphql: answered 200 with the error “database is down”", 1)
DOWN = LoadError("outage", "data request /graphql: answered 500", 6)
REFUSED = LoadError("refusal", "data request /me: answered 401", 2)
THROWN = LoadError("exception", "uncaught TypeError", 3)
LOGGED = LoadError("logged", "logged TypeError", 4)
BLOCKED = LoadError("blocked", "script /app.js: matches render.block", 5)


def article(n=1, paragraphs=6, head="", **snapshot):
    text = "".join(f"<p>Paragraph {p} of article {n} is about boiling water quietly.</p>" for p in range(paragraphs))
    return framed(f"<h1>Article {n}</h1>{text}", head, **snapshot)


def paths(count):
    return [f"/a/{n}" for n in range(1, count + 1)]


def as_written(path):
    return article(int(path.rpartition("/")[2]))


async def work_off(rig, draw, most=1000):
    """Renders what is due with `draw(path)`, and returns the outcomes."""
    outcomes = []
    while len(outcomes) < most and (rig.wait(0.01) or (job := await rig.claim())):
        outcomes.append(await rig.land(job, draw(job.address.path)))
    return outcomes


async def publish(rig, count):
    await rig.list(*paths(count))
    assert await work_off(rig, as_written) == ["stored"] * count * len(rig.router.settings.devices)
