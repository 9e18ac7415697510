"""Puts formulas' results in a batch.

A result joins the reading that led to it if that is of its station and time. Otherwise it is a
reading of its own.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from minewater.core.batch import ROW, Batch, Panel, numbered
from minewater.core.formula import Amount
from minewater.core.inputs import Input
from minewater.core.series.registry import quantity_of
from minewater.processors.frame import Inherited
from minewater.processors.signals.partners import Arrival
from minewater.processors.tracks import Records
from minewater.site.formulas import Series


def with_results(
    batch: Batch[Input],
    inherited: Inherited | None,
    places: Records,
    others: Sequence[int],
    results: Sequence[tuple[Series, Arrival]],
) -> tuple[Batch[Input], Inherited]:
    """`places` are those of the batch's rows, and `others` those of its other items."""
    values, bounds = Amount(*np.array([own.point[1:4] for _, own in results]).T).as_bounds()
    lowest, highest = np.array([quantity_of(name).possible for (_, name), _ in results]).T
    kept = np.flatnonzero((lowest <= values) & (values <= highest))
    stations = {name: number for number, name in enumerate(batch.stations)}
    keys = zip(places.tolist(), *(batch.rows[f].tolist() for f in ("time", "station")), strict=True)
    row_at = {key: row for row, key in enumerate(keys)}
    added, row_of, names = [], [], defaultdict[int, Panel](tuple)
    for (station, name), own in map(results.__getitem__, kept.tolist()):
        key = own.place, own.time, stations.setdefault(station, len(stations))
        if key not in row_at:
            row_at[key] = len(row_at)
            added.append((key[2], len(batch.panels), 0, own.marks, own.time, own.received))
        row_of.append(row_at[key])
        names[row_at[key]] += (name,)
    rows = np.concatenate([batch.rows, np.array(added, ROW)], dtype=ROW)
    panels, panel_of = [*batch.panels, ()], rows["panel"].tolist()
    longer, numbers = numbered(panels[panel_of[row]] + own for row, own in names.items())
    rows["panel"][list(names)] = len(panels) + numbers

    # At one place, the reading comes first, and then the results in order of time and station.
    named = list(stations)
    keys_in_order = [
        (place, row >= len(places), time, named[station])
        for (place, time, station), row in row_at.items()
    ]
    order = np.array(sorted(range(len(rows)), key=keys_in_order.__getitem__), np.int64)
    own_rows = np.arange(len(places)).repeat(np.diff(batch.starts))
    cells = order.argsort()[np.append(own_rows, row_of).astype(int)].argsort(kind="stable")
    flags, doubts = np.array([own.point[7:9] for _, own in results])[kept].T

    def joined(old: Records, new: Records) -> Records:
        return np.concatenate([old, new.astype(old.dtype)])[cells]

    before = np.searchsorted([keys_in_order[row][0] for row in order.tolist()], others, "right")
    inherited = inherited or Inherited._make(np.zeros(len(batch.values), own) for own in "?BH")
    return Batch(
        *(named, [*panels, *longer], batch.extras, rows[order]),
        *(joined(batch.values, values[kept]), joined(batch.bounds, bounds[kept]), None),
        [(at, other) for at, (_, other) in zip(before.tolist(), batch.others, strict=True)],
    ), Inherited._make(map(joined, inherited, (np.ones(len(kept)), doubts, flags)))
