"""Bounds each route's calls, so that one stuck API cannot use up the gateway."""

import asyncio
import time
from collections import deque

from ravensport.gateway.snapshot import LiveRoute
from ravensport.model.exchange.request import CallRefused


class _Lane:
    def __init__(self) -> None:
        self.limit = 0
        self.running = 0
        self.waiting: deque[asyncio.Future[None]] = deque()

    def admit(self) -> None:
        while self.waiting and self.running < self.limit:
            self.running += 1
            self.waiting.popleft().set_result(None)


class Lanes:
    """By route name, so that a change to a route doesn't forget the calls that it has under way."""

    def __init__(self) -> None:
        self._lanes: dict[str, _Lane] = {}

    async def enter(self, live: LiveRoute) -> float:
        """Take a place, and return the seconds that this took. `leave` must follow."""
        name, route = live.record.name, live.route
        lane = self._lanes.get(name) or self._lanes.setdefault(name, _Lane())
        if lane.limit != route.max_concurrency:
            lane.limit = route.max_concurrency
            lane.admit()
        if lane.running < lane.limit:
            lane.running += 1
            return 0
        if len(lane.waiting) >= route.max_queue:
            raise CallRefused(
                f"The route '{name}' is at its limit of calls under way and waiting. Nothing was sent."
                " Try again later."
            )
        started = time.monotonic()
        lane.waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([turn], timeout=route.timeout_s)
        except asyncio.CancelledError:
            if turn.done():
                self.leave(live)
            raise
        finally:
            if not turn.done():
                lane.waiting.remove(turn)
        waited = time.monotonic() - started
        if turn.done() and waited < route.timeout_s * 0.99:
            return waited
        if turn.done():
            self.leave(live)
        raise CallRefused(
            f"Timed out: the route '{name}' was busy for {route.timeout_s:g} s. Nothing was sent."
        )

    def leave(self, live: LiveRoute) -> None:
        lane = self._lanes[live.record.name]
        lane.running -= 1
        lane.admit()
        if not lane.running:
            del self._lanes[live.record.name]
