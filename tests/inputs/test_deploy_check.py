"""The deploy check asks no more than it needs, and only the scripts of a single page are ever put off."""

import pytest
from support.input_histories import DEVICES, without_audits
from support.rig import MINUTE

from truepage.checking.inputs import deploy_check, requests, storage
from truepage.checking.inputs.decision import InputState
from truepage.checking.inputs.parts import DataRequest
from truepage.db.json_values import as_json


async def test_a_shared_script_is_asked_for_a_device_that_only_one_page_was_rendered_for(rig, monkeypatch):
    address, users = rig.address("/"), {}

    async def add(session, path, device, count):
        request = requests.request_for("asset", DataRequest("GET", address.site + path, {}), address, device)
        users[input_id := requests.id_of(request)] = count
        row = {"id": input_id, "endpoint": "scripts", "request": as_json(request), "due_at": session.now}
        await session.sql.rows("add_endpoint", id="scripts", label="scripts")
        await session.sql.rows("add_input", version="1", state=as_json(InputState("1", session.now)), **row)

    async def count_users(session, input_id):
        return users.get(input_id, 0)

    own = [(f"/own-{number}.js", "desktop", 1) for number in range(18)]
    for script in (("/app.js", "desktop", 15), ("/app.js", "mobile", 1), *own):
        await rig.write(add, *script)
    monkeypatch.setattr(storage, "users", count_users)
    monkeypatch.setattr(deploy_check, "_IN_AN_INTERVAL", 2)
    monkeypatch.setattr(deploy_check, "_CROWD", 20)
    [due] = await rig.write(deploy_check.take_turns, rig.router)
    asked = sorted((one.request.url.removeprefix(address.site), one.request.device) for one in due)
    assert asked == [("/app.js", "desktop"), ("/app.js", "mobile")]

    # A few too many only wait their turn, since a page may be alone on its route.
    for number in range(3):
        await rig.write(add, f"/lone-{number}.js", "desktop", 1)
    assert [len(await rig.write(deploy_check.take_turns, rig.router)) for _ in range(2)] == [2, 1]


@pytest.mark.parametrize("reached, minutes", [(DEVICES, 1), (["desktop"], 2), (["mobile"], 2)])
async def test_devices_take_turns_to_ask_for_a_deploy(rig, monkeypatch, reached, minutes):
    history, asked, deployed = without_audits(rig, monkeypatch), [], []
    shop, ask = history.shop, history.shop.ask
    shop.paths, shop.narrow = ["/"], {"/"}
    await history.begin()

    async def ask_as_device(router, request, *arguments, **options):
        asked.extend([request.device] * request.is_code)
        shop.build = "b" if request.device in deployed else "a"
        return await ask(router, request, *arguments, **options)

    async def watch_for(count):
        for _ in range(count):
            history.wait(MINUTE + 1)
            await history.watch()

    monkeypatch.setattr(shop, "ask", ask_as_device)
    await watch_for(4)
    assert asked in (2 * [*DEVICES], 2 * [*reversed(DEVICES)])
    deployed += reached
    await watch_for(minutes)
    assert [device for device in DEVICES if await history.standing("/", device) == "outdated"] == list(reached)
