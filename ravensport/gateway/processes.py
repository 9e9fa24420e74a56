"""Runs heavy work in other processes. A thread would hold the interpreter, and keep the memory."""

import asyncio
import gc
import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ravensport.model.exchange.request import CallRefused
from ravensport.model.problems import Refused

T = TypeVar("T")
_Outcome = tuple[Any, Exception | None]

MAX_SECONDS = 120


class _Process:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, self._theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self._theirs,), daemon=True)

    async def ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
        if self._process.pid is None:
            with self._theirs:
                await asyncio.to_thread(self._process.start)
        return await asyncio.to_thread(self._ask, function, arguments)

    def _ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
        try:
            self._connection.send((function, arguments))
            if self._connection.poll(MAX_SECONDS):
                return self._connection.recv()  # type: ignore[no-any-return]
            reason = f"took over the limit of {MAX_SECONDS} s"
        except (EOFError, OSError):
            reason = "failed or ran out of memory"
        raise Refused.because("too-complex", f"Reading this {reason}. Send a smaller part.")

    def end(self) -> None:
        if self._process.pid:
            self._process.kill()
            asyncio.get_running_loop().run_in_executor(None, self._process.join)


class Processes:
    """Started when they are needed, and ended once they have been idle for `linger_s`."""

    def __init__(self, most: int, linger_s: float = 0) -> None:
        self._places = asyncio.Semaphore(most)
        self._linger_s = linger_s
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result must pickle. A refusal comes through as it is."""
        async with self._places:
            if self._idle:
                process, ending = self._idle.popitem()
                ending.cancel()
            else:
                process = _Process()
            try:
                result, refusal = await process.ask(function, arguments)
            except BaseException:
                process.end()
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(self._linger_s, self._end, process)
        if refusal:
            raise refusal
        return result  # type: ignore[no-any-return]

    def _end(self, process: _Process) -> None:
        del self._idle[process]
        process.end()


in_process = Processes(2).run
"""For reading specs."""


def collect_rarely() -> None:
    """Reading a large document makes millions of objects that all stay, so collecting only costs time."""
    gc.set_threshold(500_000)


def _serve(connection: Connection) -> None:
    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_outcome(*connection.recv()))


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Outcome:
    try:
        return function(*arguments), None
    except (Refused, CallRefused) as refusal:
        return None, refusal
