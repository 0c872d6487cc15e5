import aiohttp
from support.service import GOOGLEBOT
from support.site import Reply

PASSTHROUGH = {"routes": [{"label": "api", "pathPattern": "^/api/", "mode": "passthrough"}]}


def numbered(count):
    return {f"x-number-{number}": str(number) for number in range(count)}


async def test_a_reply_with_many_headers_is_relayed_up_to_a_named_limit(host, serve):
    reply = Reply("whole", headers=numbered(900))
    site = host({"/item": reply, "/api/item": reply, "/api/more": Reply(headers=numbered(1100))})
    service = serve(site, roles="serve", ingress=PASSTHROUGH)
    port = f"http://127.0.0.1:{service.port}"
    async with aiohttp.ClientSession(port, headers={"User-Agent": GOOGLEBOT}, max_headers=2000) as crawler:
        for path in ("/item", "/api/item"):
            async with crawler.get(path) as answer:
                assert (answer.status, await answer.text()) == (200, "whole")
                assert reply.headers.items() <= dict(answer.headers).items()
        async with crawler.get("/api/more") as answer:
            assert (answer.status, "more than 1,000 headers" in await answer.text()) == (502, True)
