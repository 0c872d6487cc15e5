"""How errors, changes and crawlers are put into words."""

import json
import typing
from unittest.mock import Mock

import msgspec
import pytest
from support.shop import Product, rule

from truepage.admin import changes, explain, labels, timeline
from truepage.admin.console import alerts
from truepage.checking.inputs import requests
from truepage.checking.inputs.noise import Noise
from truepage.entities.serving import EntityOutcome
from truepage.extract.text_changes import text_changes
from truepage.invalidation import scopes
from truepage.model.differences import shortened
from truepage.model.events import EventKind
from truepage.model.freshness import Freshness
from truepage.model.job import SkipReason
from truepage.rendering.waiting import NoRender
from truepage.serving import crawlers, refusals

SIZES = [[f"SHOE-{size}", "InStock", 89, "EUR"] for size in range(35, 47)]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (SIZES, [*SIZES[:11], ["SHOE-46", "InStock", 49, "EUR"]], ["SHOE-46: 89 → 49"]),
        (SIZES, [["SHOE-35", "SoldOut", 9, "EUR"], *SIZES[1:]], ["SHOE-35: InStock → SoldOut, 89 → 9"]),
        (SIZES, SIZES[1:], ["Removed: SHOE-35 InStock 89 EUR"]),
        (SIZES, [*SIZES[1:], ["SHOE-47", 1]], ["Removed: SHOE-35 InStock 89 EUR", "Added: SHOE-47 1"]),
        (SIZES, SIZES[::-1], ["The change is in its order, or in a part that was too long to record"]),
        ([89] * 200, [89] * 199 + [49], ["89 → 49"]),
        ({"a": "x" * 400, "b": 1}, {"a": "x" * 400, "b": 2}, ["b: 1 → 2"]),
        (10, 12, ["10 → 12"]),
    ],
)
def test_only_what_changed_at_the_site_is_named(old, new, lines):
    assert changes.in_a_value(*shortened(json.dumps(old), json.dumps(new))) == lines


def test_long_changes_stay_short_and_still_differ():
    old, new = ([[f"SKU-{n}", price] for n in range(5000)] for price in (1, 2))
    lines = changes.in_a_value(*shortened(json.dumps(old), json.dumps(new)))
    assert (lines[0], lines[-1], len(lines)) == ("SKU-0: 1 → 2", "More changed too", 13)
    [line] = changes.at_the_site("text", *shortened(*(json.dumps("word " * 500 + end) for end in ("red", "blue"))))
    assert "word red to …" in line and line.endswith("word blue")


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("Shoes|SHOE-45|89|SHOE-46|89", "Shoes|SHOE-45|89|SHOE-46|49", ["SHOE-46: 89 → 49"]),
        ("Price: 89 EUR", "Price: 49 EUR", ["Price: 89 → 49"]),
        ("We are open every day until 6 pm", "We are open every day until 8 pm", ["…open every day until: 6 → 8"]),
        ("Red", "Blue", ["“Red” → “Blue”"]),
        ("A|B", "A|New|B", ["Added: “New”"]),
        ("In stock now", "In stock", ["Removed after “In stock”: “now”"]),
        ("A|B", "A|B", []),
        ("a|b|c|d|e|f", "1|2|3|4|5|6", [*map("“{}” → “{}”".format, "abcde", "12345"), "More of its text changed too"]),
    ],
)
def test_a_page_with_no_markup_is_compared_by_its_text(old, new, lines):
    found = msgspec.to_builtins(text_changes(old.split("|"), new.split("|")))
    assert changes.of_render({"textChanges": found}) == lines


@pytest.mark.parametrize(
    ("agent", "name", "kind"),
    [
        ("Mozilla/5.0 (compatible; Pinterestbot/1.0; +http://www.pinterest.com/bot.html)", "Pinterestbot", "preview"),
        ("Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)", "YandexBot", "search"),
        ("Googlebot-Image/1.0", "Googlebot-Image", "search"),
        ("Mozilla/5.0 (compatible; GPTBot/1.2)", "GPTBot", "ai"),
        ("Mozilla/5.0 (compatible; OAI-SearchBot/1.0)", "OAI-SearchBot", "ai"),
        ("Mozilla/5.0 (compatible; archive.org_bot)", "archive.org_bot", "other"),
        ("made up", "Unknown", "other"),
    ],
)
def test_a_crawler_has_its_own_name_and_a_kind(agent, name, kind):
    bot, _ = crawlers.identify(agent.encode(), None, ("desktop",))
    assert (crawlers.proper_name(bot), crawlers.kind(bot)) == (name, kind)


def codes(literal):
    return {code for one in typing.get_args(literal) for code in ([one] if isinstance(one, str) else codes(one))}


@pytest.mark.parametrize(
    ("literal", "worded"),
    [
        (EntityOutcome, [*labels.NOT_BORROWED, "served"]),
        (refusals.Reason, alerts._REFUSALS),
        (NoRender, labels.NO_RENDER),
        (NoRender, [*alerts._FALLBACKS, "gated"]),
        (Freshness, explain._FRESHNESS),
        (SkipReason, labels.RENDERS),
        (SkipReason, labels.SKIPPED),
        (Noise, labels.NOISE),
        (requests.Kind, labels.INPUT_KINDS),
        (scopes.Source, labels.SOURCES),
        (EventKind, [*timeline._EVENTS, "render", "trigger", "served-wrong"]),
    ],
)
def test_every_stored_code_has_words(literal, worded):
    assert codes(literal) and codes(literal) - set(worded) == set()


def test_names_are_joined_as_in_a_sentence():
    assert [labels.listed("abc"[:count]) for count in (1, 2, 3)] == ["a", "a and b", "a, b and c"]


def test_an_offer_with_no_sku_is_still_named():
    old, new = ([{"sku": None, "price": price}] for price in ("89", "49"))
    assert changes.of_render({"changed": {"product.offers": [old, new]}}) == ["Price or stock: 89 → 49"]


async def test_one_size_of_many_is_named_and_a_loose_comparison_does_not_hide_it(watched):
    fields = [{"slot": "prices", "fact": "product.offers", "compare": "priceSet"}]
    extract = {"prices": "variants[*].price", "variants": "variants[*].{sku,inStock,price}", "stock": "stock"}
    shop = await watched(0, seed=False, rules=[rule(fields=fields, extract=extract)])
    shop.products[1] = shoe = Product(1, sizes={f"SHOE-{size}": 89 for size in range(20, 47)})
    await shop.stock(ask_first=True)
    shoe.sizes["SHOE-46"] = 49
    await shop.check()
    explained = await explain.explain(Mock(router=lambda: shop.router, store=shop.store), shop.address(shoe.path).key)
    [field] = explained["baseline"]["fields"]
    side = field["pages"]["desktop"]
    assert (side["verdict"], side["changedSince"], field["lastChange"]["lines"]) == ("agree", True, ["89 → 49"])
    assert "SHOE-46: 89 → 49." in next(one for one in explained["timeline"] if one["kind"] == "trigger")["lines"]
