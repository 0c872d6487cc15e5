import subprocess
import sys

import pytest

from truepage.middleware import AsgiMiddleware, WsgiMiddleware, routing
from truepage.origin.client import user_agent


@pytest.mark.parametrize("device", ["desktop", "mobile"])
def test_our_own_agent_is_no_crawler(device):
    assert not routing.wanted("GET", "/", {"user-agent": user_agent(device)})


def test_the_middleware_imports_only_the_standard_library():
    code = (
        "import sys; before = set(sys.modules); import truepage.middleware;"
        "print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'truepage'}\n"


@pytest.mark.parametrize("middleware", [AsgiMiddleware, WsgiMiddleware])
@pytest.mark.parametrize(
    "options",
    [
        *({"service": address} for address in ("localhost:3000", "http://:3000", "http://localhost:PORT")),
        {"site": "https://a.test/shop"},
        {"token": "t\n"},
    ],
)
def test_a_bad_option_is_named_at_start(middleware, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        middleware(None, **options)
