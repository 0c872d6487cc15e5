from datetime import datetime

import pytest
from support.rig import router_for

from truepage.checking import timetable
from truepage.checking.rules.guard import Guard
from truepage.config.probe import MappingGuard
from truepage.model.copy import CheckStatus, Copy
from truepage.model.structs import replace

SETTINGS = MappingGuard.model_validate({"minWitnessed": 10})


def after(verdicts, disarmable=True):
    guard = Guard()
    for verdict in verdicts:
        guard = guard.after(verdict == "+", SETTINGS, disarmable=disarmable)
    return guard


@pytest.mark.parametrize(
    ("verdicts", "armed"),
    [
        ("-" * 9, True),
        ("+" * 9 + "-", True),
        ("+" * 8 + "--", False),
        ("+" * 8 + "--" + "+" * 10, False),
        ("+" * 8 + "--" + "+" * 11, True),
    ],
)
def test_it_disarms_at_the_threshold_and_arms_under_half(verdicts, armed):
    assert after(verdicts).armed is armed


def test_the_claim_pair_is_never_disarmed():
    assert after("-" * 50, disarmable=False).armed


def test_a_long_good_past_does_not_hide_a_new_fault():
    assert after("+" * 100).witnessed == 50
    assert not after("+" * 5000 + "-" * 25).armed


def at(text):
    return datetime.fromisoformat(text).timestamp()


def probe(**settings):
    return router_for(changeProbe=settings).settings.change_probe


@pytest.mark.parametrize(
    ("sweep", "last", "due"),
    [
        ({}, "2027-03-27T10:00Z", "2027-03-28T10:00Z"),
        ({"interval": None}, "2027-03-27T10:00Z", None),
        ({"at": "00:15"}, "2027-03-27T00:14Z", "2027-03-27T00:15Z"),
        ({"at": "00:15"}, "2027-03-27T00:15Z", "2027-03-28T00:15Z"),
        ({"at": "4:00", "timezone": "Europe/Paris"}, "2027-03-27T03:00Z", "2027-03-28T02:00Z"),
    ],
)
def test_the_next_sweep(sweep, last, due):
    assert timetable.next_sweep(probe(sweep=sweep).sweep, at(last)) == (due and at(due))


NOW = at("2027-03-27T00:20Z")


@pytest.mark.parametrize(
    ("copy", "sweep", "doubted_at", "due"),
    [
        ({"read_at": NOW - 3599}, {}, None, False),
        ({}, {}, None, True),
        ({"check": CheckStatus(NOW - 600)}, {}, None, False),
        ({"check": CheckStatus(NOW - 600)}, {"at": "00:15"}, None, True),
        ({"check": CheckStatus(NOW - 60)}, {"at": "00:15"}, None, False),
        ({"check": CheckStatus(NOW - 600)}, {}, NOW - 60, True),
        ({"check": CheckStatus(not_before=NOW + 1)}, {}, None, False),
        ({"read_at": NOW, "check": CheckStatus(state="owed")}, {}, None, True),
    ],
)
def test_when_a_serve_is_checked(copy, sweep, doubted_at, due):
    served = replace(Copy("render", 200, "", "body", NOW - 3601), **copy)
    assert timetable.check_due(served, probe(sweep=sweep), NOW, doubted_at) is due
