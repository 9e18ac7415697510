"""From weather, forecast and gauge readings to `freshet` and `flow.*` signals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import FORECAST, UNDATED, WHOLE_DAY, Panel
from minewater.core.events import Doubt, Signals
from minewater.core.quantities import Value, as_number
from minewater.core.readings import Reading
from minewater.core.times import NEVER, day_start, format_day, site_day
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.models.flow.day import AMOUNTS, ROLL_UP, is_weather
from minewater.models.flow.estimate import (
    AHEAD_DAYS,
    DAY_SIGNALS,
    FORESEEN,
    HIGHEST,
    LEAD_DAYS,
    ONSET,
    SEASON_DAYS_LEFT,
    SEASON_SIGNALS,
    UNEXPLAINED,
    Predictor,
)
from minewater.models.flow.forecaster import GAP_DAYS
from minewater.models.flow.gauge import GaugeRecord, is_gauging
from minewater.models.flow.simulation import LOOK_ON_DAYS
from minewater.models.flow.weather import WeatherRecord
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import FAILED
from minewater.processors.frame import EARLY, Frame, Stage, places
from minewater.processors.signals.flow_records import add_forecast, add_gauging, add_observation
from minewater.processors.state import Lapse, States, StationState
from minewater.site.file import Site

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook

FLOW = ("flow_m3s",)
FORECAST_STALE_DAYS = 3  # after this long with no new one, it must still cover the week ahead
OUT_OF_SEASON: dict[str, Value] = {ONSET: f">{LOOK_ON_DAYS}", SEASON_DAYS_LEFT: 0.0}
OUT_OF_SEASON |= dict.fromkeys(SEASON_SIGNALS, 0.0)


class FlowSignals(NamedTuple):
    signals: Signals
    doubts: dict[str, Doubt]
    of_its_day: bool  # whether it is for the day of the reading that led to it
    traces_m3s: Floats | None = None  # trace, day: the week after it, when that is renewed


class FlowAnswers(NamedTuple):
    days: Sequence[FlowSignals]
    lapses: Mapping[str, Lapse]  # by flow station, where they have moved


class Flow(Stage):
    def __init__(self, book: Rulebook) -> None:
        super().__init__(book)
        site, catalog = book.site, book.catalog
        self._zone, self._stations = site.zone, site.stations
        self._weather_of = {name: site.stations[name].weather or "" for name in catalog.flow}
        self._gauged = {name for name in catalog.flow if _is_gauged(catalog, name)}
        self._fed_by: dict[str, list[str]] = defaultdict(list)
        self._predictors: dict[str, Predictor] = {}
        shared: dict[tuple[int, str], Predictor] = {}
        for name, model in catalog.flow.items():
            self._fed_by[self._weather_of[name]].append(name)
            key = id(model), self._weather_of[name]
            self._predictors[name] = shared.setdefault(key, model.predictor())

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[tuple[str, str]]:
        if station in catalog.flow:
            yield from ((site.stations[station].weather or station, name) for name in ROLL_UP)
            yield from [(station, "flow_m3s")] * _is_gauged(catalog, station)

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return catalog.flow[station].signals if station in catalog.flow else ()

    def run(self, frame: Frame) -> None:
        def bears(station: str, _: Panel, panel: Panel) -> bool:
            return is_weather(panel) or (station in self._gauged and "flow_m3s" in panel)

        rows = np.flatnonzero(frame.by_row(bears) & ~frame.marked(UNDATED | EARLY))
        if not len(rows):
            return
        batch, states = frame.batch, frame.states
        # Nearly all are a logger's sound gaugings, each with nothing else that a model reads.
        place = frame.by_row(lambda _, __, own: -1 if is_weather(own) else places(FLOW, own)[0])
        cells, own = frame.starts[rows] + place[rows], frame.rows.take(rows)
        plain = (place[rows] >= 0) & (own["marks"] & (WHOLE_DAY | FORECAST) == 0)
        plain &= (batch.bounds[cells] | frame.doubts[cells]) == 0
        facts = rows, own["station"], own["time"], batch.values[cells], plain
        for row, number, time, flow_m3s, is_plain in zip(*(f.tolist() for f in facts), strict=True):
            gauge = is_plain and states.look(station := batch.stations[number]).gauge
            if gauge and (longer := gauge.with_open_day(time, flow_m3s, self._zone)):
                states.set_gauge(station, longer)
                continue
            reading, doubts = (
                batch.row(row),
                frame.doubts[frame.starts[row] : frame.starts[row + 1]],
            )
            if failed := list(compress(reading.values, (doubts == FAILED).tolist())):
                reading = self._without_failed(reading, failed)
            if any(answers := self._take_in(states, reading)):
                frame.flows[row] = answers

    def _take_in(self, states: States, reading: Reading) -> FlowAnswers:
        """Add a reading to its station's records, and answer again for the days that it changes."""
        answers, lapses = [], {}
        if is_weather(reading.values):
            state, fed = states[reading.station], self._fed_by.get(reading.station, ())
            record = state.weather = state.weather or WeatherRecord()
            ends = _last_days(record)
            days = (add_forecast if reading.forecast else add_observation)(
                record, reading, self._zone
            )
            for station in fed if days else ():
                if station in self._gauged or not reading.forecast:
                    answers += self._answer(states, station, record, days, reading)
            if days or ends != _last_days(record):
                lapses = _lapses(states, self.book, fed)
        if reading.station in self._gauged and is_gauging(reading):
            answers += self._gauging(states, reading)
        return FlowAnswers(answers, lapses)

    def _without_failed(self, reading: Reading, failed: list[str]) -> Reading:
        """More water than a sensor can measure is at least the top of its range."""
        sensors, values = self._stations[reading.station].sensors, dict(reading.values)
        for name in failed:
            value, own = as_number(values.pop(name)), name in sensors and sensors[name].range
            if own and value > own[1] and name in (*AMOUNTS, "flow_m3s"):
                values[name] = f">{own[1]}"
        return replace(reading, values=values, trimmed=reading.trimmed or values != reading.values)

    def _gauging(self, states: States, reading: Reading) -> list[FlowSignals]:
        state, record = (
            states[reading.station],
            states.look(self._weather_of[reading.station]).weather,
        )
        gauge = state.gauge = state.gauge or GaugeRecord()
        days = add_gauging(gauge, record, reading, self._zone)
        return (
            self._answer(states, reading.station, record, days, reading) if record and days else []
        )

    def _answer(
        self, states: States, station: str, weather: WeatherRecord, days: list[int], cause: Reading
    ) -> list[FlowSignals]:
        gauge, own_day = (
            states.look(station).gauge or GaugeRecord(),
            site_day(cause.time, self._zone),
        )
        answers = self._predictors[station].answer(weather, gauge, days)
        if (band := answers[-1].for_track_record) is not None and gauge.newest_day:
            states.set_gauge(station, gauge.with_band(days[-1], band))
        outputs = []
        for day, (estimate, more, traces, _) in zip(days, answers, strict=True):
            named = zip(DAY_SIGNALS, estimate, strict=False)
            values = {name: float(value) for name, value in named if value is not None} | more
            lapsed = _last_days(weather)[1] <= day
            doubts: dict[str, Doubt] = {}
            if estimate.gap or not weather.is_whole(day):
                doubts = dict.fromkeys((*values, ONSET), "partial")
            elif gauge.is_doubtful(day):
                doubts[UNEXPLAINED] = "partial"
            doubts |= outlook_doubts(values, lapsed, bool(doubts.get(ONSET)))
            note = "; ".join(filter(None, [estimate.note, _outlook_note(values, lapsed)]))
            signals = Signals(station, day_start(day, self._zone), values, note)
            outputs.append(FlowSignals(signals, doubts, day == own_day, traces))
        return outputs


