"""Inputs on PostgreSQL: nodes share them, and `migrate` carries them there."""

import itertools
import json
import time
from datetime import datetime

import pytest
from support.ports import until
from support.site import Reply, data, page

SCRIPT = """
const get = url => fetch(url).then(reply => reply.json());
Promise.all([get('/api/offer'), get('/api' + location.pathname)]).then(([offer, item]) => {
  app.innerHTML = `<h1>${item.name}</h1><p>Today's offer is $${offer.cents / 100}</p><footer>SLOGAN</footer>`;
});
"""
PRICE = """
fetch('/api' + location.pathname).then(reply => reply.json()).then(item => {
  app.innerHTML = `<h1>The page at ${location.pathname}</h1><p>It costs $${item.cents / 100}</p>`;
});
"""
EVERY_SERVE = {"maxAge": "1ms", "wait": "60s"}
NAMES = {"/p/1": "Blue kettle", "/p/2": "Steel pan", "/p/3": "Wire whisk"}


@pytest.fixture
def site(host):
    """Every page shows the one offer, and every item's reply has a new request id."""
    site, calls = host(), itertools.count()
    for path, name in NAMES.items():
        site.files[path] = page(body="<script src=/app.js></script>")
        site.files[f"/api{path}"] = lambda _, name=name: data({"name": name, "request": f"r{next(calls)}"})
    offer(site, 1999)
    deploy(site, "Kettles for all")
    return site


def offer(site, cents):
    site.files["/api/offer"] = data({"cents": cents})


def deploy(site, slogan):
    site.files["/app.js"] = Reply(SCRIPT.replace("SLOGAN", slogan), type="text/javascript")


def checks(site, prefix):
    return [request for request in site.asked(prefix) if "X-Truepage-Check" in request.headers]


def read_at(node, path):
    return datetime.fromisoformat(node.explain(path)["copies"]["desktop"]["readAt"]).timestamp()


def all_show(node, text):
    return all(text in node.crawl(path).text for path in NAMES)


def test_two_nodes_share_inputs_findings_and_deploys(site, serve, postgres):
    # At this rate a batch holds one page less than the site has, so a sweep has work for both nodes.
    probe = {"ratePerSecond": 1.5, "hostRates": {site.url: 500}, "deployCheck": {"interval": "500ms"}}
    settings = {"store": postgres.new_database(), "changeProbe": probe}
    front, back = serve(site, "serve,watch", **settings), serve(site, "render,watch", **settings)
    back.render(*NAMES)
    assert front.sweep()["unchanged"] == len(NAMES)
    # Two nodes whose batches are under way together may each ask for it.
    assert len(checks(site, "/api/offer")) in (1, 2)

    # A crawler asks one node for one page, and the other pages are mended with no check of their own.
    front.reconfigure(changeProbe={"serveCheck": {"maxAge": "1ms", "wait": "60s"}})
    changed_at = time.time()
    offer(site, 1399)
    assert "$13.99" in front.crawl("/p/1").text
    until(lambda: all(read_at(back, path) > changed_at for path in NAMES))
    assert all_show(front, "$13.99")

    # Nothing crawls or sweeps, so only the deploy check can cause these renders.
    back.settle()
    changed_at = time.time()
    deploy(site, "Pans for all")
    until(lambda: all(read_at(back, path) > changed_at for path in NAMES))
    assert all_show(front, "Pans for all")


def test_migrate_carries_inputs_answers_and_lessons(site, serve, postgres):
    def state():
        return [service.explain(path)["copies"] for path in NAMES]

    service = serve(site, changeProbe={"ratePerSecond": 500, "deployCheck": {"interval": None}})
    service.render(*NAMES)
    assert service.sweep()["unchanged"] == len(NAMES)
    before = state()
    service.stop()

    url = postgres.new_database()
    moved = json.loads(service.cli("migrate", "--to", url, "--json").stdout)
    assert all(moved[table] for table in ("endpoints", "inputs", "answers", "input_users"))
    service.configure(store=url)
    service.start()
    assert state() == before

    # Had the lesson been lost, a new request id would be asked about again.
    site.requests.clear()
    assert (service.sweep()["unchanged"], len(checks(site, "/api/p/"))) == (len(NAMES), len(NAMES))
    assert len(checks(site, "/api/offer")) == 1
    offer(site, 1399)
    service.pause()
    service.sweep()
    changes = [change for one in service.explain("/p/2")["copies"]["desktop"]["inputs"] for change in one["changes"]]
    assert changes == ["`cents` went from 1999 to 1399 in `GET /api/offer`"]
    service.pause(False)
    until(lambda: all_show(service, "$13.99"))


def test_a_mass_change_that_one_node_notices_makes_the_other_check_a_page_just_rendered(host, serve, postgres):
    site, paths = host(), [f"/p/{n}" for n in range(7)]

    def reprice(cents):
        for n, path in enumerate(paths):
            site.files[f"/api{path}"] = data({"cents": cents + 100 * n})

    for path in paths:
        site.files[path] = page(PRICE)
    reprice(1099)
    # With no canary, no sweep starts, so only a check before serving can find the last page's change.
    probe = {"ratePerSecond": 500, "canary": {"interval": None}, "deployCheck": {"interval": None}}
    settings = {"store": postgres.new_database(), "changeProbe": probe}
    other = serve(site, "serve,render", **settings)
    noticing = serve(site, "serve", **settings | {"changeProbe": probe | {"serveCheck": EVERY_SERVE}})
    other.render(*paths)
    reprice(2099)
    assert "$16.99" in other.crawl(paths[-1]).text
    for n, path in enumerate(paths[:-1]):
        assert f"$2{n}.99" in noticing.crawl(path).text
    until(lambda: "$26.99" in other.crawl(paths[-1]).text)
    assert (noticing.log.count("many pages have changed at once"), other.log.count("many pages")) == (1, 0)
