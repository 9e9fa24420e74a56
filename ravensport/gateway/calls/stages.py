"""Keeps calls that run at the same time in step."""

import types
from collections.abc import Generator


@types.coroutine
def next_stage() -> Generator[None, None, None]:
    """Let every other ready call come this far first.

    A call's code doesn't fit the processor's caches. Running one stage for many calls in a row, and not
    one call through every stage, takes about a tenth less time. Alone, a call loses microseconds.
    """
    yield
