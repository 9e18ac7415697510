"""Each released format's journal reaches the record whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from minewater.daemon.migrations import database
from minewater.daemon.store import compaction, damage
from minewater.daemon.store.database import Store
from minewater.daemon.store.journal import Search, alarm_steps
from minewater.daemon.store.schema import DATABASE, opened
from tests.support.record import compact, history, in_pandas

STORED = Path(__file__).parents[2] / "stored"
FORMATS = "format-1", "format-2", "format-2-names", "format-3"


def everything(folder):
    return history(folder, kinds=("reading", "forecast", "signal")), alarm_steps(folder, Search())


@pytest.mark.parametrize("name", FORMATS)
def test_it_reads_the_same_before_during_and_after_the_upgrade(tmp_path, monkeypatch, name):
    def killed(db, steps):
        add_steps(db, steps)
        raise KeyboardInterrupt

    folder, add_steps = shutil.copytree(STORED / name / "state", tmp_path / "s"), database.add_steps
    values, steps = before = everything(folder)
    assert len(values) > 40 and steps
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "add_steps", killed)
        Store(folder, {})
    assert everything(folder) == before

    monkeypatch.setattr(compaction, "LOT_CELLS", 300)
    with closing(Store(folder, {})) as store:
        assert everything(folder) == before
        with opened(folder) as db:
            store.record.apply(compaction.Compactor(folder, db).compact())
        assert everything(folder) == before
        monkeypatch.undo()
        compact(store, folder)
    assert everything(folder) == before and damage.examine(folder) == ""
    assert [row for row in in_pandas(folder) if isinstance(row[2], str)] == sorted(values)


def test_a_damaged_folder_of_an_old_format_keeps_its_journal(tmp_path):
    folder = shutil.copytree(STORED / "format-3/state", tmp_path / "s")
    before = everything(folder)
    with closing(sqlite3.connect(folder / DATABASE)) as db, db:
        db.execute("UPDATE stations SET state = x'c1' WHERE name = 'drain'")
    assert damage.salvage(folder, 0) and everything(folder) == before
