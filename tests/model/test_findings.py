import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rig import SITE, router_for

import truepage
from truepage.model import schedule
from truepage.model.copy import Copy
from truepage.model.findings import Alive, Cleared, Confirmed, Retracted, Suspect, Wrong, apply
from truepage.model.job import Urgency
from truepage.model.page import Page
from truepage.model.structs import replace

READ_AT, NOW, DUE_AT = 100, 200, 1000
DEVICES = ("desktop", "mobile")


def stored(kind="render"):
    address = router_for().locate(f"{SITE}/p")
    page = Page(address.id, address.key, copies=dict.fromkeys(DEVICES, Copy(kind, 200, "", "body", READ_AT)))
    return page.targeted(address, DEVICES, 0, DUE_AT)


def after(*findings, page=None):
    page, kinds = page or stored(), []
    for finding in findings:
        page, events = apply(page, finding, NOW)
        kinds += [event.kind for event in events]
    return page, kinds


def state(page, device="desktop"):
    copy, job = page.copies.get(device), page.job(device)
    return "none" if not copy else "wrong" if copy.is_wrong else copy.right_at, job.due_at <= NOW and job.urgency


BLAMED = Wrong(at=150, blamed=("a",))


@pytest.mark.parametrize(
    ("findings", "copy", "queued", "events"),
    [
        ([Confirmed(at=150)], 150, False, []),
        ([Confirmed(at=150), Confirmed(at=120)], 150, False, []),
        ([Confirmed(at=150, verifies=True, invalidated_at=120)], 150, False, ["verified"]),
        ([Confirmed(at=150, verifies=True, invalidated_at=160)], 150, False, []),
        ([Suspect(reason="gone")], READ_AT, Urgency.ASKED, ["gone"]),
        ([Wrong()], "wrong", Urgency.WRONG, ["trigger"]),
        ([Wrong(fields=("price",))], "wrong", Urgency.WRONG, ["trigger"]),
        ([Wrong(fields=("price",), action="count")], READ_AT, False, []),
        ([Wrong(action="withhold")], "wrong", False, ["trigger"]),
        ([Wrong(devices=["mobile"])], READ_AT, False, ["trigger"]),
        ([Wrong(), Confirmed(at=150)], "wrong", Urgency.WRONG, ["trigger"]),
        ([BLAMED, BLAMED], "wrong", Urgency.WRONG, ["trigger"]),
        ([BLAMED, Retracted(fields={"a"}, interval=DUE_AT)], READ_AT, False, ["trigger", "pardon"]),
        ([BLAMED, Wrong(blamed=("b",)), Retracted(fields={"a"}, interval=DUE_AT)], "wrong", Urgency.WRONG, ["trigger"]),
        ([Wrong(), BLAMED, Retracted(fields={"a"}, interval=DUE_AT)], "wrong", Urgency.WRONG, ["trigger"]),
        ([Suspect(), BLAMED, Retracted(fields={"a"}, interval=DUE_AT)], READ_AT, Urgency.WRONG, ["trigger", "pardon"]),
        ([Cleared(at=150)], "none", Urgency.ROUTINE, ["cleared"]),
        ([Alive(at=150)], READ_AT, False, []),
    ],
)
def test_what_each_finding_does(findings, copy, queued, events):
    page, kinds = after(*findings)
    others = [kind for kind in kinds if kind != "served-wrong"]
    assert (state(page)[0], state(page)[1] is queued, others) == (copy, True, events)
    assert ("served-wrong" in kinds) == any(isinstance(finding, Wrong) for finding in findings)


def test_a_confirmation_clears_only_the_serves_that_came_before_its_answer():
    def served(page, times, at):
        copy = page.copies["desktop"]
        tally = replace(copy.tally, serves=copy.tally.serves + times, served_at=at)
        return page.with_copy("desktop", replace(copy, tally=tally))

    page, _ = after(Confirmed(at=110), page=served(stored(), 100, 120))
    page, _ = after(Confirmed(at=130), page=served(page, 7, 140))
    counted = [apply(page, wrong, NOW)[1][0].serves for wrong in (Wrong(fields=("price",)), Wrong())]
    assert counted == [7, 107]


def test_a_page_that_is_back_ends_its_404_unless_that_was_confirmed_later():
    page, kinds = after(Alive(at=150, devices=["desktop"]), page=stored("negative"))
    assert (list(page.copies), kinds) == (["mobile"], ["served-wrong", "alive"])
    assert after(Confirmed(at=160), Alive(at=150), page=stored("negative"))[0].copies.keys() == set(DEVICES)


def test_a_wrong_copy_voids_the_render_under_way():
    page, _ = after(Wrong(), page=schedule.lease(stored(), "desktop", "node", 150, 60))
    assert page.target.lease.at <= page.job("desktop").triggered_at


def findings(at):
    shared = {"at": at, "devices": st.sampled_from([None, ["desktop"], ["mobile"]])}
    return st.one_of(
        st.builds(Confirmed, verifies=st.booleans(), **shared),
        st.builds(Suspect, **shared),
        st.builds(Wrong, fields=st.just(("price",)), blamed=st.sampled_from([(), ("a",)]), **shared),
        st.builds(Alive, **shared),
        st.builds(Cleared, **shared),
    )


@given(findings(st.floats(0, READ_AT, exclude_max=True)), st.sampled_from(["render", "raw", "negative"]))
def test_a_finding_says_nothing_about_a_later_copy(finding, kind):
    assert after(finding, page=stored(kind)) == (stored(kind), [])


@given(st.lists(findings(st.floats(0, NOW))))
def test_no_other_finding_brings_a_wrong_copy_back(later):
    page, _ = after(Wrong(), *later, Retracted(fields={"a"}, interval=DUE_AT))
    assert all(copy.is_wrong for copy in page.copies.values())


def test_nothing_but_apply_marks_or_confirms_a_copy():
    source = Path(truepage.__file__).parent
    writers = {
        str(path.relative_to(source))
        for path in source.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and (getattr(node.func, "id", None) == "Trust" or any(word.arg == "trust" for word in node.keywords))
    }
    # The others only define it, or read it from a row.
    assert writers == {
        "model/findings.py",
        "model/copy.py",
        "db/rows.py",
        "db/mapping.py",
        "db/lookups.py",
        "admin/coverage.py",
    }
