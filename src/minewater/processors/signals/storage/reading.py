"""Takes one reading of a storage to its balance and its threat, and says what that came to."""

from math import inf, isnan, nan

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, UNDATED
from minewater.core.times import DAY_S, HOUR_S
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import PARTIAL
from minewater.processors.frame import EARLY, Table
from minewater.processors.signals.storage import balance, threat
from minewater.processors.signals.storage.track import volume_at
from minewater.processors.tracks import Records, floats
from minewater.site.storage import LEVEL_SIGNALS

LEVEL, PUMPED, METER = range(3)
VOLUME, INFLOW, PUMPING, HOURS, HOURS_ALL_PUMPS, ALARM = range(6)  # as in LEVEL_SIGNALS
FAR_OFF_H = 9999.0  # what rules see while it is not filling
GROWTH_BELIEVED_S = 3 * DAY_S
BRIM = 0.002  # of the whole volume
INFERRED, UNKNOWN, UNMETERED, BEYOND, BLIND = range(1, 6)
# What each row came to.
FACTS = np.dtype(
    [
        ("values", "f8", len(LEVEL_SIGNALS)),
        *floats("level_m", "inflow_m3s", "pumped_m3s", "capacity_m3s", "growth"),
        *floats("now_s", "all_pumps_s", "steady_s", "held_m3", "metered_m3s"),
        *((name, "i4") for name in ("threat", "note", "doubt")),
        *((name, "?") for name in ("is_given", "is_new_level", "is_least", "is_guessed")),
        *((name, "?") for name in ("is_blind", "is_news", "is_told")),
    ],
    align=True,
)
CELL = np.dtype([("value", "f8"), *((name, "u1") for name in ("bound", "doubt", "late"))], True)


@njit(cache=True, nogil=True, error_model="numpy")
def take_rows(
    rows: Records,
    times: Floats,
    cells: Records,
    tracks: Table,
    trends: Table,
    plans: Table,
    curves: Table,
    blank: Records,
) -> Records:
    facts = np.zeros(len(rows), FACTS)
    for n, row in enumerate(rows):
        plan, first = plans.records[plans.firsts[row.station]], curves.firsts[row.station]
        curve = curves.records[first : first + 2 * plan.points].reshape(plan.points, 2)
        t, first = tracks.records[tracks.firsts[row.station]], trends.firsts[row.station]
        own, meter = trends.records[first], trends.records[first + 1]
        if t.version != plan.version:  # its volumes mean nothing now, but its alarm stands
            blank[0].threat, blank[0].version, own.values = t.threat, plan.version, 0
            tracks.records[tracks.firsts[row.station]] = blank[0]
        is_timed = not row.marks & (UNDATED | EARLY)
        _take(t, own, meter, plan, curve, times[n], is_timed, cells[n], facts[n])
    return facts


@njit(cache=True, error_model="numpy")
def _take(
    t: Records,
    own: Records,
    meter: Records,
    plan: Records,
    curve: Floats,
    time: float,
    is_timed: bool,
    cells: Records,
    out: Records,
) -> None:
    level, pumped, metered = cells[LEVEL], cells[PUMPED], cells[METER]
    out.values[:], out.now_s, out.capacity_m3s = nan, nan, plan.capacity_m3s
    out.metered_m3s = nan
    if is_timed and _is_sound(pumped) and time > t.pumped_at:
        pumped_m3s = 0.0 if pumped.bound == BELOW else max(pumped.value, 0.0)
        balance.take_pumping(t, plan, time, pumped_m3s)
        out.metered_m3s = t.steady_m3s
    is_gauged = is_timed and _is_sound(metered) and time > t.meter_at
    if is_gauged:
        balance.take_meter(t, meter, plan, time, metered.value)

    has_level, was = not isnan(level.value), t.threat
    volume_m3, area_m2 = volume_at(curve, level.value if has_level else t.level_m)
    is_sound = is_timed and _is_sound(level) and not level.bound
    out.is_new_level, out.held_m3 = is_sound and time >= t.level_at, volume_m3
    if is_sound and time > t.level_at:
        balance.take_level(t, time, level.value, volume_m3, area_m2)
    if has_level and not (level.late and not level.doubt):
        brim_m3 = plan.spill_m3 - BRIM * (plan.spill_m3 - plan.bottom_m3)
        is_full = volume_m3 >= brim_m3 and level.bound != BELOW
        t.brimming = min(t.brimming + 1, 2) if is_full else 0
    is_settled = balance.settle(t, own, plan)
    out.is_given = has_level or is_settled or (is_gauged and own.values > 0)
    if not out.is_given:
        return
    out.level_m = level.value if has_level else t.level_m
    out.values[VOLUME] = round(max(volume_m3, 0.0), 3)
    if has_level and (not is_timed or level.late):  # it says nothing of the present flows
        out.doubt = level.doubt
        if t.brimming >= 2 and level.doubt:
            out.values[ALARM], out.threat, out.is_told = 1.0, threat.SPILLING, True
        return

    is_stale = time - t.level_at > max(balance.OUTAGE * t.level_gap_s, balance.LONGEST_WAIT_S)
    out.is_blind = is_stale or (has_level and not is_sound)
    flows = threat.flows_of(t, own, meter, plan, time)
    if time > t.judged_at > -inf and flows.basis == threat.METERED and not is_settled:
        # With no level to go by, the meter still shows what the pumps cannot have taken.
        t.unseen_m3 += max(flows.inflow - plan.capacity_m3s, 0.0) * (time - t.judged_at)
    held_m3 = own.volume + t.unseen_m3 if own.values else volume_m3
    if has_level and level.bound == ABOVE:
        held_m3 = max(held_m3, volume_m3)
    if time >= t.judged_at and (is_settled or is_gauged or t.brimming >= 2):
        t.moved &= not out.is_blind
        flows = threat.judge(t, plan, flows, held_m3, time)
    _report(t, plan, flows, held_m3, threat.reported_inflow(t, plan, flows, time), out)
    if not curve[0, 0] <= out.level_m <= curve[-1, 0]:
        out.note = BEYOND
    if out.is_blind:
        out.note, out.doubt = BLIND, level.doubt if has_level and level.doubt else PARTIAL
        out.values[VOLUME] = out.values[VOLUME] if has_level else nan
    is_urgent = t.threat > threat.NONE and (out.now_s < threat.URGENT_S or t.brimming >= 2)
    out.is_news = is_urgent and not t.urged and was > threat.NONE
    t.urged = t.threat > threat.NONE and (t.urged or is_urgent)
    t.told_until = time + HOUR_S + 3 * t.level_gap_s if t.threat else t.told_until
    out.is_told = time <= t.told_until


