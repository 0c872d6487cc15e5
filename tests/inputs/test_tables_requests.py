"""Which requests are inputs, which share one, and how they are named to an operator."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rig import SITE, router_for

from truepage.checking.inputs import requests
from truepage.checking.inputs.parts import DataRequest

ROUTER = router_for()


def made(target, body=None, method=None, headers=None):
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    url = target if "://" in target else SITE + target
    return DataRequest(method or ("GET" if body is None else "POST"), url, headers or {}, text)


def request(target, body=None, page="/", kind="data", device="desktop", **options):
    return requests.request_for(kind, made(target, body, **options), ROUTER.locate(SITE + page), device)


def endpoint(page, target, body=None, kind="data"):
    return requests.endpoint_label(request(target, body, page, kind), ROUTER.locate(SITE + page))


def graphql(query, **variables):
    return {"query": query, "variables": variables}


@pytest.mark.parametrize(
    "path",
    [
        "/assets/index-BxK3mP9q.js",  # Vite
        "/assets/index-D8b4DHJx.css",
        "/assets/vendor-C_x7-Qa2.js",
        "/assets/index.4f8a2c1e.js",  # Vite 2
        "/dist/main.8e0d62a03b1f4c7d9a55.js",  # webpack
        "/dist/vendors~main.3fa91bc2.bundle.js",
        "/js/chunk-vendors.7d1e5f3a.js",  # Vue CLI
        "/_next/static/chunks/main-app-0c7e5b1f9a3d2e84.js",
        "/_next/static/css/5b2f8c1d9e7a3046.css",
        "/main-5INURTSO.js",  # Angular 17
        "/chunk-K7QX2M4B.js",
        "/polyfills.9c3d1e7b5a2f8064.js",  # Angular 12
        "/static/js/main.a3f81c9e.chunk.js",  # Create React App
        "/static/css/main.073c9b0a.css?v=1",
    ],
)
def test_a_bundlers_name_is_hashed(path):
    assert requests.is_hashed(SITE + path, {})


@pytest.mark.parametrize(
    "path",
    [
        "/app.js",
        "/app.js?v=8e0d62a0",
        "/8e0d62a03b1f4c7d/app.js",
        "/js/bootstrap.bundle.min.js",
        "/js/jquery-3.7.1.min.js",
        "/js/polyfills-es2015.js",
        "/js/html5shiv.js",
        "/js/bundle-20240131.js",
        "/js/ProductDetail.js",
        "/js/AddToCart.js",
        "/js/myAppUI.js",
        "/js/checkoutSDK.js",
        "/js/OrbitControls.js",
        "/js/GLTFLoader.js",
        "/js/base64-utf8.js",
        "/js/i18n-en-US.js",
        "/css/grid-12-col-2.css",
        "/css/theme-2024-v2.css",
        "/css/blackfriday2024.css",
    ],
)
def test_a_name_that_only_looks_hashed_is_still_checked(path):
    assert not requests.is_hashed(SITE + path, {"cache-control": "max-age=3600"})


def test_an_immutable_reply_counts_as_hashed():
    assert requests.is_hashed(f"{SITE}/app.js", {"cache-control": "public, max-age=31536000, immutable"})


@pytest.mark.parametrize(
    "target, body",
    [
        ("/api/products/3", None),
        ("/api/products?category=kettles&sort=price&order=asc", None),
        ("/api/posts/how-to-save-money", None),
        ("/_next/data/Xk3b9/posts/hello.json", None),
        ("/wp-json/wp/v2/posts?slug=hello", None),
        ("/graphql?query=%7Bproducts%7Bid%7D%7D", None),
        ("/graphql", graphql("query Product($id: ID!) { product(id: $id) { name } }", id=3)),
        ("/graphql", graphql("{ menu { title } }")),
        ("/graphql", [graphql("query A { a }"), graphql("query B { b }")]),
        ("/api/search", {"text": "kettle"}),
        ("/api/getProduct", {"id": 3}),
        ("/1/indexes/products/query", {"params": "query=kettle"}),
    ],
)
def test_a_read_may_be_repeated(target, body):
    assert requests.may_repeat(made(target, body))


@pytest.mark.parametrize(
    "method, target, body",
    [
        ("POST", "/api/products", {"name": "Kettle"}),
        ("POST", "/api/cart/add", {"id": 3}),
        ("POST", "/api/posts/3/views", {}),
        ("POST", "/api/search", "not JSON"),
        ("POST", "/api/search/save", {"text": "kettle"}),
        ("POST", "/graphql", graphql("mutation { addToCart(id: 3) { id } }")),
        ("POST", "/graphql", graphql("# query\nmutation Viewed { viewed }")),
        ("POST", "/graphql", graphql("subscription { prices { cents } }")),
        ("POST", "/graphql", [graphql("query A { a }"), graphql("mutation B { b }")]),
        ("POST", "/graphql", {"operationName": "X", "extensions": {"persistedQuery": {"sha256Hash": "ab12"}}}),
        ("PUT", "/api/search", {"text": "kettle"}),
        ("PATCH", "/api/products/3", {"views": 4}),
        ("DELETE", "/api/products/3", None),
        ("GET", "/cart/add?id=3", None),
        ("GET", "/api/track?page=3", None),
        ("GET", "/logout", None),
        ("GET", "/api/add-to-cart?id=3", None),
        ("GET", "/?add-to-cart=3", None),
        ("GET", "/wp-admin/admin-ajax.php?action=increment_views&id=3", None),
    ],
)
def test_a_write_is_never_repeated(method, target, body):
    assert not requests.may_repeat(made(target, body, method))


PRODUCT = "query Product($id: ID!) { product(id: $id) { name } }"


@pytest.mark.parametrize(
    "one, other",
    [
        (("/p/3", "/api/items/3"), ("/p/41", "/api/items/41")),
        (("/p/kettle", "/api/items/kettle"), ("/p/blue-steel-pan", "/api/items/blue-steel-pan")),
        (("/p/kettle", "/data/kettle.json"), ("/p/red-pan", "/data/red-pan.json")),
        (("/p/caf%C3%A9", "/api/items/caf%C3%A9"), ("/p/tea", "/api/items/tea")),
        (("/p/kettle", "/api/items/kettle/reviews"), ("/p/pan", "/api/items/pan/reviews")),
        (("/", "/api/items/0b9c6f1e-52a7-4c1d-9f3e-7a1b2c3d4e5f"), ("/", "/api/items/SKU-1042")),
        (("/", "/api/items?page=1&tag=a"), ("/", "/api/items?tag=b&page=2")),
        (("/p/3", "/graphql", graphql(PRODUCT, id=3)), ("/p/4", "/graphql", graphql(PRODUCT, id=4))),
        (
            ("/", "/graphql", graphql('{ post(slug: "a") { id } }')),
            ("/", "/graphql", graphql('{ post(slug: "b") { id } }')),
        ),
        (("/p/kettle", "/p/kettle", None, "document"), ("/p/pan", "/p/pan", None, "document")),
        (("/about", "/about", None, "document"), ("/terms", "/terms", None, "document")),
    ],
)
def test_inputs_that_differ_only_in_ids_slugs_or_variables_have_one_endpoint(one, other):
    assert endpoint(*one) == endpoint(*other)


@pytest.mark.parametrize(
    "one, other",
    [
        (("/p/3", "/api/items/3"), ("/p/3", "/api/reviews/3")),
        (("/p/3", "/api/items/3"), ("/p/3", "/api/items/3/stock")),
        (("/p/3", "/api/v1/items/3"), ("/p/3", "/api/v2/items/3")),
        (("/p/3", "/api/items/3"), ("/p/3", "https://api.shop.test/api/items/3")),
        (("/", "/api/search"), ("/", "/api/search", {"text": "kettle"})),
        (("/", "/graphql", graphql(PRODUCT, id=3)), ("/", "/graphql", graphql("query Menu { menu { title } }"))),
        (("/", "/graphql", graphql("query Q { a { id } }")), ("/", "/graphql", graphql("query Q { b { id } }"))),
        (("/p/3", "/p/3", None, "document"), ("/blog/3", "/blog/3", None, "document")),
        (("/p/3", "/p/3", None, "document"), ("/p/3", "/p/3")),
    ],
)
def test_other_inputs_do_not(one, other):
    assert endpoint(*one) != endpoint(*other)


def test_pages_that_make_the_same_request_share_its_input():
    def id_from(page, **headers):
        return requests.id_of(request("/api/menu", page=page, headers={"accept": "application/json"} | headers))

    incidental = {"referer": f"{SITE}/p/3", "traceparent": "00-ab-cd-01", "x-request-id": "7", "cookie": "a=b"}
    assert id_from("/") == id_from("/p/3", **incidental)
    assert id_from("/") != id_from("/", **{"x-currency": "EUR"})


def test_a_request_differs_by_method_url_body_and_device():
    different = [
        request("/api/search"),
        request("/api/search?q=a"),
        request("/api/search", {"q": "a"}),
        request("/api/search", {"q": "b"}),
        request("/api/search", device="mobile"),
    ]
    assert len({requests.id_of(one) for one in different}) == len(different)


def test_the_headers_that_the_page_set_are_kept_and_the_browsers_are_not():
    own = {"authorization": "Bearer abc", "content-type": "application/json", "x-shop": "7"}
    browsers = {"cookie": "session=1", "user-agent": "Chrome", "sec-ch-ua": "x", "if-none-match": '"1"'}
    assert request("/api/menu", headers=own | browsers).headers == own


@pytest.mark.parametrize(
    "target, body, said",
    [
        ("/api/items/3", None, "GET /api/items/3"),
        ("/api/items?page=2&sort=price#top", None, "GET /api/items?page=2&sort=price"),
        ("/api/posts/10-ways-to-boil-water-in-2024", None, "GET /api/posts/10-ways-to-boil-water-in-2024"),
        ("https://api.shop.test/menu", None, "GET https://api.shop.test/menu"),
        ("/api/search", {"text": "kettle"}, "POST /api/search"),
    ],
)
def test_an_input_is_described_by_its_method_and_url(target, body, said):
    assert requests.described(request(target, body)) == said


def test_a_graphql_input_is_described_by_its_operation():
    assert "Product" in requests.described(request("/graphql", graphql(PRODUCT, id=3)))


@pytest.mark.parametrize(
    "target, secret",
    [
        ("/api/items?token={}", "opensesame"),
        ("/api/items?access_token={}", "opensesame"),
        ("/api/items?apiKey={}", "opensesame"),
        ("/api/items?apikey={}", "opensesame"),
        ("/api/items?accesstoken={}", "opensesame"),
        ("/api/items?x-algolia-api-key={}", "opensesame"),
        ("/api/items?X-Amz-Signature={}", "opensesame"),
        ("/api/items?auth%5Btoken%5D={}", "opensesame"),
        ("/api/items?appid={}", "b6907d289e10d714a6e88b30761fae22"),
        ("/api/items?k={}", "pk_test_51Hq8ZLKd93jfUw72mXbT0aa"),
        ("/api/items?t={}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("/api/items?{}", "b6907d289e10d714a6e88b30761fae22"),
        ("/v6/{}/latest/USD", "4f9a1c7e2b8d6035a1c9e7f2"),
        ("/feeds/{}/items", "0b9c6f1e-52a7-4c1d-9f3e-7a1b2c3d4e5f"),
        ("/api/items;jsessionid={}", "1A530637289A03B07199A44E8D531427"),
        ("https://reader:{}@api.shop.test/items", "opensesame"),
    ],
)
def test_a_key_in_a_url_is_never_described(target, secret):
    target = target.format(secret)
    assert secret not in requests.described(request(target)) + endpoint("/", target)


@given(st.text("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", min_size=12, max_size=60))
def test_no_header_body_or_token_parameter_is_ever_described(secret):
    body = graphql(f'query Me {{ me(token: "{secret}") {{ id }} }}', key=secret)
    one = request(f"/graphql?token={secret}", body, headers={"authorization": secret, "x-shop": secret})
    assert secret not in requests.described(one) + requests.endpoint_label(one, ROUTER.locate(SITE))
