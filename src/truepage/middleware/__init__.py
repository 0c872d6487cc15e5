"""ASGI and WSGI middleware that hands crawlers to truepage. It imports only the standard library."""

from truepage.middleware.asgi import AsgiMiddleware
from truepage.middleware.wsgi import WsgiMiddleware

__all__ = ["AsgiMiddleware", "WsgiMiddleware"]
