"""The shortcut for small pages lets nothing through that the estimate would stop."""

import pytest

from truepage.extract.nesting import is_too_costly


def formatted(tags):
    return "".join(f"<b id={n}>" for n in range(tags)) + "<p>x" * tags


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (formatted(700), False),
        (formatted(710), True),
        ("<p" + " a" * 14_000 + ">", False),
        *(("<p " + attribute * 14_200 + ">", True) for attribute in ("a ", "a\n", "a/", 'a=""')),
    ],
    ids=range(7),
)
def test_markup_on_either_side_of_the_limits(html, expected):
    assert is_too_costly(html) is expected
