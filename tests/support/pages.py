"""Pages whose content a test can change."""

from support.site import data, page

DRAW = "fetch('/price').then(r => r.json()).then(price => app.innerHTML = `<h1>Costs ${price}</h1>`)"


def priced(price=10, **more):
    """The files of a site whose `/item` shows what `/price` answers. Each request for `/price` is one render."""
    return {"/item": page(DRAW), "/price": data(price), **more}
