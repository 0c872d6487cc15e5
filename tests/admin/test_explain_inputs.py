"""`explain`, against a real site whose page has no rule."""

import contextlib
import json

import pytest
from support.shared_service import printed, running
from support.site import FINISHED, Site, data, page

KEY, SIGNATURE = "k3y-0f-the-page", "a1b2c3d4e5f6a7b8c9d0"
SCRIPT = (
    f"fetch('/api/items/3?sig={SIGNATURE}', {{headers: {{'x-api-key': '{KEY}'}}}}).then(r => r.json())"
    ".then(item => app.innerHTML = `<h1>Kettle</h1><p>$${item.cents / 100}</p>`)"
)
REQUEST = "GET /api/items/3?sig=***"
CHANGE = f"`cents` went from 1999 to 1399 in `{REQUEST}`"


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        yield site


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    settings = {"changeProbe": {"ratePerSecond": 500}, "render": {"block": ["/chat"]}}
    with running(tmp_path_factory, [site.url], "render,watch", **settings) as service:
        yield service


def test_explain_lists_the_inputs_and_what_changed_without_the_pages_keys(site, service, request):
    site.files |= {"/items/3": page(SCRIPT), "/api/items/3": data({"cents": 1999})}
    service.render("/items/3")
    service.pause()
    request.addfinalizer(lambda: service.pause(False))

    def item():
        [found] = [one for one in service.explain("/items/3")["copies"]["desktop"]["inputs"] if one["kind"] == "data"]
        return found

    assert (item()["request"], item()["checkedAt"]) == (REQUEST, None)
    service.sweep()
    assert (item()["finding"], bool(item()["checkedAt"]), item()["error"]) == ("confirmed", True, None)
    site.files["/api/items/3"] = data({}, status=403)
    service.sweep()
    assert (item()["finding"], item()["error"]) == ("unknown", "it answered 403")
    site.files["/api/items/3"] = data({"cents": 1399})
    service.sweep()
    assert (item()["finding"], item()["changes"]) == ("wrong", [CHANGE])

    explained, shown = service.explain("/items/3"), printed(service, "explain", service.url("/items/3"))
    assert [entry["lines"] for entry in explained["timeline"] if entry["kind"] == "trigger"] == [[f"{CHANGE}."]]
    assert f"{REQUEST}: checked 2" in shown and shown.count(CHANGE) == 2
    views = [service.call(path).text for path in ("change-probe", "/probe", f"/url?url={service.url('/items/3')}")]
    assert not [text for text in (json.dumps(explained), shown, *views) if KEY in text]
    # The URL's page also shows the stored HTML, which is what any crawler gets.
    assert not [text for text in (json.dumps(explained), shown, *views[:2]) if SIGNATURE in text]


def test_the_console_names_blocked_requests_but_not_analytics(site, service):
    scripts = "<script src=/chat.js?key=1></script><script src=https://www.google-analytics.com/a.js></script>"
    site.files["/page"] = page(FINISHED, scripts)
    service.render("/page")
    assert service.explain("/page")["events"][0]["blocked"] == {f"{site.url}/chat.js": "matches render.block"}
    view = service.call(f"/url?url={site.url}/page").text
    assert "Blocked in the last render" in view
    assert f"truepage blocked {site.url}/chat.js (matches render.block)." in view
