"""The helper behind `processes.py`: it imports the product once, and forks when asked."""

import atexit
import ctypes
import fcntl
import gc
import multiprocessing.util
import os
import pickle
import pkgutil
import runpy
import socket
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

_IMPORTED_LATE = (
    "aiosqlite",
    "alembic.command",
    "alembic.config",
    "asyncpg",
    "authlib.oauth2.rfc7523",
    "authlib.oauth2.rfc7636",
    "httpcore",
    "jinja2",
    "jsonschema_rs",
    "rapidfuzz",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "uvloop",
)
_PR_SET_CHILD_SUBREAPER = 36
_ABOVE_ALL_DESCRIPTORS = 900


class Helper:
    """The asking end."""

    def __init__(self, channel):
        self._channel, self._turn = channel, threading.Lock()
        self._prctl = ctypes.CDLL(None).prctl

    def start(self, command, env, cwd, descriptors, *, new_session=False):
        """The pid of a new child. `descriptors` maps the child's numbers to ours."""
        with self._turn:
            os.umask(umask := os.umask(0o022))
            folder = os.path.realpath(cwd or ".")
            request = pickle.dumps((command, dict(env), folder, umask, new_session, [*descriptors]))
            # The helper orphans the new process, which thereby becomes ours.
            self._prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(self._channel, [len(request).to_bytes(8)], descriptors.values())
                self._channel.sendall(request)
                pid = int.from_bytes(self._channel.recv(8, socket.MSG_WAITALL))
            finally:
                self._prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        assert pid, "the helper that forks has ended"
        return pid


def _import_everything():
    gc.disable()
    product = import_module("ravensport")
    for module in pkgutil.walk_packages(product.__path__, "ravensport."):
        if not module.name.endswith(".__main__") and ".migrations." not in module.name:
            import_module(module.name)
    for name in _IMPORTED_LATE:
        with suppress(ImportError):
            import_module(name)
    gc.freeze()
    gc.enable()


def _fork_when_asked(channel):
    """Returns only in a new process, with the command that it is to run."""
    while True:
        size, received, _, _ = socket.recv_fds(channel, 8, 64)
        if not size:
            os._exit(0)
        request = pickle.loads(channel.recv(int.from_bytes(size), socket.MSG_WAITALL))
        reading, writing = os.pipe()
        if not (go_between := os.fork()):
            go_between = os.getpid()
            if pid := os.fork():
                os.write(writing, pid.to_bytes(8))
                os._exit(0)
            while os.getppid() == go_between:
                time.sleep(0.0005)
            channel.detach()
            return _settle_in(*request, received)
        for descriptor in (*received, writing):
            os.close(descriptor)
        os.waitpid(go_between, 0)
        channel.sendall(os.read(reading, 8))
        os.close(reading)


def _keep_only(descriptors):
    aside = {n: fcntl.fcntl(ours, fcntl.F_DUPFD, _ABOVE_ALL_DESCRIPTORS) for n, ours in descriptors.items()}
    os.closerange(0, _ABOVE_ALL_DESCRIPTORS)
    for number, descriptor in aside.items():
        os.dup2(descriptor, number)
        os.close(descriptor)


def _settle_in(command, env, cwd, umask, new_session, numbers, received):
    _keep_only(dict(zip(numbers, received, strict=True)))
    if new_session:
        os.setsid()
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    # The library makes this choice from the environment, as it is imported.
    values = import_module("prometheus_client.values")
    values.ValueClass = values.get_value_class()
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        how = {"encoding": old.encoding, "errors": old.errors, "newline": "\n", "closefd": False}
        stream = os.fdopen(number, old.mode, buffering=1 if name == "stderr" else -1, **how)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    return command


def _run(option, program, *arguments):
    sys.argv = [option, *arguments]
    if option == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def _spawn_through(helper):
    ordinary = multiprocessing.util.spawnv_passfds

    def spawn(path, command, descriptors):
        if command[1] != "-c" or command[-1] != "--multiprocessing-fork":
            return ordinary(path, command, descriptors)
        return helper.start(command, os.environ, None, {number: number for number in (0, 1, 2, *descriptors)})

    multiprocessing.util.spawnv_passfds = spawn


def _leave(status):
    """Unloading every module would cost more than most commands do."""
    if status:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(*status)


def _main():
    atexit.register(_leave, status := [])  # The first to register is the last to run.
    _import_everything()
    command = _fork_when_asked(socket.socket(fileno=os.dup(0)))
    # A gateway starts workers and readers of specs. To adopt them, it needs a helper below itself.
    if "serve" in command:
        ours, theirs = socket.socketpair()
        if os.fork():
            theirs.close()
            _spawn_through(Helper(ours))
        else:
            ours.close()
            os.closerange(0, 3)
            command = _fork_when_asked(theirs)
    try:
        _run(*command[1:])
    except SystemExit as leaving:
        if isinstance(code := leaving.code or 0, int):
            status.append(code)
        raise


if __name__ == "__main__":
    _main()
