import csv
import io
import re
from unittest.mock import AsyncMock, Mock

import pytest
from support.rig import DAY, DOWN, GONE, HOUR, SITE
from support.shop import WRONG_FIELD, armed, rule

from truepage.admin import analytics, labels, timeline
from truepage.admin.analytics import SPANS
from truepage.admin.console import alerts, charts, csv_files, one_url, pages, templating
from truepage.admin.console.figures import Figures
from truepage.admin.console.routes import VIEWS
from truepage.db import disk_space, nodes, totals
from truepage.db.database import StoreUnavailable
from truepage.db.session import Session
from truepage.invalidation import scopes
from truepage.metrics import declared
from truepage.metrics.instruments import DECLARED
from truepage.node.recorder import Recorder
from truepage.rendering import queue
from truepage.retention import cleanup


async def figures(rig, span, *metrics):
    return await rig.write(Figures.read, rig.router, SPANS[span], *metrics)


async def test_every_metric_is_read_by_a_view(watched, monkeypatch):
    rig, read = await watched(**armed()), set()
    for method in ("_matching", "gauge"):
        original = getattr(Figures, method)
        monkeypatch.setattr(
            Figures,
            method,
            lambda self, metric, *rest, original=original: read.add(metric.name) or original(self, metric, *rest),
        )
    for view in VIEWS.values():
        await rig.write(view, rig.router, SPANS["24h"])
    assert DECLARED.keys() - read == set()


async def test_figures_sum_over_nodes_within_their_range(rig):
    def serves(detail, times):
        return [("serves_total", (detail, "googlebot", SITE, "default"), times)]

    await rig.write(analytics.add, serves("origin", 100))
    rig.wait(2 * DAY)
    for _ in ("one node", "another"):
        await rig.write(analytics.add, serves("fresh", 3))
    await rig.write(analytics.tidy)
    assert (await figures(rig, "24h", declared.SERVES)).by(declared.SERVES, "detail") == {"fresh": 6}
    week = (await figures(rig, "7d", declared.SERVES)).over_time(declared.SERVES, "detail")
    assert (week["fresh"][-1], week["origin"][-13]) == (6, 100)


async def test_a_node_records_each_count_once(rig, request):
    recorder, reason = Recorder(rig.store), f"counted by {request.node.name}"
    for _ in range(2):
        declared.REFUSALS.add(reason)
        await recorder.record()
        await recorder.record()
    assert (await figures(rig, "1h", declared.REFUSALS)).total(declared.REFUSALS, reason=reason) == 2


async def test_quantiles(rig):
    buckets = {"0.1": 50, "1.0": 45, "+Inf": 5, "sum": 300}
    await rig.write(analytics.add, [("render_seconds", ("stored", "default", name), n) for name, n in buckets.items()])
    hour, seconds = await figures(rig, "1h", declared.RENDER_SECONDS), declared.RENDER_SECONDS
    assert [hour.quantile(seconds, share) for share in (0.25, 0.95, 0.99)] == pytest.approx([0.075, 1, 40])
    assert (hour.mean(seconds), hour.quantile(seconds, 0.5, route="other")) == (3, None)
    assert [hour.bound(seconds, share) for share in (0.25, 0.5, 0.6, 0.99)] == [0.1, 0.1, 1, None]


def test_a_chart_stacks_to_a_round_scale_and_folds_small_series():
    chart = charts.stacked({f"bot {n}": [10 - n, 0] for n in range(10)}, 0, 60)
    assert (chart.scale, chart.series[-1], chart.bars[1].parts) == (["60", "30", "0"], ("others", "grey", 6), [])
    assert sum(height for _, _, height in chart.bars[0].parts) == pytest.approx(100 * 55 / 60, abs=0.1)


@pytest.mark.parametrize(
    ("share", "said"), [(None, "–"), (0, "0%"), (0.00001, "0.1%"), (0.99999, "99.9%"), (1, "100%")]
)
def test_nearly_all_is_not_all(share, said):
    assert labels.percent(share) == said


