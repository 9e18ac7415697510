"""How long a storage has before it spills, and whether that calls for an alarm."""

from math import inf, isnan, nan, sqrt
from typing import NamedTuple

from numba import njit

from minewater.core.times import DAY_S, HOUR_S, MINUTE_S
from minewater.processors.signals.storage import balance, cycles
from minewater.processors.tracks import Records

# In order of danger.
NONE, RISING, OVERWHELMED, SPILLING = range(4)
# How the inflow is known.
UNKNOWN, METERED, BALANCED, INFERRED = range(4)

CRITICAL_S = 8 * HOUR_S
LAST_CALL_S = 3.5 * HOUR_S  # with less time than this, nothing more is waited for
URGENT_S = HOUR_S
LEAST_EXCESS = 0.015  # of the whole volume. Waves on the water never add up to this
USUAL_EXCESS_HALF_LIFE_S = 30 * DAY_S
INRUSH_GROWTH = 0.25 / HOUR_S  # of the pumps' capacity. No storm's rise is believed beforehand
INRUSH_FOR_S = 8 * MINUTE_S
OUTRUN_SOON_S = 30 * MINUTE_S  # this near to the pumps' capacity, the likeliest growth is believed
# Shares of the room above the usual top. A standby pump starts below the second.
IDLE_MARGIN, PUMPING_MARGIN = 0.05, 0.6
FIRST_TOP = 0.5  # of the whole volume, until a cycle has been seen
IDLE_WITHIN_S, OUTRUN_WITHIN_S = 3 * DAY_S, DAY_S
SURE = 2.0  # standard errors


class Flows(NamedTuple):
    """In m³/s. With an UNKNOWN inflow, `inflow` is the least that it can be."""

    basis: int
    inflow: float
    error: float
    growth: float  # a second. 0 unless it is surely growing
    least_growth: float
    net: float  # what the volume is gaining
    net_error: float


@njit(cache=True, error_model="numpy")
def flows_of(t: Records, own: Records, meter: Records, plan: Records, time: float) -> Flows:
    """A meter is believed unless the level shows more, as an inrush may come by another way."""
    basis, net, net_error = BALANCED, own.inflow - t.taken_m3s, own.inflow_error
    if not own.values or time - own.time > max(balance.OUTAGE * t.level_gap_s, HOUR_S):
        net, net_error = 0.0, inf
    inflow, error, source = own.inflow, net_error, own
    if not t.metered:
        is_known = cycles.is_inferred(t, time) or not plan.capacity_m3s
        basis, inflow = INFERRED if is_known else UNKNOWN, net + t.running_m3s
        # Until a change is clear enough to be put down to a pump or not, it may be one.
        if abs(inflow - t.inferred_m3s) > SURE * error and net != t.net_m3s:
            inflow = max(min(inflow, t.inferred_m3s), net)
    if balance.has_meter(t, time):
        slack = 3 * (error + meter.inflow_error) + 0.05 * abs(meter.inflow)
        if not (inflow if t.metered else net) > meter.inflow + slack:
            agrees = t.metered and not inflow < meter.inflow - slack
            if agrees and meter.inflow_error < net_error:
                net, net_error = meter.inflow - t.steady_m3s, meter.inflow_error
            basis, inflow, error, source = METERED, meter.inflow, meter.inflow_error, meter
    least_growth = source.growth - SURE * source.growth_error
    growing = least_growth > 0 and error < inf
    return Flows(
        basis, inflow, error, source.growth * growing, least_growth * growing, net, net_error
    )


