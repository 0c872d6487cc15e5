import pytest

from truepage.rendering.browser.traffic import Traffic


@pytest.mark.parametrize(("body", "awaited"), [({"postData": "same"}, 3), ({}, 6)], ids=["seen", "unseen"])
def test_posts_are_a_poll_sooner_when_their_bodies_are_known_to_be_equal(body, awaited):
    traffic, waits = Traffic(), []
    request = {"url": "https://shop.test/graphql", "method": "POST", "hasPostData": True} | body
    for second in range(10):
        traffic.started({"requestId": str(second), "type": "Fetch", "request": request}, second, essential=True)
        waits.append(traffic.busy_until() > second)
        traffic.ended(str(second))
    assert waits == [True] * awaited + [False] * (10 - awaited)


@pytest.mark.parametrize(("query", "cut_short"), [("", []), ("?p={}", ["https://shop.test/list?p=6"])])
def test_only_a_series_whose_requests_differ_may_have_been_cut_short(query, cut_short):
    traffic = Traffic()
    for second in range(10):
        request = {"url": f"https://shop.test/list{query.format(second)}", "method": "GET"}
        traffic.started({"requestId": str(second), "type": "Fetch", "request": request}, second, essential=True)
        traffic.ended(str(second))
    assert [request.url for request in traffic.cut_short.values()] == cut_short
