"""Sends a request whose credential is an access token that may need renewing."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from ravensport.gateway.calls.run import Call, Outgoing
from ravensport.gateway.snapshot import LiveRoute
from ravensport.model.exchange.request import CallRefused
from ravensport.model.routes.grants import Grant
from ravensport.upstream.signing import secrets_of_grant

_NOT_REPEATED = "The route's token was renewed. A write is never sent twice by itself: repeat the call."


class TokenSource(Protocol):
    async def current(self, route: LiveRoute, deadline: float) -> Grant: ...

    async def after_rejection(self, route: LiveRoute, rejected: Grant, deadline: float) -> Grant | None: ...

    async def after_acceptance(self, route: LiveRoute, accepted: Grant) -> None: ...


async def hop_with_token(
    hop: Callable[[Outgoing], Awaitable[None]],
    tokens: TokenSource,
    route: LiveRoute,
    outgoing: Outgoing,
    call: Call,
    deadline: float,
) -> None:
    grant = await tokens.current(route, deadline)
    await hop(_with_token(outgoing, grant))
    if call.outcome == "ok":
        await tokens.after_acceptance(route, grant)
    if call.status != 401 or call.result is None:
        return
    try:
        renewed = await tokens.after_rejection(route, grant, deadline)
        note = _NOT_REPEATED if renewed else None
    except CallRefused as refusal:
        renewed, note = None, str(refusal)
    if renewed and not outgoing.plan.request.is_write:
        await hop(_with_token(outgoing, renewed))
    elif note and isinstance(call.result.content, str):
        # The explorer answers in JSON, which must stay whole.
        is_plain = not call.result.content.startswith("{")
        call.result = (
            replace(call.result, content=f"{call.result.content}\n\n{note}")
            if is_plain
            else replace(call.result, notes=(*call.result.notes, note))
        )


def _with_token(outgoing: Outgoing, grant: Grant) -> Outgoing:
    redactor = outgoing.redactor.including(secrets_of_grant(grant))
    return replace(outgoing, route=outgoing.route.with_token(grant.access_token or ""), redactor=redactor)
