"""The record as a table with a row for each value, which is also the form of its Parquet files."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from minewater.core import batch as batches
from minewater.core.batch import BOUND_SIGNS, Batch, as_value, checks_of, numbered
from minewater.core.events import Signals
from minewater.core.readings import Reading, Reported
from minewater.core.series.registry import unit_of

Table: TypeAlias = Any  # a pyarrow.Table of SCHEMA
KINDS = "reading", "forecast", "signal"
TEXT, TIME = pa.dictionary(pa.int32(), pa.string()), pa.timestamp("us", "UTC")
# A stored format, which other tools read. docs/record.md says what each column is.
SCHEMA = pa.schema(
    [
        ("station", TEXT),
        pa.field("time", TIME, nullable=False),
        ("series", TEXT),
        ("value", pa.float64()),
        ("unit", TEXT),
        ("bound", TEXT),
        ("flag", pa.int8()),
        ("checks", TEXT),
        ("kind", TEXT),
        pa.field("whole_day", pa.bool_(), nullable=False),
        pa.field("undated", pa.bool_(), nullable=False),
        *((name, TEXT) for name in ("sample_id", "reported", "reported_unit", "note")),
        pa.field("stored", TIME, nullable=False),
        pa.field("seq", pa.int64(), nullable=False),
    ]
)


def cells_of(batch: Batch[Any], seqs: NDArray[Any], stored_s: NDArray[Any]) -> Table:
    """In the batch's order. An answer with no values, only a note, gets a cell with no series."""
    if not len(batch.rows):
        return SCHEMA.empty_table()
    rows, widths = batch.rows, np.diff(batch.starts)
    names, series = batch.series()
    values, bounds, flags = batch.values, batch.bounds, batch.flags
    if len(gaps := batch.starts[:-1][widths == 0]):
        names, series, widths = [*names, ""], np.insert(series, gaps, len(names)), widths.clip(1)
        values, bounds = np.insert(values, gaps, 0), np.insert(bounds, gaps, 0)
        flags = np.insert(flags, gaps, 0)

    def each(of_rows: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(of_rows, widths)

    def of_rows(words: Sequence[str], own: NDArray[Any]) -> Any:
        return _text(words, own, widths)

    marks, extra = rows["marks"], rows["extra"]
    kinds = np.where(marks & batches.SIGNALS, 2, marks & batches.FORECAST > 0)
    units = [unit_of(name) for name in names]
    columns = dict.fromkeys(("bound", "checks", "reported", "reported_unit"), of_rows((), extra))
    columns |= {
        "station": of_rows(batch.stations, rows["station"]),
        "time": each(microseconds(rows["time"])),
        "series": _text(names, series),
        "value": pa.array(values, mask=series == len(names) - 1 if len(gaps) else None),
        "unit": _text(units, series),
        "flag": pa.nulls(len(values), pa.int8()),
        "kind": of_rows(KINDS, kinds),
        "whole_day": _bits(each(marks & batches.WHOLE_DAY > 0)),
        "undated": _bits(each(marks & batches.UNDATED > 0)),
        "sample_id": of_rows([own.sample_id for own in batch.extras], extra),
        "note": of_rows([own.note for own in batch.extras], extra),
        "stored": each(microseconds(stored_s)),
        "seq": each(seqs),
    }
    # What only a few cells have is worked out once for each distinct case.
    if bounds.any():
        columns["bound"] = _text(BOUND_SIGNS, bounds)
    if flags.any():
        patterns, case = _cases(flags, flags > 0)
        checks = [checks_of(one) for one in patterns]
        worst = np.array([max(one.values(), default=0) for one in checks], np.int8).take(case)
        columns["flag"] = pa.array(worst, mask=worst == 0)
        words = [" ".join(f"{check}={flag}" for check, flag in one.items()) for one in checks]
        columns["checks"] = _text(words, case)
    if any(detailed := [bool(one.units or one.reported) for one in batch.extras]):
        extra = each(extra.astype(np.int64))
        pairs, case = _cases(extra * len(names) + series, np.array(detailed)[extra])
        details = [(batch.extras[one // len(names)], names[one % len(names)]) for one in pairs]
        results = [(own.reported or {}).get(name) or Reported("") for own, name in details]
        standard = dict(zip(names, units, strict=True))
        units += [standard[name] or (own.units or {}).get(name, "") for own, name in details]
        columns["unit"] = _text(units, np.where(case, len(names) + case, series))
        columns["reported"] = _text([result.result for result in results], case)
        columns["reported_unit"] = _text([result.unit for result in results], case)
    return pa.table(columns, SCHEMA)


def _cases(keys: NDArray[Any], where: NDArray[np.bool_]) -> tuple[list[int], NDArray[np.int32]]:
    """0 and then the distinct keys of some cells, and which of them each cell has."""
    cases = np.zeros(len(keys), np.int32)
    distinct, numbers = np.unique(keys[where], return_inverse=True)
    cases[where] = numbers + 1
    return [0, *distinct.tolist()], cases


def _text(words: Sequence[str], numbers: NDArray[Any], widths: NDArray[Any] | None = None) -> Any:
    """A column of the words with those numbers, each so many times. An empty word is null."""
    if not any(words):
        return pa.nulls(len(numbers) if widths is None else widths.sum(), TEXT)
    distinct, places = numbered(["", *words])
    own = (places[1:] - 1).astype(np.int32).take(numbers)
    own = own if widths is None else own.repeat(widths)
    buffers = [None if all(words) else _bits(own >= 0).buffers()[1], pa.py_buffer(own)]
    return pa.DictionaryArray.from_buffers(TEXT, len(own), buffers, pa.array(distinct[1:]))


def _bits(truths: NDArray[np.bool_]) -> Any:
    """Ten times as quick as `pa.array`."""
    packed = pa.py_buffer(np.packbits(truths, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(truths), [None, packed])


def microseconds(time_s: Any) -> Any:
    return np.rint(np.clip(time_s, -1e12, 1e12) * 1e6).astype(np.int64)


def numbers(table: Table, column: str) -> NDArray[Any]:
    """A column that is not text. Times are in microseconds, and a null is 0."""
    own = table[column].cast(pa.int64()) if table[column].type == TIME else table[column]
    found: NDArray[Any] = (own.fill_null(0) if own.null_count else own).to_numpy()
    return found


def seconds(table: Table, column: str) -> NDArray[Any]:
    return np.asarray(numbers(table, column) / 1e6)


def codes(table: Table, column: str) -> tuple[list[str], NDArray[np.int32]]:
    """A column of text as its distinct words, and which of them each cell has, or -1 for null."""
    own = (
        table[column].chunk(0) if table[column].num_chunks == 1 else table[column].combine_chunks()
    )
    indices = own.indices.fill_null(-1) if own.null_count else own.indices
    return own.dictionary.to_pylist(), indices.to_numpy()


def among(table: Table, column: str, wanted: Any) -> NDArray[np.bool_]:
    words, own = codes(table, column)
    found: NDArray[np.bool_] = np.array([*(word in wanted for word in words), False])[own]
    return found


def only(table: Table, mask: NDArray[np.bool_]) -> Table:
    """A run of cells is not copied."""
    first, count = int(mask.argmax()) if len(mask) else 0, int(mask.sum())
    return table.slice(first, count) if mask[first : first + count].all() else table.filter(mask)


def joined(tables: Sequence[Table]) -> Table:
    """In order of station, time and arrival, with each column in one piece."""
    table = pa.concat_tables(tables or [SCHEMA.empty_table()]).unify_dictionaries()
    names, stations = codes(table, "station")
    time, seq = numbers(table, "time"), numbers(table, "seq")
    firsts = np.flatnonzero(changes(seq))  # sorting readings is far quicker than sorting cells
    order = np.lexsort((seq[firsts], time[firsts], ranks(names)[stations[firsts]]))
    runs = np.flatnonzero(changes(order - np.arange(len(order))))  # that are already in order
    counts = np.add.reduceat(np.diff(firsts, append=len(seq))[order], runs) if len(runs) else runs
    starts = firsts[order[runs]]
    if len(runs) > 1 + len(table) / 2000:
        table = table.combine_chunks().take(batches.ranges(starts, counts))
    elif len(runs) > 1:
        table = pa.concat_tables(map(table.slice, starts.tolist(), counts.tolist()))
    return table.combine_chunks()


def ranks(names: Sequence[str]) -> NDArray[np.int64]:
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def changes(*keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a run of equal keys begins."""
    found = np.zeros(len(keys[0]), bool)
    found[:1] = True
    for key in keys:
        found[1:] |= key[1:] != key[:-1]
    return found


def events_of(table: Table) -> Iterator[Reading | Signals]:
    """One for each run of cells that came together. It is slow: prefer the columns."""
    words = ("station", "kind", "sample_id", "note", "series", "bound", "checks", "unit")
    texts = [_words(table, name) for name in (*words, "reported", "reported_unit")]
    plain = (numbers(table, name).tolist() for name in ("seq", "whole_day", "undated", "value"))
    times = (seconds(table, name).tolist() for name in ("time", "stored"))
    for _, run in groupby(zip(*plain, *times, *texts, strict=True), itemgetter(0)):
        cells = list(run)
        _, whole_day, undated, _, time, stored, station, kind, sample_id, note = cells[0][:10]
        values: dict[str, Any] = {
            cell[10]: as_value(cell[3], BOUND_SIGNS.index(cell[11])) for cell in cells if cell[10]
        }
        if kind == "signal":
            yield Signals(station, time, values, note)
            continue
        reading = Reading(station, time, values, stored, whole_day, kind == "forecast")
        reading.undated, reading.sample_id = undated, sample_id
        for name, _, checks, unit, result, result_unit in (cell[10:] for cell in cells):
            if checks:
                reading.flags[name] = {check[:-2]: int(check[-1]) for check in checks.split()}
            if unit and not unit_of(name):
                reading.units = (reading.units or {}) | {name: unit}
            if result:
                reading.reported = (reading.reported or {}) | {name: Reported(result, result_unit)}
        yield reading


def _words(table: Table, column: str) -> list[str]:
    words, own = codes(table, column)
    return list(np.array([*words, ""], object)[own])
