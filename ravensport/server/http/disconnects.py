"""Stops work for a caller who has left."""

import asyncio
from collections.abc import Awaitable

from starlette.types import Receive

# Most requests are over sooner, and so never pay for being watched.
_UNWATCHED_SECONDS = 0.25


async def until_disconnect(work: Awaitable[None], receive: Receive) -> None:
    """The request's body must have been read."""
    loop = asyncio.get_running_loop()
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(_UNWATCHED_SECONDS, lambda: watchers.append(loop.create_task(watch())))
            try:
                await work
            finally:
                timer.cancel()
                for watcher in watchers:
                    watcher.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
