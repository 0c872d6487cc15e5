"""One service finds a site by its links, dates its pages, and announces their changes."""

import itertools

from support.ports import until
from support.shared_service import printed
from support.site import PRODUCT, Reply, data, page

DRAW = """fetch('/api' + location.pathname).then(r => r.json()).then(one => app.innerHTML =
    `<h1>${one.name}</h1><p>Costs $${one.price}</p><p>Seen ${one.views} times</p><a href=/>Home</a>`)"""


def test_a_site_with_no_sitemap(host, serve):
    views, prices, told, reply = itertools.count(5000, 7), {"kettle": 10.5, "teapot": 20.5}, set(), Reply(status=422)

    async def engine(request):
        told.update((await request.json())["urlList"])
        return reply

    def item(name):
        return lambda _: data({"name": name, "price": prices[name], "views": next(views)})

    links = "".join(f"<a href={path}>Go</a>" for path in ("/kettle", "/teapot", "/private", "/deep" * 21))
    site = host({"/": page(f"app.innerHTML = '<h1>Home</h1>{links}'")})
    site.files["/robots.txt"] = Reply("User-agent: *\nDisallow: /private", type="text/plain")
    for name in prices:
        site.files |= {f"/{name}": page(DRAW, head=PRODUCT), f"/api/{name}": item(name)}
    index_now = {"key": "0123-abcd", "endpoint": f"{host({'/': engine}).url}/", "interval": "100ms"}
    probe = {"sweep": {"interval": None}, "ratePerSecond": 200}
    service = serve(site, discovery={"followLinks": True}, indexNow=index_now, changeProbe=probe)
    until(lambda: "links followed" in service.log)
    assert service.metric("copies") == 3 and not site.asked("/private") and "seem endless" in service.log
    assert "linked, kept rendered" in printed(service, "explain", f"{site.url}/kettle")

    # The checks learn that the count of views is noise, and from then on it is no change.
    service.pause()
    for _ in range(4):
        service.sweep()
    before = service.explain("/teapot")
    prices["kettle"] = 11.5
    service.pause(False)
    service.render("/kettle", "/teapot")
    old, new = (one["copies"]["desktop"] for one in (before, service.explain("/teapot")))
    assert old["body"] != new["body"] and old["modifiedAt"] == new["modifiedAt"]

    service.counted("announcements_total", outcome="422")
    console = until(lambda: "IndexNow answered 422" in (text := service.call("/").text) and text)
    assert "seem endless" in console
    reply.status = 200
    service.counted("announced_urls_total", outcome="accepted")
    assert told == {f"{site.url}/kettle"}
