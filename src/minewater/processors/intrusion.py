"""Notices other water mixing in, by testing each quantity against the station's own past.

A classifier changes its label only when most of the water has changed. This needs no labels.
The usual level is fixed once learned, and noise is measured about a moving trend, so that a
slow intrusion can hide in neither.
"""

from collections.abc import Mapping
from math import copysign, exp, log, nan, sqrt
from statistics import median

import numpy as np
from msgspec.structs import replace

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
LAB_GAP_S = 6 * HOUR_S  # values that usually come this far apart are each trusted alone

SEED_READINGS = 6
# Each of these is a time and a count of readings, and lasts whichever is longer.
LEARNING = 21 * DAY_S, 20
TREND = 10 * DAY_S, 8
NOISE_MEMORY = 60 * DAY_S, 40

# No water holds steadier than this, however a short run may look.
LEAST_SPREAD, LEAST_LAB_SPREAD = 0.02, 0.05
AWAY_SIGMAS = 5.0
BACK_SIGMAS = 2.5
ALONE_SIGMAS = 10.0  # mixing moves several ions, so one lab value by itself must move further


def observe(tracks: dict[str, Track], time: float, values: Mapping[str, Value]) -> Mixing | None:
    """Update the tracks. While any quantity is away from its usual level, say how.

    Each quantity stays away until it is itself seen to be back, so a sonde cannot end an
    intrusion that a lab found.
    """
    lab: dict[str, float] = {}
    late: dict[str, float] = {}
    for name, value in values.items():
        track = tracks.get(name)
        if name not in TRAIT_OF or (level := _level(name, value, track)) is None:
            continue
        if track is None:
            tracks[name] = Track(time, time, level, level, level, seeds=(level,))
        elif track.seeds:
            tracks[name] = _seed(track, time, level) if time > track.newest else track
        elif track.gap_s >= LAB_GAP_S:
            if time > track.first:
                (lab if time >= track.newest else late)[name] = level
        elif time > track.newest:
            tracks[name] = _stream(track, time, level)
    if lab:
        tracks |= _sample(tracks, time, lab)
    # An older sample speaks for its own time only, and teaches nothing.
    return (_mixing(_sample(tracks, time, late)) if late else None) or _mixing(tracks)


def accept(tracks: dict[str, Track]) -> None:
    """Take the water as it now is for the usual water."""
    for name, t in tracks.items():
        if not t.seeds:
            tracks[name] = Track(
                t.newest, t.newest, t.recent, t.recent, t.recent, SEED_READINGS, t.variance, t.gap_s
            )


def learning(tracks: dict[str, Track]) -> bool:
    return all(track.seeds for track in tracks.values())


def _seed(track: Track, time: float, level: float) -> Track:
    """Medians, because the first readings may be of a sonde still in the air."""
    seeds = (*track.seeds, level)
    if len(seeds) < SEED_READINGS:
        return replace(track, newest=time, seeds=seeds)
    usual, gap_s = median(seeds), (time - track.first) / (len(seeds) - 1)
    spread = 1.48 * median(abs(seed - usual) for seed in seeds)
    return Track(track.first, time, usual, usual, usual, len(seeds), spread**2, gap_s)


def _stream(track: Track, time: float, level: float) -> Track:
    recent = track.recent + SMOOTHING * (level - track.recent)
    shift, spread = recent - track.usual, _spread(track)
    if track.away:
        away = abs(shift) > BACK_SIGMAS * spread
    else:
        # One wild value is a glitch. This one and the one before must lean the same way.
        lean = min((level - track.usual) * shift, track.last * shift)
        away = abs(shift) > AWAY_SIGMAS * spread and lean > BACK_SIGMAS * spread * abs(shift)
    return _advance(track, time, level, recent, away, spread)


