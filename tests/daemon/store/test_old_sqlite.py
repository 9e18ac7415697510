"""RHEL 9 and its kin have SQLite 3.34."""

import os
import re
import sqlite3  # noqa: F401 - so that its library is among this process's
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
LIBRARY = ROOT / ".services/sqlite/conda/lib/libsqlite3.so.0"
TESTS = [
    "tests/daemon/store/test_store.py",
    "tests/daemon/store/test_backup.py::test_a_restored_backup_has_the_same_alarms_windows_and_journal",
    "tests/daemon/store/test_damage.py::test_a_file_that_was_cut_short_gives_up_its_beginning",
    "tests/daemon/feeds/test_folder.py::test_a_logger_s_file_grows_breaks_off_and_rotates"
    "_and_each_row_comes_once",
]


def test_the_store_the_daemon_and_backups_work_on_sqlite_3_34(tmp_path):
    if not LIBRARY.exists():
        pytest.skip("SQLite 3.34 has not been fetched: run `make test`")

    # Python was built to link a few newer functions. They come second, and are never called.
    (own, *_) = re.findall(r"/\S*libsqlite3\S*", Path("/proc/self/maps").read_text())

    def python(*arguments):
        env = os.environ | {"LD_PRELOAD": f"{LIBRARY} {own}"}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    assert python("-c", "import sqlite3; print(sqlite3.sqlite_version)").stdout.startswith("3.34.")
    result = python("-m", "pytest", "-q", f"--basetemp={tmp_path}", *TESTS)
    assert result.returncode == 0, result.stdout
