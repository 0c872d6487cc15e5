"""What is learned of an endpoint's noise, and which changes it then lets pass."""

import json
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rig import DAY, HOUR

from truepage.checking.inputs import answers, noise, volatile
from truepage.checking.inputs.answers import ABSENT, Change
from truepage.checking.inputs.lessons import Lessons
from truepage.checking.inputs.shown import Shown
from truepage.model.copy import Use

NOW = datetime(2027, 1, 15, 8, tzinfo=UTC).timestamp()
NOTHING = Lessons()


def data(value):
    return answers.of_data(200, json.dumps(value))


def kind(lessons, path, old, new, page="Kettle", record=None, role="own"):
    return noise.noise_in(Change(path, old, new), lessons, Shown(f"<p>{page}</p>", record), role=role, now=NOW)


def looked_at(*replies):
    earlier, *looks = map(data, replies)
    return volatile.after_looks(NOTHING, earlier, looks)


def harmless(path, *values, lessons=NOTHING):
    for old, new in pairwise(values):
        lessons = noise.after_harmless(lessons, [Change(path, old, new)], role="own")
    return lessons


def checked(path, *values):
    lessons, streaks = NOTHING, {}
    for old, new in pairwise(values):
        lessons, streaks = noise.after_growth(lessons, streaks, [Change(path, old, new)] * (old != new))
    return lessons


def iso(seconds):
    return datetime.fromtimestamp(NOW + seconds, UTC).isoformat()


def test_what_differs_at_every_call_is_volatile_and_what_changed_once_is_not():
    lessons = looked_at(*({"request": f"r{n}", "cents": cents} for n, cents in enumerate((1999, 1399, 1399, 1399))))
    assert (kind(lessons, "request", "r0", "r9"), kind(lessons, "cents", 1999, 1399)) == ("volatile", None)
    one, other = (noise.version(data({"request": name, "cents": 1399}), lessons) for name in ("a", "b"))
    assert one == other != noise.version(data({"request": "a", "cents": 1999}), lessons)


def test_an_edit_between_two_calls_is_not_volatile():
    assert not noise.ignored(looked_at(*({"title": title} for title in ("A", "B", "C", "C"))))


def test_a_reply_that_is_not_json_is_never_volatile_as_a_whole():
    earlier, *looks = (answers.of_data(200, f"<p>{n}</p>") for n in range(4))
    assert not noise.ignored(volatile.after_looks(NOTHING, earlier, looks))


@pytest.mark.parametrize(
    "page, record, expected",
    [("Took 1999 ms", None, "volatile"), ("$19.99", None, None), ("Kettle", '{"price":1999}', None)],
)
def test_money_and_the_record_are_never_volatile(page, record, expected):
    assert kind(looked_at(*({"n": n} for n in range(4))), "n", 1999, 1399, page, record) == expected


def test_recommendations_that_differ_at_every_call_are_noise_but_their_prices_are_not():
    def reply(*ids):
        return {"cents": 500, "also": [{"id": n, "cents": 1999} for n in ids]}

    lessons, page = looked_at(reply(1, 2), reply(3, 4), reply(5, 1), reply(6, 7)), "$5.00 $19.99"
    changes = answers.changes(data(reply(1, 2)), data(reply(8, 9)))
    assert {kind(lessons, *change, page) for change in changes} == {"volatile"}
    assert kind(lessons, "also[id=1].cents", 1999, 1399, page) is kind(lessons, "cents", 500, 400, page) is None


def test_a_path_is_quiet_only_after_a_few_lessons():
    assert [kind(harmless("stock", *range(40, 39 - n, -1)), "stock", 50, 49) for n in range(4)] == [None] * 3 + [
        "quiet"
    ]


def test_one_render_is_one_lesson_however_long_the_list():
    changes = [Change(f"[id={n}].stock", 40, 39) for n in range(10)]
    assert kind(noise.after_harmless(NOTHING, changes, role="own"), *changes[0]) is None


@pytest.mark.parametrize(
    "old, new, expected",
    [
        (40, 39, "quiet"),
        (38, 37, "quiet"),
        (40, 5000, "quiet"),
        *((40, new, None) for new in (36, 3, 0, -1, None, False, True, "many", "[]", ABSENT)),
        (40, "39", None),
        (0, 40, None),
        (None, 40, None),
    ],
)
def test_stock_is_quiet_only_from_the_least_harmless_number_upward(old, new, expected):
    assert kind(harmless("stock", 40, 39, 38, 37), "stock", old, new) == expected


def test_a_quiet_number_must_be_above_any_that_has_shown():
    lessons = noise.after_shown(harmless("stock", 4, 3, 2, 1), Change("stock", 10, 9), role="own")
    assert [kind(lessons, "stock", 20, new) for new in (10, 9, 2)] == ["quiet", None, None]


@given(st.lists(st.integers(0, 999), min_size=4, max_size=8), st.integers(-5, 999), st.integers(-5, 999))
def test_no_number_below_those_that_were_harmless_is_ever_quiet(seen, old, new):
    assert (kind(harmless("stock", *seen), "stock", old, new) == "quiet") == (min(old, new) >= min(seen))


def test_a_quiet_value_is_not_ignored_on_a_page_that_shows_it():
    lessons = harmless("stock", 40, 39, 38, 37)
    assert kind(lessons, "stock", 40, 39, "40 left") is kind(lessons, "stock", 40, 39, role="other") is None


