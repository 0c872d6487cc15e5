"""A day at the Apollo shop, as plain data: its changes, its crawls, and what each page should show.

Times are seconds from the day's midnight. Yesterday's are negative, and in it only the hidden counters change.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.workloads import day_plan
from benchmarks.workloads.apollo_catalogue import Catalogue
from benchmarks.workloads.day_plan import CRAWLS_A_PAGE, DAY, DEVICES, HOUR, STOCK_SHOWN_BELOW, chance_for

DEPLOY_AT, END = DAY, DAY + 6 * HOUR
"""The deploy comes after the day, so that what it costs can be told apart."""

_TICK = DAY // day_plan.TICKS_A_DAY
_FULL_STOCK = 40
_FEATURED = 12

Facts = dict[str, str]


class Change(NamedTuple):
    at: float
    product: int
    field: str
    """`price` or `stock`."""
    value: float

    def apply(self, catalogue: Catalogue) -> None:
        setattr(catalogue.products[self.product], self.field, self.value)


class Crawl(NamedTuple):
    at: float
    path: str
    device: str


@dataclass(frozen=True)
class ShopDay:
    products: int
    seed: int = 1

    def catalogue(self, at: float = -DAY) -> Catalogue:
        """Returns it as it is just before that time."""
        catalogue = Catalogue.of(self.products)
        for change in self.changes() if at > -DAY else ():
            if change.at < at:
                change.apply(catalogue)
        return catalogue

    def paths(self) -> list[str]:
        categories = (f"/category/{slug}" for slug in self.catalogue().categories)
        return ["/", *categories, *(f"/product/{number}" for number in range(self.products))]

    def rendered_at(self) -> dict[str, float]:
        """Returns when each page's copy was made, evenly spread over yesterday."""
        paths = self.paths()
        chance_for(self.seed, "ages").shuffle(paths)
        return {path: DAY * (place / len(paths) - 1) for place, path in enumerate(paths)}

    def changes(self) -> list[Change]:
        chance, products = chance_for(self.seed, "changes"), self.catalogue().products
        at, repriced = day_plan.repricing(chance, self.products)
        drifting = max(1, round(day_plan.DRIFT_A_DAY * self.products))
        made = [
            Change(at, number, "price", round(products[number].price * chance.uniform(0.7, 0.95), 2))
            for number in repriced
        ]
        made += [
            change._replace(at=at + stands, value=products[change.product].price)
            for change, stands in day_plan.reverts(chance, made)
        ]
        # Some products sell out or come back, and as many run low, which their pages show.
        for place, number in enumerate(chance.sample(list(products), 2 * drifting)):
            flipped = 0 if products[number].stock else _FULL_STOCK - 1
            stock = flipped if place % 2 else chance.randrange(1, STOCK_SHOWN_BELOW)
            made.append(Change(chance.uniform(0, DAY), number, "stock", stock))
        return sorted(made + self._ticks(made))

    def _ticks(self, made: list[Change]) -> list[Change]:
        """Every stock that is too large to show falls by one, and is filled up before it would."""
        ticks = []
        for number, product in self.catalogue().products.items():
            stock, own = product.stock, [one for one in made if (one.product, one.field) == (number, "stock")]
            for at in range(_TICK - DAY, END, _TICK):
                stock = next((one.value for one in own if at - _TICK < one.at <= at), stock)
                if stock >= STOCK_SHOWN_BELOW:
                    stock = stock - 1 if stock > STOCK_SHOWN_BELOW else _FULL_STOCK - 1
                    ticks.append(Change(at, number, "stock", stock))
        return ticks

    def crawls(self) -> list[Crawl]:
        """Yesterday's are those of pages that had a copy by then."""
        chance, paths, rendered_at = chance_for(self.seed, "crawls"), self.paths(), self.rendered_at()
        chance.shuffle(paths)
        crawls = [
            Crawl(chance.uniform(start, end), path, chance.choice(DEVICES))
            for start, end in itertools.pairwise((-DAY, 0, DEPLOY_AT, END))
            for path in day_plan.crawled(chance, paths, CRAWLS_A_PAGE * len(paths) * (end - start) // DAY)
        ]
        return sorted(crawl for crawl in crawls if crawl.at > rendered_at[crawl.path])

    def visible_changes(self) -> int:
        """Counts a page once for each instant of the day at which it changes, whatever the devices."""
        catalogue, paths, count = self.catalogue(), self.paths(), 0
        before = [facts(catalogue, path) for path in paths]
        for at, changes in itertools.groupby(self.changes(), key=lambda change: change.at):
            for change in changes:
                change.apply(catalogue)
            if 0 <= at < DAY:
                after = [facts(catalogue, path) for path in paths]
                count, before = count + sum(old != new for old, new in zip(before, after, strict=True)), after
        return count


def facts(catalogue: Catalogue, path: str) -> Facts:
    """Returns what a render of the page would now show of the shop's data."""
    kind, _, name = path[1:].partition("/")
    shown = {"menu": " ".join(catalogue.categories.values())}
    if kind == "product":
        product, cards = catalogue.products[int(name)], catalogue.recommended_with(int(name))
        low = f"Only {product.stock} left" if product.stock else "Sold out"
        shown |= {"heading": product.name, "price": _money(product.price), "reviews": str(len(product.reviews))}
        shown["stock"] = low if product.stock < STOCK_SHOWN_BELOW else "In stock"
    elif kind == "category":
        shown["heading"], cards = catalogue.categories[name], catalogue.in_category(name)[: day_plan.CARDS_A_PAGE]
    else:
        shown["heading"], cards = "Our favourites", list(catalogue.products)[:_FEATURED]
    return shown | {f"/product/{number}": _money(catalogue.products[number].price) for number in cards}


def _money(price: float) -> str:
    return f"${price:,.2f}"
