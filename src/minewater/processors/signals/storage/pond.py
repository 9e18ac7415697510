"""A pond's week ahead: its balance along each trace of the forecast inflow."""

from math import ceil, inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from minewater.core.events import Doubt
from minewater.core.times import DAY_S, LONG_AGO
from minewater.models.stored import Floats

DAYS = 7
ALLOWED_CHANCE = 0.1
STEP_S = DAY_S / 4
FAN_PERCENTILES = 5, 25, 50, 75, 95


class Traces(Struct, frozen=True):
    """A station's forecast flow."""

    start: float
    daily_m3s: bytes  # float32: trace, day
    doubt: Doubt | None = None

    def volumes_m3(self, times: Floats) -> Floats:
        """Since the first of those times. The first and last days stand for those beyond them."""
        flows = np.frombuffer(self.daily_m3s, np.float32).reshape(-1, DAYS).astype(float)
        edges = np.array([-inf, *(self.start + DAY_S * np.arange(1, DAYS)), inf])
        within_s = np.diff(edges.clip(times[0], times[:, None]), axis=1)
        return np.asarray((flows[:, None, :] * within_s).sum(axis=2))


class Pond(Struct, omit_defaults=True):
    """What is remembered of a storage that other stations feed. This is a stored format."""

    gauged: dict[str, tuple[float, float, float]] = {}  # by station: time, gap in s, and m³/s
    has_own_meter: bool = False
    traces: dict[str, Traces] = {}
    unforecast_m3s: float = 0.0  # from the stations that have no flow model
    level_at: float = LONG_AGO
    volume_at: float = LONG_AGO  # the same, but the end of its day for a whole day's level
    volume_m3: float = 0.0
    pumping: tuple[float, float] | None = None  # the time and rate of the most of late
    answered: tuple[float, float, float] = (LONG_AGO, 0.0, 0.0)  # time, volume and outflow
    is_too_late: bool = False
    fan: list[tuple[float, ...]] = []  # a time, and then the volume at each of FAN_PERCENTILES


class Outlook(NamedTuple):
    chance: float
    chance_all_pumps: float
    release_m3: float  # to draw down now, to bring `chance` under ALLOWED_CHANCE
    release_by: float  # when the chance passes that
    start_by: float  # the latest time at which all pumps can still do it. It may be past
    is_enough: bool  # or even an empty pond is too small
    fan: list[tuple[float, ...]]


def times_ahead(level_at: float, now: float) -> Floats:
    return np.array([level_at, *(now + np.arange(0, DAYS * DAY_S + 1, STEP_S))])


def look_ahead(
    times: Floats,
    inflows_m3: Floats,
    volume_m3: float,
    ends_m3: tuple[float, float],
    outflow_m3s: float,
    capacity_m3s: float,
) -> Outlook:
    """`inflows_m3` is what each trace has brought by each time, and `ends_m3` empty and full."""
    (bottom_m3, spill_m3), now = ends_m3, times[1]

    def path(start_m3: float, more_m3s: float = 0.0) -> Floats:
        drawn_m3 = outflow_m3s * (times - times[0]) + more_m3s * (times - now).clip(0)
        free = start_m3 + inflows_m3 - drawn_m3
        return np.asarray(free + np.maximum.accumulate((bottom_m3 - free).clip(0), axis=1))[:, 1:]

    def chance(volumes: Floats) -> float:
        return float((volumes[:, 1:].max(axis=1) > spill_m3).mean())

    volumes, spare_m3s = path(volume_m3), max(capacity_m3s - outflow_m3s, 0.0)
    # All but the allowed share of the traces must stay under the spill level.
    peaks = np.sort(np.maximum.accumulate(volumes, axis=1), axis=0)
    over_m3 = peaks[-ceil(ALLOWED_CHANCE * len(peaks))] - spill_m3
    due, needed_m3 = times[1:][over_m3 > 0], over_m3[over_m3 > 0]
    starts = due - needed_m3 / spare_m3s if spare_m3s else due - inf
    fan = np.percentile(volumes.clip(max=spill_m3), FAN_PERCENTILES, axis=0).round()
    return Outlook(
        chance(volumes),
        chance(path(volume_m3, spare_m3s)),
        float(min(np.ceil(max(over_m3[-1], 0.0)), max(volume_m3 - bottom_m3, 0.0))),
        float(max(due.min(initial=inf) - STEP_S, now)),
        float(starts.min(initial=inf)),
        chance(path(bottom_m3)) < ALLOWED_CHANCE,
        list(zip(times[1:].tolist(), *fan.tolist(), strict=True)),
    )
