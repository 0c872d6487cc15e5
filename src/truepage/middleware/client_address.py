"""Replaces the client address that an application sees on truepage's requests.

Whatever truepage fetches goes to anyone who claims to be a crawler. So an application that trusts local addresses must
not see the one that truepage connects from.
"""

import re

ADDRESS = "192.88.99.1"
"""No visitor has this retired 6to4 relay address. Python would count a documentation address as private."""
HEADERS = {"X-Forwarded-For": ADDRESS, "X-Real-IP": ADDRESS}

_LOCAL_PREFIXES = (
    r"127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|169\.254\.|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])\."
    r"|::1|f[cd]\w\w:|fe80:|unix:|@"
)
LOCAL_HOPS = rf"([,\s]+(::ffff:)?({re.escape(ADDRESS)}|{_LOCAL_PREFIXES})[^,\s]*)*[,\s]*$"
"""Matches addresses, each after a comma or a space, of which none is a visitor's. The recipes use it too."""

_ALL_LOCAL = re.compile(LOCAL_HOPS, re.IGNORECASE)


def should_replace(agent: str, forwarded_for: str, peer: str, *, marked: bool) -> bool:
    """Whether a request is truepage's and looks local. An outsider who copies its marks keeps their own address."""
    # A WebSocket's handshake can't be given X-Prerender.
    return (marked or "(truepage)" in agent) and bool(_ALL_LOCAL.match(f",{forwarded_for},{peer}"))
