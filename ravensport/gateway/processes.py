"""Runs heavy work in other processes. A thread would hold the interpreter, and keep the memory."""

import asyncio
import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ravensport.model.exchange.request import CallRefused
from ravensport.model.problems import Refused

T = TypeVar("T")
_Outcome = tuple[Any, Exception | None]

MAX_SECONDS = 120


class _Process:
    def __init__(self, max_bytes: int | None) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, self._theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._theirs, max_bytes), daemon=True)
        # The allocator keeps memory for each thread that has carried a large message.
        self._thread = ThreadPoolExecutor(1, "process")

    async def ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
        if self._process.pid is None:
            with self._theirs:
                await asyncio.to_thread(self._process.start)
        return await asyncio.wrap_future(self._thread.submit(self._ask, function, arguments))

    def _ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
        try:
            self._connection.send((function, arguments))
            if self._connection.poll(MAX_SECONDS):
                return self._connection.recv()  # type: ignore[no-any-return]
            reason = f"took over the limit of {MAX_SECONDS} s"
        except (EOFError, OSError):
            reason = "failed or ran out of memory"
        raise Refused.because("too-complex", f"Reading this {reason}. Send a smaller part.")

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def end(self) -> None:
        self._thread.shutdown(wait=False)
        if self._process.pid:
            self._process.kill()
            asyncio.get_running_loop().run_in_executor(None, self._process.join)


class Processes:
    """Started when they are needed, and ended once they have been idle for `linger_s`."""

    def __init__(self, most: int, linger_s: float = 0, max_bytes: int | None = None) -> None:
        self._max_bytes = max_bytes
        self._places = asyncio.Semaphore(most)
        self._linger_s = linger_s
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result must pickle. A refusal comes through as it is."""
        async with self._places:
            process = self._take()
            try:
                result, refusal = await process.ask(function, arguments)
            except BaseException:
                process.end()
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(self._linger_s, self._end, process)
        if refusal:
            raise refusal
        return result  # type: ignore[no-any-return]

    def _take(self) -> _Process:
        while self._idle:
            process, ending = self._idle.popitem()
            ending.cancel()
            if process.is_alive:
                return process
            process.end()
        return _Process(self._max_bytes)

    def _end(self, process: _Process) -> None:
        del self._idle[process]
        process.end()


in_process = Processes(2).run
"""For reading specs."""


def collect_rarely() -> None:
    """Reading a large document makes millions of objects that all stay, so collecting only costs time."""
    gc.set_threshold(500_000)


def _serve(connection: Connection, max_bytes: int | None) -> None:
    if max_bytes and sys.platform == "linux":
        import resource

        # It fails where the limit is lower already.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))
    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError, MemoryError):
        while True:
            connection.send(_outcome(*connection.recv()))


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
    try:
        return function(*arguments), None
    except (Refused, CallRefused) as refusal:
        return None, refusal