def _sample(tracks: dict[str, Track], time: float, levels: dict[str, float]) -> dict[str, Track]:
    sigmas = {n: abs(level - tracks[n].usual) / _spread(tracks[n]) for n, level in levels.items()}
    joint = len(levels) < 4 or sum(sigma > BACK_SIGMAS for sigma in sigmas.values()) > 1
    bar = AWAY_SIGMAS if joint else ALONE_SIGMAS
    judged = {}
    for name, level in levels.items():
        track = tracks[name]
        away = sigmas[name] > (BACK_SIGMAS if track.away and time >= track.newest else bar)
        judged[name] = _advance(track, time, level, level, away, _spread(track))
    return judged


def _advance(
    track: Track, time: float, level: float, recent: float, away: bool, spread: float
) -> Track:
    gap_s, usual, trend = time - track.newest, track.usual, track.trend
    readings, variance, usual_gap_s = track.readings, track.variance, track.gap_s
    if gap_s > 0:
        usual_gap_s *= (gap_s / usual_gap_s) ** 0.1
    if gap_s > 0 and not away:  # the intruder must not teach the baseline
        readings += 1
        even, limit = 1 / readings, 3 * spread
        if time - track.first < LEARNING[0] or readings <= LEARNING[1]:
            shift = recent - usual
            usual += even * (shift if -limit < shift < limit else copysign(limit, shift))
        surprise = recent - trend
        surprise = surprise if -limit < surprise < limit else copysign(limit, surprise)
        trend += surprise * _weight(even, gap_s, TREND)
        variance += (surprise * surprise - variance) * _weight(even, gap_s, NOISE_MEMORY)
    last = level - track.usual
    return Track(
        track.first, time, usual, recent, trend, readings, variance, usual_gap_s, last, away
    )


def _weight(even: float, gap_s: float, memory: tuple[float, int]) -> float:
    """How much one value counts: evenly at first, and then as the memory allows.

    Comparisons stand in for min and max here, as this runs for every value.
    """
    weight = gap_s / memory[0] if gap_s * memory[1] < memory[0] else 1 / memory[1]
    return weight if weight > even else even


def _spread(track: Track) -> float:
    """Wider while young: a few readings, or a few hours, do not show all that is normal."""
    youth = 1 + 12 / track.readings + 1 / ((track.newest - track.first) / DAY_S + 0.25)
    least = LEAST_LAB_SPREAD if track.gap_s >= LAB_GAP_S else LEAST_SPREAD
    return sqrt(max(track.variance, least * least) * youth)


def _level(name: str, value: Value, track: Track | None) -> float | None:
    """None for a bound that says nothing, as when a lab raises its detection limit."""
    if isinstance(value, str) and track and not track.seeds:
        bound = _scaled(name, float(value[1:]))
        if (track.usual <= bound) != (value[0] == "<"):
            return bound
        as_usual = abs(_scaled(name, as_number(value)) - track.usual) < BACK_SIGMAS * _spread(track)
        return track.usual if as_usual and value[0] == "<" else None
    return _scaled(name, as_number(value))


def _scaled(name: str, value: float) -> float:
    return value / 2 if name == "pH" else log(value + OFFSET_MG_L)


def _mixing(tracks: dict[str, Track]) -> Mixing | None:
    """The quantities that were measured along with the newest one that is away."""
    if not (moments := [track.newest for track in tracks.values() if track.away]):
        return None
    table = np.full((len(TRAITS), 3), nan)
    for name, trait in TRAIT_OF.items():
        track = tracks.get(name)
        if track is None or track.seeds or abs(track.newest - max(moments)) >= LAB_GAP_S:
            continue
        if name == "pH":
            table[trait] = 2 * track.usual, 2 * track.recent, 2 * _spread(track)
        else:
            usual, now = (exp(level) - OFFSET_MG_L for level in (track.usual, track.recent))
            table[trait] = max(usual, 0), max(now, 0), (now + OFFSET_MG_L) * _spread(track)
            table[trait] /= TDS_PER_EC if name == "TDS" else 1
    if np.isfinite(table[:SALINITY, 0]).sum() > 4:
        table[SALINITY:] = nan  # the ions say it better, and pH does not mix in proportion
    return Mixing(*np.ascontiguousarray(table.T))
