"""One station's past, read from the record and thinned to what a chart can show."""

import threading
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minewater.core.quantities import THIN, UNUSUAL, Value, is_about_identity, is_signal
from minewater.core.times import DAY_S
from minewater.daemon.migrations.database import has_old_journal
from minewater.daemon.store.cells import Table, among, changes, codes, events_of, numbers, seconds
from minewater.daemon.store.history import read_history
from minewater.daemon.store.schema import opened
from minewater.models.flow.estimate import DAY_SIGNALS
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, factor_table, major_ions
from minewater.models.source.figures import piper_points

BUCKETS = 240
MOST_SERIES = 64
MOST_KEPT = 24
QUICK_S, KEEP_TIMES = 0.2, 20  # an answer that took longer is used for so many times as long
SOURCE_SIGNALS = ("source.probability.", "source.group.", "source.share.", "source.intrusion")
SHADED = "change", "surge", UNUSUAL
FLOW_SIGNALS = DAY_SIGNALS[:4]  # the day's flow, its band, and freshet

Points = NDArray[np.float64]  # rows of time, value, and QARTOD flag or 0


class TrendReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[tuple[Any, ...], tuple[float, dict[str, Any]]] = {}
        self._lock = threading.Lock()  # one at a time, so that pages cannot crowd out the engine

    def read(
        self, station: str, span_s: float, now: float, only: str | None = None
    ) -> dict[str, Any]:
        """Blocks, so call it off the event loop. Until it is `complete`, ask again for more."""
        with self._lock:
            began, key = time.monotonic(), (station, span_s, only)
            if began >= (kept := self._kept.pop(key, (0.0, {})))[0]:
                answer = trend(self._folder, station, now - span_s, now, only)
                took_s = time.monotonic() - began
                kept = began + KEEP_TIMES * took_s * (took_s > QUICK_S), answer
            self._kept = dict([*self._kept.items(), (key, kept)][-MOST_KEPT:])
        # The caller changes its units.
        series = {name: own.copy() for name, own in kept[1]["series"].items()}
        return kept[1] | {"series": series, "flow_days": [[*d] for d in kept[1]["flow_days"]]}


def trend(folder: Path, station: str, since: float, now: float, only: str | None) -> dict[str, Any]:
    """Of any period. What is stamped a little after it is shown too."""
    bucket_s = (now - since) / BUCKETS
    points: dict[str, list[Points]] = defaultdict(list)
    days: dict[float, list[float | None]] = {}
    samples: dict[float, dict[str, Value]] = {}
    with opened(folder) as db:
        complete = not has_old_journal(db)  # it is soon compacted, and slow to search until then
    asked = [station], [only] if only else None, since - DAY_S, now + DAY_S
    for table in read_history(folder, *asked) if complete else ():
        (names, series), times = codes(table, "series"), seconds(table, "time")
        values, flags, shown = numbers(table, "value"), numbers(table, "flag"), times >= since
        values = np.where(among(table, "bound", ["<"]), np.minimum(values, values / 2), values)
        guessed = _guesses(table, times)
        order = np.argsort(series.astype(np.int16 if len(names) < 2**15 else int), kind="stable")
        for own in np.split(order, np.flatnonzero(changes(series[order]))[1:]):
            if (name := names[series[own[0]]]) in FLOW_SIGNALS:
                for day, value in zip(times[own].tolist(), values[own].tolist(), strict=True):
                    if since - DAY_S < day:
                        days.setdefault(day, [day, *[None] * 4])[1 + FLOW_SIGNALS.index(name)] = (
                            value
                        )
            room = name in points or len(points) < MOST_SERIES
            wanted = name.startswith(SOURCE_SIGNALS) or name in SHADED
            drawn = wanted if is_signal(name) else room
            own = own[~guessed[own]] if is_about_identity(name) else own
            if drawn and len(own := own[shown[own]]):
                points[name].append(_thinned(np.c_[times[own], values[own], flags[own]], bucket_s))
        samples |= {} if only else _samples(table, times, shown, bucket_s)
    thinned = {name: _thinned(np.concatenate(own), bucket_s).T for name, own in points.items()}
    paths = piper_points(factor_table([samples[bucket] for bucket in sorted(samples)]))
    return {
        "since": since,
        "now": now,
        "bucket_s": bucket_s,
        "complete": complete,
        "read_back_to": since if complete else now,
        "series": {
            name: {"times": t.tolist(), "values": v.tolist(), "flags": f.astype(int).tolist()}
            for name, (t, v, f) in thinned.items()
        },
        "flow_days": [days[day] for day in sorted(days) if days[day][1] is not None],
        "piper_paths": [part.round(4).tolist() for part in paths],
    }


def _guesses(table: Table, times: NDArray[Any]) -> NDArray[np.bool_]:
    """The cells at the times of thin answers, if there are better ones that they would hide."""
    thin = times[among(table, "series", [THIN])]
    better = among(table, "series", ["source.unknown"]).sum() > len(thin)
    return np.isin(times, thin if better else [])


def _thinned(points: Points, bucket_s: float) -> Points:
    """What is kept of each stretch of time: both peaks, the worst flag, and the last value."""
    times, values, flags = points.T
    starts = np.flatnonzero(begins := changes(times // bucket_s))
    bucket, kept = np.cumsum(begins) - 1, np.roll(begins, -1)
    for key, counts in ((values, True), (-values, True), (flags, flags > 0)):
        peaks = np.flatnonzero((key == np.maximum.reduceat(key, starts)[bucket]) & counts)
        kept[peaks[changes(bucket[peaks])]] = True
    return points[kept]


def _samples(
    table: Table, times: NDArray[Any], shown: NDArray[Any], bucket_s: float
) -> dict[float, dict[str, Value]]:
    """The last in each bucket that has every major ion. A lab may have sent it in parts."""
    at = np.flatnonzero(among(table, "series", ANALYTES) & shown)
    starts = np.flatnonzero(changes(times[at]))
    ends = np.append(starts[1:], len(at))
    (names, series), found = codes(table, "series"), {}
    for sample in np.flatnonzero(ends[: len(starts)] - starts >= len(MAJOR_IONS) - 1)[
        ::-1
    ].tolist():
        if (bucket := times[at[starts[sample]]] // bucket_s) not in found:
            own = at[starts[sample] : ends[sample]]
            if len(major_ions(dict.fromkeys((names[n] for n in series[own]), 1.0))) == len(
                MAJOR_IONS
            ):
                found[bucket] = own
    samples: dict[float, dict[str, Value]] = defaultdict(dict)
    for part in events_of(table.take(np.concatenate([*found.values()]))) if found else ():
        samples[part.time // bucket_s] |= part.values
    return samples
