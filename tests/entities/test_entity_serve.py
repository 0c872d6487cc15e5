import pytest
from support.rig import DAY, GONE, HOUR, SITE, canonical, html
from support.shop import armed, rule

from truepage.entities import storage as entity_storage
from truepage.invalidation import scopes
from truepage.serving.discovery import admit

KETTLE, URN, JUNK = "/p/1/kettle", "/p/1/urn", "/p/1/junk"


async def outcome(rig, path=JUNK, **options):
    return (await rig.entity_serve(path, **options))[0]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (JUNK, "served"),
        ("/p/1/", "served"),
        ("/p/1", "no-prefix"),
        (f"{JUNK}?size=1", "has-query"),
        (f"{JUNK}#!a", "has-query"),
        (KETTLE, "has-target"),
        ("/p/12/junk", "no-sibling"),
    ],
)
async def test_by_the_url(watched, path, expected):
    assert await outcome(await watched(**armed()), path) == expected


async def test_an_id_at_the_end_of_the_path(watched):
    rig = await watched(0, **armed({"entityPrefix": r"-p(\d+)\.html$"}))
    await rig.list("/p/blue-p7.html")
    await rig.render(canonical("/p/blue-p7.html"))
    assert (await rig.entity_serve("/p/old-p7.html"))[1].key == f"{SITE}/p/blue-p7.html"
    assert await outcome(rig, "/p/blue-p71.html") == "no-sibling"


@pytest.mark.parametrize(
    ("snapshot", "expected"), [(GONE, "has-target"), (canonical(KETTLE), "served"), (canonical(URN), "moved")]
)
async def test_by_the_spellings_own_verdict_with_the_registry_off(watched, snapshot, expected):
    rig = await watched(**armed(entities={"enabled": False}))
    await rig.revalidate(JUNK)
    rig.tick()
    await rig.render(snapshot)
    assert await outcome(rig) == expected
    await rig.check()
    assert await outcome(rig) == ("has-target" if snapshot is GONE else "served")


async def test_by_the_state_of_the_copy(watched):
    rig = await watched(**armed({"interval": "48h"}))
    assert await outcome(rig, device="mobile") == "no-page"
    rig.wait(25 * HOUR)
    assert await outcome(rig) == "unconfirmed"
    await rig.check()
    assert await outcome(rig) == "served"
    await rig.write(scopes.add, rig.router, "product", "", verifiable=True)
    assert await outcome(rig) == "invalidated"
    await rig.check()
    assert await outcome(rig) == "served"
    rig.wait(DAY)
    assert await outcome(rig) == "stale"
    await rig.changed(KETTLE)
    assert await outcome(rig) == "no-page"


async def test_only_agreement_on_the_canonical_confirms_it(watched):
    rig = await watched(
        rules=[rule(fields=[{"slot": "title", "fact": "h1", "compare": "text"}])], **armed({"interval": "48h"})
    )
    rig.wait(25 * HOUR)
    await rig.check()
    assert await outcome(rig) == "unconfirmed"


async def test_through_a_move(watched):
    rig = await watched(**armed())
    rig.products[1].slug = "urn"
    await rig.judge(rig.look(rig.address(KETTLE)))
    assert await outcome(rig) == "moved"
    await rig.render_all()
    found, sibling = await rig.entity_serve(JUNK)
    assert (found, sibling.key) == ("served", SITE + URN)
    rig.configure(**armed(entities={"enabled": False}))
    assert await outcome(rig) == "ambiguous"


async def test_a_copy_whose_canonical_was_since_heard_to_be_old_never_answers(watched):
    rig = await watched(**armed())
    await rig.report(KETTLE, URN, dry_run=True)
    assert (await rig.standing(KETTLE), await outcome(rig)) == ("fresh", "moved")


@pytest.mark.parametrize("snapshot", [html(), canonical(URN)])
async def test_a_copy_that_does_not_name_itself(watched, snapshot):
    rig = await watched(0, **armed(entities={"adopt": {"dryRun": True}}))
    await rig.list(KETTLE)
    await rig.render(snapshot)
    assert await outcome(rig) == "not-self-canonical"


async def test_dry_runs(watched):
    rig = await watched(**armed(ingress={"entityServe": {"dryRun": True}, "entityGate": {"dryRun": True}}))
    gates = [
        await entity_storage.gate(rig.store.look_up, rig.router, rig.address(path))
        for path in (JUNK, "/p/2/a", "/about")
    ]
    assert (await outcome(rig), gates) == ("would-serve", ["would-gate", "passed", None])


async def test_a_variants_page_never_answers_for_the_product(watched):
    rig = await watched(0, **armed())
    await rig.list(f"{KETTLE}?colour=red")
    await rig.render(canonical(f"{KETTLE}?colour=red"))
    assert await outcome(rig) == "not-self-canonical"


async def test_spellings_that_arrive_together_make_one_target(watched):
    rig = await watched(0, **armed())
    admitted = [await rig.write(admit, rig.router, rig.address(path), at_once=False) for path in (KETTLE, JUNK)]
    assert (admitted, (await rig.counts()).targets) == ([None, "gated"], 1)
