"""Where Rushes may connect on a caller's word."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any, Self

import aiohttp
from yarl import URL

from rushes.model.errors import Code, RushesError
from rushes.settings import Settings

# IPv6 ranges whose last 32 bits are an IPv4 address that the packet really goes to: mapped and NAT64.
_CARRIERS = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Two anycast addresses in the IETF's block count as global, but are near. The single address is Azure's host agent.
_NOT_PUBLIC = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


@dataclass(frozen=True)
class Guard:
    networks: Sequence[IPv4Network | IPv6Network] = ()
    s3_prefixes: Sequence[str] = ()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.allow_networks, settings.allow_s3_prefixes)

    def check_address(self, text: str) -> None:
        address = _destination(ip_address(text))
        if not _is_public(address) and not any(address in network for network in self.networks):
            raise RushesError(
                Code.SOURCE_NOT_ALLOWED,
                "The URL leads to a loopback, private or link-local address. "
                "The operator can allow it with RUSHES_ALLOW_NETWORKS.",
            )

    def check_url(self, text: str) -> None:
        """Refuse what can be told from the text. Names are checked when the connection is made."""
        if text.startswith("s3://"):
            return self._check_s3(text)
        try:
            url = URL(text)
            (url.host or "").encode("idna")  # as the look-up will
        except ValueError:
            raise RushesError(Code.SOURCE_NOT_ALLOWED, "The URL's host or port is not valid.") from None
        if url.scheme not in ("http", "https") or not url.host:
            hint = " For a live stream, use `rushes record`." if url.scheme in ("rtmp", "rtmps", "srt") else ""
            raise RushesError(Code.SOURCE_NOT_ALLOWED, f"A source URL starts with http://, https:// or s3://.{hint}")
        return self.check_host(url.host)

    def check_host(self, host: str) -> None:
        with suppress(ValueError):  # it is a name
            self.check_address(host)

    async def resolve(self, host: str) -> list[str]:
        """For other protocols than HTTP. Connect to these addresses and not to the name, which could change."""
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        addresses = [str(address[0]) for *_, address in found]
        for address in addresses:
            self.check_address(address)
        return addresses

    def _check_s3(self, url: str) -> None:
        inside = any(url.startswith(prefix.rstrip("/") + "/") for prefix in self.s3_prefixes)
        # Some S3 servers resolve dot segments, which would lead out of the prefix.
        if not inside or ".." in url.replace("\\", "/").split("/"):
            raise RushesError(
                Code.SOURCE_NOT_ALLOWED,
                "That S3 location is not allowed. The operator can allow it with RUSHES_ALLOW_S3_PREFIXES.",
            )

    def session(self, **options: Any) -> aiohttp.ClientSession:
        """An HTTP session that checks the address of each socket, so redirects and DNS cannot get round it."""

        def checked_socket(info: Any) -> socket.socket:
            family, kind, protocol, _, address = info
            self.check_address(address[0])
            return socket.socket(family, kind, protocol)

        # Tried one by one, a refused address is raised at once rather than dropped for the next.
        connector = aiohttp.TCPConnector(socket_factory=checked_socket, happy_eyeballs_delay=None)
        return aiohttp.ClientSession(connector=connector, **options)


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if any(address in carrier for carrier in _CARRIERS):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)
