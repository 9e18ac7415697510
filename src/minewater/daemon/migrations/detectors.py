"""Carries over what the detectors of formats 1 to 3 had learned."""

from typing import Any

import numpy as np

from minewater.core.batch import Panel
from minewater.core.quantities import RARE
from minewater.models.source.chemistry import MAJOR_IONS
from minewater.processors.signals import change, departures, intrusion, pace, quality, usual_water
from minewater.processors.state import StationState
from minewater.processors.tracks import Records, Tracks, blank, floats, rearranged

_QUALITY = blank(
    [
        *floats("time", "last", "before_last", "moved_at"),
        *((name, "f4") for name in ("gap_s", "largest_step", "longest_rest_s")),
        *((name, "i4") for name in ("steps", "repeats")),
        *((name, "i2") for name in ("seen", "flags")),
    ]
)
_CHANGE = blank([field for field in departures.TRACK.dtype.descr if field[0]][:-5])
_SEEDS = 6
_WATER = blank(
    [
        *floats("first", "newest", "usual", "recent", "trend", "variance", "gap_s", "last"),
        *(("seeds", "f8", _SEEDS), ("readings", "i4"), ("away", "i4")),
    ]
)
_WATER_SLOTS = "TDS", "EC", "pH", "Na", *MAJOR_IONS
MOST_READINGS = 100  # that count, so that the views which are new can soon learn their spreads


def carry_sensors(
    state: StationState, learned: Panel, of_quality: bytearray, of_change: bytearray
) -> None:
    """The old tables have a record for each of `learned`."""
    tracks = state.tracks
    for field, stored, old, new in (
        ("quality", of_quality, _QUALITY, quality.TRACK),
        ("change", of_change, _CHANGE, departures.TRACK),
    ):
        before = np.frombuffer(rearranged(stored, old, learned, tracks.names), old.dtype)
        after = tracks.table(field, new, len(tracks.names))
        for name in set(old.dtype.names) & set(new.dtype.names):
            after[name] = before[name]
    paces = tracks.table("pace", pace.PACE, len(tracks.names))
    paces["time"][:, pace.LIVE], paces["gap_s"][:, pace.LIVE] = after["time"], after["gap_s"]
    paces["values"][:, pace.LIVE] = np.minimum(after["values"], pace.MEMORY)

    # The alarm was on every departure. One that stands must last as long as its departure does.
    for watches in (state.watches, state.backfill_watches):
        if (watch := watches.get("change")) and watch.signal == "change":
            watch.signal = RARE
    if "change" in state.standing:
        after["rare"] = after["shown"] != 0
        after["furthest"] = change.LEAST_BAR * after["rare"]


def carry_water(tracks: Tracks, stored: bytearray, of_format_1: dict[str, list[Any]]) -> None:
    """In format 1 each track was a list: floats, with `readings` sixth, then `away` and `seeds`."""
    old = dict(zip(_WATER_SLOTS, np.frombuffer(stored, _WATER.dtype), strict=False))
    for name, (*head, readings, variance, gap_s, last, away, seeds) in of_format_1.items():
        padded = [*seeds, *[0.0] * _SEEDS][:_SEEDS]
        own = *head, variance, gap_s, last, padded, readings or len(seeds), away
        old[name] = np.array(own, _WATER.dtype)[()]
    new = tracks.table("water", usual_water.TRACK, usual_water.QUANTITIES * bool(old))
    for name, track in old.items():
        _carry_track(track, new[intrusion.SLOTS.index(name)], name == "pH")


def _carry_track(old: Records, t: Records, is_ph: bool) -> None:
    t["first"], t["newest"], t["taught_at"] = old["first"], old["newest"], old["newest"]
    t["age_s"], t["gap_s"], t["is_ph"] = old["newest"] - old["first"], old["gap_s"], is_ph
    t["readings"], t["seeded"] = min(old["readings"], MOST_READINGS), old["readings"] >= _SEEDS
    t["middle"] = t["origin"] = t["usual"] = old["usual"]
    if not t["seeded"]:
        t["products"][:_SEEDS], t["last"] = old["seeds"], old["seeds"][old["readings"] - 1]
        return
    usual, shift = old["usual"], old["recent"] - old["usual"]
    t["baseline"] = usual if old["away"] else (old["trend"], old["trend"], usual)
    t["last"], t["before_last"], t["smoothed"] = usual + old["last"], old["recent"], old["recent"]
    t["variance"] = old["variance"]
    # No nearer than the old detector would have had it come.
    t["spread"] = spread = max(old["variance"] ** 0.5, usual_water.LEAST_LAB_SPREAD)
    t["away"], t["back"] = old["away"] * (1 if shift > 0 else -1), 2.5 * spread
    t["left_at"], t["doubted"] = old["newest"], old["away"]
