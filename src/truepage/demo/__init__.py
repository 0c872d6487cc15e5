"""Runs `truepage demo`, a small shop with the real service in front of it.

`tour` starts the `shop` and the service, and plays the `scenes/` on a `stage`. `backstage` is the page on which a
visitor changes a product, and `storefront/` holds the shop's scripts and styles.
"""
