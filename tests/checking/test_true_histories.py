"""Once the origin is still and healthy, and a sweep and the queue have finished, every page is true."""

import pytest
from support.true_histories import TrueHistory

TROUBLES = {
    "changes alone": [],
    "a lagging cache": ["sale_behind_a_lagging_cache"],
    "error screens": ["error_screen"],
    "bad deploys": ["bad_deploy"],
    "deletions": ["deletion", "failing_api"],
    "dry runs and edits": ["dry_sweep", "edit_settings", "invalidate"],
    "a clock that steps back": ["clock_steps_back", "invalidate"],
}
TROUBLES["all at once"] = [name for names in TROUBLES.values() for name in names]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("troubles", TROUBLES)
async def test_every_page_ends_up_true_and_renders_stop(rig, troubles, seed):
    history = TrueHistory(rig.store, rig.clock, seed, TROUBLES[troubles])
    await history.begin()
    await history.run(80)
    await history.come_to_rest()
    assert await history.wrong_pages() == [], history.story
    await history.sweep()
    await history.work()
    renders = history.shop.renders
    await history.sweep()
    await history.work()
    assert history.shop.renders == renders
