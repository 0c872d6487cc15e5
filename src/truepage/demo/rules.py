"""The demo's probe rules: one for each kind of page, covering all that can change on it."""

from truepage.config.reading import Document


def probe_rules(shop_url: str) -> list[Document]:
    # The slot has no field, so any change to a listed name or link renders the page.
    listing = {"extract": {"products": "products[*].{title,url}"}}
    return [
        {
            "label": "product",
            "pathPattern": "^/product/prd-([^/]+)",
            "request": {"urlTemplate": f"{shop_url}/api/products/$1"},
            "extract": {
                "title": "title",
                "url": "url",
                "variants": "variants[*].{sku,availability,price}",
                "stock": "stockCount",
            },
            "pageCheck": {
                "fields": [
                    {"slot": "title", "fact": "product.name", "compare": "text"},
                    {"slot": "url", "fact": "canonical", "compare": "path"},
                    {"slot": "variants", "fact": "product.offers", "compare": "skus"},
                ],
                "ignoreChanges": ["stock"],
            },
        },
        {
            "label": "category",
            "pathPattern": "^/category/([^/]+)$",
            "request": {"urlTemplate": f"{shop_url}/api/categories/$1"},
            **listing,
        },
        {"label": "home", "pathPattern": "^/$", "request": {"urlTemplate": f"{shop_url}/api/catalogue"}, **listing},
    ]
