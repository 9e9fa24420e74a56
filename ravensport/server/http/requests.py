"""What is read from an incoming request."""

import asyncio
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"

MAX_CALL_BYTES = 4 * 1024 * 1024
CALL_TOO_LARGE = "A call holds at most 4 MB. Send less."

_BODY_SECONDS = 10
_MIN_BYTES_A_SECOND = 16 * 1024
_MAX_LENGTH_DIGITS = 20


async def read_body(request: Request, limit: int, too_large: str) -> bytes:
    declared = request.headers.get("content-length", "")
    if len(declared) > _MAX_LENGTH_DIGITS or (declared.isdecimal() and int(declared) > limit):
        raise HTTPException(413, too_large)
    body = bytearray()
    first_deadline = asyncio.get_running_loop().time() + _BODY_SECONDS
    with suppress(TimeoutError):
        async with asyncio.timeout_at(first_deadline) as deadline:
            while (message := await request.receive())["type"] == "http.request":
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


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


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
