"""Runs heavy work in a process of its own. A thread would hold the interpreter, and keep the memory."""

import asyncio
import gc
import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ravensport.model.problems import Refused

T = TypeVar("T")

MAX_SECONDS = 120

_free_processes = asyncio.Semaphore(2)


async def in_process(function: Callable[..., T], *arguments: Any) -> T:
    """The function, its arguments and its result must pickle. `Refused` comes through as it is."""
    context = multiprocessing.get_context("spawn")
    async with _free_processes:
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        try:
            with theirs:
                await asyncio.to_thread(process.start)
            result, problems = await asyncio.to_thread(_ask, ours, function, arguments)
        finally:
            if process.pid:
                process.kill()
                await asyncio.to_thread(process.join)
    if problems:
        raise Refused(problems)
    return result  # type: ignore[no-any-return]


def _ask(connection: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with connection:
        try:
            connection.send((function, arguments))
            if connection.poll(MAX_SECONDS):
                return connection.recv()
        except (EOFError, OSError):
            raise Refused.because(
                "too-complex", "Reading this failed or ran out of memory. Send a smaller part."
            ) from None
    raise Refused.because(
        "too-complex", f"Reading this took over the limit of {MAX_SECONDS} s. Send a smaller part."
    )


def collect_rarely() -> None:
    """Reading a spec makes millions of objects that all stay, so collecting only costs time."""
    gc.set_threshold(500_000)


def _serve(connection: Connection) -> None:
    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    function, arguments = connection.recv()
    try:
        connection.send((function(*arguments), None))
    except Refused as refusal:
        connection.send((None, refusal.problems))
