"""Storages that other stations feed: their gauged inflow, and their chance of a spill.

Rows are taken in their order, so that a pond knows only what had come by then.
"""

from collections import defaultdict
from math import inf, isnan, nan

import numpy as np

from minewater.core.batch import WHOLE_DAY
from minewater.core.events import Doubt, Signals
from minewater.core.times import DAY_S, HOUR_S, LONG_AGO, day_start, site_day
from minewater.core.words import say
from minewater.models.stored import Floats
from minewater.processors.findings import Finding, Remark
from minewater.processors.frame import UNMEASURED, Frame, places
from minewater.processors.signals.storage import wording
from minewater.processors.signals.storage.pond import Pond, Traces, look_ahead, times_ahead
from minewater.processors.tracks import Ints, Records
from minewater.site.built_in import DRAW_DOWN
from minewater.site.file import Site
from minewater.site.storage import OUTLOOK_SIGNALS

PART = "pond"
ANSWER_EVERY_S, ANSWER_EVERY_SHARE = HOUR_S, 0.01  # of time, and of its volume or capacity
PUMPING_LASTS_S = 12 * HOUR_S  # a pump that cycles would run on if the pond rose
STALE_S = 3 * DAY_S


class Feeding:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._storages = {
            name: own.storage
            for name, own in site.stations.items()
            if own.storage and own.storage.inflow_from
        }
        self._fed: dict[str, list[str]] = defaultdict(list)
        self._modelled: dict[str, list[str]] = {}
        for name, storage in self._storages.items():
            self._modelled[name] = [n for n in storage.inflow_from if site.stations[n].flow_model]
            for source in storage.inflow_from:
                self._fed[source].append(name)

    def gauge(self, frame: Frame, rows: Ints, levels: Floats, meters: Records) -> Floats:
        """Put the feeding stations' flow in `meters`, and return the part that has no forecast."""
        unforecast_m3s, batch = np.full(len(rows), nan), frame.batch
        if not self._storages:
            return unforecast_m3s
        at_of = self._own_rows(frame, rows)
        place = frame.by_row(lambda _, __, panel: places(("flow_m3s",), panel)[0])
        feeds = np.array([name in self._fed for name in batch.stations])[frame.stations]
        gauged = set(np.flatnonzero(feeds & (place >= 0) & ~frame.marked(UNMEASURED)).tolist())
        for row in sorted(gauged | at_of.keys()):
            station, time = batch.stations[frame.stations[row]], float(frame.times[row])
            cell = frame.starts[row] + place[row]
            if row in gauged and not (frame.doubts[cell] or frame.late[cell]):
                for own in (_pond(frame, name).gauged for name in self._fed[station]):
                    then, gap_s, _ = own.get(station, (time - DAY_S, 0.0, 0.0))
                    own[station] = time, (time - then) or gap_s, float(batch.values[cell])
            if (at := at_of.get(row)) is None:
                continue
            pond, sources = _pond(frame, station), self._storages[station].inflow_from
            pond.has_own_meter |= not isnan(meters[at]["value"])
            latest = {name: pond.gauged.get(name, (LONG_AGO, 0.0, 0.0)) for name in sources}
            others = (own[2] for name, own in latest.items() if name not in self._modelled[station])
            unforecast_m3s[at] = sum(others)
            fresh = all(time - then <= max(3 * gap, HOUR_S) for then, gap, _ in latest.values())
            if fresh and not pond.has_own_meter and not isnan(levels[at]):
                meters[at] = sum(flow_m3s for *_, flow_m3s in latest.values()), 0, 0, 0
        return unforecast_m3s

    def foresee(self, frame: Frame, rows: Ints, facts: Records, unforecast_m3s: Floats) -> None:
        """`facts` are what `stage.py` made of those rows."""
        if not any(self._modelled.values()):
            return
        at_of, zone = self._own_rows(frame, rows), self._site.zone
        for row in sorted({*frame.flows, *at_of}):
            changed: dict[str, bool] = {}  # and whether it has a new forecast
            station = frame.batch.stations[frame.stations[row]]
            if (at := at_of.get(row)) is not None and self._modelled[station]:
                pond, time = _pond(frame, station), float(frame.times[row])
                _take_pumping(pond, time, float(facts[at]["metered_m3s"]))
                if facts[at]["is_new_level"]:
                    pond.volume_at = time + DAY_S * bool(frame.rows[row]["marks"] & WHOLE_DAY)
                    pond.level_at, pond.volume_m3 = time, float(facts[at]["held_m3"])
                    pond.unforecast_m3s, changed[station] = float(unforecast_m3s[at]), False
            for day in frame.flows[row].days if row in frame.flows else ():
                source, doubt = day.signals.station, day.doubts.get("flow.forecast.high")
                if day.traces_m3s is not None and source in self._fed:
                    start = day_start(site_day(day.signals.time, zone) + 1, zone)
                    packed = day.traces_m3s.astype(np.float32).tobytes()
                    # Traces of usual weather are as wide as usual weather is, so they are sound.
                    traces = Traces(start, packed, None if doubt == "usual-weather" else doubt)
                    for name in self._fed[source]:
                        _pond(frame, name).traces[source], changed[name] = traces, True
            for name, is_renewed in changed.items():
                if found := self._answer(name, _pond(frame, name), is_renewed):
                    frame.findings.setdefault(row, []).append(found)

    def _own_rows(self, frame: Frame, rows: Ints) -> dict[int, int]:
        """Those of the fed storages, each with its place among `rows`."""
        is_fed = np.array([name in self._storages for name in frame.batch.stations])
        own = np.flatnonzero(is_fed[frame.stations[rows]])
        return dict(zip(rows[own].tolist(), own.tolist(), strict=True))

    def _answer(self, station: str, pond: Pond, is_renewed: bool) -> Finding | None:
        storage, sources = self._storages[station], self._modelled[station]
        if pond.level_at == LONG_AGO:
            return None
        if missing := [name for name in sources if name not in pond.traces]:
            note = say("pond-unforecast", station=missing[0])
            return Finding(PART, Signals(station, pond.level_at, {}, note))
        traces = [pond.traces[name] for name in sources]
        now = max(pond.volume_at, *(own.start for own in traces))
        capacity_m3s = sum(storage.capacities_m3s.values())
        is_metered = pond.pumping is not None and now - pond.pumping[0] <= STALE_S
        outflow_m3s = pond.pumping[1] if pond.pumping else capacity_m3s
        then, was_m3, was_m3s = pond.answered
        if not (
            is_renewed
            or now - then >= ANSWER_EVERY_S
            or abs(pond.volume_m3 - was_m3) > ANSWER_EVERY_SHARE * storage.capacity_m3
            or abs(outflow_m3s - was_m3s) > 10 * ANSWER_EVERY_SHARE * capacity_m3s
        ):
            return None
        times = times_ahead(pond.volume_at, now)
        inflows_m3 = np.sum([own.volumes_m3(times) for own in traces], axis=0)
        inflows_m3 += pond.unforecast_m3s * (times - times[0])
        ends_m3 = storage.curve[0][1], storage.capacity_m3
        found = look_ahead(times, inflows_m3, pond.volume_m3, ends_m3, outflow_m3s, capacity_m3s)

        within_h = round((found.release_by - now) / HOUR_S, 1)
        figures = found.chance, found.chance_all_pumps, found.release_m3, within_h
        values = {
            n: value for n, value in zip(OUTLOOK_SIGNALS, figures, strict=True) if value < inf
        }
        doubt: Doubt | None = next(filter(None, (own.doubt for own in traces)), None)
        notes = [say("pond-all-pumps")] * bool(capacity_m3s and not pond.pumping)
        if doubt or now - min(own.start for own in traces) > STALE_S:
            doubt = doubt or "no-forecast"
            notes.append(say("pond-old-forecast"))
        if now - pond.volume_at > STALE_S or (pond.pumping and not is_metered):
            doubt = doubt or "partial"
            notes.append(say("pond-old-level"))
        is_too_late = found.start_by < now and found.chance_all_pumps >= 0.5
        is_news = is_too_late and not pond.is_too_late
        pond.is_too_late = is_too_late or (pond.is_too_late and found.release_m3 > 0)
        pond.answered, pond.fan = (now, pond.volume_m3, outflow_m3s), found.fan
        note = "; ".join(notes)
        message = wording.draw_down(found, now, outflow_m3s, self._site, station)
        message = say("aside", what=message, why=note) if note else message
        return Finding(
            PART,
            Signals(
                station, max(pond.level_at, now - (pond.volume_at - pond.level_at)), values, note
            ),
            dict.fromkeys(OUTLOOK_SIGNALS, doubt) if doubt else {},
            {DRAW_DOWN: Remark(message, is_news=is_news)},
            {} if within_h < inf else {OUTLOOK_SIGNALS[-1]: ">168"},
        )


def _pond(frame: Frame, station: str) -> Pond:
    state = frame.states[station]
    state.pond = state.pond or Pond()
    return state.pond


def _take_pumping(pond: Pond, time: float, pumped_m3s: float) -> None:
    then, most_m3s = pond.pumping or (LONG_AGO, 0.0)
    if pumped_m3s >= 0.9 * most_m3s or (time - then >= PUMPING_LASTS_S and not isnan(pumped_m3s)):
        pond.pumping = time, pumped_m3s
