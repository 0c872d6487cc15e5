"""The command, with the real browser, on shops of different shapes."""

import json
import os
import re
from pathlib import Path
from urllib.request import urlopen

import pytest
from support.service import truepage
from support.storefronts import KEY, GraphQl, MembersOnly, Query, Rest, Scarce, ServerHead

from truepage.checking.rules.probe import values_in_reply
from truepage.config.reading import Source
from truepage.config.rules import RuleSettings
from truepage.model.routes import compile_rule


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def opened():
    shops = []
    yield lambda kind: shops.append(kind()) or shops[-1]
    for shop in shops:
        shop.close()


def learned(*arguments):
    """Runs it as `truepage learn … > truepage.yaml` does."""
    Path("truepage.yaml").touch()
    result = truepage("learn", *arguments)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert KEY not in result.stdout + result.stderr
    Path("truepage.yaml").write_text(result.stdout)
    return result


def settings():
    configuration = Source(Path("truepage.yaml")).read()
    assert configuration.warnings == []
    return configuration.document


def mappings(rule):
    return {field["fact"]: rule["extract"][field["slot"]] for field in rule["pageCheck"]["fields"]}


def test_rest_from_a_sitemap(opened):
    shop = opened(Rest)
    result = learned("--sitemap", f"{shop.url}/index.xml", "--sample", 5)
    for remark in (
        "This rule does not cover 8 of the sitemap's 13 pages:",
        "the home page: 1, such as /\n",
        "under /blog/: 7, such as /blog/post-a",
        "1 of the sitemap's files went unread",
    ):
        assert remark in result.stdout and remark in result.stderr
    [rule], [route] = settings()["changeProbe"]["rules"], settings()["ingress"]["routes"]
    assert rule["request"] == {"urlTemplate": f"{shop.url}/api/v1/items/$1"}
    assert settings()["sitemaps"] == [f"{shop.url}/index.xml"]
    assert mappings(rule) == {
        "canonical": "item.link",
        "h1": "item.name",
        "product.name": "item.name",
        "product.rating.value": "item.reviews.average",
        "product.offers": "item.variants[*].{code,stockState,price}",
    }
    assert set(rule["extract"].values()) - set(mappings(rule).values()) == {"item.material"}
    assert (rule["availableValues"], rule["unavailableValues"]) == (["ready"], ["gone"])
    assert (route["entityPrefix"], route["entityServe"]) == ("^/p/([^/]+)/[^/]+/?$", True)
    assert len(shop.asked("/api/track")) == len(shop.asked("/api/cart")) == len(shop.asked("/api/session"))


def test_an_id_in_a_query_with_a_key_and_prices_in_cents(opened, monkeypatch):
    shop = opened(Query)
    result = learned(*shop.urls)
    assert "Set the environment variable PROBE_APIKEY" in result.stderr and "unneeded" not in result.stdout
    monkeypatch.setenv("PROBE_APIKEY", KEY)
    assert truepage("check").returncode == 0
    [rule] = settings()["changeProbe"]["rules"]
    assert rule["pathPattern"] == r"^/[^/]+-p(\d+)\.html/?$"
    assert rule["request"] == {"urlTemplate": f"{shop.url}/api/item?limit=1&pid=$1&apiKey={KEY}"}
    assert mappings(rule) == {"h1": "label", "product.name": "label", "product.offers": "priceCents"}
    assert rule["pageCheck"]["availableFrom"] == "inStock"
    assert "priceUnit: hundredths # the endpoint's prices are 100 times the pages'; seen with USD" in result.stdout
    assert re.search(r"price:product.offers +2 agree", truepage("learn", "--verify", *shop.urls[:2]).stdout)
    assert "ingress" not in settings()


