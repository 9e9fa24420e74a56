"""Several processes on one socket."""

import asyncio
import ctypes
import logging
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from ravensport.gateway.state import State
from ravensport.runtime import metrics
from ravensport.store.scratch import scratch_folder

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_IN_MEMORY = Path("/dev/shm")


def supervise(
    work: Callable[[socket.socket, ctypes.c_int64], None], listener: socket.socket, count: int
) -> None:
    """Keep `count` workers going, replacing any that dies, until a signal comes."""
    context = multiprocessing.get_context("spawn")
    last_commit = context.RawValue(ctypes.c_int64)
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    workers: list[Any] = []
    # Metrics are mapped files, and a write to one on a full disk would kill the worker.
    place = _IN_MEMORY if os.access(_IN_MEMORY, os.W_OK) else None
    with scratch_folder("ravensport-metrics-", place) as folder:
        os.environ[metrics.WORKERS_FOLDER] = str(folder)
        while not signals:
            for worker in [worker for worker in workers if not worker.is_alive()]:
                logger.error("Worker %d ended with code %d. Starting another.", worker.pid, worker.exitcode)
                workers.remove(worker)
                metrics.forget_worker(worker.pid)
            while len(workers) < count:
                workers.append(context.Process(target=_work, args=(work, listener, last_commit)))
                workers[-1].start()
            multiprocessing.connection.wait([worker.sentinel for worker in workers], timeout=0.2)
        listener.close()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def follow_supervisor() -> None:
    """Stop this worker if the supervisor is killed."""
    parent = multiprocessing.parent_process()
    if parent and sys.platform != "win32":
        loop = asyncio.get_running_loop()

        def leave() -> None:
            loop.remove_reader(parent.sentinel)
            signal.raise_signal(signal.SIGTERM)

        loop.add_reader(parent.sentinel, leave)


def in_step(app: ASGIApp, state: State, last_commit: ctypes.c_int64) -> ASGIApp:
    """Workers share one number in memory, so that a change through one holds for the next request to any."""
    seen = 0

    def tell_others(generation: int) -> None:
        last_commit.value = generation

    async def catch_up_first(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal seen
        if (told := last_commit.value) != seen:
            await state.look_again()
            seen = told
        await app(scope, receive, send)

    state.on_commit = tell_others
    return catch_up_first


def _work(
    work: Callable[[socket.socket, ctypes.c_int64], None],
    listener: socket.socket,
    last_commit: ctypes.c_int64,
) -> None:
    work(listener, last_commit)
    parent = multiprocessing.parent_process()
    if parent and not parent.is_alive():
        shutil.rmtree(os.environ[metrics.WORKERS_FOLDER], ignore_errors=True)
