import pytest
from support.histories import DEVICES, History


@pytest.mark.parametrize("seed", range(6))
async def test_a_copy_seen_to_differ_is_never_served_and_renders_stop_with_the_changes(watched, seed):
    rig = await watched(2, devices=DEVICES)
    history = History(rig, seed)
    await history.run(200)
    assert history.condemned
    renders = await history.come_to_rest()
    assert (max(renders) <= 4, renders[-2:]) == (True, [0, 0])
    record = await rig.sweep()
    assert (record.unchanged, record.page_mismatch, record.held) == (2, 0, 0)
