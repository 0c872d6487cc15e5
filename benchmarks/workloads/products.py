"""Invented products. The same number always gives the same product."""

import random
from typing import Any

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
_WORDS = ["".join(random.Random(seed).choices(_SYLLABLES, k=1 + seed % 4)) for seed in range(800)]


def product(number: int, *, related: int, reviews: int) -> dict[str, Any]:
    chance = random.Random(number)

    def words(count: int) -> str:
        return " ".join(chance.choices(_WORDS, k=count)).capitalize()

    def price() -> float:
        return chance.randrange(500, 50_000) / 100

    return {
        "sku": f"SKU-{number}",
        "name": f"{words(3)} {number}",
        "price": price(),
        "description": words(80),
        "related": [{"id": number + step, "name": words(3), "price": price()} for step in range(1, related + 1)],
        "reviews": [{"author": words(2), "stars": chance.randint(1, 5), "text": words(50)} for _ in range(reviews)],
    }
