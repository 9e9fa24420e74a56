"""uvicorn's connection, with limits on what comes before a body, and word of a caller who leaves."""

import asyncio
from functools import cache
from types import SimpleNamespace
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from ravensport.runtime.alarms import Alarms
from ravensport.server.http.requests import IS_WHOLE, problem_response

HEAD_SECONDS = 10
MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 64

ON_HANG_UP = "ravensport.on_hang_up"
"""In a request's scope, what to call if its connection is lost."""

_MALFORMED = 400, "This is not a valid HTTP/1.1 request."
_TOO_LARGE = 431, "A request's URL and headers hold at most 64 KB. Send less."
_TOO_SLOW = 408, f"The request's headers did not arrive within {HEAD_SECONDS} s."


class _JoiningTransport:
    """Sends an answer's head with its body. uvicorn writes them apart, which is two packets."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._write = transport.write
        self._head = b""
        self.is_closing = transport.is_closing
        self.close = transport.close

    def write(self, data: bytes) -> None:
        if self._head or data.startswith(STATUS_LINE[100]):
            self._write(self._head + data)
            self._head = b""
        else:
            self._head = data


@cache
def _with_alarms(loop: asyncio.AbstractEventLoop) -> Any:
    """All that a connection needs of the loop."""
    return SimpleNamespace(create_task=loop.create_task, call_later=Alarms().call_later)


class LimitedConnection(HttpToolsProtocol):
    _head_timer: asyncio.TimerHandle | None = None
    _bytes_held = 0
    """Received since the parser last handed anything on."""
    _is_in_head = False
    _refusal = _MALFORMED

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop = _with_alarms(self.loop)
        self._joining = _JoiningTransport(transport)
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        self._unset_keepalive_if_required()
        super().connection_lost(exc)
        if self.cycle and not self.cycle.response_complete and (stop := self.cycle.scope.get(ON_HANG_UP)):
            stop()  # type: ignore[operator]

    def data_received(self, data: bytes) -> None:
        self._bytes_held += len(data)
        super().data_received(data)
        if self._bytes_held > MAX_HEAD_BYTES:
            self._refuse(*_TOO_LARGE)
        elif self._head_timer is None and self._is_unattended():
            # Also for the rest of a body that was refused, which nobody else is waiting for.
            self._head_timer = self.loop.call_later(HEAD_SECONDS, self._time_out)

    def on_message_begin(self) -> None:
        self._stop_head_timer()
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # What these raise, the parser turns into a call of `send_400_response`.
        if self._bytes_held > MAX_HEAD_BYTES and self._head_size() > MAX_HEAD_BYTES:
            self._refusal = _TOO_LARGE
            raise ValueError
        if len(self.pipeline) >= MAX_PIPELINED:
            raise ValueError
        self._stop_head_timer()
        self._bytes_held, self._is_in_head = 0, False
        super().on_headers_complete()
        if self.cycle and self.scope["method"] == "POST" and self.scope["path"].startswith("/api-mcp/"):
            self.cycle.transport = self._joining  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._bytes_held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self.scope[IS_WHOLE] = True  # type: ignore[literal-required]
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(*self._refusal)

    def _head_size(self) -> int:
        return len(self.url) + sum(len(name) + len(value) + 4 for name, value in self.headers)

    def _is_unattended(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _stop_head_timer(self) -> None:
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None

    def _time_out(self) -> None:
        if self._is_in_head:
            self._refuse(*_TOO_SLOW)
        self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        # Behind an earlier request that is still open, it would pass for the answer to that one.
        is_next = not self.pipeline and (self._is_unattended() or self.cycle.more_body)
        if is_next and not self.transport.is_closing():
            response = problem_response(status, detail, {"Connection": "close"})
            headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
            self.transport.write(STATUS_LINE[status] + headers + b"\r\n" + response.body)
        self.transport.close()
