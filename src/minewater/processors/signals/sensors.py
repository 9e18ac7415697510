"""What a station's own history says of a reading: its quality flags, and `change`."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import NDArray

from minewater.core.events import Signals
from minewater.core.readings import Reading, believed
from minewater.core.series.registry import quantity_of
from minewater.processors.signals import change, quality
from minewater.processors.signals.packing import PLAN, Packed, pack, with_failed
from minewater.site.file import Sensor

LAYOUT = 1
MOST_NAMED = 6


class Sensors(Struct, omit_defaults=True):
    """Part of a station's stored state: one packed track of each kind for each name."""

    layout: int = 0  # tracks of another layout are dropped, and learned again
    names: tuple[str, ...] = ()
    quality_tracks: bytearray = field(default_factory=bytearray)
    change_tracks: bytearray = field(default_factory=bytearray)

    def copy(self) -> "Sensors":
        if self.layout != LAYOUT:
            return Sensors()
        return Sensors(LAYOUT, self.names, self.quality_tracks.copy(), self.change_tracks.copy())

    def flags(self) -> dict[str, dict[str, int]]:
        """Those of each quantity's latest value."""
        if self.layout != LAYOUT:
            return {}
        return _named(self.names, np.frombuffer(self.quality_tracks, quality.TRACK)["flags"])

    def rename(self, moves: Mapping[str, str]) -> None:
        """A track whose new name is empty, or is already another's, is dropped."""
        if moves and self.layout == LAYOUT:
            slots = {name: slot for slot, name in enumerate(self.names) if name not in moves}
            moved = {moves[name]: slot for slot, name in enumerate(self.names) if moves.get(name)}
            self.names, kept = tuple(moved | slots), list((moved | slots).values())
            self.quality_tracks, self.change_tracks = (
                bytearray(np.frombuffer(tracks, kind)[kept].tobytes())
                for tracks, kind in (
                    (self.quality_tracks, quality.TRACK),
                    (self.change_tracks, change.TRACK),
                )
            )

    def rested_s(self, name: str) -> float:
        """How long a quantity has read the same."""
        track = np.frombuffer(self.quality_tracks, quality.TRACK)[self.names.index(name)]
        return float(track["time"] - track["moved_at"])

    def accept_rests(self) -> None:
        """An operator says that what is stuck may truly rest for as long as it now has."""
        stuck = 2**quality.FLAG_BITS - 1 << quality.FLAG_BITS * quality.STUCK
        for track in np.frombuffer(self.quality_tracks, quality.TRACK):
            if int(track["flags"]) & stuck:
                track["longest_rest_s"] = track["time"] - track["moved_at"]
                track["flags"] = int(track["flags"]) & ~stuck


def observe(
    sensors: Sensors,
    reading: Reading,
    values: Packed,
    settings: Mapping[str, Sensor],
    least_flow_m3s: float = -inf,
) -> tuple[Reading, Signals | None]:
    """Return the reading with its flags, and `change` with a note of which quantities moved."""
    given, numbers, bounds = values
    ranges = tuple((name, sensor.range) for name, sensor in settings.items()) if settings else ()
    names, plan = _plan(sensors.names, given, ranges, least_flow_m3s)
    if names is not sensors.names:
        added = len(names) - len(sensors.names)
        sensors.layout, sensors.names = LAYOUT, names
        sensors.quality_tracks += bytes(added * quality.TRACK.itemsize)
        sensors.change_tracks += bytes(added * change.TRACK.itemsize)
    time, flags = float(believed(reading.time, reading.received)), bytearray(len(numbers))

    if quality.check(sensors.quality_tracks, plan, time, numbers, bounds, flags):
        reading = replace(reading, flags=_named(given, np.frombuffer(flags, np.int64)))
        _, _, bounds = with_failed(values, quality.failed(reading))
    if (count := change.observe(sensors.change_tracks, plan, time, numbers, bounds)) < 0:
        return reading, None
    note = _describe(names, change.moved(sensors.change_tracks, time)) if count else ""
    return reading, Signals(reading.station, reading.time, {"change": 1.0 if count else 0.0}, note)


@lru_cache(maxsize=4096)
def _plan(
    known: tuple[str, ...],
    given: tuple[str, ...],
    ranges: tuple[tuple[str, tuple[float, float] | None], ...],
    least_flow_m3s: float,
) -> tuple[tuple[str, ...], bytes]:
    """The station's names with any that are new, and a row of PLAN for each given value."""
    slot_of = {name: slot for slot, name in enumerate(dict.fromkeys(known + given))}
    range_of = dict(ranges)
    rows = [
        (
            slot_of[n],
            not quantity_of(n).weather,
            *quality.limits(n, range_of.get(n), least_flow_m3s),
        )
        for n in given
    ]
    return tuple(slot_of), np.array(rows, PLAN).tobytes()


def _named(names: tuple[str, ...], flags: NDArray[np.int64]) -> dict[str, dict[str, int]]:
    pairs = zip(names, flags.tolist(), strict=True)
    return {name: quality.unpack(packed) for name, packed in pairs if packed}


def _describe(names: tuple[str, ...], moved: list[tuple[int, str]]) -> str:
    note = ", ".join(f"{names[slot]} {way}" for slot, way in moved[:MOST_NAMED])
    return f"{note} and {len(moved) - MOST_NAMED} more" if len(moved) > MOST_NAMED else note


observe(Sensors(), Reading("", 0.0, {}), pack({"": 0.0}), {})  # compile before serving