def test_low_stock_is_noticed_though_no_sample_was_low(opened):
    shop = opened(Scarce)
    result = learned(*shop.urls[:4])
    [written] = settings()["changeProbe"]["rules"]
    assert mappings(written)["product.offers"] == "variants[*].{sku,price}"
    assert written["pageCheck"]["priceUnit"] == "hundredths"
    assert written["extract"]["onHand"] == {"path": "variants[*].{sku,onHand}", "ceiling": 20}
    assert "assumes that pages look the same for all quantities above 20" in result.stdout
    assert "sees no quantity" not in result.stdout

    def probed(quantity):
        shop.on_hand[1] = quantity
        with urlopen(f"{shop.url}/api/goods/1") as reply:
            return json.dumps(values_in_reply(compile_rule(RuleSettings.model_validate(written)), reply.read()))

    assert probed(201) == probed(21)
    assert len({probed(quantity) for quantity in (201, 3, 2, 0)}) == 4


def test_graphql_is_learned_and_verified_and_no_mutation_is_replayed(opened):
    shop = opened(GraphQl)
    learned(*shop.urls)
    assert sum("mutation" in body["query"] for body in shop.posted) == len(shop.urls)
    environment = os.environ | {"PROBE_AUTHORIZATION": f"Bearer {KEY}"}
    right = truepage("learn", "--verify", *shop.urls[:3], env=environment)
    assert right.returncode == 0 and "offers:product.offers  3 agree, 0 disagree, 0 no claim" in right.stdout

    file = Path("truepage.yaml")
    assert "edges[*].{node.sku,node.availableForSale,node.price.amount}" in file.read_text()
    file.write_text(file.read_text().replace("node.price.amount", "node.sku"))
    wrong = truepage("learn", "--verify", *shop.urls[:2], "--json", env=environment)
    offers = json.loads(wrong.stdout)["fields"][-1]
    assert (wrong.returncode, offers["disagree"]) == (1, 2)
    assert offers["disagreements"][0]["page"][0]["price"] == "17.5"
    assert offers["disagreements"][0]["origin"] == [["S1", True, "S1"]]


def test_a_head_written_on_the_server(opened):
    shop = opened(ServerHead)
    assert "This rule sees no quantity in stock" in learned(*shop.urls).stdout
    pattern = r"^/shop/[^/]+-(\d+)/?$"
    assert settings()["changeProbe"]["rules"] == [{"label": "product", "pathPattern": pattern, "source": "document"}]
    assert settings()["ingress"]["routes"][0]["entityPrefix"] == pattern
    assert re.search(r"product.offers +2 agree", truepage("learn", "--verify", *shop.urls[:2]).stdout)


def test_a_named_endpoint_with_a_header(opened):
    shop = opened(Query)
    result = learned(*shop.urls[:3], "--endpoint", f"{shop.url}/api/item?pid=$1", "--header", f"X-Key: {KEY}", "--json")
    [rule] = json.loads(result.stdout)["changeProbe"]["rules"]
    assert rule["request"] == {"urlTemplate": f"{shop.url}/api/item?pid=$1", "headers": {"x-key": "${PROBE_X_KEY}"}}
    assert "PROBE_X_KEY" in result.stderr


def test_it_says_when_it_found_nothing(opened):
    result = truepage("learn", *opened(MembersOnly).urls[:3])
    assert (result.returncode, result.stdout) == (1, "")
    assert "with no cookies, it answered 401" in result.stderr and "found nothing" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give a few product URLs"),
        (["{}/a"], "at least two"),
        (["shop/a", "shop/b"], "not an http(s) URL"),
        (["{}/a", "{}/b", "--endpoint", "{}/api/"], "single quotes"),
        (["{}/a", "{}/b", "--endpoint", "api/$1"], "must be an http(s) URL"),
        (["{}/a", "{}/b", "--header", KEY], "'Name: value'"),
        (["{}/a", "--verify"], "no rule to verify"),
        (["--sitemap", "{}/none.xml"], "answered 404"),
    ],
)
def test_bad_input_gets_one_line(host, arguments, complaint):
    site = host()
    result = truepage("learn", *(argument.format(site.url) for argument in arguments))
    assert result.returncode == 1 and complaint in result.stderr
    assert len(result.stderr.splitlines()) == 1 and KEY not in result.stderr
