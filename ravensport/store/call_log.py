"""The call log. A call only appends to memory; batches reach the database in the background."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from msgspec import structs
from sqlalchemy import Integer, case, cast, delete, func, insert, select

from ravensport.runtime.background import every
from ravensport.runtime.logs import log_call
from ravensport.store.database import Database, SteadyTime
from ravensport.store.records import CallRecord, StoreUnavailable
from ravensport.store.tables import calls

logger = logging.getLogger(__name__)

_FLUSH_SECONDS = 0.5
_EXPIRY_SECONDS = 60
_MAX_WAITING = 20_000
_FIELDS = CallRecord.__struct_fields__


@dataclass(frozen=True, slots=True)
class Tally:
    calls: int = 0
    errors: int = 0
    duration_ms: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.calls + other.calls, self.errors + other.errors, self.duration_ms + other.duration_ms
        )

    @property
    def mean_ms(self) -> float:
        return self.duration_ms / (self.calls or 1)


class CallLog:
    def __init__(self, database: Database, *, max_rows: int, max_days: float) -> None:
        self._database = database
        self._max_rows = max_rows
        self._max_seconds = max_days * 86_400
        self._waiting: deque[CallRecord] = deque(maxlen=_MAX_WAITING)
        self._flushing = asyncio.Lock()
        self._next_expiry = 0.0
        self._steady_time = SteadyTime()
        self._is_failing = False

    def add(self, call: CallRecord) -> None:
        if call.path and not call.path.isprintable():
            # A spec's path may hold what a database refuses, such as a NUL, and one such row would block all.
            call = structs.replace(call, path=ascii(call.path)[1:-1])
        self._waiting.append(call)
        log_call(structs.asdict(call))

    async def recent(self, limit: int, skip: int = 0, /, **filters: str | None) -> list[CallRecord]:
        await self.flush()
        query = (
            select(*(calls.c[name] for name in _FIELDS))
            .where(calls.c.time >= time.time() - self._max_seconds)
            .limit(limit)
            .offset(skip)
        )
        query = query.where(*(calls.c[name] == value for name, value in filters.items() if value))
        async with self._database.reading() as connection:
            # What was logged while the clock was ahead must not stand above today's calls.
            is_ahead = calls.c.time > time.time() + 3600
            if await connection.scalar(select(calls.c.id).where(is_ahead).limit(1)):
                query = query.order_by(is_ahead)
            query = query.order_by(calls.c.time.desc(), calls.c.id.desc())
            return [CallRecord(*row) for row in await connection.execute(query)]

    async def hourly(
        self, since: float, hours: int, bridges: Collection[str]
    ) -> tuple[dict[int, Tally], dict[str, dict[int, Tally]]]:
        """By hour since then: all calls, and those of each of `bridges`."""
        await self.flush()
        elapsed = (calls.c.time - since) / 3600
        # SQLite's cast cuts, and PostgreSQL's rounds.
        hour = cast(elapsed if self._database.file else func.floor(elapsed), Integer).label("hour")
        named = case((calls.c.bridge.in_(bridges), calls.c.bridge)).label("named")
        errors = func.count().filter(calls.c.outcome.in_(("upstream_error", "failed", "refused")))
        query = (
            select(hour, named, func.count(), errors, func.sum(calls.c.duration_ms))
            .where(calls.c.time >= since, calls.c.time < since + hours * 3600)
            # A person's decision is logged, but is no call.
            .where(calls.c.outcome.not_in(("approved", "denied")))
            .group_by("hour", "named")
        )
        overall: dict[int, Tally] = {}
        by_bridge: dict[str, dict[int, Tally]] = {slug: {} for slug in bridges}
        async with self._database.reading() as connection:
            for position, slug, *figures in await connection.execute(query):
                overall[position] = overall.get(position, Tally()) + Tally(*figures)
                if slug:
                    by_bridge[slug][position] = Tally(*figures)
        return overall, by_bridge

    async def flush(self) -> None:
        """Write what waits and drop what is past retention. If the database fails, the calls keep waiting."""
        async with self._flushing:
            if not self._waiting and time.monotonic() < self._next_expiry:
                return
            batch, self._waiting = self._waiting, deque(maxlen=_MAX_WAITING)
            try:
                await self._write(batch)
                self._is_failing = False
                batch.clear()
            except StoreUnavailable as error:
                if not self._is_failing:
                    logger.warning(
                        "The call log is held in memory, up to the newest %d calls. %s", _MAX_WAITING, error
                    )
                self._is_failing = True
            finally:
                batch.extend(self._waiting)
                self._waiting = batch

    async def keep_flushing(self, stopping: asyncio.Event) -> None:
        async for _ in every(_FLUSH_SECONDS, until=stopping):
            await self.flush()
        await self.flush()

    async def _write(self, batch: deque[CallRecord]) -> None:
        async with self._database.writing() as connection:
            # Numbered here: PostgreSQL's own numbers skip at each failed write, and retention counts by them.
            newest = await connection.scalar(select(func.max(calls.c.id))) or 0
            if batch:
                # Straight to the driver: SQLAlchemy's work on each row would be most of the log's cost.
                rows = [(number, *structs.astuple(call)) for number, call in enumerate(batch, newest + 1)]
                await connection.exec_driver_sql(str(insert(calls).compile(connection.sync_connection)), rows)
            await connection.execute(delete(calls).where(calls.c.id <= newest + len(batch) - self._max_rows))
            if time.monotonic() >= self._next_expiry:
                now = await connection.run_sync(self._steady_time.read)
                await connection.execute(delete(calls).where(calls.c.time < now - self._max_seconds))
                self._next_expiry = time.monotonic() + _EXPIRY_SECONDS
