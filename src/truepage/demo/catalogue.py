"""Defines what the demo's shop sells. Products are mutable, and a change shows in the shop's next reply."""

import re
import time
from collections import deque
from dataclasses import dataclass, field
from decimal import Decimal

MISSING_PRODUCT = "/product/prd-999/golden-toaster"

_REMEMBERED = 20


@dataclass(frozen=True)
class Category:
    slug: str
    title: str
    blurb: str

    @property
    def path(self) -> str:
        return f"/category/{self.slug}"


@dataclass
class Variant:
    sku: str
    colour: str
    price: Decimal
    in_stock: bool = True


@dataclass
class ShopProduct:
    id: str
    title: str
    slug: str
    category: Category
    drawing: str
    """A name in storefront/drawings.js."""
    description: str
    variants: list[Variant]
    views: int
    """Its page shows this counter, which grows too often to be worth a render."""
    former_paths: deque[str] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    changes: deque[tuple[float, str]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))
    """The time and the description of each change."""

    @property
    def path(self) -> str:
        return self.path_with(self.slug)

    @property
    def price(self) -> Decimal:
        return self.variants[0].price

    def path_with(self, slug: str) -> str:
        return f"/product/prd-{self.id}/{slug}"

    def reprice(self, price: Decimal) -> None:
        if price != self.price:
            self._note(f"The price went from ${self.price:.2f} to ${price:.2f}")
        for variant in self.variants:
            variant.price = price

    def rename(self, title: str) -> None:
        if title != self.title:
            self._note(f"“{self.title}” became “{title}”")
        if slug_of(title) != self.slug:
            self.former_paths.append(self.path)
        self.title, self.slug = title, slug_of(title)

    def count_a_view(self) -> None:
        self.views += 1
        self._note(f"The view counter went from {self.views - 1} to {self.views}")

    def toggle_availability(self, variant: Variant) -> None:
        variant.in_stock = not variant.in_stock
        self._note(f"{variant.colour} {'came back' if variant.in_stock else 'sold out'}")

    def _note(self, words: str) -> None:
        self.changes.append((time.time(), words))


BREWING = Category("brewing", "Coffee & tea", "For the first ten minutes of the day.")
COOKING = Category("cooking", "Cooking", "Heavy where it helps, and made to be handed down.")
TABLE = Category("table", "Table", "Stoneware for every day, guests or no guests.")
CATEGORIES = (BREWING, COOKING, TABLE)

_PRODUCTS = (
    (BREWING, "Gooseneck Kettle", "kettle", "68.00", "Moss Clay Slate",
     "A slow, exact pour from a litre of enamelled steel. The walnut handle stays cool on any hob."),
    (COOKING, "Round Casserole", "casserole", "145.00", "Clay Moss Ochre",
     "Four litres of enamelled cast iron, for a loaf on Saturday and a stew on Sunday."),
    (TABLE, "Morning Mug", "mug", "18.00", "Ochre Harbour Rose",
     "Thick enough to keep the heat in, with a handle that takes three fingers."),
    (BREWING, "Stovetop Espresso Pot", "moka", "42.00", "Harbour Slate",
     "Three small, strong cups in four minutes, with no cable and nothing to descale."),
    (TABLE, "Water Jug", "jug", "46.00", "Rose Moss",
     "A litre and a half, with a pinched lip that doesn't drip. It holds tulips just as well."),
    (COOKING, "Pepper Mill", "mill", "34.00", "Slate Clay Ochre",
     "Turned beech around a steel burr, with six settings from dust to cracked."),
    (BREWING, "Everyday Teapot", "teapot", "54.00", "Ochre Harbour",
     "Room for four cups and for the leaves to open. The steel basket lifts out."),
    (TABLE, "Nesting Bowls", "bowls", "58.00", "Moss Rose Harbour",
     "Three bowls that take the shelf space of one: for olives, for noodles, for salad."),
    (COOKING, "Lidded Saucepan", "saucepan", "79.00", "Harbour Clay",
     "Two litres on a thick base that spreads a low flame evenly, so that milk doesn't catch."),
    (BREWING, "Pour-over Set", "dripper", "39.00", "Clay Slate",
     "A ribbed stoneware cone on a glass server. It makes two cups and takes ordinary filters."),
    (TABLE, "Butter Dish", "butter", "28.00", "Harbour Ochre",
     "Keeps a whole block soft enough to spread, on an oak base that doubles as a board."),
    (COOKING, "Mortar and Pestle", "mortar", "44.00", "Rose Slate",
     "Glazed outside and rough within, and heavy enough to stay where you put it."),
)  # fmt: skip


def initial_products() -> dict[str, ShopProduct]:
    """Returns new objects on each call, by id."""
    products = {}
    for number, (category, title, drawing, price, colours, description) in enumerate(_PRODUCTS, 101):
        variants = [
            Variant(f"{number}-{colour.lower()}", colour, Decimal(price), in_stock=place < 2)
            for place, colour in enumerate(colours.split())
        ]
        products[str(number)] = ShopProduct(
            str(number), title, slug_of(title), category, drawing, description, variants, views=3 * number
        )
    return products


def slug_of(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
