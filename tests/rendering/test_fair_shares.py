import heapq

import pytest

from truepage.model.schedule import Head, Lane, pick
from truepage.rendering.fair_shares import FairShares


def renders_in_ten_minutes(seconds_each, slots, awaited=()):
    """Every site always has work, and those that are `awaited` always have a waiting crawler."""
    shares, running, now, made = FairShares(), [], 0.0, dict.fromkeys(seconds_each, 0)
    while now < 600:
        if len(running) < slots and (sites := shares.in_turn(list(seconds_each), slots, now)):
            heads = {site: [Head(site, Lane.WAITING if site in awaited else Lane.WRONG, 0, 1)] for site in sites}
            site = pick(heads, now, unknown_has_its_share=False, slow=shares.slow(now)).id
            shares.began(site, now)
            heapq.heappush(running, (now + seconds_each[site], site, now))
        else:
            now, site, began_at = heapq.heappop(running)
            shares.ended(site, began_at, now)
            made[site] += 1
    return made


@pytest.mark.parametrize("slots", [1, 2, 4, 16])
@pytest.mark.parametrize("hung", [1, 3])
@pytest.mark.parametrize("awaited", [(), ("hung 0", "hung 1", "hung 2")])
def test_a_healthy_site_gets_about_its_share_of_the_time(slots, hung, awaited):
    made = renders_in_ten_minutes({f"hung {n}": 20 for n in range(hung)} | {"healthy": 0.5}, slots, awaited)
    assert made["healthy"] * 0.5 >= 0.6 * 600 * slots / (hung + 1)
    assert all(made.values())


@pytest.mark.parametrize(("sites", "slots", "most"), [(1, 4, 4), (2, 1, 1), (2, 4, 3), (9, 4, 2)])
def test_renderers_are_kept_free_for_the_other_sites_up_to_half(sites, slots, most):
    shares, names, taken = FairShares(), [str(n) for n in range(sites)], 0
    while taken < slots and "0" in shares.in_turn(names, slots, 0):
        shares.began("0", 0)
        taken += 1
    assert taken == most


@pytest.mark.parametrize(("slots", "at_once"), [(2, 2), (4, 3), (16, 15)])
def test_idle_sites_cost_a_quick_one_a_renderer_at_most(slots, at_once):
    shares, names, taken = FairShares(), list("0123456789"), 0
    shares.began("0", 0)
    shares.ended("0", 0, 1)
    while taken < slots and "0" in shares.in_turn(names, slots, 1):
        shares.began("0", 1)
        taken += 1
    assert taken == at_once
