"""One limit at one station over a month: its figures, and the samples that they come from."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import ABOVE
from minewater.core.series.registry import fractions_of, unit_of
from minewater.daemon.export.cells import CELL, Cells
from minewater.daemon.report.record import Period, Series
from minewater.daemon.store.cells import changes
from minewater.models.stored import Floats
from minewater.processors.permit import loads
from minewater.processors.permit.calendar import missed, month_name, year_span
from minewater.processors.permit.results import Results, Tally, Verdict, assess, is_above
from minewater.site.permit import Limit

VERDICTS = "no result", "met", "cannot be judged", "exceeded"


@dataclass
class Load:
    kg: float
    filled_kg: float  # over gaps in the flow
    filled_s: float
    volume_m3: float


class LimitMonth:
    def __init__(self, name: str, limit: Limit, series: Series, period: Period) -> None:
        self.name, self.limit, self.period = name, limit, period
        self.station, self.names = series.station, series.names
        self._earlier = series.earlier
        every = _samples(limit, series)
        found, firsts = _assessed(limit, every), every[limit.signal]
        in_season = np.array([limit.applies_on(day) for day in period.days])
        times = firsts["time"]
        own = period.holds(times) & in_season[period.day_of(times)]
        # From here on, an entry for each of the month's samples.
        self.cells = {name: cells[own] for name, cells in every.items()}
        self.results = _assessed(limit, self.cells)
        self.times, self.counted = times[own], self.results.counted
        self.tally = Tally(*self.results.tallies.sum(axis=0).tolist())
        self.verdicts = self._sample_verdicts()

        counts = ~np.isnan(found.counted)
        self.missed = self._missed(times[counts])
        self.load: Load | None = None
        self.year_load: Load | None = None
        self.year_since = self.year_until = period.start  # what the year's load covers
        self._year_is_bound = False  # a result of the year is only known to be above a figure
        if limit.has_load and counts.any():
            points = times[counts], found.counted[counts], firsts["whole_day"][counts]
            concentration = loads.line(*points, period.zone)
            if flow := series.line(limit.flow, period.start, period.end):
                self.load = _summed(loads.totals(flow, period.edges, concentration), in_season)
            start, end = year_span(period.month, period.zone)[0], period.until
            flow = series.line(limit.flow, start, end) if limit.annual_load_kg else None
            if flow and (so_far := loads.load_so_far(flow, concentration, start, end)):
                self.year_load = _summed(so_far, np.ones(1, bool))
                self.year_since, self.year_until = flow.times[[0, -1]].clip(start, end).tolist()
                bounds = np.array([every[n]["bound"] for n in fractions_of(limit.signal)])
                is_bound = counts & (bounds[found.fraction, np.arange(len(times))] == ABOVE)
                self._year_is_bound = bool((is_bound & (start <= times) & (times < end)).any())

    @property
    def count(self) -> int:
        return round(self.tally.results)

    def extreme(self, sign: int) -> float:
        return float(sign * np.nanmax(sign * self.counted)) if self.count else nan

    @property
    def mean_verdict(self) -> Verdict:
        return self.tally.verdict if self.limit.monthly_mean else Verdict.NO_RESULT

    @property
    def load_verdict(self) -> Verdict:
        if not (most_kg := self.limit.annual_load_kg):
            return Verdict.NO_RESULT
        if self.year_load and is_above(self.year_load.kg, most_kg):
            return Verdict.EXCEEDED
        if not (self.load and self.year_load):
            return Verdict.UNJUDGED if len(self.times) else Verdict.NO_RESULT
        return Verdict.UNJUDGED if self._year_is_bound else Verdict.MET

    @property
    def exceedances(self) -> int:
        """Each sample past a maximum or a minimum, the month's mean, and the year's load."""
        periods = [self.mean_verdict, self.load_verdict].count(Verdict.EXCEEDED)
        return int((self.verdicts == Verdict.EXCEEDED).sum()) + periods

    @property
    def verdict(self) -> Verdict:
        worst = max(Verdict(self.verdicts.max(initial=0)), self.mean_verdict, self.load_verdict)
        only_other_fractions = len(self.times) and not self.count
        return max(worst, Verdict.UNJUDGED) if only_other_fractions else worst

    def to_json(self) -> dict[str, Any]:
        """In the standard units."""
        figures = {"mean": self.tally.mean, "maximum": self.extreme(1), "minimum": self.extreme(-1)}
        figures["load_kg"] = self.load.kg if self.load else nan
        figures["load_filled_kg"] = self.load.filled_kg if self.load else nan
        figures["year_load_kg"] = self.year_load.kg if self.year_load else nan
        return {
            "station": self.station,
            "signal": self.limit.signal,
            "month": month_name(self.period.month),
            "unit": unit_of(self.limit.signal),
            "count": self.count,
            **{key: None if isnan(own) else float(f"{own:.12g}") for key, own in figures.items()},
            "exceeded": self.verdict == Verdict.EXCEEDED,
            "verdict": VERDICTS[self.verdict],
            "exceedances": self.exceedances,
            "unjudged": int((self.verdicts == Verdict.UNJUDGED).sum()),
            "missed": len(self.missed),
            "non_detects": self.limit.non_detects,
        }

    def shown(self) -> Cells:
        """Each sample's result: the one that exceeds, or else the one that counts."""
        fraction = self.results.fraction
        for check in self.results.checks.values():
            fraction = np.where(check.verdicts == Verdict.EXCEEDED, check.fraction, fraction)
        cells = np.array([self.cells[name] for name in fractions_of(self.limit.signal)])
        return np.asarray(cells[fraction, np.arange(len(fraction))])

    def replaced_by(self, cell: Any) -> Cells:
        """What that result was before it was amended."""
        times = self._earlier["time"]
        own = self._earlier[
            times.searchsorted(cell["time"]) : times.searchsorted(cell["time"], "right")
        ]
        is_its = (own["sample"] == cell["sample"]) | (own["sample"] * cell["sample"] == 0)
        return np.asarray(own[is_its & (own["series"] == cell["series"])])

    def _sample_verdicts(self) -> NDArray[Any]:
        tallies = Tally(*self.results.tallies.T)
        unsure = np.asarray(tallies.unsure) * bool(self.limit.monthly_mean)
        own = np.where(unsure, Verdict.UNJUDGED, tallies.results * Verdict.MET).astype(int)
        return np.asarray(np.max([own, *(c.verdicts for c in self.results.checks.values())], 0))

    def _missed(self, times: Floats) -> list[float]:
        """With no earlier sample, the count begins with the month."""
        limit, period = self.limit, self.period
        if not limit.sample_every:
            return []
        known = [] if len(times) and times[0] <= period.start else [period.start]
        known += [*times.tolist(), period.now - (limit.lab_takes.seconds if limit.lab_takes else 0)]
        return list(missed(limit, known, period.start, period.until, period.zone))