async def test_each_problem_is_listed_with_a_fix(watched):
    probe = {"mappingGuard": {"minWitnessed": 2}}
    rig = await watched(3, seed=False, rules=[rule(fields=[WRONG_FIELD])], probe=probe)
    await rig.sweep()
    await rig.write(nodes.heartbeat, "one", ["render"], 1)

    async def problems():
        found = await rig.write(alerts.current, rig.router, await figures(rig, "1h", *alerts.READS))
        assert all(alert.fix for alert in found)
        return " ".join(alert.problem for alert in found)

    assert await problems() == ""
    await rig.render_all()
    await rig.sweep()
    await rig.revalidate("/failing")
    await rig.render(DOWN)
    rig.configure([rule(fields=[WRONG_FIELD])], probe | {"ratePerSecond": 1e-5}, page={"interval": "1s"})
    await rig.write(nodes.heartbeat, "one", ["render"], 1, "the configuration was rejected: line 3")
    await rig.write(queue.set_paused, True)
    await rig.write(Session.set_meta, "share used", "0.9")
    counts = [("refusals_total", ("invalid-x-prerender-token-provided",), 5), ("fallbacks_total", ("late",), 2)]
    await rig.write(
        analytics.add, counts + [("render_seconds", ("stored", "default", name), 1) for name in ("1.0", "sum")]
    )
    said = await problems()
    for problem in (
        "token was wrong",
        "took longer",
        "no longer checks heading",
        "rejected",
        "A sweep needs",
        "come due each day",
        "90.0% full",
        "paused",
        "1 page failed",
    ):
        assert problem in said
    await rig.write(disk_space.mark_full)
    assert "The store is full" in await problems()


async def test_search_by_prefix_and_state_in_pages(rig):
    long = "/b/" + "x" * 300
    await rig.list("/a", "/b/1", "/b/2", "/b/%25_", f"{long}1", f"{long}2", "/c")
    await rig.drain()
    await rig.revalidate("/b/gone")
    await rig.render(GONE)
    await rig.changed("/b/2")

    async def found(typed, state=""):
        paths, after = [], None
        while batch := await rig.write(pages._search, rig.router, typed, state, after, 2):
            paths += [row.url.removeprefix(SITE) for row in batch.values()]
            after = max(batch)
        return paths

    assert sorted(await found("/b/")) == ["/b/%25_", "/b/1", "/b/2", "/b/gone", f"{long}1", f"{long}2"]
    assert [
        await found(typed) for typed in ("shop.test/c", f"{SITE}/a?utm_source=x", f"{long}2", "/b/%", "/\x00é")
    ] == [["/c"], ["/a"], [f"{long}2"], ["/b/%25_"], []]
    assert [await found("/b", state) for state in ("wrong", "suppressed")] == [["/b/2"], ["/b/gone"]]
    assert await rig.write(totals.by_condition) == {"good": 6, "wrong": 1, "suppressed": 1}


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t1", "＝1"])
def test_a_cell_stays_text(cell):
    assert list(csv.reader(io.StringIO(csv_files.as_csv([(cell, 'a,"b"\nc', 7)])))) == [[f"'{cell}", 'a,"b"\nc', "7"]]


async def test_an_export_has_every_batch_of_every_reader_even_past_an_empty_one(rig):
    async def first(session, after):
        return {None: ([("a",)], 0), 0: ([], ""), "": ([("b",)], None)}[after]

    async def second(session, after):
        return [("c",)], None

    for readers, expected in (((first, second), "abc"), ((), "")):
        reply = await csv_files.csv_reply(rig.store, "letters.csv", ("letter",), *readers)
        text = "".join([part async for part in reply.body_iterator])
        assert text.splitlines() == ['\ufeff"letter"', *(f'"{letter}"' for letter in expected)]


async def test_the_timeline_says_who_was_given_the_wrong_price(watched):
    rig = await watched()
    path = rig.products[1].path
    await rig.served(path)
    await rig.check()
    rig.products[1].price = 12
    rig.wait(HOUR)
    await rig.served(path, times=3)
    await rig.check()
    await rig.render_all()
    rig.tick()
    await rig.write(scopes.add, rig.router, "all", "a new template")
    story = await rig.write(timeline.of, rig.address(path), rig.clock.now + 1)
    assert [entry["kind"] for entry in story.entries] == [
        "invalidated",
        "render",
        "trigger",
        "served-wrong",
        "served",
        "served",
        "render",
    ]
    suspect, innocent = story.entries[4:6]
    assert (suspect["maybeWrong"], suspect["times"], innocent["maybeWrong"]) == (True, 3, False)
    assert "Googlebot" in suspect["text"] and "10 InStock" in suspect["lines"][0]
    assert all(line.endswith(".") for entry in story.entries for line in (entry["text"], *entry["lines"]))