@njit(cache=True, error_model="numpy")
def seconds_to_fill(volume_m3: float, plan: Records, net_m3s: float, growth: float) -> float:
    """Solves room = net t + growth t² / 2. It cannot be drawn below its bottom meanwhile."""
    room_m3 = plan.spill_m3 - volume_m3
    if room_m3 <= 0 <= net_m3s:
        return 0.0
    if net_m3s > 0:
        return float(2 * room_m3 / (net_m3s + sqrt(net_m3s**2 + 2 * growth * room_m3)))
    if growth <= 0:
        return inf
    room_m3 = min(room_m3 + net_m3s**2 / (2 * growth), plan.spill_m3 - plan.bottom_m3)
    return -net_m3s / growth + sqrt(2 * max(room_m3, 0.0) / growth)


@njit(cache=True, error_model="numpy")
def high_marks(t: Records, plan: Records) -> tuple[float, float]:
    """The volumes above which a rise is unusual: with the pumps idle, and with some running."""
    if not isnan(plan.usual_top_m3):
        return plan.usual_top_m3, plan.usual_top_m3
    top_m3, spread_m3 = cycles.usual_top(t)
    is_learned = not isnan(top_m3)
    if not is_learned:
        top_m3 = plan.bottom_m3 + FIRST_TOP * (plan.spill_m3 - plan.bottom_m3)
    room_m3 = plan.spill_m3 - top_m3
    pumping_m3 = top_m3 + PUMPING_MARGIN * room_m3
    # The true peaks fall between the readings.
    missed_m3 = 4 * t.noise_m3 + spread_m3 + max(t.net_m3s, 0.0) * t.level_gap_s
    idle_m3 = top_m3 + IDLE_MARGIN * room_m3 + missed_m3
    return min(idle_m3, pumping_m3) if is_learned else pumping_m3, pumping_m3


@njit(cache=True, error_model="numpy")
def judge(t: Records, plan: Records, flows: Flows, volume_m3: float, time: float) -> Flows:
    """Bring `t.threat` up to date, and return the flows on which it was judged."""
    gap_s = time - t.judged_at if t.judged_at > -inf else 0.0
    capacity = max(plan.capacity_m3s, t.taken_m3s if t.metered else 0.0)
    idle_m3, pumping_m3 = high_marks(t, plan)
    is_idle = t.running_m3s <= cycles.MATCH * plan.smallest_m3s
    if flows.basis == METERED and not t.metered:
        is_idle = flows.inflow - flows.net <= 2 * cycles.MATCH * plan.smallest_m3s
    filling = flows.net > SURE * flows.net_error
    now_s = seconds_to_fill(volume_m3, plan, flows.net, 0.0) if filling else inf

    # While other pumps could hold it, whoever runs them may be using the room on purpose.
    is_outrun = flows.inflow > capacity or not isnan(plan.usual_top_m3)
    is_high = volume_m3 > pumping_m3 and now_s < (OUTRUN_WITHIN_S if is_outrun else CRITICAL_S)
    is_rising = is_high or (is_idle and volume_m3 > idle_m3 and now_s < IDLE_WITHIN_S)
    if flows.basis in (UNKNOWN, INFERRED) and capacity:
        # Above the usual top one pump should run, and the others could not take so much more.
        is_beyond = flows.net - SURE * flows.net_error > capacity - plan.smallest_m3s
        is_soon = flows.basis == UNKNOWN and now_s < LAST_CALL_S + HOUR_S
        is_rising |= volume_m3 > idle_m3 and (is_soon or (is_beyond and now_s < OUTRUN_WITHIN_S))
        if is_high and not (is_idle and cycles.fills_as_usual(t, flows.net, flows.net_error)):
            cycles.assume_all_pumps(t, plan, flows.net)  # they must all be on by now
            flows = Flows(flows.basis, flows.net + capacity, *flows[2:])
    found = RISING if is_rising else NONE
    if _is_overwhelmed(t, plan, flows, capacity, volume_m3, time, gap_s):
        found = OVERWHELMED

    # One value may be a spike, so the one before must have pointed the same way.
    was_suspect = t.suspect
    if gap_s > 0:
        t.suspect = volume_m3 > idle_m3 or flows.inflow > capacity or flows.growth > 0
    found = SPILLING if t.brimming >= 2 else found if was_suspect else NONE
    t.judged_at, t.highest_m3 = time, max(t.highest_m3, volume_m3) if t.threat else volume_m3
    # It ends when the level itself shows that the danger is over, which a stuck one cannot.
    is_falling = flows.net < -SURE * flows.net_error and volume_m3 < t.highest_m3 - 4 * t.noise_m3
    is_held = flows.inflow + flows.error < capacity and flows.growth < INRUSH_GROWTH * capacity / 2
    slowest_s = seconds_to_fill(volume_m3, plan, flows.net + flows.net_error, flows.growth)
    is_safe = is_falling or (is_held and volume_m3 < idle_m3 - 4 * t.noise_m3)
    if found:
        t.threat, t.alarmed = max(found, min(t.threat, OVERWHELMED)), True
    elif t.moved and not t.brimming and (is_safe or slowest_s > 2 * IDLE_WITHIN_S):
        t.threat = NONE
    return flows


