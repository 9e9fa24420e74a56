"""Counts a key's calls in the store, so that its limit holds across every process."""

import time

from sqlalchemy import delete, insert, select, update

from ravensport.store.database import Database
from ravensport.store.tables import rate_windows


class RateLimits:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._full_until: dict[str, float] = {}

    async def take(self, key_id: str, calls: int, seconds: int) -> float:
        """Count one call and return 0, or return the seconds to wait. A window opens with its first call."""
        # A caller who is over the limit costs the store nothing.
        if (wait := self._full_until.get(key_id, 0) - time.monotonic()) > 0:
            return wait
        self._full_until.pop(key_id, None)
        async with self._database.writing() as connection:
            now = time.time()
            window = (await connection.execute(select(rate_windows).filter_by(key_id=key_id))).first()
            if window is None or window.ends_at <= now:
                await connection.execute(delete(rate_windows).filter_by(key_id=key_id))
                await connection.execute(
                    insert(rate_windows).values(key_id=key_id, ends_at=now + seconds, calls=1)
                )
                return 0
            # The window may have opened while the clock was ahead.
            ends_at = min(window.ends_at, now + seconds)
            counted = {"ends_at": ends_at, "calls": min(window.calls + 1, calls)}
            await connection.execute(update(rate_windows).filter_by(key_id=key_id).values(counted))
        if window.calls < calls:
            return 0
        self._full_until[key_id] = time.monotonic() + ends_at - now
        return float(ends_at - now)