def test_strings_are_quiet_only_if_they_were_seen():
    lessons = harmless("depot", "north", "south", "east", "north")
    assert [kind(lessons, "depot", "south", new) for new in ("east", "closed", None)] == ["quiet", None, None]


@pytest.mark.parametrize(
    "written", [iso, lambda seconds: int(NOW + seconds), lambda seconds: int(NOW + seconds) * 1000]
)
def test_times_are_quiet_unless_they_are_yet_to_come(written):
    lessons = harmless("at", *map(written, (-400, -300, -200, -100)))
    news = (written(-1), written(HOUR), None)
    assert [kind(lessons, "at", written(-DAY), new) for new in news] == ["quiet", None, None]


def test_a_lists_order_is_quiet_only_if_that_was_learned():
    [change] = answers.changes(data([{"id": 1}, {"id": 2}]), data([{"id": 2}, {"id": 1}]))
    assert kind(harmless("[id=1].stock", 40, 39, 38, 37), *change) is None
    assert kind(harmless(change.path, *"abcd"), *change) == "quiet"


def test_an_audit_unlearns_a_lesson_at_once_and_counts_the_mistake():
    lessons = noise.unlearned(harmless("stock", 40, 39, 38, 37), [Change("stock", 100, 99)], role="own")
    assert (kind(lessons, "stock", 200, 199), lessons.mistakes, noise.ignored(lessons)) == (None, 1, [])
    lessons = harmless("stock", 40, 39, 38, 37, lessons=lessons)
    assert (kind(lessons, "stock", 200, 199), kind(lessons, "stock", 100, 99)) == ("quiet", None)


@pytest.mark.parametrize(
    "path, values, expected",
    [
        ("views", (10, 12, 15, 19), "ticker"),
        ("n", (10, 12, 15, 19, 20), "ticker"),
        ("n", ("10", "12", "15", "19", "20"), "ticker"),
        ("n", (10, 11, 12, 12, 13, 14, 15), "ticker"),
        ("n", (10, 11), None),
        ("n", (10, 11, 11, 11, 12, 12, 12, 13, 13, 13, 14, 14, 14, 15), None),
        ("stock", (10, 12, 9, 15, 19, 20, 25, 30), None),
        ("rating", (4.1, 4.2, 4.3, 4.4, 4.5), None),
    ],
)
def test_a_whole_number_that_only_grows_at_most_checks_is_a_ticker(path, values, expected):
    assert kind(checked(path, *values), path, 100, 101, "100 times") == expected


def test_one_restock_of_many_products_makes_no_ticker():
    lessons = NOTHING
    for _ in range(10):
        lessons, _ = noise.after_growth(lessons, {}, [Change("stock", 3, 50)])
    assert kind(lessons, "stock", 3, 50, "3 left") is None


@pytest.mark.parametrize(
    "old, new, page, record",
    [
        (1999, 2099, "$19.99", None),
        (12, 13, "12 reviews", '{"reviews":12}'),
        (100, 0, "100 views", None),
        (100, None, "100 views", None),
    ],
)
def test_money_the_record_and_a_fall_are_never_a_ticker(old, new, page, record):
    assert kind(checked("n", *range(10)), "n", old, new, page, record) is None


def test_a_forgotten_lesson_lets_nothing_pass():
    lessons = harmless("stock", 40, 39, 38, 37, lessons=checked("views", *range(5)))
    assert [found[:2] for found in noise.ignored(lessons)] == [("stock", "quiet"), ("views", "ticker")]
    lessons = noise.forgotten(lessons, "stock", NOW)
    assert (kind(lessons, "stock", 40, 39), kind(lessons, "views", 1, 2)) == (None, "ticker")


@pytest.mark.parametrize(
    "value, seconds",
    [
        ("2027-01-15T09:00:00Z", HOUR),
        ("2027-01-15T09:00:00.000Z", HOUR),
        ("2027-01-15T10:00:00+01:00", HOUR),
        ("2027-01-15T09:00:00.0000000+00:00", HOUR),
        ("2027-01-15 09:00:00", HOUR),
        ("2027-01-16", 16 * HOUR),
        (int(NOW + HOUR), HOUR),
        (int(NOW + HOUR) * 1000, HOUR),
        (str(int(NOW + HOUR)), HOUR),
        *((value, None) for value in (iso(-HOUR), iso(1), iso(8 * DAY), "2027-13-45", "9999-12-31", 1999, True, None)),
    ],
)
def test_an_instant_within_max_age_is_found(value, seconds):
    found = noise.next_instant(data({"at": value}), NOTHING, Use("i", "v", "e"), UTC, NOW, NOW + 1, 7 * DAY)
    assert (found and found.at - NOW) == seconds


def test_the_first_instant_that_is_not_noise_counts_in_the_pages_time_zone():
    answer = data({"tokenExpires": iso(60), "sale": {"ends": "2027-01-15T12:00"}, "restock": iso(DAY)})
    lessons, berlin = looked_at(*({"tokenExpires": iso(n)} for n in range(4))), ZoneInfo("Europe/Berlin")
    found = noise.next_instant(answer, lessons, Use("i", "v", "e"), berlin, NOW, NOW, 7 * DAY)
    assert (found.path, found.at) == ("sale.ends", NOW + 3 * HOUR)
