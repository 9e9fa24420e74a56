"""What is read from an incoming request, and how one is refused."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope

RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"

MAX_CALL_BYTES = 4 * 1024 * 1024
CALL_TOO_LARGE = "A call holds at most 4 MB. Send less."

_BODY_SECONDS = 10
_MIN_BYTES_A_SECOND = 16 * 1024
_MAX_LENGTH_DIGITS = 20


HeaderMap = Mapping[bytes, bytes]

HEADERS = "ravensport.headers"
"""In a request's scope, its `HeaderMap`."""
IS_WHOLE = "ravensport.is_whole"
"""In a request's scope once all of its body has come."""
REPEATED = b"\n"
"""Between the values of a header that came twice. No value can hold it."""


def header_map(lines: list[tuple[bytes, bytes]]) -> HeaderMap:
    headers = dict(lines)
    if len(headers) < len(lines):
        values = defaultdict(list)
        for name, value in lines:
            values[name].append(value)
        return {name: REPEATED.join(found) for name, found in values.items()}
    return headers


async def read_body(scope: Scope, receive: Receive, limit: int, too_large: str) -> bytes:
    if IS_WHOLE in scope and (message := await receive())["type"] == "http.request":
        if len(message["body"]) > limit:
            raise HTTPException(413, too_large)
        return message["body"]  # type: ignore[no-any-return]
    declared = scope[HEADERS].get(b"content-length", b"")
    if len(declared) > _MAX_LENGTH_DIGITS or (declared.isdigit() and int(declared) > limit):
        raise HTTPException(413, too_large)
    body = bytearray()
    first_deadline = asyncio.get_running_loop().time() + _BODY_SECONDS
    with suppress(TimeoutError):
        async with asyncio.timeout_at(first_deadline) as deadline:
            while (message := await receive())["type"] == "http.request":
                body += message.get("body", b"")
                if len(body) > limit:
                    raise HTTPException(413, too_large)
                if not message.get("more_body"):
                    return bytes(body)
                deadline.reschedule(first_deadline + len(body) / _MIN_BYTES_A_SECOND)
    raise HTTPException(
        408,
        f"The request's body came too slowly. It has {_BODY_SECONDS} s, and one more for each 16 KB.",
        {"Connection": "close"},
    )


def bearer_token(headers: HeaderMap) -> str:
    scheme, _, token = headers.get(b"authorization", b"").partition(REPEATED)[0].partition(b" ")
    return token.strip().decode("latin-1") if scheme.lower() == b"bearer" else ""


def public_address(request: Request, public_url: str | None) -> str:
    """Where clients reach this gateway. The Host header has passed `HostGuard` by now."""
    return public_url or f"{request.url.scheme}://{dialable(request.url.netloc)}"


def dialable(authority: str) -> str:
    """An address that means "every interface" cannot be connected to everywhere."""
    for wildcard, loopback in (("0.0.0.0", "127.0.0.1"), ("[::]", "[::1]")):
        if authority == wildcard or authority.startswith(f"{wildcard}:"):
            return loopback + authority.removeprefix(wildcard)
    return authority


def replaying(body: bytes, receive: Receive) -> Receive:
    """For whoever reads the request next."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def problem_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any
) -> JSONResponse:
    """An RFC 9457 problem document."""
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return JSONResponse(document | members, status, headers, media_type="application/problem+json")
