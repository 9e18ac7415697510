"""What is remembered of a storage, and what its compiled code is told of the site file."""

from itertools import accumulate, combinations
from math import inf, nan
from zlib import crc32

import numpy as np
from numba import njit

from minewater.core.times import DAY_S
from minewater.models.stored import Floats
from minewater.processors.tracks import Records, blank, floats
from minewater.site.storage import Storage

QUEUED = 24
CYCLES = 11
MOST_RATES = 16

TRACK = blank(
    [
        ("version", "i8"),  # of the curve that its volumes come from
        # Levels that wait for the pumping of their time: time, volume and area.
        ("levels", "f8", (QUEUED, 3)),
        # Pumping that waits for levels: time, the total so far, and that total's variance.
        ("totals", "f8", (QUEUED, 3)),
        *((name, "i4") for name in ("levels_queued", "totals_queued")),
        *floats("level_at", "level_m", "level_gap_s", "resolution_m", "noise_m3"),
        *floats("pumped_at", "pumped_m3s", "pumped_gap_s", "last_gap_s", "polled", "switching"),
        *floats("steady_m3s", "steady_count"),  # the mean pumping since a pump started or stopped
        *floats("drawn_m3", "drawn_variance", "taken_m3s"),  # what the trend has allowed for
        *floats("meter_at", "meter_m3s", "meter_gap_s", "unseen_m3"),
        # The last cycles, newest first. A peak that had an alarm is no proof of what is harmless.
        *((name, "f8", CYCLES) for name in ("peaks_m3", "harmless_m3", "troughs_m3")),
        *floats("turn_m3", "running_m3s", "inferred_m3s", "idle_m3s", "inferred_at", "net_m3s"),
        *floats("turn_at", "trough_at"),
        *floats("fill_m3s", "next_fill_m3s"),  # the fastest rise in the last usual fill, and this
        # The last settled spell, and one that may prove so: time, pumping, net inflow and growth.
        *((name, "f8", 4) for name in ("spell", "next_spell")),
        *floats("judged_at", "excess_m3", "usual_excess_m3", "growing_since", "highest_m3"),
        ("told_until", "f8"),  # an alarm needs its words until it has had time to clear
        *((name, "i4") for name in ("direction", "switches", "suspect", "brimming", "threat")),
        *((name, "?") for name in ("metered", "alarmed", "urged", "moved")),
    ],
    **dict.fromkeys(("level_at", "pumped_at", "meter_at", "inferred_at", "judged_at"), -inf),
    told_until=-inf,
    **dict.fromkeys(("peaks_m3", "harmless_m3", "troughs_m3", "idle_m3s", "level_m"), nan),
    fill_m3s=nan,
    growing_since=inf,
    resolution_m=inf,
)
PLAN = np.dtype(
    [
        *floats("spill_m3", "bottom_m3", "usual_top_m3", "capacity_m3s", "smallest_m3s"),
        ("scale_m3s", "f8"),  # the size of a change that matters
        ("rates_m3s", "f8", MOST_RATES),  # what may be running, in order, and then infinity
        *((name, "i8") for name in ("version", "points")),
    ]
)


def plan_of(storage: Storage) -> Records:
    plan, curve = np.zeros(1, PLAN), np.array(storage.curve, float)
    pumps = list(storage.capacities_m3s.values())
    rates = {0.0, *accumulate(pumps)}
    for count in range(1, 4):
        more = rates | set(map(sum, combinations(pumps, count)))
        rates = more if len(more) <= MOST_RATES else rates
    spill_m3, top_m = storage.capacity_m3, storage.usual_top_m
    plan["spill_m3"], plan["bottom_m3"], plan["points"] = spill_m3, curve[0, 1], len(curve)
    plan["usual_top_m3"] = nan if top_m is None else storage.volume_m3(top_m)
    plan["capacity_m3s"], plan["smallest_m3s"] = sum(pumps), min(pumps, default=0.0)
    plan["scale_m3s"] = sum(pumps) or (spill_m3 - curve[0, 1]) / DAY_S
    plan["rates_m3s"] = (sorted(rates) + [inf] * MOST_RATES)[:MOST_RATES]
    plan["version"] = crc32(curve.tobytes()) + 1
    return plan


@njit(cache=True, error_model="numpy")
def volume_at(curve: Floats, level_m: float) -> tuple[float, float]:
    """The volume in m³ and the area in m². Beyond its ends the curve goes straight on."""
    at = min(max(int(np.searchsorted(curve[:, 0], level_m)), 1), len(curve) - 1)
    area = (curve[at, 1] - curve[at - 1, 1]) / (curve[at, 0] - curve[at - 1, 0])
    mean_area = (curve[-1, 1] - curve[0, 1]) / (curve[-1, 0] - curve[0, 0])
    return curve[at - 1, 1] + area * (level_m - curve[at - 1, 0]), max(area, mean_area / 20)
