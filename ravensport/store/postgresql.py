"""PostgreSQL's side of a transaction: its write lock, and giving up on a server that has gone silent."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakSet

from sqlalchemy import URL, Connection, event
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.util import await_

from ravensport.store.postgresql_url import NAME_THE_CA, address_of

T = TypeVar("T")

WRITE_LOCK = int.from_bytes(b"ravens")

# The server's own timeout misses a client that froze in the middle of a statement.
_EVICT_FROZEN_WRITER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {WRITE_LOCK}
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - interval '{{}} milliseconds'
"""


class PostgreSQL:
    def __init__(self, url: URL, timeout_s: float) -> None:
        import asyncpg  # type: ignore[import-untyped]

        self._connect = asyncpg.connect
        self._address = address_of(url)
        self._timeout_s = timeout_s
        self._sockets: WeakSet[Any] = WeakSet()
        self._is_pooled: bool | None = None
        self._is_silent = False
        self._connecting = 0
        self.engine = create_async_engine(
            "postgresql+asyncpg://", creator=self._open, hide_parameters=True, pool_pre_ping=True
        )
        event.listen(self.engine.sync_engine, "after_cursor_execute", _note_answer)

    def _open(self) -> Any:
        if self._is_pooled is None:
            self._is_pooled = await_(self._finds_pooler())
        # A pooler may give each transaction another session, which lacks what was prepared by name.
        kept, name = (0, "") if self._is_pooled else (100, None)
        return self.engine.dialect.loaded_dbapi.connect(
            async_creator_fn=lambda: self._dial(kept),
            prepared_statement_cache_size=kept,
            prepared_statement_name_func=lambda: name,
        )

    async def _finds_pooler(self) -> bool:
        """One greets with a process id of its own making."""
        socket = await self._dial(0)
        try:
            is_pooled: bool = await socket.fetchval("SELECT pg_backend_pid()") != socket.get_server_pid()
            await socket.close()
        finally:
            socket.terminate()
        return is_pooled

    async def _dial(self, statements_kept: int) -> Any:
        seconds = self._address.connect_timeout_s
        try:
            socket = await self._connect(
                self._address.dsn, timeout=seconds, statement_cache_size=statements_kept
            )
        except TimeoutError:
            raise ConnectionError("connecting timed out (connect_timeout)") from None
        except ssl.SSLCertVerificationError as error:
            raise ConnectionError(
                f"its certificate was refused ({error.verify_message.rstrip('.')}). {NAME_THE_CA},"
                " and use a host name that the certificate has"
            ) from None
        except ValueError as error:
            raise ConnectionError(f"its URL has a bad value: {error}") from None
        self._sockets.add(socket)
        return socket

    async def close(self) -> None:
        # A polite goodbye waits for the server.
        timer = asyncio.get_running_loop().call_later(1, self._hang_up)
        await self.engine.dispose()
        timer.cancel()

    async def write(self, work: Callable[[Connection], T]) -> T:
        async with self.transaction(writes=True) as connection:
            return await connection.run_sync(work)

    @asynccontextmanager
    async def transaction(self, *, writes: bool) -> AsyncIterator[AsyncConnection]:
        """Raises TimeoutError if a statement takes too long. Cancelling alone would wait for the server."""
        if self._is_silent and (writes or self._connecting):
            raise TimeoutError  # One read at a time notices its return, and the gateway always polls.
        loop, progress = asyncio.get_running_loop(), _Progress()
        timer: asyncio.TimerHandle

        def watch() -> None:
            nonlocal timer
            if (left := progress.answered_at + self._timeout_s - time.monotonic()) > 0:
                timer = loop.call_later(left, watch)
                return
            deadline.reschedule(0)
            if progress.socket:
                progress.socket.terminate()
            else:
                self._is_silent = True
                self._hang_up()

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(self._timeout_s, watch)
            try:
                async with self._connected(progress) as connection:
                    options = {} if writes else {"isolation_level": "REPEATABLE READ"}
                    await connection.execution_options(progress=progress, **options)
                    async with connection.begin():
                        if writes:
                            await self._lock(connection)
                        yield connection
            except Exception:
                if deadline.expired():
                    raise TimeoutError from None
                raise
            finally:
                timer.cancel()

    @asynccontextmanager
    async def _connected(self, progress: "_Progress") -> AsyncIterator[AsyncConnection]:
        self._connecting += 1
        try:
            connection = await self.engine.connect()
        finally:
            self._connecting -= 1
        try:
            self._is_silent = False
            progress.socket = (await connection.get_raw_connection()).driver_connection
            yield connection
        finally:
            await asyncio.shield(connection.close())

    async def _lock(self, connection: AsyncConnection) -> None:
        """A writer that freezes loses the lock in half the time that the next one waits for it."""
        idle_ms = int(self._timeout_s * 500)
        attempt = await connection.exec_driver_sql(
            f"SELECT pg_try_advisory_xact_lock({WRITE_LOCK}),"
            f" set_config('idle_in_transaction_session_timeout', '{idle_ms}', true),"
            f" set_config('lock_timeout', '{idle_ms * 2}', true)"
        )
        if not attempt.scalar():
            await connection.exec_driver_sql(_EVICT_FROZEN_WRITER.format(idle_ms))
            await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")

    def _hang_up(self) -> None:
        for socket in list(self._sockets):
            socket.terminate()


class _Progress:
    def __init__(self) -> None:
        self.answered_at = time.monotonic()
        self.socket: Any = None


def _note_answer(connection: Connection, *_: object) -> None:
    if progress := connection.get_execution_options().get("progress"):
        progress.answered_at = time.monotonic()
