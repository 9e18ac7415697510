"""What goes into the record comes out of it, wherever it then lies."""

from contextlib import closing
from random import Random

import pandas as pd
import pyarrow as pa
import pytest

from minewater.core.events import Signals
from minewater.core.readings import Reading, Rejected, Reported
from minewater.daemon.store import compaction, parquet, record
from minewater.daemon.store import history as reading
from minewater.daemon.store.database import Store
from minewater.daemon.store.history import read_history
from minewater.daemon.store.journal import read_journal
from tests.support.record import add, compact, history, in_pandas, rows

ALL = "reading", "forecast", "signal"
AWKWARD = "CON/..:水*仓?"


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path, {})) as store:
        yield store


def files(folder):
    return {path.name for path in folder.glob("record/values/*")}


def test_every_fact_is_the_same_before_compaction_and_after(store, tmp_path):
    lab = Reading(AWKWARD, -86400.0, {"Se": "<0.001", "odd": 2.5, "time ": 1.0}, 1e9, True)
    lab.sample_id, lab.units, lab.reported = "L-7", {"odd": "ppb"}, {"Se": Reported("<1", "ug/L")}
    flagged = {"EC": {"range": 4, "spike": 3}}
    events = [
        Reading("sump", 5.000001, {"EC": ">2000", "pH": 7.1}, 1e9, flags=flagged),
        Signals("sump", 5.000001, {"change": 1.0}, "EC rose"),
        lab,
        Signals(AWKWARD, -86400.0, {}, "the sample lacks Ca"),
        Reading("met", 9.0, {"precip_mm": 3.0}, 1e9, forecast=True),
        Reading("met", 8.0, {"precip_mm": 1.0}, 1e9, undated=True),
        Rejected("format", "no"),
    ]
    add(store, *events)
    before = [table.to_pylist() for table in read_history(tmp_path, kinds=ALL)]
    compact(store, tmp_path)
    assert [table.to_pylist() for table in read_history(tmp_path, kinds=ALL)] == before
    assert list(read_journal(tmp_path, False)) == events

    frame = pd.read_parquet(tmp_path / "record/values").set_index("series")
    facts = ["station", "value", "unit", "bound", "sample_id", "reported", "reported_unit"]
    assert list(frame.loc["Se", facts]) == [AWKWARD, 0.001, "mg/L", "<", "L-7", "<1", "ug/L"]
    assert frame.time["Se"] == pd.Timestamp("1969-12-31T00:00Z")
    assert (frame.flag["EC"], frame.checks["EC"]) == (4, "range=4 spike=3")


