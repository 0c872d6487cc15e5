import json

from support.ports import free_port, until
from support.shop import armed, rule


def test_migrate_moves_everything_or_says_why_not(shop, serve, postgres):
    def refusal(to):
        result = service.cli("migrate", "--to", to)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
        return result.stderr

    def state():
        pages = [service.explain(product.path) for product in shop.products.values()]
        overview = service.admin("overview") | {"nodes": None}
        return pages, overview, service.admin("change-probe"), service.admin("sitemaps")

    url, (one, two, _) = postgres.new_database(), shop.products.values()
    probe = {"ratePerSecond": 500, "rules": [rule(shop.url)], "serveCheck": {"enabled": False}}
    service = serve(shop, **armed(changeProbe=probe))
    service.stock()
    service.sweep()
    service.pause()
    service.changed(two.path)
    service.crawl(one.path)
    until(lambda: "served" in [entry["kind"] for entry in service.explain(one.path)["timeline"]])
    before = state()
    assert before[0][0]["baseline"] and before[0][0]["entity"]["canonical"]
    assert "stop it first" in refusal(url)
    service.stop()
    token = service.settings["admin"]["token"]
    service.configure(admin={"token": None})
    generated = service.cli("token").stdout

    assert "postgresql://" in refusal("mysql://127.0.0.1/shop")
    assert "cannot use PostgreSQL" in refusal(f"postgresql://127.0.0.1:{free_port()}/shop")
    moved = json.loads(service.cli("migrate", "--to", url, "--json").stdout)
    assert [moved[table] for table in ("targets", "copies", "baselines", "entities")] == [3, 3, 3, 3]
    assert "already in use" in refusal(url)

    service.configure(store=url)
    assert service.cli("token").stdout == generated != ""
    service.configure(admin={"token": token})
    service.start()
    assert state() == before
    assert [service.crawl(product.path).detail for product in (one, two)] == ["fresh", "origin"]
    service.pause(False)
    service.settle()
    assert (service.crawl(two.path).detail, shop.renders) == ("fresh", 4)
