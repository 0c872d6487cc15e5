"""After the story: crawlers keep coming and the shop keeps changing, so that there is something to watch."""

import asyncio
import contextlib
import itertools
import random
from decimal import Decimal

import aiohttp

from truepage.demo.catalogue import MISSING_PRODUCT, opening_stock
from truepage.demo.crawler import GPTBOT
from truepage.demo.settings import quicken
from truepage.demo.stage import Stage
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
_CHANGES_A_RENAME = 20
_SITEMAP_PAUSE = 120
_OPENING = opening_stock()


async def keep_trading(stage: Stage) -> None:
    quicken(stage.settings_file)
    async with asyncio.TaskGroup() as group:
        for work in (_crawl, _change_the_shop, _reread_the_sitemap):
            group.create_task(work(stage))


async def _crawl(stage: Stage) -> None:
    """One request at a time, so that a slow service is never pressed."""
    while True:
        [agent] = random.choices(list(_BOT_SHARES), list(_BOT_SHARES.values()))
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            await stage.crawl_truepage(_any_path(stage), agent)
        await asyncio.sleep(random.uniform(*_REQUEST_PAUSE))


def _any_path(stage: Stage) -> str:
    products, listed = list(stage.shop.products.values()), stage.shop.paths
    old = [path for product in products for path in product.former_paths]
    invented = [product.spelled(slug) for product in products for slug in _INVENTED_SLUGS]
    [kind] = random.choices([listed, old or listed, invented, [MISSING_PRODUCT]], [80, 8, 9, 3])
    return random.choice(kind)


async def _change_the_shop(stage: Stage) -> None:
    # The featured product is left to the visitor, and the names that the docs and the story use stay as they are.
    products = [product for product in stage.shop.products.values() if product is not stage.featured]
    renamable = products[len(products) // 2 :]
    for number in itertools.count(_CHANGES_A_RENAME // 2):
        await asyncio.sleep(_CHANGE_PAUSE)
        product, luck = random.choice(products), random.random()
        if number % _CHANGES_A_RENAME == 0:
            product = random.choice(renamable)
            titles = {edition + _OPENING[product.id].title for edition in _EDITIONS} - {product.title}
            product.rename(random.choice(list(titles)))
        elif luck < 0.25:
            product.reprice(_OPENING[product.id].price + Decimal(random.randint(-6, 6)))
        elif luck < 0.35:
            product.turn_availability(random.choice(product.variants))
        else:
            product.sell_one()


async def _reread_the_sitemap(stage: Stage) -> None:
    while True:
        await asyncio.sleep(_SITEMAP_PAUSE)
        with contextlib.suppress(aiohttp.ClientError, TimeoutError, UserError):
            await stage.read_sitemap()
