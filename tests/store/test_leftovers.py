"""What a command leaves behind when it is stopped in the middle."""

import shutil
import signal
import sys

import pytest

from ravensport.runtime.settings import load_settings
from ravensport.store.scratch import scratch_folder
from tests.support.gateway import environment, run_command
from tests.support.processes import run_python

# Runs the command, and sends it a signal before or after its first call of a function of `os`.
STOPPED = """
import os, sys
from ravensport.cli import main

number, function, event = sys.argv[1:4]

def watch(frame, happened, called):
    if happened == event and called is getattr(os, function):
        sys.setprofile(None)
        os.kill(os.getpid(), int(number))

sys.setprofile(watch)
main(sys.argv[4:])
"""


def stopped(number, function, event, *arguments):
    command = [sys.executable, "-c", STOPPED, str(int(number)), function, event, *map(str, arguments)]
    return run_python(command, env=environment()).returncode


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_backup_that_is_told_to_stop_leaves_nothing(gateway, tmp_path, number):
    backup = ("store", "backup", tmp_path / "backup.db", "--data-dir", gateway.data_dir)
    assert stopped(number, "fsync", "c_call", *backup)
    assert names_in(tmp_path) == []


def test_the_next_backup_removes_a_killed_one_and_spares_a_running_one(gateway, tmp_path):
    with scratch_folder(".ravensport-backup-", tmp_path) as running:
        backup = ("store", "backup", tmp_path / "monday.db", "--data-dir", gateway.data_dir)
        assert stopped(signal.SIGKILL, "fsync", "c_call", *backup) == -signal.SIGKILL
        assert len(names_in(tmp_path)) == 2
        assert gateway.command("store", "backup", tmp_path / "tuesday.db").returncode == 0
        assert names_in(tmp_path) == [running.name, "tuesday.db"]


@pytest.mark.parametrize("event", ["c_call", "c_return"])
def test_the_next_start_removes_the_draft_of_a_secret(tmp_path, event):
    assert stopped(signal.SIGKILL, "link", event, "serve", "--port", 0, "--data-dir", tmp_path)
    assert list(tmp_path.glob(".secret_key.*"))
    (tmp_path / ".secret_key.mine").touch()
    settings = load_settings(data_dir=tmp_path)
    assert settings.find("secret_key") or settings.generate("secret_key")
    assert names_in(tmp_path)[0] == ".secret_key.mine"
    assert len(list(tmp_path.glob(".*"))) == 1


@pytest.mark.parametrize("event", ["c_call", "c_return"])
def test_the_next_rotation_removes_what_a_killed_one_left(gateway, tmp_path, event):
    assert gateway.command("store", "backup", tmp_path / "ravensport.db").returncode == 0
    shutil.copy(gateway.data_dir / "secret-key", tmp_path)
    rotate = ("secrets", "rotate", "--data-dir", tmp_path)
    assert stopped(signal.SIGKILL, "link", event, *rotate) == -signal.SIGKILL
    assert run_command(*rotate).returncode == 0
    [old_key] = tmp_path.glob("secret-key.until-*")
    assert names_in(tmp_path) == ["ravensport.db", "secret-key", old_key.name]
