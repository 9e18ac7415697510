"""A stretch of one station's record, thinned to what a chart can show.

Time is cut into buckets of a power of two seconds, and each keeps its extremes. Buckets nest, so
thinning an outline again gives what thinning the record would, and a spike shows at every scale.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import BELOW, BOUND_SIGNS
from minewater.core.quantities import THIN, UNUSUAL, is_about_identity, model_of
from minewater.daemon.store.cells import Table, changes, codes, numbers, seconds
from minewater.models.flow.estimate import DAY_SIGNALS
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, major_ions
from minewater.models.stored import Floats

FEW_POINTS = 1000  # a series with no more than this is never thinned
ARRAY_BYTES = 200  # what even an empty one takes
UNKNOWN = "source.unknown"
FLOW_SIGNALS = DAY_SIGNALS[:4]  # the day's flow, its band, and freshet. They are never thinned
SHADED = "change", "surge", UNUSUAL, UNKNOWN, "source.intrusion"
SHARES = "source.share"  # and their intervals
MIXTURE_BUCKETS = 4  # count as one, since a mixture keeps more points in each
IDENTITIES = "source.probability.", "source.group.", SHARES
UNDRAWN_MODELS = "source", "flow", "change"  # but for their signals above


class Points(NamedTuple):
    """In order of time."""

    times: Floats
    values: Floats
    flags: NDArray[np.int8]  # QARTOD's, or 0
    bounds: NDArray[np.int8]

    def take(self, which: Any) -> "Points":
        return Points(*(column[which] for column in self))


NO_POINTS = Points(np.empty(0), np.empty(0), np.empty(0, np.int8), np.empty(0, np.int8))


class Line(NamedTuple):
    series: str
    guessed: bool = False  # from too few ions. Such answers must not thin out better ones


@dataclass
class Outline:
    lines: dict[Line, Points] = field(default_factory=dict)
    thinned: set[str] = field(default_factory=set)  # the series that have lost a point
    # Whole samples, for the Piper diagram: rows of a time and each of ANALYTES.
    samples: Floats = field(default_factory=lambda: np.empty((0, 1 + len(ANALYTES))))

    @property
    def size_bytes(self) -> int:
        columns = [self.samples, *(column for own in self.lines.values() for column in own)]
        return sum(column.nbytes + ARRAY_BYTES for column in columns)

    def between(self, start: float, end: float) -> "Outline":
        lines = {
            line: own.take(slice(*own.times.searchsorted([start, end])))
            for line, own in self.lines.items()
        }
        samples = self.samples[slice(*self.samples[:, 0].searchsorted([start, end]))]
        return Outline(lines, self.thinned, samples)


def is_drawn(name: str) -> bool:
    own = name in SHADED or name in FLOW_SIGNALS or name.startswith(IDENTITIES)
    return own or model_of(name) not in UNDRAWN_MODELS


def outline_of(table: Table, bucket_s: float) -> Outline:
    """The table is of one station, in order of time."""
    (names, series), (signs, signed) = codes(table, "series"), codes(table, "bound")
    bounds = np.array([*map(BOUND_SIGNS.index, signs), 0], np.int8)[signed]
    cells = Points(seconds(table, "time"), numbers(table, "value"), numbers(table, "flag"), bounds)
    order = np.argsort(series.astype(np.int16 if len(names) < 2**15 else int), kind="stable")
    found = {
        name: cells.take(own)
        for own in np.split(order, np.flatnonzero(changes(series[order]))[1:])
        if is_drawn(name := names[series[own[0]]]) or name == THIN
    }
    thin, unknown = found.pop(THIN, NO_POINTS), found.get(UNKNOWN, NO_POINTS)
    unknown_times, lines = unknown.times[unknown.values > 0], {}
    for name, own in found.items():
        if is_about_identity(name) and (len(thin.times) or len(unknown_times)):
            own = own.take(~_among(own.times, unknown_times))  # unknown water has no source
            guessed = _among(own.times, thin.times)
            lines[Line(name, True)], own = own.take(guessed), own.take(~guessed)
        lines[Line(name)] = own
    return merged([Outline(lines, set(), _samples(found, bucket_s))], bucket_s)


def merged(parts: Iterable[Outline], bucket_s: float) -> Outline:
    """The parts are in order of time."""
    whole, pieces = Outline(), defaultdict(list)
    for part in parts:
        whole.thinned |= part.thinned
        whole.samples = np.concatenate([whole.samples, part.samples])
        for line, own in part.lines.items():
            if len(own.times):
                pieces[line].append(own)
    lines = {
        line: Points(*map(np.concatenate, zip(*some, strict=True))) for line, some in pieces.items()
    }
    dense = whole.thinned | {n for (n, _), own in lines.items() if len(own.times) > FEW_POINTS}
    stacked = any(name.startswith(SHARES) for name in dense)
    mixtures = _telling_mixtures(lines, bucket_s) if stacked else NO_POINTS.times
    for line, own in lines.items():
        if stacked and line.series.startswith(SHARES):
            own = own.take(_among(own.times, mixtures))
        elif line.series in dense and line.series not in FLOW_SIGNALS:
            own = own.take(_telling(own, bucket_s))
        if len(own.times) < len(lines[line].times):
            whole.thinned.add(line.series)
        if len(own.times):
            whole.lines[line] = own
    whole.samples = whole.samples[_last_in_bucket(whole.samples[:, 0], bucket_s)]
    return whole


def _telling(points: Points, bucket_s: float) -> NDArray[np.bool_]:
    """Of each bucket: the last value, both extremes, and the worst flag.

    Bounds have extremes of their own, since `<10` must not hide a measured 5.
    """
    begins = changes(np.floor(points.times / bucket_s))
    starts, kept = np.flatnonzero(begins), np.roll(begins, -1)
    sizes, keys = np.diff(starts, append=len(kept)), [points.values, -points.values]
    if points.bounds.any():
        kinds = np.unique(points.bounds)
        keys = [np.where(points.bounds == kind, key, np.nan) for kind in kinds for key in keys]
    if points.flags.any():
        keys.append(np.where(points.flags > 0, points.flags, np.nan))
    for key in keys:
        peaks = np.flatnonzero(key == np.fmax.reduceat(key, starts).repeat(sizes))
        firsts = peaks.searchsorted(starts)
        kept[peaks[firsts[firsts < len(peaks)]]] = True
    return kept


def _telling_mixtures(lines: dict[Line, Points], bucket_s: float) -> Floats:
    """Shares are stacked, so all keep the times at which any has an extreme."""
    shares = [own for line, own in lines.items() if line.series.startswith(f"{SHARES}.")]
    kept = [own.times[_telling(own, MIXTURE_BUCKETS * bucket_s)] for own in shares]
    return np.unique(np.concatenate([NO_POINTS.times, *kept]))


def _last_in_bucket(times: Floats, bucket_s: float) -> NDArray[np.bool_]:
    return np.roll(changes(np.floor(times / bucket_s)), -1)


def _among(times: Floats, sorted_times: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.append(sorted_times, np.inf)[sorted_times.searchsorted(times)] == times)


def _samples(found: dict[str, Points], bucket_s: float) -> Floats:
    """The last in each bucket that has every major ion. A lab may have sent it in parts."""
    if len(major_ions(found)) < len(MAJOR_IONS):
        return Outline().samples
    times = found[MAJOR_IONS[-1]].times
    has = {n: _among(times, found.get(n, NO_POINTS).times) for n in (*MAJOR_IONS, "Na")}
    has["Na+K"] |= has.pop("Na")
    times = times[np.logical_and.reduce([*has.values()])]
    times = times[_last_in_bucket(times, bucket_s)]
    samples: Floats = np.c_[times, np.full((len(times), len(ANALYTES)), np.nan)]
    for column, name in enumerate(ANALYTES, 1):
        own = found.get(name, NO_POINTS)
        own = own.take(own.times.searchsorted(times[rows := _among(times, own.times)]))
        samples[rows, column] = np.where(own.bounds == BELOW, own.values / 2, own.values)
    return samples
