"""The water balance: inflow = change in volume + pumping, from values that come at their own pace.

A level waits for the pumping of its time, since a pump that has started unseen would look like a
fall in the inflow, and one that has stopped like an inrush.
"""

from math import inf

from numba import njit

from minewater.core.times import HOUR_S, MINUTE_S
from minewater.models.stored import Floats
from minewater.processors.signals.storage import cycles, noise, trend
from minewater.processors.signals.storage.track import QUEUED
from minewater.processors.tracks import Records

SWITCH = 0.25  # of the smallest pump: a larger change is a start or a stop
DRIFT, MEAN_OVER_S = 0.08, 4 * HOUR_S  # of the mean pumping. A meter's noise is less than this
LONGEST_WAIT_S = 20 * MINUTE_S
POLLED = 0.6  # the share of starts and stops that were told no sooner than a value was due
OUTAGE = 4  # usual gaps
STEP_EVERY_S, SWITCH_EVERY_S = 12 * HOUR_S, HOUR_S  # how often inflow steps, and pumps do
COARSEST_M = 0.05


@njit(cache=True, error_model="numpy")
def take_level(t: Records, time: float, level_m: float, volume_m3: float, area_m2: float) -> None:
    if t.level_at > -inf:
        t.level_gap_s = _usual_gap_s(t.level_gap_s, time - t.level_at)
        if level_m != t.level_m:
            t.resolution_m = min(t.resolution_m, abs(level_m - t.level_m))
    t.moved, t.level_at, t.level_m = level_m != t.level_m, time, level_m
    t.levels_queued = _push(t.levels, t.levels_queued, time, volume_m3, area_m2)


@njit(cache=True, error_model="numpy")
def take_pumping(t: Records, plan: Records, time: float, pumped_m3s: float) -> None:
    """A polled value changed at any time since the last. Others are sent when they change."""
    gap_s, change = time - t.pumped_at, pumped_m3s - t.pumped_m3s
    switched = abs(change) > SWITCH * (plan.smallest_m3s or plan.scale_m3s)
    total_m3 = variance = 0.0
    if t.totals_queued:
        is_in_step = 0.5 * t.level_gap_s <= gap_s <= 1.5 * t.level_gap_s
        if switched and t.pumped_gap_s:
            t.polled += ((gap_s > 0.7 * t.pumped_gap_s) - t.polled) * 0.3
        elif not t.pumped_gap_s:
            t.polled = is_in_step or not switched
        t.switching += (switched - t.switching) / 20
        total_m3, variance = _total_at(t, time)
        if t.polled > POLLED:
            usual_s = t.pumped_gap_s or gap_s
            unseen_s = gap_s if gap_s <= OUTAGE * usual_s else usual_s
            total_m3 += change * unseen_s / 2
            # Where most values differ from the last, whole runs may fall between two of them.
            hidden = (plan.scale_m3s * t.switching) ** 2
            variance += (change**2 + hidden) * unseen_s**2 / 10
            if unseen_s < gap_s and t.level_at <= t.pumped_at + OUTAGE * usual_s:
                variance += (plan.scale_m3s * gap_s) ** 2  # nothing at all was heard
        if is_in_step or not switched:
            t.pumped_gap_s = _usual_gap_s(t.pumped_gap_s, gap_s)
        t.last_gap_s = gap_s
    t.totals_queued = _push(t.totals, t.totals_queued, time, total_m3, variance)
    # The mean must keep up with a pump of variable speed. A count of 1 marks a start or a stop.
    has_drifted = abs(pumped_m3s - t.steady_m3s) > DRIFT * t.steady_m3s
    most = 0.0 if has_drifted else min(MEAN_OVER_S / gap_s, 20.0)
    t.steady_count = 1 if switched else max(min(t.steady_count + 1, most), 1.1)
    t.steady_m3s += (pumped_m3s - t.steady_m3s) / t.steady_count
    t.pumped_at, t.pumped_m3s = time, pumped_m3s
    cycles.told_pumping(t, pumped_m3s)


@njit(cache=True, error_model="numpy")
def take_meter(t: Records, meter: Records, plan: Records, time: float, flow_m3s: float) -> None:
    if t.meter_at > -inf:
        t.meter_gap_s = _usual_gap_s(t.meter_gap_s, time - t.meter_at)
    t.meter_at, t.meter_m3s = time, flow_m3s
    unit = max(abs(meter.inflow if meter.values else flow_m3s), 0.02 * plan.scale_m3s)
    noise.learn(meter.noise, time, flow_m3s, unit, 0.0, False)
    share, together = noise.size(meter.noise)
    variance, span = together * (max(share, 0.005) * unit) ** 2, 10 * plan.scale_m3s
    trend.observe(
        meter, time, trend.INFLOW, flow_m3s, variance, span, plan.scale_m3s, STEP_EVERY_S, 0.0, 0.0
    )


@njit(cache=True, error_model="numpy")
def has_meter(t: Records, time: float) -> bool:
    return bool(time - t.meter_at <= max(OUTAGE * t.meter_gap_s, LONGEST_WAIT_S))