@njit(cache=True, error_model="numpy")
def _is_overwhelmed(
    t: Records,
    plan: Records,
    flows: Flows,
    capacity: float,
    volume_m3: float,
    time: float,
    gap_s: float,
) -> bool:
    """Whether all pumps together cannot hold the inflow, and the spill is near."""
    excess, depth_m3 = flows.inflow - capacity, plan.spill_m3 - plan.bottom_m3
    left_s = seconds_to_fill(volume_m3, plan, excess, flows.growth)
    # A pump upstream may outrun these for a while in each of its own cycles.
    t.usual_excess_m3 *= 0.5 ** (gap_s / USUAL_EXCESS_HALF_LIFE_S)
    if excess > 0 and flows.error < inf:
        t.excess_m3 += excess * gap_s
    elif excess < -flows.error:
        t.usual_excess_m3, t.excess_m3 = max(t.usual_excess_m3, t.excess_m3), 0.0
    can_wait = left_s > LAST_CALL_S or t.usual_excess_m3 < 0.2 * (plan.spill_m3 - volume_m3)
    is_lasting = t.excess_m3 > 1.3 * t.usual_excess_m3 or not can_wait
    is_real = t.threat > NONE or t.excess_m3 > LEAST_EXCESS * depth_m3
    is_sure = excess > SURE * flows.error and is_real

    # An inflow that grows this fast will outrun them, and waiting for that would waste the time.
    growth = flows.growth if excess + flows.growth * OUTRUN_SOON_S > 0 else flows.least_growth
    is_inrush = growth > INRUSH_GROWTH * plan.scale_m3s
    t.growing_since = min(t.growing_since, time) if is_inrush else inf
    is_foreseen = time - t.growing_since >= INRUSH_FOR_S and left_s < LAST_CALL_S
    return bool(is_foreseen or (is_sure and is_lasting and left_s < CRITICAL_S))


@njit(cache=True, error_model="numpy")
def reported_inflow(t: Records, plan: Records, flows: Flows, time: float) -> float:
    """NaN until it is known well enough to be of use."""
    if balance.has_meter(t, time):
        return float(t.meter_m3s)
    if flows.basis == UNKNOWN or t.brimming >= 2:  # what spills is not measured
        return nan
    # The last fill is a better measure than a draw, which depends on a pump's stated capacity.
    slack_m3s = cycles.MATCH * plan.smallest_m3s
    is_vague = flows.error > max(0.1 * flows.inflow, 0.01 * plan.scale_m3s)
    if flows.basis == INFERRED and (t.running_m3s > slack_m3s or is_vague):
        is_same = abs(flows.inflow - t.idle_m3s) < 1.2 * slack_m3s + SURE * flows.error
        if is_same and flows.error < inf and not flows.growth:
            return float(t.idle_m3s)
    return nan if is_vague else max(flows.inflow, 0.0)
