"""A change that most of a site shares is judged with one page's text, where no other page's could matter."""

import pytest

from truepage.checking.inputs.answers import STATUS, Answer
from truepage.checking.inputs.decision import Evidence
from truepage.checking.inputs.lessons import ENOUGH, Lesson, Lessons
from truepage.checking.inputs.storage import _outdates_every_page

VOLATILE = Lessons(paths={"value": Lesson(volatile=True)})
TICKER = Lessons(paths={"value": Lesson(growth=ENOUGH)})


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
    before, after = (Answer({STATUS: 200, "value": value}) for value in (old, new))
    assert _outdates_every_page(Evidence(None, lessons, before, after, is_wide), now=0) is expected