async def test_the_timeline_is_paged_and_capped(rig, monkeypatch):
    monkeypatch.setattr(timeline, "_SHOWN", 10)
    await rig.list("/a")
    await rig.drain()
    for _ in range(12):
        rig.wait(HOUR)
        await rig.served("/a")
        await rig.served("/a")
    first = await rig.write(timeline.of, rig.address("/a"), rig.clock.now + 1)
    rest = await rig.write(timeline.of, rig.address("/a"), first.continues_before)
    assert (len(first.entries), len(rest.entries), rest.continues_before, first.entries[0]["times"]) == (10, 3, None, 2)
    await rig.write(cleanup.drop_history, 5)
    kept = await rig.write(timeline.of, rig.address("/a"), rig.clock.now + 1)
    assert (kept.entries[:5], len(kept.entries), (await rig.counts()).serves) == (first.entries[:5], 6, 5)


async def test_the_timeline_marks_the_serves_of_a_copy_that_the_webhook_withdrew(rig):
    await rig.list("/a")
    for _ in ("replaced", "withdrawn"):
        await rig.revalidate("/a")
        await rig.drain()
        rig.wait(HOUR)
        await rig.served("/a")
        rig.wait(HOUR)
    await rig.changed("/a")
    story = await rig.write(timeline.of, rig.address("/a"), rig.clock.now + 1)
    suspect, innocent = (entry for entry in story.entries if entry["kind"] == "served")
    assert (suspect["maybeWrong"], innocent["maybeWrong"]) == (True, False)


async def test_a_held_page_and_a_rejected_configuration_are_each_listed_once(watched):
    rig = await watched(rules=[rule(fields=[WRONG_FIELD])])
    await rig.check()
    await rig.render_all()
    await rig.check()
    await rig.write(nodes.heartbeat, "one", ["render"], 1, "the configuration was rejected: line 3")
    hour = await figures(rig, "1h", *alerts.READS)
    hour._gauges[declared.RELOAD_FAILED] = 1
    said = " ".join(alert.problem for alert in await rig.write(alerts.current, rig.router, hour))
    assert (said.count("rejected"), said.count("still differs")) == (1, 1)


async def test_the_templates_show_a_held_a_failing_and_a_skipped_page(watched):
    rig = await watched(rules=[rule(fields=[WRONG_FIELD])])
    await rig.sweep()
    await rig.render_all()
    await rig.sweep()
    for path, outcome in (("/failing", DOWN), ("/gone", GONE)):
        await rig.revalidate(path)
        await rig.render(outcome)
    request, node = Mock(query_params={}, headers={}, cookies={}), Mock(router=lambda: rig.router, store=rig.store)
    held, span, shown = rig.products[1].path, SPANS["24h"], {}
    for name, view in VIEWS.items():
        shown[name] = templating.html_reply(request, name, span=span, **await rig.write(view, rig.router, span))
    for path in (held, "/failing", "/gone"):
        shown[path] = await one_url.show(request, node, SITE + path)
    shown["pages"] = await pages.show(request, node)
    expected = {"probe": held, "queue": "/failing", held: "Still differs", "/failing": "Last error", "/gone": "is gone"}
    assert [name for name, text in expected.items() if text not in shown[name].body.decode()] == []


async def test_an_export_fails_before_it_starts_when_the_store_is_down(rig):
    node = Mock(router=lambda: rig.router, store=Mock(read=AsyncMock(side_effect=StoreUnavailable("down"))))
    with pytest.raises(StoreUnavailable):
        await pages.export(node)


async def test_a_price_that_no_field_compares_is_still_shown(watched):
    rig = await watched(rules=[rule(fields=[WRONG_FIELD])])
    await rig.check()
    node = Mock(router=lambda: rig.router, store=rig.store)
    shown = (
        await one_url.show(Mock(query_params={}, headers={}, cookies={}), node, SITE + rig.products[1].path)
    ).body.decode()
    assert re.search(r"10 InStock.*Not compared", shown)