@njit(cache=True, error_model="numpy")
def _report(
    t: Records, plan: Records, flows: threat.Flows, held_m3: float, inflow_m3s: float, out: Records
) -> None:
    capacity_m3s = max(plan.capacity_m3s, t.taken_m3s if t.metered else 0.0)
    excess_m3s = flows.inflow - capacity_m3s
    out.threat, out.inflow_m3s, out.growth = t.threat, max(flows.inflow, 0.0), flows.growth
    out.pumped_m3s = t.taken_m3s if t.metered else max(flows.inflow - flows.net, 0.0)
    out.is_least = flows.basis == threat.UNKNOWN
    out.is_guessed = flows.basis in (threat.UNKNOWN, threat.INFERRED) and plan.capacity_m3s > 0
    out.all_pumps_s = threat.seconds_to_fill(held_m3, plan, excess_m3s, flows.growth)
    out.steady_s = threat.seconds_to_fill(held_m3, plan, excess_m3s, 0.0)
    if flows.net > threat.SURE * flows.net_error:
        out.now_s = threat.seconds_to_fill(held_m3, plan, flows.net, 0.0)
    elif flows.net + threat.SURE * flows.net_error < 0.05 * plan.scale_m3s:
        out.now_s = inf
    if t.threat == threat.SPILLING:
        out.now_s = out.all_pumps_s = 0.0

    out.values[INFLOW], out.values[ALARM] = round(inflow_m3s, 7), t.threat > threat.NONE
    if out.now_s < FAR_OFF_H * HOUR_S:
        out.values[HOURS] = round(out.now_s / HOUR_S, 3)
    is_outrun = excess_m3s > threat.SURE * flows.error and out.all_pumps_s < FAR_OFF_H * HOUR_S
    # Above its usual top, pumps that were inferred to be spare may in truth be running.
    may_mislead = out.is_guessed and t.threat == threat.RISING and not is_outrun
    is_near = (flows.growth or t.threat) and out.all_pumps_s < GROWTH_BELIEVED_S
    if is_outrun or (is_near and not may_mislead):
        out.values[HOURS_ALL_PUMPS] = round(out.all_pumps_s / HOUR_S, 3)
    if not t.metered and not isnan(inflow_m3s) and flows.net_error < 0.1 * plan.scale_m3s:
        out.values[PUMPING] = round(max(inflow_m3s - flows.net, 0.0), 7)
    if flows.basis == threat.UNKNOWN and isnan(inflow_m3s):
        out.note = UNKNOWN
    elif flows.basis != threat.METERED and inflow_m3s == t.meter_m3s and t.meter_at > -inf:
        out.note = UNMETERED
    elif flows.basis == threat.INFERRED and plan.capacity_m3s:
        out.note = INFERRED


@njit(cache=True, error_model="numpy")
def _is_sound(cell: Records) -> bool:
    return not (isnan(cell.value) or cell.doubt or cell.late)
