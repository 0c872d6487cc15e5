"""Shops of different shapes over one catalogue, each with requests and values meant to mislead `truepage learn`."""

import itertools
import json
import re
import time

from support.site import Reply, Site, data, page

KEY = "pk-live-8f3a91c2d7"
NAMES = ["Blue kettle", "Track lamp", "Oak stool", "Café press", "Salt: #1 'mill'"]

DRAW = """
const draw = p => {
  document.title = p.name + ' | Shop';
  app.innerHTML = '<h1></h1>';
  app.firstChild.textContent = p.name;
  app.append(` Now $${p.offers[0].price.toFixed(2)}. ${p.extra || ''}`);
  const offers = p.offers.map(o => ({'@type': 'Offer', sku: o.sku, price: o.price, priceCurrency: 'USD',
    availability: o.stocked ? 'InStock' : 'OutOfStock'}));
  const rating = p.rating && {ratingValue: p.rating, reviewCount: 12};
  const add = (tag, values) => document.head.append(Object.assign(document.createElement(tag), values));
  add('script', {type: 'application/ld+json', text: JSON.stringify(
    {'@context': 'https://schema.org', '@type': 'Product', name: p.name, offers, aggregateRating: rating})});
  add('link', {rel: 'canonical', href: p.url || location.pathname});
};
const get = (url, options) => fetch(url, options).then(r => r.json());
const post = (url, body, headers) => get(url, {method: 'POST', body: JSON.stringify(body), headers});
document.cookie = 'sid=' + Math.random() + '; path=/';
get('/api/session'); get('/api/config?_=' + Date.now());
get('/api/shelf/' + id); get('/api/recommendations/' + id); get('/api/mine/' + id);
post('/api/track', {event: 'view', product: id}); post('/api/cart/preview', {product: id});
"""


class Storefront(Site):
    """Product n is rated n, and its list price is its price."""

    find_id = None
    script = None

    def __init__(self):
        super().__init__()
        self.prices = {n: 10.5 + 7 * n for n in range(1, 6)}
        self.calls = itertools.count(100)
        self.posted = []

    @property
    def urls(self):
        return [self.url + self.path(n) for n in self.prices]

    def slug(self, n):
        return re.sub("[^a-z]+", "-", NAMES[n - 1].lower()).strip("-")

    def noise(self, n):
        return {"id": n, "pageSize": 12, "views": next(self.calls), "generatedAt": time.time()}

    def find(self, path):
        return self.answer

    async def answer(self, request):
        path = request.path
        if path == "/sitemap.xml":
            listed = [*self.urls, *(f"{self.url}/blog/post-{letter}" for letter in "abcdefg"), f"{self.url}/"]
            entries = "".join(f"<url><loc>{url}</loc></url>" for url in listed)
            return Reply(f"<urlset>{entries}</urlset>", type="application/xml")
        if path == "/index.xml":
            files = "".join(f"<sitemap><loc>{self.url}/{name}.xml</loc></sitemap>" for name in ("sitemap", "gone"))
            return Reply(f"<sitemapindex>{files}</sitemapindex>", type="application/xml")
        if path == "/gone.xml":
            return Reply("Not found", 404)
        if path == "/" or path.startswith("/blog/"):
            return page(body="<h1>News</h1>")
        if found := re.fullmatch(r"/api/(shelf|recommendations|mine)/(.+)", path):
            n = next(n for n in self.prices if found[2] in (str(n), self.slug(n)))
            if found[1] == "mine":
                mine = {"name": NAMES[n - 1], "price": self.prices[n]}
                return data(mine) if "sid" in request.cookies else data({}, status=401)
            return data({"items": [{"name": NAMES[m - 1], "price": self.prices[m]} for m in self.prices if m != n]})
        if path in ("/api/session", "/api/config", "/api/track", "/api/cart/preview"):
            return data({"rating": 5, "count": 12})
        return await self.own(request) if path.startswith("/api/") else self.document(path)

    def document(self, path):
        return page(f"const id = {self.find_id}; {DRAW} {self.script}")


class Rest(Storefront):
    """The id is in the API's path, and any slug will do."""

    find_id = "location.pathname.split('/')[2]"
    script = """get(`/api/v1/items/${id}?t=${Date.now()}`).then(({item}) => draw({name: item.name, url: item.link,
      extra: `Made of ${item.material}. ${item.views} are looking`, rating: item.reviews.average,
      offers: item.variants.map(v => ({sku: v.code, price: v.price, stocked: v.stockState == 'ready'}))}))"""

    def path(self, n):
        return f"/p/{n}/{self.slug(n)}"

    async def own(self, request):
        n = int(request.path.rpartition("/")[2])
        variants = [
            {"active": True, "listPrice": price, "code": f"{n}{size}", "price": price, "stockState": state}
            for size, price, state in [("s", self.prices[n], "ready"), ("l", 90 + n, "ready" if n % 2 else "gone")]
        ]
        item = {"name": NAMES[n - 1], "link": self.path(n), "variants": variants, "reviews": {"average": n + 0.0}}
        return data({"item": self.noise(n) | item | {"material": ["steel", "brass"][n % 2]}})


