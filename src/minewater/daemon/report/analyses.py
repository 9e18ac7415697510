"""A station's water analyses in a month, each with the source that its model gave."""

from typing import NamedTuple

import numpy as np

from minewater.core.batch import as_value
from minewater.core.quantities import THIN, Value, is_signal
from minewater.core.series.registry import unit_of
from minewater.daemon.report.record import Period, Series
from minewater.daemon.store.cells import changes
from minewater.models.source.blend import has_leader

FEWEST_SUBSTANCES = 3  # that make an analysis of a reading with no sample id
MOST_UNNAMED = 62  # in a month. With more they are an analyser's, and each day's last is listed
PROBABILITY = "source.probability."


class Analysis(NamedTuple):
    time: float
    whole_day: bool
    sample_id: str
    values: dict[str, Value]
    signals: dict[str, float]

    @property
    def is_unknown(self) -> bool:
        return bool(self.signals.get("source.unknown"))

    @property
    def source(self) -> tuple[str, float] | None:
        """With its probability, if one clearly leads."""
        odds = {n: value for n, value in self.signals.items() if n.startswith(PROBABILITY)}
        if len(odds) < 2 or self.is_unknown or self.signals.get(THIN):
            return None
        best = max(odds, key=odds.__getitem__)
        leads = has_leader(np.array([*odds.values()]))
        return (best.removeprefix(PROBABILITY), odds[best]) if leads else None


class Analyses(NamedTuple):
    listed: list[Analysis]
    total: int
    units: dict[str, str]  # of the quantities that have no standard one


def analyses(series: Series, period: Period) -> Analyses:
    names, cells = series.names.series, series.cells[period.holds(series.cells["time"])]
    of_model = np.array([*map(is_signal, names)], bool)[cells["series"]]
    signals, cells = cells[of_model], cells[~of_model]
    if not len(cells):
        return Analyses([], 0, {})
    cells = cells[np.lexsort((cells["sample"], cells["time"]))]
    starts = np.flatnonzero(changes(cells["time"], cells["sample"]))
    is_substance = np.array([unit_of(name).startswith("mg/L") for name in names], int)
    named = np.maximum.reduceat(cells["sample"] | cells["reported"], starts) > 0
    rich = np.add.reduceat(is_substance[cells["series"]], starts) >= FEWEST_SUBSTANCES
    unnamed = np.flatnonzero(rich & ~named)
    count = len(unnamed) + int(named.sum())
    if len(unnamed) > MOST_UNNAMED:
        unnamed = unnamed[np.roll(changes(period.day_of(cells["time"][starts[unnamed]])), -1)]
    listed, ends = [], [*starts[1:].tolist(), len(cells)]
    times = np.ascontiguousarray(signals["time"])
    for at in np.union1d(unnamed, np.flatnonzero(named)).tolist():
        own = cells[starts[at] : ends[at]]
        time, whole_day, sample = own[["time", "whole_day", "sample"]][0].tolist()
        results = own[["series", "value", "bound"]].tolist()
        answer = signals[times.searchsorted(time) : times.searchsorted(time, "right")]
        listed.append(
            Analysis(
                time,
                whole_day,
                series.names.samples[sample],
                {names[n]: as_value(value, bound) for n, value, bound in results},
                {names[n]: value for n, value in answer[["series", "value"]].tolist()},
            )
        )
    return Analyses(listed, count, series.names.units)
