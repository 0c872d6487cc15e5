import heapq

import pytest

from truepage.core.fair_shares import FairShares


def renders_in_ten_minutes(seconds_each, slots):
    """Every site always has work."""
    shares, running, now, made = FairShares(), [], 0.0, dict.fromkeys(seconds_each, 0)
    while now < 600:
        if len(running) < slots and (sites := shares.in_turn(list(seconds_each), slots, now)):
            shares.began(sites[0], now)
            heapq.heappush(running, (now + seconds_each[sites[0]], sites[0]))
        else:
            now, site = heapq.heappop(running)
            shares.ended(site, now)
            made[site] += 1
    return made


@pytest.mark.parametrize("slots", [1, 2, 4, 16])
@pytest.mark.parametrize("hung", [1, 3])
def test_a_healthy_site_gets_about_its_share_of_the_time(slots, hung):
    made = renders_in_ten_minutes({f"hung {n}": 20 for n in range(hung)} | {"healthy": 0.5}, slots)
    assert made["healthy"] * 0.5 >= 0.6 * 600 * slots / (hung + 1)
    assert all(made.values())


@pytest.mark.parametrize(("sites", "slots", "most"), [(1, 4, 4), (2, 1, 1), (2, 4, 3), (9, 4, 2)])
def test_renderers_are_kept_free_for_the_other_sites_up_to_half(sites, slots, most):
    shares, names, taken = FairShares(), [str(n) for n in range(sites)], 0
    while taken < slots and "0" in shares.in_turn(names, slots, 0):
        shares.began("0", 0)
        taken += 1
    assert taken == most
