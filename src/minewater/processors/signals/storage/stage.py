"""Gives a storage's signals for each level, and for each other value that changes them."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, isnan, nan
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, FLAG_BITS, FORECAST, ROW, UNDATED, Panel
from minewater.core.times import DAY_S, HOUR_S
from minewater.models.catalog import Catalog
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import FAILED, PARTIAL
from minewater.processors.frame import EARLY, Answers, Frame, Stage, Table, places
from minewater.processors.signals.storage import balance, threat, wording
from minewater.processors.signals.storage.feeding import Feeding
from minewater.processors.signals.storage.track import PLAN, TRACK, plan_of, volume_at
from minewater.processors.signals.storage.trend import TREND
from minewater.processors.tracks import Ints, Records, floats
from minewater.site.built_in import OVERFLOW
from minewater.site.file import Site
from minewater.site.storage import LEVEL_SIGNALS

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook

READS = "level_m", "pumped_m3s", "flow_m3s"
LEVEL, PUMPED, METER = range(3)
VOLUME, INFLOW, PUMPING, HOURS, HOURS_ALL_PUMPS, ALARM = range(6)  # as in LEVEL_SIGNALS
FAR_OFF_H = 9999.0  # what rules see while it is not filling
GROWTH_BELIEVED_S = 3 * DAY_S
BRIM = 0.002  # of the whole volume
NOTES = [
    "",
    "pumping is inferred from the fill and draw cycles",
    "inflow cannot be known: pumping is not metered, and no fill and draw cycle is clear",
    "the level shows more inflow than the meter does",
    "the level is beyond the curve",
    "the level is in doubt",
]
INFERRED, UNKNOWN, UNMETERED, BEYOND, BLIND = range(1, 6)
# What each row came to.
FACTS = np.dtype(
    [
        ("values", "f8", len(LEVEL_SIGNALS)),
        *floats("level_m", "inflow_m3s", "pumped_m3s", "capacity_m3s", "growth"),
        *floats("now_s", "all_pumps_s", "steady_s", "held_m3", "metered_m3s"),
        *((name, "i4") for name in ("threat", "note", "doubt")),
        *(
            (name, "?")
            for name in ("is_given", "is_new_level", "is_least", "is_blind", "is_news", "is_told")
        ),
    ],
    align=True,
)
CELL = np.dtype([("value", "f8"), *((name, "u1") for name in ("bound", "doubt", "late"))], True)
_RANGE_FLAG = 2**FLAG_BITS - 1


class Storages(Stage):
    def __init__(self, book: Rulebook) -> None:
        super().__init__(book)
        stations = book.site.stations
        self._storages = {name: own.storage for name, own in stations.items() if own.storage}
        self._plans = {name: plan_of(own).tobytes() for name, own in self._storages.items()}
        self._curves = {n: np.array(s.curve, float).tobytes() for n, s in self._storages.items()}
        self._feeding = Feeding(book.site)
        if self._storages:  # compile now, and not when the first level comes
            none = np.zeros(0, np.int64)
            kinds = TRACK.dtype, TREND.dtype, PLAN, np.dtype(float)
            tracks, trends, plans, curves = (
                Table(np.frombuffer(bytearray(), kind), none) for kind in kinds
            )
            _take_rows(
                np.zeros(0, ROW),
                np.zeros(0),
                np.zeros((0, 3), CELL),
                tracks,
                trends,
                plans,
                curves,
                TRACK.copy(),
            )

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[tuple[str, str]]:
        return [(station, "level_m")] if site.stations[station].storage else []

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return catalog.storage.get(station, ())

    def run(self, frame: Frame) -> None:
        if not (self._storages and len(frame.rows)):
            return
        bears = frame.by_row(
            lambda name, _, panel: name in self._storages and max(places(READS, panel)) >= 0
        )
        rows = np.flatnonzero(bears & ~frame.marked(FORECAST))
        cells = _cells(frame, rows)
        unforecast_m3s = self._feeding.gauge(frame, rows, cells["value"][:, LEVEL], cells[:, METER])
        counts = np.zeros(len(frame.batch.stations), np.int64)
        counts[frame.stations[rows]] = 1
        facts = _take_rows(
            frame.rows[rows],
            frame.times[rows],
            cells,
            frame.table("storage", TRACK, counts),
            frame.table("storage_trends", TREND, 2 * counts),
            frame.plans(lambda name, _: self._plans.get(name, b""), PLAN),
            frame.plans(lambda name, _: self._curves.get(name, b""), np.dtype(float)),
            TRACK.copy(),
        )
        self._feeding.foresee(frame, rows, facts, unforecast_m3s)
        rows, facts = rows[facts["is_given"]], facts[facts["is_given"]]
        if len(rows):
            frame.answers.append(_answers(rows, facts))
        for at in np.flatnonzero(facts["is_told"]).tolist():
            station = frame.batch.stations[frame.stations[rows[at]]]
            remark = wording.overflow(facts[at], self.book.site, station)
            frame.remarks.setdefault(int(rows[at]), {})[OVERFLOW] = remark


def _cells(frame: Frame, rows: Ints) -> Records:
    """Each row's three values, with NaN for one that it lacks."""
    batch, found = frame.batch, np.zeros((len(rows), len(READS)), CELL)
    place = np.array([places(READS, panel) for *_, panel in frame.pairs])[frame.pair_of[rows]]
    cells = frame.starts[rows, None] + np.maximum(place, 0)
    found["value"] = np.where(place >= 0, batch.values[cells], nan)
    found["bound"], found["late"] = batch.bounds[cells], frame.late[cells]
    found["doubt"] = frame.doubts[cells]
    # A pump may well run at one rate for days, so only a value out of its range has failed.
    stuck = (found["doubt"][:, PUMPED] == FAILED) & ~(
        batch.flags[cells[:, PUMPED]] & _RANGE_FLAG > 0
    )
    found["doubt"][stuck, PUMPED] = 0
    return found


def _answers(rows: Ints, facts: Records) -> Answers:
    values = np.ascontiguousarray(facts["values"])
    for_rules, hours = values.copy(), slice(HOURS, HOURS_ALL_PUMPS + 1)
    # An unknown time is far off only if the rate of filling is known.
    is_far = np.isnan(values[:, hours]) & ~np.isnan(facts["now_s"])[:, None]
    for_rules[:, hours][is_far] = FAR_OFF_H
    doubts = np.repeat(facts["doubt"].astype(np.uint8)[:, None], len(LEVEL_SIGNALS), axis=1)
    notes, shown = facts["note"].astype(np.int64), np.zeros(len(rows), np.int64)
    return Answers("storage", rows, LEVEL_SIGNALS, values, NOTES, notes, shown, for_rules, doubts)


@njit(cache=True, nogil=True, error_model="numpy")
def _take_rows(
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
    inflow_m3s = threat.reported_inflow(t, plan, flows, time)
    if time >= t.judged_at and (is_settled or is_gauged or t.brimming >= 2):
        t.moved &= not out.is_blind
        flows = threat.judge(t, plan, flows, held_m3, time)
    _report(t, plan, flows, held_m3, inflow_m3s, out)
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
    if is_outrun or ((flows.growth or t.threat) and out.all_pumps_s < GROWTH_BELIEVED_S):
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
