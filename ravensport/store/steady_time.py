"""The time by which old things are erased. Unlike the host's clock, it cannot leap ahead."""

import time

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from ravensport.store.tables import clock

# It must make up for the time that no gateway runs: a day for each hour that one does.
_CATCH_UP_RATE = 24


class SteadyTime:
    def __init__(self) -> None:
        self._read_at = time.monotonic()

    async def read(self, connection: AsyncConnection) -> float:
        """Within a write."""
        now, elapsed = time.time(), time.monotonic() - self._read_at
        self._read_at += elapsed
        stored: float | None = await connection.scalar(select(clock.c.steady_time))
        steady = now if stored is None else min(now, stored + elapsed * _CATCH_UP_RATE)
        await connection.execute(update(clock).values(steady_time=max(steady, stored or 0)))
        return steady
