"""Defines one crawler's request for one page."""

import msgspec

from truepage.config.values import Device
from truepage.model.routes import Address, Router
from truepage.serving.asgi import HeaderList, Message, Receive, Send


class CrawlerRequest(msgspec.Struct, gc=False):
    router: Router
    address: Address
    url: str
    """This is the URL as it was asked for, whereas `address.key` is normalised."""
    device: Device
    bot: str
    method: str
    headers: dict[bytes, bytes]
    scope: Message
    receive: Receive
    send: Send
    ids: HeaderList
    """The headers that name this request and the account, which every reply carries."""
