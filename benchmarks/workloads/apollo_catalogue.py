"""What the Apollo shop sells. It is plain data: change it, and the API's next answer follows."""

import math
import random
from dataclasses import dataclass
from typing import Any, Self

from benchmarks.workloads import products
from benchmarks.workloads.day_plan import RECOMMENDED

_CATEGORIES = ("Bags", "Bikes", "Books", "Coats", "Desks", "Games", "Lamps", "Pans", "Rugs", "Shoes", "Tents", "Tools")
_REVIEWS = 10


@dataclass
class Product:
    sku: str
    name: str
    price: float
    description: str
    stock: int
    category: str
    """The slug of its category."""
    reviews: list[dict[str, Any]]
    recommended: list[int]


@dataclass
class Catalogue:
    categories: dict[str, str]
    """Their names, by slug, in the order of the menu."""
    products: dict[int, Product]

    @classmethod
    def of(cls, size: int) -> Self:
        """The same size always gives the same catalogue."""
        categories = {name.lower(): name for name in _CATEGORIES}
        slugs, per_category, listed = list(categories), math.ceil(size / len(categories)), {}
        for number in range(size):
            chance, made_up = random.Random(number), products.product(number, related=0, reviews=_REVIEWS)
            listed[number] = Product(
                sku=made_up["sku"],
                name=made_up["name"],
                price=made_up["price"],
                description=made_up["description"],
                stock=chance.randrange(40),
                category=slugs[number // per_category],
                reviews=made_up["reviews"],
                recommended=[(number + step) % size for step in chance.sample(range(1, size), RECOMMENDED)],
            )
        return cls(categories, listed)

    def in_category(self, slug: str) -> list[int]:
        return [number for number, product in self.products.items() if product.category == slug]

    def recommended_with(self, number: int) -> list[int]:
        return [other for other in self.products[number].recommended if other in self.products]
