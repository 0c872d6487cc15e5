"""What `truepage probe` prints about the checks that failed."""

from truepage.cli.probing import _failures


def test_failures_with_one_cause_are_printed_once():
    failed = {f"/p/{n}": f"GET /api/{n}: it answered 503" for n in range(19)} | {"/late": "it did not answer in time"}
    run = {"failed": 300, "failedUrls": failed, "errors": dict.fromkeys(list(failed.values())[:10], 2)}
    assert list(_failures(run)) == [
        ("failure", "at least 20 times: it answered 503"),
        ("such as", "/p/0: GET /api/0: it answered 503"),
        ("failure", "at least 1 times: it did not answer in time"),
        ("such as", "/late: it did not answer in time"),
    ]
