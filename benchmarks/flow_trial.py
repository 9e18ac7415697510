"""Scores a flow model on a site's five later years, from the real records in ../shared/data."""

import csv
from datetime import UTC, date
from itertools import accumulate
from pathlib import Path

import numpy as np

from benchmarks.flow_forecasts import records_after
from minewater.core.gate import Gate
from minewater.core.times import DAY_S
from minewater.formats.readings import read_readings
from minewater.models.flow.catchment import day_of_year
from minewater.models.flow.day import Day
from minewater.models.flow.estimate import UNEXPLAINED
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.weather import WeatherRecord
from minewater.site.hints import Hints

FLOW = Path(__file__).parents[2] / "shared" / "data" / "flow"
LEAK_DAYS = 30
APRIL_TO_JULY_DAYS = 122


def rmse(one, other):
    return float(np.sqrt(np.nanmean((one - other) ** 2)))


class River:
    def __init__(self, name):
        def read(file):
            return read_readings(FLOW / name / f"{file}.csv", Hints(), UTC).readings

        self.weather = WeatherRecord.of(read("weather"), UTC)
        self.train, self.daily, test = (
            GaugeRecord.of(read(f"flow_{part}"), UTC) for part in ("train", "daily", "test")
        )
        self.days = np.arange(min(test.flow_m3s), max(test.flow_m3s) + 1)
        self.gauged = test.series(self.days[0], self.days[-1])
        with (FLOW / "baseline_rmse.csv").open() as file:
            row = next(row for row in csv.DictReader(file) if row.pop("site") == name)
        self.baseline = {method: float(value) for method, value in row.items()}

    def predict(self, model, lead=None):
        """Flow, low and high. With a lead, the daily gauge corrects them."""
        gauge = self.daily if lead else GaugeRecord()
        days = model.predictor().estimate(self.weather, gauge, self.days.tolist(), lead or 1)
        return np.array([day[:3] for day in days], float)

    def forecast(self, model, forecasts=None, learns=True, gauged=True):
        """As the daemon gives them: lead, day, (flow, low, high).

        `forecasts` are of `self.forecast_weather`'s days. None is no weather forecast.
        """
        predictor, known = model.predictor(), WeatherRecord(first_day=self.weather.first_day)
        first, gauge = int(self.days[0]) - 7, self.daily if gauged else GaugeRecord()
        known.days = {day: kept for day, kept in self.weather.days.items() if day < first}
        bands = np.full((7, len(self.days) + 14, 3), np.nan)
        for row, today in enumerate(range(first, self.days[-1])):
            known.days[today], known.newest_day = self.weather.days.get(today, Day()), today
            known.forecast_from = today
            known.forget(today - 7, 0)
            known.forget_forecasts(today + 1)
            week = [] if forecasts is None else records_after(forecasts, row, first, "met")
            for reading, _ in Gate(UTC).admit_all(week):
                known.add_forecast(reading, UTC)
            if not learns:
                known.log.said.clear()
            traces = predictor.traces(known, gauge, today, 7)
            bands[range(7), row + np.arange(1, 8)] = traces.band
            gauge = gauge.with_band(today, traces.unstretched) if learns else gauge
        return bands[:, 7:-7]

    def forecast_weather(self):
        """From a week before the scored days."""
        return self.weather.series(int(self.days[0]) - 7, int(self.days[-1]))

    def persistence(self, lead):
        return self.daily.series(int(self.days[0]) - lead, int(self.days[-1]) - lead)

    def coverage(self, band, which=True):
        inside = (band[:, 1] <= self.gauged) & (self.gauged <= band[:, 2])
        return float(inside[np.isfinite(self.gauged + band[:, 0]) & which].mean())

    def freshet(self, model):
        """The days on which the gauge shows freshet."""
        return model.parts.season.holds(self.days, self.gauged)

    def alarmed(self, predictor, flows, days):
        """Whether `flow.unexplained` stands on each of those days."""
        signals = [day.further for day in predictor.answer(self.weather, GaugeRecord(flows), days)]
        verdicts = accumulate(signals, lambda old, day: day.get(UNEXPLAINED, old), initial=0)
        return np.array(list(verdicts)[1:]) > 0

    def leaks(self, model, every_days=1, ramp_days=1):
        """Add half the date's usual flow, from each 11th day of the driest 40% of the year."""
        predictor = model.predictor()
        flows = {d: flow for d, flow in self.daily.flow_m3s.items() if d % every_days == 0}
        quiet = self.alarmed(predictor, flows, self.days.tolist())
        dates = day_of_year(np.array(list(self.daily.flow_m3s)))
        usual = np.bincount(dates, list(self.daily.flow_m3s.values())) / np.bincount(dates)
        usual = usual[day_of_year(self.days)]
        caught, held = [], []
        for row in np.flatnonzero(usual < np.quantile(usual, 0.4))[:-LEAK_DAYS:11]:
            first = int(self.days[row])
            if self.alarmed(predictor, flows, range(first - every_days, first + 1)).any():
                continue  # an alarm that already stands would be no catch
            days = range(first, first + LEAK_DAYS)
            extra = {day: usual[row] / 2 * min((day - first + 1) / ramp_days, 1) for day in days}
            leaking = flows | {day: flows[day] + extra[day] for day in days if day in flows}
            within = range(first, first + max(3, every_days) + ramp_days - 1)
            caught.append(self.alarmed(predictor, leaking, within).any())
            if caught[-1]:
                held.append(self.alarmed(predictor, leaking, days).mean())
        return {
            "false raises a year": (quiet[1:] & ~quiet[:-1]).sum() / len(self.days) * 365,
            "days in false alarm": quiet.mean(),
            "caught": np.mean(caught),
            "days of the leak in alarm": np.mean(held) if held else np.nan,
        }

    def onset_errors_days(self, model, ahead_days):
        """The expected onset against the gauged one, asked that long before, with no forecast."""
        predictor, errors = model.predictor(), []
        freshet = self.days[self.freshet(model)]
        for onset in freshet[np.diff(freshet, prepend=0) > 150].tolist():
            today = onset - ahead_days
            signals = predictor.answer(self.known_on(today), GaugeRecord(), [today])[0].further
            errors.append(signals.get("flow.freshet_in_days", np.inf) - ahead_days)
        return errors

    def known_on(self, today):
        past = {day: kept for day, kept in self.weather.days.items() if day <= today}
        return WeatherRecord(past, self.weather.first_day, today)

    def seasons(self):
        """The gauged volume and peak of April to July, by that year's 31 March."""
        first, last = (date.fromordinal(end(self.daily.flow_m3s)).year for end in (min, max))
        eves = [date(year, 3, 31).toordinal() for year in range(first, last + 1)]
        flows = {eve: self.daily.series(eve + 1, eve + APRIL_TO_JULY_DAYS) for eve in eves}
        return {e: (q.sum() * DAY_S, q.max()) for e, q in flows.items() if np.isfinite(q).all()}

    def outlooks(self, model, earlier=False, gauged=False):
        """Year, (volume, peak), (P10, P50, P90, gauged, the training years' median).

        The years are the five later ones, or those before training that have a winter's weather.
        """
        seasons, rows, predictor = self.seasons(), [], model.predictor()
        first, last = min(self.train.flow_m3s), max(self.train.flow_m3s)
        usual = np.median([own for eve, own in seasons.items() if first <= eve <= last], axis=0)
        for eve, own in seasons.items():
            has_winter = np.isfinite(self.weather.series(eve - 364, eve)).mean() > 0.9
            if has_winter and eve < first if earlier else eve > last:
                gauge = self.daily if gauged else GaugeRecord()
                said = predictor.outlook(self.known_on(eve), gauge, eve, APRIL_TO_JULY_DAYS)
                rows.append(np.column_stack([said, own, usual]))
        return np.array(rows).reshape(-1, 2, 5)
