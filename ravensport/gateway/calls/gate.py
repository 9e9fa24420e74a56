"""One tool call, at most one request."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from ravensport.gateway.calls.approvals import Approvals, Held, needs_approval
from ravensport.gateway.calls.explorer_state import BridgeHost, SpecLibrary
from ravensport.gateway.calls.planning import within_limits
from ravensport.gateway.calls.route_limits import Lanes
from ravensport.gateway.calls.run import Call, Outgoing, hop
from ravensport.gateway.calls.with_tokens import TokenSource, hop_with_token
from ravensport.gateway.snapshot import AnyTool, Caller, Snapshot
from ravensport.model.exchange.request import CallRefused
from ravensport.model.exchange.results import Result
from ravensport.model.manifest.tools import CompiledTool
from ravensport.runtime import tracing
from ravensport.runtime.metrics import Metrics
from ravensport.runtime.settings import Settings
from ravensport.store.call_log import CallLog
from ravensport.store.database import StoreUnavailable
from ravensport.store.encrypted import SealedValues
from ravensport.store.rate_limits import RateLimits
from ravensport.store.records import CallRecord
from ravensport.upstream.sender import Sender
from ravensport.upstream.signing import sign

_ACCESS_CHANGED = "Access to this bridge changed while the call waited. Nothing was sent. Repeat the call."
_OUT_OF_STEP = (
    "The gateway has been cut off from its database for too long to know that this call is still allowed."
    " Nothing was sent. Try again soon."
)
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
        call = Call()
        began, started = time.time(), time.perf_counter()
        self._metrics.in_flight.inc()
        try:
            if caller.key.scopes.rate_limit:
                await self._count(caller)
            if outgoing := await self._prepare(caller, tool, arguments, call):
                caller.route.check_usable()
                if is_guarded := needs_approval(caller, outgoing):
                    await self._approvals.check(caller, tool.name, outgoing, spend=False)
                deadline = time.monotonic() + outgoing.route.timeout_s
                await self._lanes.enter(caller.route)
                try:
                    await self._send(caller, tool, outgoing, call, deadline, is_guarded=is_guarded)
                finally:
                    self._lanes.leave(caller.route)
        except (CallRefused, StoreUnavailable) as refusal:
            _refuse(call, refusal, caller)
        except Exception:
            call.outcome = "failed"
            raise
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

    async def _send(
        self,
        caller: Caller,
        tool: AnyTool,
        outgoing: Outgoing,
        call: Call,
        deadline: float,
        *,
        is_guarded: bool,
    ) -> None:
        async def attempt(signed: Outgoing) -> None:
            self._admit(caller, tool, signed)
            if is_guarded and call.status is None:
                # Last of all, so that neither a full route nor a missing token costs a person's decision.
                await self._approvals.check(caller, tool.name, outgoing, spend=True)
                self._admit(caller, tool, signed)
            if (left := round(deadline - time.monotonic(), 2)) < signed.route.timeout_s:
                signed = replace(signed, route=signed.route.with_timeout(max(left, 0.01)))
            await self._hop(caller, signed, call)

        if outgoing.route.token_credential:
            await hop_with_token(attempt, self._tokens, caller.route, outgoing, call, deadline)
        else:
            await attempt(outgoing)

    def _admit(self, caller: Caller, tool: AnyTool, outgoing: Outgoing) -> None:
        settings = self._settings
        limit = settings.stale_reads_s if outgoing.is_read_only else settings.stale_writes_s
        if self._state.seconds_out_of_step > min(limit, settings.stale_reads_s):
            raise CallRefused(_OUT_OF_STEP)
        if not self._state.snapshot.still_admits(caller, tool):
            raise CallRefused(_ACCESS_CHANGED)

    async def _hop(self, caller: Caller, outgoing: Outgoing, call: Call) -> None:
        if not self.is_traced(caller):
            return await hop(self._sender, outgoing, call)
        plan, request = outgoing.plan, outgoing.plan.request
        host = outgoing.route.origin.host or ""
        with tracing.upstream_span(request.method, plan.path_template, host) as (span, headers):
            if outgoing.route.propagate_trace:
                request = replace(request, headers=(*request.headers, *headers))
            await hop(self._sender, replace(outgoing, plan=replace(plan, request=request)), call)
            return tracing.finish(span, call.status, call.outcome)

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
            from ravensport.specs.explorer.running import explore  # 5 MB, which most gateways never need.

            step = await explore(BridgeHost(caller, self._specs, self._sealed), tool, arguments)
            if isinstance(step, Result):
                call.result, call.outcome = step, "ok"
            else:
                call.outgoing = step
        return call.outgoing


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