@pytest.mark.parametrize("seed", range(4))
def test_late_amended_and_repeated_values_read_as_a_dict_would_have_them(
    store, tmp_path, monkeypatch, seed
):
    for module, name, size in (
        *((compaction, "FULL_CELLS", 60), (compaction, "MERGED_FILES", 3)),
        *((compaction, "SHARD_STATIONS", 2), (reading, "TABLE_CELLS", 10)),
        *((parquet, "FEWEST_GROUP_CELLS", 20), (parquet, "MOST_GROUP_CELLS", 15)),
        (reading, "SORTED_CELLS", 300),
    ):
        monkeypatch.setattr(module, name, size)
    random, newest, earlier = Random(seed), {}, []

    def flat(versions):
        return sorted((*key[:2], *pair) for key, values in versions for pair in values.items())

    for turn in range(16):
        events = []
        for _ in range(12):
            place = random.choice("abc"), float(random.randrange(turn // 2 + 4))
            is_answer = random.random() < 0.4
            names = ["flow.low", "flow.high", "freshet"] if is_answer else ["Ca", "Mg", "EC"]
            values = {name: float(random.randrange(2)) for name in random.sample(names, 2)}
            events.append((Signals if is_answer else Reading)(*place, values))
            parts = {"flow": values} if is_answer else {n: {n: v} for n, v in values.items()}
            for part, version in parts.items():
                if newest.get(key := (*place, part), version) != version:
                    earlier.append((key, newest[key]))
                newest[key] = version
        add(store, *events)
        if random.random() < 0.4:
            compact(store, tmp_path)
            assert in_pandas(tmp_path) == flat(newest.items())
            assert in_pandas(tmp_path, "earlier") == flat(earlier)
    found = history(tmp_path)
    assert sorted(found) == flat(newest.items())
    assert [row[:2] for row in found] == sorted(row[:2] for row in found)
    both = pa.concat_tables(read_history(tmp_path, earlier=True))
    assert sorted(rows([both.filter(both["superseded"])])) == flat(earlier)
    asked = {"stations": ["b"], "series": ["Ca"], "start": 2, "end": 5}
    wanted = [row for row in found if row[::2] == ("b", "Ca") and 2 <= row[1] < 5]
    assert history(tmp_path, **asked) == wanted


def test_a_forecast_a_day_s_mean_and_a_reading_of_one_time_are_three_values(store, tmp_path):
    kinds = {}, {"forecast": True}, {"whole_day": True}
    add(store, *(Reading("a", 0, {"Ca": float(n)}, **kind) for n, kind in enumerate(kinds)))
    assert [row[3] for row in history(tmp_path, kinds=ALL)] == [0, 1, 2]
    assert [row[3] for row in history(tmp_path)] == [0, 2]


def test_only_an_amendment_rewrites_a_file_and_only_its_own(store, tmp_path):
    for day in range(3):
        add(store, *(Reading("a", 10 * day + hour, {"Ca": 1.0}) for hour in (0, 9)))
        compact(store, tmp_path)
    first = files(tmp_path)
    add(store, Reading("a", 10, {"Ca": 1.0}), Reading("a", 15, {"Ca": 2.0}))
    compact(store, tmp_path)
    assert first < files(tmp_path) and not in_pandas(tmp_path, "earlier")
    add(store, Reading("a", 10, {"Ca": 3.0}))
    compact(store, tmp_path)
    assert len(first - files(tmp_path)) == 1


def test_a_small_site_keeps_few_files(store, tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "MERGED_FILES", 4)
    for hour in range(40):
        add(store, *(Reading(name, hour, {"Ca": 1.0}) for name in "abc"))
        compact(store, tmp_path)
    assert len(files(tmp_path)) < 10 and len(in_pandas(tmp_path)) == 120


def test_a_reader_sees_each_value_once_while_its_files_are_replaced(store, tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "MERGED_FILES", 2)
    add(store, *(Reading(name, 0, {"Ca": 1.0}) for name in "abc"))
    compact(store, tmp_path)
    add(store, *(Reading(name, 1, {"Ca": 1.0}) for name in "abc"))
    expected, read = history(tmp_path), parquet.read

    def overtaken(*arguments):
        monkeypatch.setattr(parquet, "read", read)
        compact(store, tmp_path)
        return read(*arguments)

    tables = read_history(tmp_path, earlier=True, on_damage=pytest.fail)
    first = next(tables)
    monkeypatch.setattr(parquet, "read", overtaken)
    assert rows([first, *tables]) == expected and len(files(tmp_path)) == 1


def test_a_flood_of_rejections_leaves_only_its_end(store, tmp_path, monkeypatch):
    monkeypatch.setattr(record, "MOST_REJECTIONS", 3)
    add(store, *(Rejected("format", str(number)) for number in range(9)))
    compact(store, tmp_path)
    assert [one.reason for one in read_journal(tmp_path, False)] == ["6", "7", "8"]


def test_what_has_expired_leaves_the_files_by_when_it_was_stored(store, tmp_path):
    for stored in (1, 2, 3):
        add(store, Reading("a", -stored, {"Ca": 1.0}), stored=stored)
    compact(store, tmp_path)
    for expired, slack_s, left in ((1.5, 1, 3), (2.5, 1, 1), (3.5, 9, 0)):
        compact(store, tmp_path, expired=expired, slack_s=slack_s)
        assert len(history(tmp_path)) == len(in_pandas(tmp_path)) == left


@pytest.mark.parametrize("compacts", [False, True])
def test_a_field_duplicate_stands_beside_its_sample_and_each_is_amended_alone(
    store, tmp_path, compacts
):
    for sample_id, value, current in (
        ("", 9.0, [9]),
        ("A", 1.0, [1]),
        ("B", 2.0, [1, 2]),
        ("A", 1.0, [1, 2]),
        ("A", 3.0, [2, 3]),
        ("", 4.0, [4]),
        ("B", 2.0, [2]),
    ):
        add(store, Reading("a", 0, {"Se": value}, sample_id=sample_id))
        if compacts:
            compact(store, tmp_path)
            assert [row[3] for row in in_pandas(tmp_path)] == current
        assert [row[3] for row in history(tmp_path)] == current
    assert [row[3] for row in history(tmp_path, earlier=True)] == [9, 1, 2, 3, 4, 2]


def test_a_sonde_s_word_that_water_is_unusual_leaves_a_sample_s_answer(store, tmp_path):
    add(store, Signals("a", 0, {"source.probability.goaf": 0.9, "source.intrusion": 0.0}))
    add(store, Signals("a", 0, {"source.intrusion": 0.0, "source.unusual": 1.0}))
    assert [row[3] for row in history(tmp_path)] == [0.9, 0, 1]