class Query(Storefront):
    """The id ends the slug and goes in the API's query, with a key. Prices are in cents. A spelling names itself."""

    find_id = r"location.pathname.match(/p(\d+)\.html/)[1]"
    script = f"""get(`/api/item?limit=1&pid=${{id}}&apiKey={KEY}&r=${{Math.random()}}`,
        {{headers: {{'X-Client-Token': 'unneeded-77aa88bb'}}}})
      .then(p => draw({{name: p.label, offers: [{{price: p.priceCents / 100, stocked: p.inStock}}]}}))"""

    def path(self, n):
        return f"/{self.slug(n)}-p{n}.html"

    async def own(self, request):
        if request.query.get("apiKey") != KEY and request.headers.get("X-Key") != KEY:
            return data({}, status=403)
        if not request.query["pid"].isdecimal():
            return data({}, status=404)
        n = int(request.query["pid"])
        price = {"listPrice": 10.5 + 7 * n, "priceCents": round(self.prices[n] * 100)}
        return data(self.noise(n) | price | {"label": NAMES[n - 1], "inStock": n != 2, "echo": KEY})


class GraphQl(Storefront):
    """One URL takes the query and a mutation, by POST and with a key."""

    find_id = "location.pathname.split('/')[2]"
    script = f"""const ask = query => post('/api/graphql',
        {{query, variables: {{handle: id}}, requestId: Math.random()}}, {{Authorization: 'Bearer {KEY}'}});
      ask('mutation ($handle: String!) {{ touch(handle: $handle) {{ title }} }}');
      ask('query ($handle: String!) {{\\n product(handle: $handle) {{ title variants }} }}').then(({{data}}) => draw({{
        name: data.product.title, offers: data.product.variants.edges.map(({{node}}) =>
          ({{sku: node.sku, price: +node.price.amount, stocked: node.availableForSale}}))}}))"""

    def path(self, n):
        return f"/products/{self.slug(n)}"

    async def own(self, request):
        self.posted.append(body := json.loads(await request.text()))
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return data({"errors": ["who are you?"]})
        n = next(n for n in self.prices if self.slug(n) == body["variables"]["handle"])
        amount = {"amount": str(self.prices[n])}
        node = {"sku": f"S{n}", "compareAtPrice": amount, "price": amount, "taxable": True, "availableForSale": True}
        return data(
            {"data": {"product": self.noise(n) | {"title": NAMES[n - 1], "variants": {"edges": [{"node": node}]}}}}
        )


class Scarce(Storefront):
    """Variants have prices in cents, as text, and a quantity that shows only below 6. None starts that low."""

    find_id = "location.pathname.split('/')[2]"
    script = """get(`/api/goods/${id}`).then(p => draw({name: p.name,
      extra: p.variants.filter(v => v.onHand < 6).map(v => v.onHand ? `Only ${v.onHand} left` : 'Sold out').join(),
      offers: p.variants.map(v => ({sku: v.sku, price: v.price / 100, stocked: v.onHand > 0}))}))"""

    def __init__(self):
        super().__init__()
        self.on_hand = {n: 200 + n for n in self.prices}

    def path(self, n):
        return f"/goods/{n}"

    async def own(self, request):
        n = int(request.path.rpartition("/")[2])
        variants = [
            {"sku": 7000 + n, "price": str(round(self.prices[n] * 100)), "onHand": 300},
            {"sku": 8000 + n, "price": str(9900 + n), "onHand": self.on_hand[n]},
        ]
        return data(self.noise(n) | {"name": NAMES[n - 1], "variants": variants})


class ServerHead(Storefront):
    """No API. The id ends the slug, and any slug will do."""

    def path(self, n):
        return f"/shop/{self.slug(n)}-{n}"

    def document(self, path):
        if not (found := re.fullmatch(r"/shop/.+-(\d)", path)):
            return Reply("Not found", 404)
        n = int(found[1])
        offer = {"@type": "Offer", "price": self.prices[n], "priceCurrency": "USD"}
        product = {"@context": "https://schema.org", "@type": "Product", "name": NAMES[n - 1], "offers": offer}
        head = (
            f"<link rel=canonical href={self.path(n)}><script type=application/ld+json>{json.dumps(product)}</script>"
        )
        return page(f"const id = {n}; {DRAW} app.innerHTML = '<h1>Item {n}</h1>'", head=head)


class MembersOnly(Storefront):
    """Its only true endpoint needs a cookie."""

    find_id = "location.pathname.split('/')[2]"
    script = "get('/api/mine/' + id).then(p => draw({name: p.name, offers: [{price: p.price, stocked: true}]}))"

    def path(self, n):
        return f"/item/{n}"
