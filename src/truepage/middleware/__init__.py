"""Hands crawlers to truepage from an ASGI or WSGI application. This package imports only the standard library."""

from truepage.middleware.asgi import AsgiMiddleware
from truepage.middleware.wsgi import WsgiMiddleware

__all__ = ["AsgiMiddleware", "WsgiMiddleware"]
