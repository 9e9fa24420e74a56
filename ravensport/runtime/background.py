"""Background work that stops between rounds, never inside a transaction."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

logger = logging.getLogger(__name__)


async def every(seconds: float, *, until: asyncio.Event) -> AsyncIterator[None]:
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(until.wait(), seconds)
        if until.is_set():
            return
        yield


@asynccontextmanager
async def in_background(*jobs: Callable[[asyncio.Event], Awaitable[None]]) -> AsyncIterator[None]:
    stopping = asyncio.Event()

    async def keep_running(job: Callable[[asyncio.Event], Awaitable[None]]) -> None:
        while True:
            try:
                return await job(stopping)
            except Exception:
                logger.exception("Background work failed.")
                if stopping.is_set():
                    return None

    tasks = [asyncio.create_task(keep_running(job)) for job in jobs]
    try:
        yield
    finally:
        stopping.set()
        await asyncio.gather(*tasks)
