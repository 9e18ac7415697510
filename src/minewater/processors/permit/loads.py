"""Volumes and loads: flow and concentration as lines through their readings, integrated exactly.

load in kg = ∫ flow in m³/s · concentration in mg/L · dt / 1000
"""

from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import CHECKS, FLAG_BITS
from minewater.core.times import DAY_S, HOUR_S, INSTANT_S, day_start, site_day
from minewater.models.stored import Floats

GAP_RATIO = 1.5  # readings further apart than this many of their usual intervals leave a gap
LEAST_GAP_S = HOUR_S
FAILS = 4  # QARTOD's flag


class Line(NamedTuple):
    """Straight between its points, and level beyond the first and the last."""

    times: Floats
    values: Floats
    measured_s: Floats  # how much of the time after each point counts as having data

    def at(self, times: Floats) -> Floats:
        return np.asarray(np.interp(times, self.times, self.values))

    def has_data(self, times: Floats) -> NDArray[np.bool_]:
        before = np.searchsorted(self.times, times, "right") - 1
        return np.asarray((before >= 0) & (times < (self.times + self.measured_s)[before]))


class Totals(NamedTuple):
    """An entry for each period."""

    volume_m3: Floats
    load_kg: Floats
    filled_s: Floats  # in which flow had no data
    filled_kg: Floats


def is_beyond_sensor(flags: NDArray[Any]) -> NDArray[np.bool_]:
    """A flow outside its sensor's stated range is a gap. One that only stays the same is not."""
    return np.asarray(flags >> FLAG_BITS * CHECKS.index("range") & 2**FLAG_BITS - 1 == FAILS)


def line(
    times: Floats, values: Floats, whole_day: NDArray[Any], zone: tzinfo, every_s: float = 0.0
) -> Line:
    """A value with only a date holds all that day, unless the day has timed values too.

    Values of one time give their mean. `every_s` is how often they should come, if that is known.
    """
    days = np.unique(times[whole_day])
    ends = np.array([day_start(site_day(day, zone) + 1, zone) for day in days.tolist()])
    timed = np.sort(times[~whole_day])
    alone = timed.searchsorted(days) == timed.searchsorted(ends)
    kept = ~whole_day | np.isin(times, days[alone])
    distinct, which = np.unique(times[kept], return_inverse=True)
    means = np.bincount(which, values[kept]) / np.bincount(which)

    steps_s = np.diff(np.unique(timed))
    usual_s = every_s or min(float(np.median(steps_s)) if len(steps_s) else HOUR_S, DAY_S)
    apart_s = np.diff(distinct, append=np.inf)
    measured_s = np.where(apart_s <= max(GAP_RATIO * usual_s, LEAST_GAP_S), apart_s, usual_s)
    at, ends = distinct.searchsorted(days[alone]), ends[alone]
    measured_s[at] = ends - days[alone]
    return Line(
        np.insert(distinct, at + 1, ends - INSTANT_S / 100),
        np.insert(means, at + 1, means[at]),
        np.insert(measured_s, at + 1, INSTANT_S / 100),
    )


def totals(flow: Line, edges: Floats, concentration: Line | None = None) -> Totals:
    """Between each two of those times. Water that runs backwards takes no load back."""
    turns = flow.times, flow.times + flow.measured_s, (concentration or flow).times
    times = np.unique(np.concatenate([edges, *turns]).clip(edges[0], edges[-1]))
    steps_s, flows = np.diff(times), flow.at(times)
    period, filled = edges.searchsorted(times[:-1], "right") - 1, ~flow.has_data(times[:-1])
    volumes, loads = steps_s * (flows[:-1] + flows[1:]) / 2, np.zeros(len(steps_s))
    if concentration:  # Simpson's rule, which is exact for the product of two straight lines
        q, c = flows.clip(0), concentration.at(times)
        loads = steps_s * (q[:-1] * (2 * c[:-1] + c[1:]) + q[1:] * (c[:-1] + 2 * c[1:])) / 6e3
    parts = volumes, loads, steps_s * filled, loads * filled
    return Totals(*(np.bincount(period, part, len(edges) - 1).astype(float) for part in parts))


def load_so_far(flow: Line, concentration: Line, start: float, end: float) -> Totals | None:
    """A year's load runs from its first flow to its last, and invents none before or after."""
    start, end = max(start, flow.times[0]), min(end, flow.times[-1])
    return totals(flow, np.array([start, end]), concentration) if start < end else None
