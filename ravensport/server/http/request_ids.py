"""Gives each request an id, which its log lines and its answer carry."""

import re
from collections.abc import Awaitable
from random import getrandbits

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ravensport.runtime.logs import REQUEST_ID

_HEADER = b"x-request-id"
# A proxy's own id is kept if it is of this form, which no key has.
_USABLE = re.compile(rb"[A-Za-z0-9.:-]{1,40}")


def with_request_ids(app: ASGIApp) -> ASGIApp:
    async def identified(scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"]).get(_HEADER)
        request_id = given if given and _USABLE.fullmatch(given) else b"%016x" % getrandbits(64)
        REQUEST_ID.set(request_id.decode())

        def send_with_id(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (_HEADER, request_id)]
            return send(message)

        await app(scope, receive, send_with_id)

    return identified
