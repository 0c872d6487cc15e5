"""Decides where a page may connect, and so where a check of its inputs may."""

import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from aiohttp import ThreadedResolver
from aiohttp.abc import ResolveResult

from truepage.config.settings import Settings
from truepage.config.values import HostPort

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older Pythons call the first two global. The last is Azure's host agent, which sits in public space.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("192.88.99.0/24"), ip_network("168.63.129.16/32"))


@dataclass(frozen=True)
class NetworkGuard:
    trusted: frozenset[HostPort]
    """These may be at any address, even a private one."""
    connect_to: frozenset[tuple[HostPort, HostPort]]

    @classmethod
    def of(cls, settings: Settings) -> "NetworkGuard":
        hosts = settings.origin.hosts
        connect_to = frozenset((endpoint(origin), host.connect_to) for origin, host in hosts.items() if host.connect_to)
        named = map(endpoint, (*settings.sites, *settings.render.allow_private))
        return cls(frozenset(named) | {asked for asked, _ in connect_to}, connect_to)

    def destination(self, asked: HostPort) -> HostPort:
        return dict(self.connect_to).get(asked, asked)

    def admits(self, asked: HostPort, address: str) -> bool:
        return asked in self.trusted or is_public(address)


class GuardedResolver(ThreadedResolver):
    """Gives only public addresses, so that the address which was checked is the one that is connected to."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if found := [one for one in await super().resolve(host, port, family) if is_public(one["host"])]:
            return found
        raise OSError(None, "it has no public address")


def endpoint(url: str) -> HostPort:
    parts = urlsplit(url)
    return HostPort(parts.hostname or "", parts.port or (443 if parts.scheme in ("https", "wss") else 80))


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        carried = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if carried is None:
            return ip in _GLOBAL_UNICAST and ip.is_global
        ip = carried
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)
