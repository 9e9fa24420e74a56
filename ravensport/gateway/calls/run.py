"""A planned request, sent and rendered. Manifest tools and the explorer, on either transport, end here."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ravensport.gateway.calls.stages import next_stage
from ravensport.model.exchange.answer import Answer, NoAnswer
from ravensport.model.exchange.content import read_limit
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan
from ravensport.model.exchange.results import Result, render, render_failure
from ravensport.model.routes.model import Route
from ravensport.store.records import Outcome
from ravensport.upstream.sender import Sender

_NARROWED_ON_LOOP_BYTES = 64 * 1024

_follow_ups: set[asyncio.Future[None]] = set()


@dataclass(frozen=True, slots=True)
class Outgoing:
    plan: Plan
    route: Route
    """With the credentials that this request takes."""
    redactor: Redactor
    is_read_only: bool = False
    is_destructive: bool = False
    render: Callable[[Plan, Answer, Redactor], Result] = render
    afterwards: Callable[[Answer | None, Redactor], Awaitable[None]] | None = None
    """Called once the request may have reached the API, with its answer if one came."""


@dataclass(slots=True)
class Call:
    """How far a call came."""

    result: Result | None = None
    outgoing: Outgoing | None = None
    outcome: Outcome = "cancelled"
    status: int | None = None
    size: int = 0
    upstream_seconds: float | None = None


async def hop(sender: Sender, outgoing: Outgoing, call: Call) -> None:
    plan, redactor = outgoing.plan, outgoing.redactor
    try:
        answer = await _send(sender, outgoing, call)
    except asyncio.CancelledError:
        if outgoing.afterwards:
            _despite_cancelling(outgoing.afterwards(None, redactor))
        raise
    except NoAnswer as failure:
        call.result = render_failure(plan, failure, redactor)
        call.outcome, call.status = "failed", failure.status
        if failure.sent and outgoing.afterwards:
            await _despite_cancelling(outgoing.afterwards(None, redactor))
        return
    await next_stage()
    call.status, call.size = answer.status, len(answer.body)
    if outgoing.afterwards:
        await _despite_cancelling(outgoing.afterwards(answer, redactor))
    if plan.narrowing and call.size > _NARROWED_ON_LOOP_BYTES:
        call.result = await asyncio.to_thread(outgoing.render, plan, answer, redactor)
    else:
        call.result = outgoing.render(plan, answer, redactor)
    call.outcome = "upstream_error" if call.result.is_error else "ok"


async def _send(sender: Sender, outgoing: Outgoing, call: Call) -> Answer:
    limit = read_limit(outgoing.plan.narrowing) + outgoing.redactor.margin + 1
    await next_stage()
    started = time.perf_counter()
    try:
        return await sender.send(outgoing.plan.request, outgoing.route, limit)
    finally:
        call.upstream_seconds = (call.upstream_seconds or 0) + time.perf_counter() - started


def _despite_cancelling(follow_up: Awaitable[None]) -> Awaitable[None]:
    """A caller who gave up on a write is the one who most needs to find it in the journal."""
    _follow_ups.add(task := asyncio.ensure_future(follow_up))
    task.add_done_callback(_follow_ups.discard)
    return asyncio.shield(task)
