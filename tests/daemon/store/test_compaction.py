"""Compaction through kills, a full disk, damage and backups, and the record's upkeep."""

import asyncio
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from minewater.core.batch import batch_of
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from minewater.daemon.keeper import Keeper
from minewater.daemon.store import compaction, damage, parquet
from minewater.daemon.store.backup import back_up, restore
from minewater.daemon.store.compaction import Compactor
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from minewater.daemon.store.history import read_history
from minewater.daemon.store.outbox import INFLUXDB, Addressee
from minewater.daemon.store.schema import DATABASE, opened
from minewater.processors.engine import Outcome
from tests.support.record import LATER, add, compact, history, in_pandas, rows
from tests.support.timeline import make_site
from tests.support.waiting import free_port, until

# Kills a compaction just before each of its steps in turn, each time in a new copy of a folder.
KILLER = """
import itertools, os, pathlib, shutil, signal, sys
from minewater.daemon.store import compaction, record
from minewater.daemon.store.database import Store
from tests.support.record import compact

compaction.MERGED_FILES = 2
for number in itertools.count():
    folder = pathlib.Path(shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{number}"))
    if not os.fork():
        steps = itertools.count()

        def mortal(function):
            def step(*arguments, **named):
                if next(steps) == number:
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments, **named)
            return step

        store = Store(folder, {})
        os.fsync, os.unlink, os.replace = map(mortal, (os.fsync, os.unlink, os.replace))
        store.record.apply = mortal(store.record.apply)
        record.drop_old_commits = mortal(record.drop_old_commits)  # inside the transaction
        compact(store, folder)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


@pytest.fixture
def folder(tmp_path):
    """A file, and in SQLite a new value, an amendment of one in the file and a repeat."""
    with closing(Store(folder := tmp_path / "state", {})) as store:
        add(store, *(Reading(name, n, {"Ca": 1.0}) for name in "ab" for n in range(3)))
        compact(store, folder)
        add(store, *(Reading("a", n, {"Ca": float(n)}) for n in (0, 1, 3)))
    return folder


def kept(store, folder, work, keys="", now=LATER):
    """Return what `work` returns, and the inputs that the keeper submitted."""
    site, told = make_site(f'state_dir = "{folder}"\n{keys}\n[stations.a]'), []

    async def submit(inputs):
        told.extend(inputs)

    async def run():
        return await work(Keeper(site, Disk(store), lambda: now, submit))

    return asyncio.run(run()), told


def test_a_kill_at_any_step_loses_and_doubles_nothing(folder):
    newest, every = history(folder), history(folder, earlier=True)
    subprocess.run(
        [sys.executable, "-c", KILLER, folder], check=True, cwd=Path(__file__).parents[3]
    )
    killed = list(folder.parent.glob("state-*"))
    assert len(killed) > 9
    for copy in killed:
        assert (history(copy), history(copy, earlier=True)) == (newest, every)
        assert len(in_pandas(copy)) == len({row[:3] for row in in_pandas(copy)})
        with closing(Store(copy, {})) as store:
            compact(store, copy)
        assert (in_pandas(copy), in_pandas(copy, "earlier")) == (newest, [("a", 0, "Ca", 1)])
        assert not list(copy.glob("record/.drafts/*"))


@pytest.mark.parametrize("part", ["fsync", "unlink"])
def test_a_full_disk_or_a_file_held_open_loses_nothing(folder, monkeypatch, part):
    def refuse(*_):
        raise OSError("No space left on device" if part == "fsync" else "It is in use")

    expected = history(folder)
    with closing(Store(folder, {})) as store:
        with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space|in use"):
            patch.setattr(os, part, refuse)
            kept(store, folder, Keeper.turn)
        assert history(folder) == expected and len(in_pandas(folder)) == 6
        assert part == "unlink" or not list(folder.glob("record/.drafts/*"))
        kept(store, folder, Keeper.turn)
    assert in_pandas(folder) == expected


@pytest.mark.parametrize(("harm", "left"), [("bit", 3), ("cut", 0), ("gone", 0)])
@pytest.mark.parametrize("finder", [Keeper.look_for_damage, Keeper.turn])
def test_a_damaged_file_loses_only_what_is_damaged_and_is_reported(
    tmp_path, monkeypatch, harm, left, finder
):
    monkeypatch.setattr(parquet, "FEWEST_GROUP_CELLS", 1)
    with closing(Store(tmp_path, {})) as store:
        add(store, *(Reading(name, n, {"Ca": 1.0}) for name in "ab" for n in range(3)))
        compact(store, tmp_path)
        (path,) = tmp_path.glob("record/values/*")
        add(store, Reading("a", 1, {"Mg": 1.0}))
        whole = bytearray(path.read_bytes())
        whole[whole.index(b"\x28\xb5\x2f\xfd") + 13] ^= 1  # in the first compressed page
        path.write_bytes(whole[:-9] if harm == "cut" else whole)
        if harm == "gone":
            path.unlink()
        warnings = []
        assert len(rows(read_history(tmp_path, on_damage=warnings.append))) == left + 1
        _, (alarm,) = kept(store, tmp_path, finder)
        assert alarm.rule == "damaged" and path.name in alarm.fault and path.name in warnings[0]
        compact(store, tmp_path)
    assert len(in_pandas(tmp_path)) == left + 1
    assert len(list(tmp_path.glob("damaged-*/*.parquet"))) == (harm != "gone")


def test_the_files_outlive_the_database(folder):
    (folder / DATABASE).write_bytes(b"")
    assert damage.salvage(folder, 0)
    with closing(Store(folder, {})) as store:
        add(store, Reading("b", 0, {"Ca": 9.0}))
        compact(store, folder)
    assert [row[3] for row in history(folder)] == [1, 1, 1, 9, 1, 1]


def test_a_backup_is_whole_though_compaction_takes_its_files_away(folder, monkeypatch):
    (site := folder.with_name("site.toml")).write_text('[site]\nname = "M"\n[stations.a]\n')
    expected, opened = history(folder, earlier=True), parquet.opened

    def overtaken(*arguments):
        monkeypatch.setattr(parquet, "opened", opened)
        with closing(Store(folder, {})) as store:
            compact(store, folder)
        return opened(*arguments)

    monkeypatch.setattr(parquet, "opened", overtaken)
    archive, notes = back_up(site, folder.with_name("backup.zip"))
    restore(archive, new := folder.with_name("new"), drill=False)
    assert (history(new / "state", earlier=True), notes) == (expected, [])
    assert in_pandas(new / "state") == in_pandas(folder)

    next(folder.glob("record/earlier/*")).unlink()
    assert "has gone" in back_up(site, folder.with_name("second.zip"))[1][0]


@pytest.mark.parametrize(
    ("keys", "day", "fails", "left", "lost"),
    [
        ("", 9000, True, 1, False),
        ("keep_days = 30", 29, False, 1, False),
        ("keep_days = 30", 31, False, 0, False),
        *(
            ('keep_days = 1\n[influxdb]\nurl = "http://127.0.0.1:1"', *case)
            for case in ((6, True, 1, False), (8, False, 1, False), (8, True, 0, True))
        ),
    ],
)
@pytest.mark.parametrize("filed", [False, True])
def test_values_go_only_with_keep_days_and_wait_for_influxdb(
    tmp_path, keys, day, fails, left, lost, filed
):
    async def prune(keeper):
        found = keeper.prune(store, fails)
        await keeper.turn()
        return found

    with closing(Store(tmp_path, {INFLUXDB: Addressee()} if "url" in keys else {})) as store:
        add(store, Reading("a", 0, {"Ca": 1.0}), stored=DAY_S)
        compact(store, tmp_path, LATER if filed else DAY_S)
        assert kept(store, tmp_path, prune, keys, (1 + day) * DAY_S)[0] == lost
    assert len(history(tmp_path)) == left


def first_warning(folder, used_in_hour, free=1000.0, hours=400):
    """The hour of the first warning, and the days that it gave."""
    with closing(Store(folder, {})) as store:
        store._db.execute("PRAGMA synchronous = OFF")
        for hour in range(hours):
            free -= used_in_hour(hour)
            if days := store.record.days_left(hour * HOUR_S, round(free * 1e6), False):
                return hour, round(days)
    return None


@pytest.mark.parametrize(
    ("used_in_hour", "warning"),
    [
        (lambda hour: 20 / 24, (192, 42)),
        (lambda hour: 120 * (hour % 24 == 3) / 3, (96, 21)),  # once a day
        (lambda hour: 30.0, (12, 1)),
        (lambda hour: 0.01 + 900 * (hour == 1), None),
        (lambda hour: 0.01 + 150 * (20 <= hour < 25), None),
        (lambda hour: 0.01 + 30 * (110 <= hour < 120), None),
    ],
)
def test_a_filling_disk_is_foreseen_but_one_load_of_history_is_not(tmp_path, used_in_hour, warning):
    assert first_warning(tmp_path, used_in_hour) == warning


def test_the_daemon_tells_of_a_filling_disk_and_of_what_influxdb_will_never_get(
    daemon, receiver, tmp_path
):
    now, free = time.time(), shutil.disk_usage(tmp_path).free
    with closing(Store(tmp_path / "state", {INFLUXDB: Addressee()})) as store:
        add(store, Reading("sump", 0, {"Ca": 1.0}), stored=now - 8 * DAY_S)
        for days in range(6, 0, -1):
            store.record.days_left(now - days * DAY_S, free + days * free // 21, False)
    influxdb = f'[influxdb]\nurl = "http://127.0.0.1:{free_port()}"\n'
    daemon(f"[stations.sump]\n{influxdb}{receiver.toml()}", site_keys="keep_days = 1")
    until(lambda: {("disk-filling", "raised"), ("backlog", "raised")} <= set(receiver.steps()))
    assert any("full in about 3 weeks" in alarm["message"] for alarm in receiver.alarms)
    until(lambda: not history(tmp_path / "state"))


def test_compaction_waits_out_a_flood_but_only_up_to_a_limit(tmp_path, monkeypatch):
    def turns(now):
        with opened(tmp_path) as db:
            return Compactor(tmp_path, db).turn(now) is not None

    with closing(Store(tmp_path, {})) as store:
        store.checkpoint(Outcome(events=batch_of([Reading("a", 0.0, {"Ca": 1.0})])), LATER)
        monkeypatch.setattr(compaction, "RECENT_BYTES", 1)
        monkeypatch.setattr(compaction, "FLOOD_BYTES", 1)
        assert (turns(LATER), turns(LATER + 2)) == (False, True)
        monkeypatch.setattr(compaction, "MOST_WAITING_BYTES", 1)
        assert turns(LATER)
