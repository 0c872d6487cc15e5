"""A site that echoes its request's headers shows no secret to a crawler."""

import json

import pytest
from support.ports import until
from support.site import Reply

SECRET = "k3y/9f+Zq&7w"
ORIGIN = {"bypass": {"header": "X-Let-In", "value": SECRET}}


def echo(status=200):
    return lambda request: Reply(
        f"<h1>Kettles</h1><pre>{json.dumps(dict(request.headers))}</pre>",
        status,
        headers={"Link": f"</a?key={request.headers['X-Let-In']}>; rel=next"},
    )


def assert_masked(answer):
    assert "Kettles" in answer.text and "rel=next" in answer.headers["Link"]
    assert "k3y" not in f"{answer.headers}{answer.text}"


@pytest.mark.parametrize(("status", "kind"), [(200, "raw"), (404, "negative")])
def test_a_copy_of_the_origins_reply_holds_no_secret(status, kind, host, serve):
    route = {"label": "shop", "pathPattern": "^/", "onMiss": "origin", "rawCache": True, "negativeCache": True}
    service = serve(host({"/item": echo(status)}), roles="serve", origin=ORIGIN, ingress={"routes": [route]})
    until(lambda: service.crawl("/item").detail == kind)
    assert_masked(service.crawl("/item"))
