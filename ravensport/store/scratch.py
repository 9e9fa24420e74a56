"""Temporary folders that a killed process does not leave for good."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_LOCK = ".in-use"


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A private folder, removed afterwards. Those of this prefix whose process has died are removed first."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError, sqlite3.Error):
            # An empty lock file is one that its owner is about to take.
            if not folder.is_symlink() and (folder / _LOCK).stat().st_size:
                with _locked(folder):
                    pass
                shutil.rmtree(folder)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as name,
        _locked(Path(name)),
    ):
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """By SQLite, whose lock works on every platform and ends with its process."""
    with closing(sqlite3.connect(folder / _LOCK, timeout=0)) as lock:
        lock.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA user_version = 1"
        )
        yield