def lapse(states: States, book: Rulebook, station: str) -> Lapse | None:
    """When a flow station's weather will be too old to rely on, unless more comes."""
    name = book.site.stations[station].weather
    record = states.look(name).weather if name else None
    if record is None or not record.newest_day:
        return None
    observed, foreseen = _last_days(record)
    of_forecast = foreseen < observed and _is_gauged(book.catalog, station)
    if of_forecast and record.forecast:
        last = format_day(record.forecast.newest_day)
        day, reason = foreseen, say("forecast-lapsed", station=name, date=last)
    else:
        last = format_day(record.newest_day)
        day, reason = observed, say("weather-stopped", station=name, date=last)
    # A second on, or it could share its id with a raise by that day's own signal.
    return Lapse(day_start(int(day) + 1, book.site.zone) + 1, reason, of_forecast)


def forget_forecast(states: States, book: Rulebook, station: str) -> dict[str, Lapse]:
    """An operator says that the forecast has stopped for good."""
    stations = book.site.stations
    name = stations[station].weather if station in stations else None
    if name and (record := states[name].weather):
        record.forecast, record.forecast_from = None, 0
        record.log.standing.clear()
    return _lapses(states, book, [n for n, own in stations.items() if name and own.weather == name])


def _lapses(states: States, book: Rulebook, stations: Iterable[str]) -> dict[str, Lapse]:
    return {name: own for name in stations if (own := lapse(states, book, name))}


def _is_gauged(catalog: Catalog, station: str) -> bool:
    return UNEXPLAINED in catalog.flow[station].signals


def _last_days(record: WeatherRecord) -> tuple[float, float]:
    """The last days on which the observations, and the forecast, are still of use."""
    observed = record.newest_day + GAP_DAYS
    if not (record.forecast and (ends := record.forecast.newest_day)):
        return observed, NEVER
    stale = max(record.forecast_from + FORECAST_STALE_DAYS, ends - AHEAD_DAYS)
    return observed, min(ends, stale) if record.forecast_from else ends


def outlook_doubts(
    values: Mapping[str, float], lapsed: bool, partial: bool = False
) -> dict[str, Doubt]:
    """Those of the figures for the days ahead, where usual weather stands in for a forecast."""
    if FORESEEN not in values:
        return {}
    guessed = [n for n in values if n in LEAD_DAYS and (lapsed or LEAD_DAYS[n] > values[FORESEEN])]
    return dict.fromkeys(guessed, "no-forecast" if lapsed or partial else "usual-weather")


def _outlook_note(values: Mapping[str, float], lapsed: bool) -> str:
    foreseen = values.get(FORESEEN, AHEAD_DAYS)
    if foreseen == AHEAD_DAYS:
        return ""
    if foreseen:
        return say("forecast-short", days=f"{foreseen:g}")
    return say("forecast-over" if lapsed else "forecast-none")


def for_rules(signals: Signals) -> Mapping[str, Value]:
    """An outlook with no freshet in it must clear a rule on the melt, though no signal says so."""
    return {**OUT_OF_SEASON, **signals.values} if HIGHEST in signals.values else signals.values


def accept(state: StationState) -> None:
    """Take the flow as it now is for the station's usual flow."""
    if state.gauge and state.gauge.flow_m3s:
        kept = [day for day in state.gauge.accepted_days if day >= min(state.gauge.flow_m3s)]
        state.gauge.accepted_days = (*kept, max(state.gauge.flow_m3s))
