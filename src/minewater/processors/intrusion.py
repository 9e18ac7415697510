"""Notices other water mixing in, by testing each quantity against the station's own past.

A classifier changes its label only when most of the water has changed. This needs no labels.
"""

from collections.abc import Mapping
from math import exp, log, nan, sqrt

import numpy as np

from minewater.models.source.chemistry import MAJOR_IONS, TDS_PER_EC
from minewater.models.source.library import PH, SALINITY, TRAITS, Mixing
from minewater.processors.state import Track
from minewater.quantities import Value, as_number
from minewater.times import DAY_S, HOUR_S

# Which trait of the library each quantity speaks for, in rising order of preference.
TRAIT_OF = {"TDS": SALINITY, "EC": SALINITY, "pH": PH, "Na": 0} | {
    ion: number for number, ion in enumerate(MAJOR_IONS)
}
OFFSET_MG_L = 3.0  # so that noise near a detection limit is not a large ratio

SMOOTHING = 0.35
SPARSE_S = 6 * HOUR_S  # readings this far apart are each trusted alone, as from a lab
LEARN_READINGS = 8
MEMORY_S = 60 * DAY_S
MEMORY_READINGS = 40
LEAST_SPREAD = 0.02  # no lab or sensor holds steadier than this, however a short run may look
AWAY_SIGMAS = 5.0
BACK_SIGMAS = 2.5
NEW_USUAL_S = 60 * DAY_S


def observe(tracks: dict[str, Track], time: float, values: Mapping[str, Value]) -> Mixing | None:
    """Update the tracks. While any quantity is away from its usual level, say how.

    Each quantity stays away until it is itself seen to be back, so a sonde cannot end an
    intrusion that a lab found.
    """
    for name, value in values.items():
        if name in TRAIT_OF:
            level, track = _level(name, as_number(value)), tracks.get(name)
            if track is None:
                tracks[name] = Track(1, time, time, level, level)
            elif time > track.newest:
                tracks[name] = _step(track, time, level)

    away = [(name, t) for name, t in tracks.items() if t.away_since is not None]
    for name, track in away:
        if time - (track.away_since or 0) > NEW_USUAL_S:
            # A standing alarm would hide the next one, so a lasting change becomes the usual water.
            tracks[name] = Track(
                LEARN_READINGS,
                track.first,
                track.newest,
                track.recent,
                track.recent,
                track.variance,
            )
    moments = [track.newest for name, track in away if tracks[name] is track]
    return _mixing(tracks, max(moments)) if moments else None


def _step(track: Track, time: float, level: float) -> Track:
    gap_s, last = time - track.newest, level - track.usual
    sparse = gap_s >= SPARSE_S
    recent = level if sparse else track.recent + SMOOTHING * (level - track.recent)
    shift, spread = recent - track.usual, _spread(track)

    away_since = track.away_since
    if away_since is not None:
        away_since = away_since if abs(shift) > BACK_SIGMAS * spread else None
    elif track.readings >= LEARN_READINGS and abs(shift) > AWAY_SIGMAS * spread:
        # In a stream, one wild value is a glitch. The one before it must lean the same way.
        lean = min(last * shift, track.last * shift) / abs(shift)
        away_since = time if sparse or lean > BACK_SIGMAS * spread else None

    usual, variance, readings = track.usual, track.variance, track.readings
    if away_since is None:  # the intruder must not teach the baseline
        weight = max(1 / (readings + 1), min(gap_s / MEMORY_S, 1 / MEMORY_READINGS))
        limit = 3 * spread if readings >= LEARN_READINGS else abs(shift)
        lesson = max(-limit, min(shift, limit))
        usual += weight * lesson
        variance += weight * (lesson * lesson - variance)
        readings += 1
    return Track(readings, track.first, time, usual, recent, variance, last, away_since)


def _spread(track: Track) -> float:
    """Wider while young: a few readings, or a few hours, do not show all that is normal."""
    days = (track.newest - track.first) / DAY_S
    youth = 1 + 12 / track.readings + 1 / (days + 0.25)
    return sqrt(max(track.variance, LEAST_SPREAD**2) * youth)


def _level(name: str, value: float) -> float:
    return value / 2 if name == "pH" else log(value + OFFSET_MG_L)


def _mixing(tracks: dict[str, Track], moment: float) -> Mixing:
    """The quantities that were measured along with the newest one that is away."""
    table = np.full((len(TRAITS), 3), nan)
    for name, trait in TRAIT_OF.items():
        if (track := tracks.get(name)) and abs(track.newest - moment) < SPARSE_S:
            if name == "pH":
                table[trait] = 2 * track.usual, 2 * track.recent, 2 * _spread(track)
            else:
                usual, now = (exp(level) - OFFSET_MG_L for level in (track.usual, track.recent))
                table[trait] = max(usual, 0), max(now, 0), (now + OFFSET_MG_L) * _spread(track)
                table[trait] /= TDS_PER_EC if name == "TDS" else 1
    if np.isfinite(table[:SALINITY, 0]).sum() > 4:
        table[SALINITY:] = nan  # the ions say it better, and pH does not mix in proportion
    return Mixing(*np.ascontiguousarray(table.T))