@njit(cache=True, error_model="numpy")
def settle(t: Records, own: Records, plan: Records) -> bool:
    """Give the trend each level whose pumping is known, or is overdue. Say if there was one."""
    done = 0
    polled = t.polled > POLLED
    # Between values that are this far apart, the level itself says more of what the pumps did.
    sparse = polled and t.pumped_gap_s > max(LONGEST_WAIT_S, OUTAGE * t.level_gap_s)
    patience_s = max(OUTAGE * t.pumped_gap_s, LONGEST_WAIT_S) if t.pumped_gap_s else inf
    for at in range(t.levels_queued):
        time, volume_m3, area_m2 = t.levels[at]
        metered = t.totals_queued > 0 and not sparse and t.level_at - t.pumped_at <= patience_s
        is_fresh = time - t.pumped_at <= 0.02 * t.level_gap_s
        if metered and polled and not is_fresh:
            break
        done = at + 1
        # Of the levels in the gap in which a pump switched, only the last has a known total.
        blurred = metered and polled and t.steady_count == 1 and time > t.pumped_at - t.last_gap_s
        if not (blurred and done < t.levels_queued and t.levels[done, 0] <= t.pumped_at):
            _observe(t, own, plan, time, volume_m3, area_m2, metered)
    t.levels_queued = _drop(t.levels, t.levels_queued, done)
    spent = 0
    while spent + 1 < t.totals_queued and t.totals[spent + 1, 0] <= own.time:
        spent += 1
    t.totals_queued = _drop(t.totals, t.totals_queued, spent)
    return done > 0


@njit(cache=True, error_model="numpy")
def _observe(
    t: Records,
    own: Records,
    plan: Records,
    time: float,
    volume_m3: float,
    area_m2: float,
    metered: bool,
) -> None:
    """With no meter on the pumps, the trend goes on allowing for what they last took."""
    gap_s = time - own.time if own.values else 0.0
    if metered:
        total_m3, variance = _total_at(t, time)
        drawn_m3, blur = total_m3 - t.drawn_m3, max(variance - t.drawn_variance, 0.0)
        if not t.metered:  # what the trend has followed was not the inflow
            own.values, own.inflow, drawn_m3, blur = 0, t.inferred_m3s, 0.0, 0.0
        t.drawn_m3, t.drawn_variance, t.taken_m3s = total_m3, variance, t.steady_m3s
    else:
        drawn_m3 = t.taken_m3s * gap_s
        blur = (plan.scale_m3s * gap_s) ** 2 * (gap_s > OUTAGE * t.level_gap_s)
        t.drawn_m3 += drawn_m3
    t.metered = metered
    noise.learn(own.noise, time, volume_m3 + t.drawn_m3, area_m2, blur, not metered)
    noise_m, together = noise.size(own.noise)
    rounding_m = t.resolution_m / 2 if t.resolution_m <= COARSEST_M else 0.0
    t.noise_m3 = max(noise_m, rounding_m) * area_m2
    span_m3, every_s = plan.spill_m3 - plan.bottom_m3, STEP_EVERY_S if metered else SWITCH_EVERY_S
    facts = volume_m3, together * t.noise_m3**2, span_m3, plan.scale_m3s, every_s, drawn_m3, blur
    trend.observe(own, time, trend.VOLUME, *facts)
    t.unseen_m3 = 0.0
    if not own.spikes:
        cycles.follow(t, own, plan)


@njit(cache=True, error_model="numpy")
def _total_at(t: Records, time: float) -> tuple[float, float]:
    """All that has been pumped by then, and its variance."""
    totals, last = t.totals, t.totals_queued - 1
    if time >= totals[last, 0] or not last:
        return totals[last, 1] + t.pumped_m3s * (time - totals[last, 0]), totals[last, 2]
    at = 1
    while totals[at, 0] < time:
        at += 1
    share = (time - totals[at - 1, 0]) / (totals[at, 0] - totals[at - 1, 0])
    total_m3 = totals[at - 1, 1] + share * (totals[at, 1] - totals[at - 1, 1])
    return total_m3, totals[at - 1, 2] + share * (totals[at, 2] - totals[at - 1, 2])


@njit(cache=True, error_model="numpy")
def _usual_gap_s(usual_s: float, gap_s: float) -> float:
    return usual_s + (min(gap_s, OUTAGE * usual_s) - usual_s) / 4 if usual_s else gap_s


@njit(cache=True, error_model="numpy")
def _push(queue: Floats, count: int, time: float, first: float, second: float) -> int:
    """A full queue loses the entry that is nearest to its neighbours."""
    if count == QUEUED:
        nearest = 1
        for at in range(2, QUEUED - 1):
            if queue[at + 1, 0] - queue[at - 1, 0] < queue[nearest + 1, 0] - queue[nearest - 1, 0]:
                nearest = at
        count = nearest + _drop(queue[nearest:], QUEUED - nearest, 1)
    queue[count, 0], queue[count, 1], queue[count, 2] = time, first, second
    return count + 1


@njit(cache=True, error_model="numpy")
def _drop(queue: Floats, count: int, first: int) -> int:
    for at in range(count - first if first else 0):
        for column in range(3):
            queue[at, column] = queue[at + first, column]
    return count - first
