"""The rows behind the charts, on both stores."""

from support.rig import HOUR

from truepage.admin import recent
from truepage.admin.recent import RequestFilter

PATHS = ("/a", "/b", "/p/1", "/p/2")


async def test_requests_and_events_are_read_a_part_at_a_time_and_each_once(rig, monkeypatch):
    monkeypatch.setattr(recent, "SERVES_READ", 3)
    monkeypatch.setattr(recent, "EVENTS_READ", 3)
    rig.configure(ingress={"routes": [{"label": "product", "pathPattern": "^/p/"}]})
    path_of, rounds = {rig.address(path).id: path for path in PATHS}, []
    for times in (7, 2):
        rig.wait(2 * HOUR)
        rounds.append(rig.clock.now)
        await rig.revalidate(*PATHS)
        await rig.drain()
        for path in PATHS:
            await rig.served(path, times=times)

    async def requests(wanted):
        found, after = [], ""
        while after is not None:
            rows, after = await rig.write(recent.requests_after, wanted, after)
            found += [(path_of[row.url_id], row.times) for row in rows]
        return sorted(found)

    async def renders(since, limit):
        found, last = await rig.write(recent.events, "render", since, None, limit)
        while last is not None:
            more, last = await rig.write(recent.events, "render", since, last, limit)
            found += more
        return sorted(path_of[event["id"]] for event in found)

    assert await requests(RequestFilter(0, route="product")) == [("/p/1", 2), ("/p/1", 7), ("/p/2", 2), ("/p/2", 7)]
    assert await requests(RequestFilter(rounds[1], "fresh", "Googlebot")) == [(path, 2) for path in PATHS]
    assert await requests(RequestFilter(0, "origin")) == await requests(RequestFilter(0, crawler="GPTBot")) == []
    latest, is_cut = await rig.write(recent.latest_requests, RequestFilter(0))
    assert ([row.times for row in latest], is_cut) == ([2, 2, 2], True)
    assert await renders(0, 1) == await renders(0, 9) == sorted(PATHS * 2)
    assert await renders(rounds[1], 9) == list(PATHS)
    assert await rig.write(recent.events, "moved", rig.clock.now + 1, None, 9) == ([], None)
