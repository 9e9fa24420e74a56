"""Sends one request, on a pooled connection and under one deadline."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass
from ssl import SSLContext
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from ravensport import __version__
from ravensport.model.exchange.answer import Answer, NoAnswer
from ravensport.model.exchange.request import Request
from ravensport.model.routes.model import Route
from ravensport.upstream.body import ACCEPTED_ENCODINGS, read_body
from ravensport.upstream.failures import explain, stage_of
from ravensport.upstream.network import proxy_for, tls_context
from ravensport.upstream.signing import sign

_MAX_HEADER_BYTES = 64 * 1024


@dataclass(slots=True)
class _Progress:
    connected: bool = False
    reused: bool = False
    status: int | None = None


_progress: ContextVar[_Progress] = ContextVar("progress")


class _Connector(aiohttp.TCPConnector):
    """Records whether a request got a connection, and whether that one had been used before."""

    def __init__(self, *, pooled: bool) -> None:
        super().__init__(limit=0, force_close=not pooled)
        self._used: WeakSet[object] = WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        progress = _progress.get()
        progress.connected, progress.reused = True, connection.protocol in self._used
        self._used.add(connection.protocol)
        return connection


class _Dropped(aiohttp.ClientError):
    """A lost connection, under a name that aiohttp doesn't retry. It would repeat a PUT or DELETE."""


async def _never_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    await asyncio.sleep(0)  # Calls that are ready together write together, which costs less.
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, aiohttp.ClientConnectionResetError):
        raise _Dropped from None


class Sender:
    def __init__(self) -> None:
        self._pooled = _session(pooled=True)
        # Where one pooled connection has gone stale, its neighbours probably have too.
        self._fresh = _session(pooled=False)

    async def aclose(self) -> None:
        await self._pooled.close()
        await self._fresh.close()

    async def send(
        self, request: Request, route: Route, limit: int, *, extra_ca: str | None = None, fresh: bool = False
    ) -> Answer:
        """The answer, with at most `limit` bytes of its body; or `NoAnswer`.

        `extra_ca` is trusted beside the system's. `fresh` takes a new connection, which cannot be stale.
        """
        signed = sign(request, route)
        tls = (
            tls_context(route.ca_pem, extra_ca)
            if route.origin.scheme == "https" or proxy_for(route.origin)
            else True
        )
        _progress.set(progress := _Progress())
        try:
            async with asyncio.timeout(route.timeout_s):
                try:
                    return await _exchange(self._fresh if fresh else self._pooled, signed, route, tls, limit)
                except _Dropped:
                    if request.is_write or not progress.reused:
                        raise
                    progress.connected = False
                    return await _exchange(self._fresh, signed, route, tls, limit)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, UnicodeError) as error:
            cause = explain(error, route, connected=progress.connected, answering=progress.status is not None)
            raise NoAnswer(
                cause, sent=progress.connected, status=progress.status, stage=stage_of(error)
            ) from None


def _session(*, pooled: bool) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=_Connector(pooled=pooled),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"RavensPort/{__version__}", "Accept-Encoding": ACCEPTED_ENCODINGS},
        auto_decompress=False,
        skip_auto_headers=["Content-Type"],
        timeout=aiohttp.ClientTimeout(total=None),
        middlewares=[_never_retry],
        max_field_size=_MAX_HEADER_BYTES,
    )


async def _exchange(
    session: aiohttp.ClientSession, request: Request, route: Route, tls: SSLContext | bool, limit: int
) -> Answer:
    async with session.request(
        request.method,
        URL(route.root + request.target, encoded=True),
        headers=request.headers,
        data=request.body.content if request.body else None,
        allow_redirects=False,
        ssl=tls,
        proxy=proxy_for(route.origin),
    ) as response:
        _progress.get().status = response.status
        body = await read_body(response, limit)
        if not response.content.at_eof():
            response.close()
        headers: dict[str, str] = {}
        for raw_name, raw_value in response.raw_headers:
            name, value = raw_name.decode("latin-1").lower(), raw_value.decode("utf-8", "replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        reason = (response.reason or "").encode("utf-8", "replace").decode()
        return Answer(response.status, reason, headers, response.charset, body)
