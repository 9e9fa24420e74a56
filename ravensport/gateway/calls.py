"""One tool call, at most one request."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from ravensport.exchange.request import CallRefused
from ravensport.exchange.results import Result
from ravensport.gateway.approvals import Approvals, Held, needs_approval
from ravensport.gateway.bridge_host import BridgeHost, SpecLibrary
from ravensport.gateway.hop import Call, Outgoing, hop
from ravensport.gateway.lanes import Lanes
from ravensport.gateway.planning import within_limits
from ravensport.gateway.with_tokens import TokenSource, hop_with_token
from ravensport.manifest.tools import CompiledTool
from ravensport.settings import Settings
from ravensport.snapshot import AnyTool, Caller, Snapshot
from ravensport.store.call_log import CallLog
from ravensport.store.database import StoreUnavailable
from ravensport.store.rate_limits import RateLimits
from ravensport.store.records import CallRecord
from ravensport.store.sealed import SealedValues
from ravensport.telemetry import tracing
from ravensport.telemetry.metrics import Metrics
from ravensport.upstream.sender import Sender
from ravensport.upstream.signing import sign

_ACCESS_CHANGED = "Access to this bridge changed while the call waited. Nothing was sent. Repeat the call."
_NO_STORE = "The gateway cannot reach its database, which this call needs. Nothing was sent. Try again soon."


class LiveState(Protocol):
    snapshot: Snapshot

    @property
    def seconds_out_of_step(self) -> float: ...


@dataclass(frozen=True)
class Gateway:
    _state: LiveState
    _settings: Settings
    _sender: Sender
    _log: CallLog
    _specs: SpecLibrary
    _sealed: SealedValues
    _tokens: TokenSource
    _rate_limits: RateLimits
    _approvals: Approvals
    _metrics: Metrics
    _records_spans: bool
    _lanes: Lanes = field(default_factory=Lanes)

    def is_traced(self, caller: Caller) -> bool:
        return self._records_spans or caller.route.route.propagate_trace

    async def call(self, caller: Caller, tool: AnyTool, arguments: dict[str, Any]) -> Call:
        call, snapshot = Call(), self._state.snapshot
        began, started = time.time(), time.perf_counter()
        self._metrics.in_flight.inc()
        try:
            if caller.key.scopes.rate_limit:
                await self._count(caller)
            if outgoing := await self._prepare(caller, tool, arguments, call):
                caller.route.check_usable()
                if is_guarded := needs_approval(caller, outgoing):
                    await self._approvals.check(caller, tool.name, outgoing, spend=False)
                waited = await self._lanes.enter(caller.route)
                try:
                    if self._state.snapshot is not snapshot and not self._state.snapshot.still_admits(caller):
                        raise CallRefused(_ACCESS_CHANGED)
                    if is_guarded:
                        await self._spend_approval(caller, tool, outgoing)
                    await self._send(caller, _with_less_time(outgoing, waited), call)
                finally:
                    self._lanes.leave(caller.route)
        except (CallRefused, StoreUnavailable) as refusal:
            _refuse(call, refusal, caller)
        finally:
            seconds = time.perf_counter() - started
            self._metrics.in_flight.dec()
            self._metrics.count_call(
                caller.bridge.slug, tool.name, call.outcome, seconds, call.upstream_seconds
            )
            self._log.add(_record(caller, tool, call, began, seconds))
        return call

    async def rehearse(self, caller: Caller, tool: AnyTool, arguments: dict[str, Any]) -> Call:
        """All that a call does before it sends. It has a result only if it would send nothing."""
        call = Call()
        try:
            if tool.name == "api_credentials" and not isinstance(tool, CompiledTool):
                raise CallRefused("This tool sends no request, so it has no dry run.")
            if outgoing := await self._prepare(caller, tool, arguments, call):
                sign(outgoing.plan.request, outgoing.route, masked=True)
        except (CallRefused, StoreUnavailable) as refusal:
            _refuse(call, refusal, caller)
        return call

    async def _spend_approval(self, caller: Caller, tool: AnyTool, outgoing: Outgoing) -> None:
        """Last of all, so that neither a full route nor a missing token costs a person's decision."""
        if outgoing.route.token_credential:
            await self._tokens.current(caller.route)
        await self._approvals.check(caller, tool.name, outgoing, spend=True)

    async def _send(self, caller: Caller, outgoing: Outgoing, call: Call) -> None:
        if not self.is_traced(caller):
            return await self._hop(caller, outgoing, call)
        plan, request = outgoing.plan, outgoing.plan.request
        host = outgoing.route.origin.host or ""
        with tracing.upstream_span(request.method, plan.path_template, host) as (span, headers):
            if outgoing.route.propagate_trace:
                request = replace(request, headers=(*request.headers, *headers))
            await self._hop(caller, replace(outgoing, plan=replace(plan, request=request)), call)
            return tracing.finish(span, call.status, call.outcome)

    async def _hop(self, caller: Caller, outgoing: Outgoing, call: Call) -> None:
        if outgoing.route.token_credential:
            await hop_with_token(self._sender, self._tokens, caller.route, outgoing, call)
        else:
            await hop(self._sender, outgoing, call)

    async def _count(self, caller: Caller) -> None:
        scopes = caller.key.scopes
        if scopes.rate and (wait := await self._rate_limits.take(caller.key.id, *scopes.rate)):
            raise CallRefused(
                f"This key's rate limit of {scopes.rate_limit} is used up. Nothing was sent."
                f" Wait {math.ceil(wait)} seconds."
            )

    async def _prepare(
        self, caller: Caller, tool: AnyTool, arguments: dict[str, Any], call: Call
    ) -> Outgoing | None:
        if isinstance(tool, CompiledTool):
            plan = await within_limits(partial(tool.plan, arguments))
            route = caller.route
            call.outgoing = Outgoing(
                plan, route.route, route.redactor, tool.is_read_only, tool.destroys(plan)
            )
        else:
            from ravensport.gateway.exploring import explore  # 5 MB, which most gateways never need.

            step = await explore(BridgeHost(caller, self._specs, self._sealed), tool, arguments)
            if isinstance(step, Result):
                call.result, call.outcome = step, "ok"
            else:
                call.outgoing = step
        return call.outgoing


def _with_less_time(outgoing: Outgoing, waited: float) -> Outgoing:
    """One deadline covers the wait for a place too."""
    if not waited:
        return outgoing
    return replace(outgoing, route=outgoing.route.with_timeout(round(outgoing.route.timeout_s - waited, 3)))


def _refuse(call: Call, refusal: Exception, caller: Caller) -> None:
    reason = (
        _NO_STORE if isinstance(refusal, StoreUnavailable) else caller.route.redactor.redact(str(refusal))
    )
    call.result = Result(reason, is_error=True)
    call.outcome = "held" if isinstance(refusal, Held) else "refused"


def _record(caller: Caller, tool: AnyTool, call: Call, began: float, seconds: float) -> CallRecord:
    plan = call.outgoing.plan if call.outgoing else None
    return CallRecord(
        time=began,
        bridge=caller.bridge.slug,
        key_name=caller.key.name,
        tool=tool.name,
        method=plan.request.method if plan else None,
        path=plan.path_template if plan else None,
        status=call.status,
        outcome=call.outcome,
        duration_ms=round(seconds * 1000, 1),
        size=call.size,
    )
