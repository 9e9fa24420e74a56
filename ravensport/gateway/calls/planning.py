"""Checks and plans a call without holding up the event loop, whatever the arguments and the schema."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from ravensport.model.exchange.request import CallRefused, Plan
from ravensport.model.manifest.time_limit import OutOfTime, run_within

T = TypeVar("T")

_ON_LOOP_SECONDS = 0.005
MAX_CHECK_SECONDS = 3

_slow_lane = ThreadPoolExecutor(max_workers=2, thread_name_prefix="arguments")


async def within_limits(work: Callable[[], T]) -> T:
    """Nearly every call takes microseconds. One that doesn't starts over in a thread."""
    try:
        return _run(work, _ON_LOOP_SECONDS, time.monotonic)
    except OutOfTime:
        pass
    try:
        # By the thread's own time, so that a busy gateway refuses nothing that an idle one accepts.
        slowly = partial(_run, work, MAX_CHECK_SECONDS, time.thread_time)
        return await asyncio.get_running_loop().run_in_executor(_slow_lane, slowly)
    except OutOfTime:
        raise CallRefused(
            "Checking the arguments against the tool's schema and patterns passed the limit of"
            f" {MAX_CHECK_SECONDS} s. Send shorter values or fewer items."
        ) from None


def _run(work: Callable[[], T], seconds: float, clock: Callable[[], float]) -> T:
    result = run_within(seconds, clock, work)
    if isinstance(result, Plan) and result.request.body:
        # Encoded here and kept, because a large body is slow to encode.
        _ = result.request.body.content
    return result
