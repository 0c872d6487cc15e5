"""Keeps crawlers coming and the shop changing after the story, so that there is something to watch."""

import asyncio
import contextlib
import itertools
import random
from decimal import Decimal

import aiohttp

from truepage.demo.catalogue import MISSING_PRODUCT, initial_products
from truepage.demo.settings import speed_up_checks
from truepage.demo.stage import GPTBOT, Stage
from truepage.errors import UserError

_PHONE = "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X) AppleWebKit/537.36 Mobile Safari/537.36"
_BOT_SHARES = {
    f"{_PHONE} (compatible; Googlebot/2.1)": 8,
    "Mozilla/5.0 (compatible; Googlebot/2.1)": 3,
    "Mozilla/5.0 (compatible; bingbot/2.0)": 3,
    f"{_PHONE} (compatible; bingbot/2.0)": 1,
    GPTBOT: 4,
    "Mozilla/5.0 (compatible; ClaudeBot/1.0)": 3,
    "Mozilla/5.0 (compatible; PerplexityBot/1.0)": 2,
    "facebookexternalhit/1.1": 1,
}
_INVENTED_SLUGS = ("sale", "reviews", "best-price", "gift-idea")
_EDITIONS = ("", "Classic ", "Studio ", "Heritage ")
_REQUEST_PAUSE = (0.15, 0.6)
_CHANGE_PAUSE = 4
_CHANGES_PER_RENAME = 20
_SITEMAP_PAUSE = 120
_INITIAL = initial_products()


async def simulate_traffic(stage: Stage) -> None:
    speed_up_checks(stage.settings_file)
    async with asyncio.TaskGroup() as group:
        for work in (_crawl, _change_the_shop, _reread_the_sitemap):
            group.create_task(work(stage))


async def _crawl(stage: Stage) -> None:
    """Makes one request at a time, so that a slow service is never overloaded."""
    while True:
        [agent] = random.choices(list(_BOT_SHARES), list(_BOT_SHARES.values()))
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            await stage.crawl(_any_path(stage), agent)
        await asyncio.sleep(random.uniform(*_REQUEST_PAUSE))


def _any_path(stage: Stage) -> str:
    products, listed = list(stage.shop.products.values()), stage.shop.paths
    old = [path for product in products for path in product.former_paths]
    invented = [product.path_with(slug) for product in products for slug in _INVENTED_SLUGS]
    [kind] = random.choices([listed, old or listed, invented, [MISSING_PRODUCT]], [80, 8, 9, 3])
    return random.choice(kind)


async def _change_the_shop(stage: Stage) -> None:
    # The featured product is left to the visitor, and the names that the docs and the story use stay as they are.
    products = [product for product in stage.shop.products.values() if product is not stage.featured]
    renamable = products[len(products) // 2 :]
    for number in itertools.count(_CHANGES_PER_RENAME // 2):
        await asyncio.sleep(_CHANGE_PAUSE)
        product, chance = random.choice(products), random.random()
        if number % _CHANGES_PER_RENAME == 0:
            product = random.choice(renamable)
            titles = {edition + _INITIAL[product.id].title for edition in _EDITIONS} - {product.title}
            product.rename(random.choice(list(titles)))
        elif chance < 0.25:
            product.reprice(_INITIAL[product.id].price + Decimal(random.randint(-6, 6)))
        elif chance < 0.35:
            product.toggle_availability(random.choice(product.variants))
        else:
            product.count_a_view()


async def _reread_the_sitemap(stage: Stage) -> None:
    while True:
        await asyncio.sleep(_SITEMAP_PAUSE)
        with contextlib.suppress(aiohttp.ClientError, TimeoutError, UserError):
            await stage.read_sitemap()