def _samples(limit: Limit, series: Series) -> dict[str, Cells]:
    """For each quantity a cell a sample, whose value is NaN if it has none. A sample is a time
    and an id, and it may take what its formula reads from another sample of its time."""
    results = series.of(*fractions_of(limit.signal))
    results = results[np.lexsort((results["sample"], results["time"]))]
    begins = changes(results["time"], results["sample"])
    blank = np.zeros(int(begins.sum()), CELL)
    for key in "time", "sample", "whole_day":
        blank[key] = results[key][begins]
    blank["value"], sample_of, found = nan, begins.cumsum() - 1, {}
    for name in fractions_of(limit.signal):
        own = np.array([n == name for n in series.names.series], bool)[results["series"]]
        found[name] = blank.copy()
        found[name][sample_of[own]] = results[own]
    for name in (name for name in limit.inputs if name not in found):
        cells, found[name] = series.of(name), blank.copy()
        first, after = (cells["time"].searchsorted(blank["time"], s) for s in ("left", "right"))
        found[name][after > first] = cells[after[after > first] - 1]
        for at in np.flatnonzero(after - first > 1).tolist():
            rivals = cells[first[at] : after[at]]
            for cell in rivals[rivals["sample"] == blank["sample"][at]]:
                found[name][at] = cell
    return found


def _assessed(limit: Limit, samples: dict[str, Cells]) -> Results:
    return assess(limit, {name: (own["value"], own["bound"]) for name, own in samples.items()})


def _summed(totals: loads.Totals, wanted: NDArray[np.bool_]) -> Load:
    volume_m3, kg, filled_s, filled_kg = (float(own[wanted].sum()) for own in totals)
    return Load(kg, filled_kg, filled_s, volume_m3)
