"""A change that most of a site shares is judged with one page's text, where no other page's could matter."""

import pytest
from support.input_histories import without_audits
from support.rig import DAY

from truepage.checking.inputs import storage
from truepage.checking.inputs.answers import STATUS, Answer
from truepage.checking.inputs.decision import Evidence
from truepage.checking.inputs.lessons import ENOUGH, Lesson, Lessons

VOLATILE = Lessons(paths={"items[].value": Lesson(volatile=True)})
TICKER = Lessons(paths={"items[].value": Lesson(growth=ENOUGH)})


@pytest.mark.parametrize(
    "old, new, lessons, is_wide, expected",
    [
        ("Kettles", "Sale", Lessons(), True, True),
        ("Kettles", "Sale", Lessons(), False, False),
        # It is noise unless the page's record has it.
        ("Kettles", "Sale", VOLATILE, True, False),
        (3, 4, TICKER, True, False),
        # It may be the price of the page's own product.
        (1999, 2199, Lessons(), True, False),
        ("19.99", "21.99", Lessons(), True, False),
        ("€ 19,99", "€ 21,99", Lessons(), True, False),
    ],
)
def test_when_one_page_stands_in_for_the_others(old, new, lessons, is_wide, expected):
    before, after = (Answer({STATUS: 200, "items[id=1].value": value}) for value in (old, new))
    assert storage._outdates_every_page(Evidence(None, lessons, before, after, is_wide), now=0) is expected


def test_a_number_outside_any_list_is_no_products_price():
    before, after = Answer({STATUS: 200, "banner": "Hello", "took": 12}), Answer({STATUS: 200, "banner": "", "took": 9})
    assert storage._outdates_every_page(Evidence(None, Lessons(), before, after, is_wide=True), now=0)


async def test_a_new_banner_outdates_every_page_without_reading_each(rig, monkeypatch):
    history = without_audits(rig, monkeypatch)
    await history.begin()
    history.shop.banner = "Closed on Sunday"
    history.wait(DAY / 2)
    await history.crawl("/", "desktop")
    read, shown_by = [], storage.shown_by
    monkeypatch.setattr(storage, "shown_by", lambda session, copy: read.append(copy) or shown_by(session, copy))
    while await history.watcher.spread_one():
        pass
    others = set(history.shop.paths) - {"/"}
    assert {await history.standing(path) for path in others} == {"outdated"}
    assert 0 < len(read) < len(others) / 2


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
async def test_a_reader_keeps_only_the_last_few_pairs_of_answers(rig, monkeypatch):
    history = without_audits(rig, monkeypatch)
    await history.begin()
    for item in history.shop.items.values():
        item.cents += 5000
    await history.sweep()
    monkeypatch.setattr(storage, "_CHANGES_KEPT", 2)

    async def read_all(session):
        reader, pages = storage.EvidenceReader(session), await session.pages(addresses)
        found = [one for page in pages for one in (await reader.about(page.copies["desktop"])).values()]
        return len({one.input.id for one in found if one.old and one.new}), len(reader._evidence)

    addresses = [history.address(path) for path in history.shop.paths]
    changed, kept = await history.store.read(read_all)
    assert changed > kept == 2
