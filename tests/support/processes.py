"""Starts Python processes without paying for their imports each time.

Within `warm_starts()`, `Python` forks them from a helper that has the product imported. Each is still a child
of the test, with its own pid, environment, streams, signals and exit code. What forks share is the hash seed
and whatever a module works out as it is imported; a test about that uses `subprocess.Popen` itself.
"""

import inspect
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support.forking import Helper
from tests.support.requirements import REPOSITORY

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "SSL_", "OTEL_")
_helper = None


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_USUAL = _read_at_start(os.environ)


@contextmanager
def warm_starts(env):
    global _helper
    if sys.platform != "linux":  # Only there can a process adopt another's child.
        yield
        return
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-m", "tests.support.forking"]
    with theirs:
        process = subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, env=env, cwd=REPOSITORY)
    _helper = Helper(ours)
    try:
        yield
    finally:
        _helper = None
        ours.close()
        process.kill()
        process.wait()


class Python(subprocess.Popen):
    """For `python -m` and `python -c`. Anything that a fork cannot honour starts in the ordinary way."""

    def _execute_child(self, *arguments):
        ordinary = super()._execute_child
        given = inspect.signature(ordinary).bind(*arguments).arguments
        command = [os.fspath(word) for word in given["args"]]
        env = os.environ if given["env"] is None else given["env"]
        is_plain = command[:2] in ([sys.executable, "-m"], [sys.executable, "-c"]) and not any(
            given[option] for option in ("preexec_fn", "pass_fds")
        )
        if not (_helper and is_plain and _read_at_start(env) == _USUAL):
            return ordinary(*arguments)
        ends = [given[end] for end in ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")]
        streams = {
            number: number if end == -1 else end for number, end in enumerate(ends[i] for i in (0, 3, 5))
        }
        self.pid = _helper.start(command, env, given["cwd"], streams, new_session=given["start_new_session"])
        self._child_created = True
        self._close_pipe_fds(*ends)
        return None


def run_python(command, *, env, input="", cwd=None, popen=Python):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with popen(command, env=env, cwd=cwd, encoding="utf-8", **pipes) as process:
        try:
            stdout, stderr = process.communicate(input, timeout=120)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
