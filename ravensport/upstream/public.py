"""Fetches a small document from an address that a stranger named. Only the public internet is reached."""

import asyncio
import ipaddress
import socket
import time
from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from yarl import URL

from ravensport import __version__
from ravensport.model.exchange.answer import Intake
from ravensport.upstream.body import read_body
from ravensport.upstream.network import tls_context

MAX_DOCUMENT_BYTES = 16 * 1024
MAX_SECONDS = 5

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")


class NotFetched(Exception):
    pass


def is_public(host: str) -> bool:
    address = ipaddress.ip_address(host.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        # Mapped, translated and tunnelled addresses can lead to a private IPv4 one.
        return address.is_global and address in _GLOBAL_UNICAST and not (address.sixtofour or address.teredo)
    return address.is_global and not address.is_multicast and address.packed[:3] != bytes((192, 0, 0))


async def fetch_public(
    url: URL,
    *,
    resolver: AbstractResolver | None = None,
    is_allowed: Callable[[str], bool] = is_public,
    ca_pem: str | None = None,
) -> bytes:
    """Over https, with no redirect, and with no proxy, behind which the address could not be checked."""

    def checked_socket(address: Any) -> socket.socket:
        # At connect time, so that a name cannot resolve one way for a check and another way for the request.
        family, kind, protocol, _, (host, *_) = address
        if not is_allowed(host):
            raise PermissionError
        return socket.socket(family, kind, protocol)

    if url.scheme != "https":
        raise NotFetched("its address is not https")
    connector = aiohttp.TCPConnector(
        resolver=resolver, socket_factory=checked_socket, ssl=tls_context(ca_pem)
    )
    headers = {
        "Accept": "application/json",
        "Accept-Encoding": "identity",
        "User-Agent": f"RavensPort/{__version__}",
    }
    try:
        async with (
            asyncio.timeout(MAX_SECONDS),
            aiohttp.ClientSession(connector=connector, headers=headers, auto_decompress=False) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            content = await _content(response)
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError):
        # One message for all, so that it tells nothing about which names exist on a private network.
        raise NotFetched(
            f"it could not be fetched from a public https address within {MAX_SECONDS} s"
        ) from None
    if len(content) > MAX_DOCUMENT_BYTES:
        raise NotFetched(f"it is over the limit of {MAX_DOCUMENT_BYTES // 1024} KB")
    return content


async def _content(response: aiohttp.ClientResponse) -> bytes:
    try:
        if response.status != 200:
            raise NotFetched(f"its address answered HTTP {response.status}, and no redirect is followed")
        intake, deadline = Intake(MAX_DOCUMENT_BYTES + 1), time.monotonic() + MAX_SECONDS
        return (await read_body(response.content, response.headers, intake, deadline))[0]
    finally:
        # A polite TLS close would let the stranger keep the socket open past the time limit.
        if response.connection and response.connection.transport:
            response.connection.transport.abort()
