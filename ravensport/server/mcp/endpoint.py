"""/api-mcp/<slug>: finds out who calls, then hands the request to the SDK."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from ravensport.gateway.calls.gate import Gateway
from ravensport.gateway.calls.stages import next_stage
from ravensport.gateway.snapshot import Caller, Snapshot
from ravensport.gateway.state import State
from ravensport.model.documents.jsonc import MAX_DEPTH
from ravensport.runtime import tracing
from ravensport.server.http.disconnects import until_disconnect
from ravensport.server.http.errors import problem_response
from ravensport.server.http.requests import (
    CALL_TOO_LARGE,
    MAX_CALL_BYTES,
    RESOURCE_METADATA_PATH,
    bearer_token,
    public_address,
    read_body,
    replaying,
)
from ravensport.server.mcp.methods import CALLER, BridgeServer

_UNAUTHORIZED = "Present a key of this bridge, as 'Authorization: Bearer KEY' or 'X-Proxy-Key: KEY'."


class Endpoint:
    def __init__(self, state: State, gateway: Gateway, public_url: str | None) -> None:
        self._public_url = public_url
        self._state = state
        self._gateway = gateway
        self._manager = StreamableHTTPSessionManager(
            BridgeServer(gateway), json_response=True, stateless=True
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._manager.run()

    async def serve(self, slug: str, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            caller, snapshot = await self._authorize(slug, request), self._state.snapshot
            body = await read_body(request, MAX_CALL_BYTES, CALL_TOO_LARGE)
            _check_nesting(body)
            await next_stage()
            if snapshot is not self._state.snapshot or caller.key.is_expired:
                # The key may have been revoked while the body was arriving.
                caller = await self._authorize(slug, request)
        except HTTPException as error:
            return await problem_response(error.status_code, error.detail, error.headers)(
                scope, receive, send
            )
        if caller.bridge.record.approval != "none":
            caller = replace(caller, address=public_address(request, self._public_url))
        CALLER.set(caller)
        with tracing.joining(request.headers) if self._gateway.is_traced(caller) else nullcontext():
            answering = self._manager.handle_request(scope, replaying(body, receive), send)
            return await until_disconnect(answering, receive)

    async def _authorize(self, slug: str, request: Request) -> Caller:
        keys = [key for key in (bearer_token(request), request.headers.get("x-proxy-key")) if key]
        caller = _find_caller(self._state.snapshot, slug, keys)
        if caller is None and keys:
            # Another process may have made the key a moment ago.
            caller = _find_caller(await self._state.look_again(), slug, keys)
        if caller is None:
            raise HTTPException(401, _UNAUTHORIZED, {"WWW-Authenticate": self._challenge(slug, request)})
        if caller.bridge.fault:
            raise HTTPException(403, f"This bridge is not serving: {caller.bridge.fault}.")
        return caller

    def _challenge(self, slug: str, request: Request) -> str:
        """It points to OAuth only where that is on: some clients would drop a key that they were given."""
        bridge = self._state.snapshot.bridges.get(slug)
        if bridge is None or not bridge.record.oauth:
            return 'Bearer realm="RavensPort"'
        metadata = (
            f"{public_address(request, self._public_url)}{RESOURCE_METADATA_PATH}/api-mcp/{bridge.slug}"
        )
        return f'Bearer realm="RavensPort", resource_metadata="{metadata}"'


def _find_caller(snapshot: Snapshot, slug: str, presented: list[str]) -> Caller | None:
    for text in presented:
        if key := snapshot.key_for(slug, text):
            return snapshot.caller(key)
    return None


def _check_nesting(body: bytes) -> None:
    """Far past our limit the SDK's parser gives up, with an error that names no cause."""
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH:
        try:
            from_json(body)
        except ValueError as error:
            if "recursion" in str(error):
                raise HTTPException(400, f"The request nests deeper than the limit of {MAX_DEPTH}.") from None
