"""Traces of the weather and of the flow, on the simulated mine."""

from datetime import UTC, date
from itertools import islice

import numpy as np
import pytest

from minewater.core.readings import Reading
from minewater.core.times import day_start
from minewater.demo import simulator
from minewater.models.flow.catchment import TRACES
from minewater.models.flow.correction import Course, band_m3s, stirring, wetness
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.model import load_flow_model
from minewater.models.flow.scenarios import weather_traces
from minewater.models.flow.track_record import KEPT_DAYS, TrackRecord
from minewater.models.flow.weather import WeatherRecord
from tests.support.daemon import MODELS

DAYS = list(islice(simulator.days(date(2021, 1, 1), seed=5), 630))
TODAY = DAYS[619].date.toordinal()  # in September


@pytest.fixture(scope="module")
def model():
    return load_flow_model(MODELS / "toe-drain")


def reading(day, temp_c, mm, **more):
    values = {"temp_mean_c": temp_c, "precip_mm": mm}
    return Reading("met", day_start(day, UTC), values, whole_day=True, **more)


def forecast(day, temp_c, mm, lead, **more):
    return reading(day, temp_c, mm, forecast=True, issued=day_start(day - lead, UTC), **more)


def record(*forecasts):
    past = [reading(d.date.toordinal(), d.temp_mean_c, d.precip_mm) for d in DAYS[:620]]
    return WeatherRecord.of([*past, *forecasts], UTC)


def traces(model, *forecasts):
    return weather_traces(model.parts.catchment, record(*forecasts), TODAY, 7)


def test_a_forecast_is_trusted_less_the_further_ahead_it_was_made(model):
    week = traces(model, *(forecast(TODAY + lead, 20, 30, lead) for lead in range(1, 8)))
    temp_c, mm = week.mean(axis=1).T
    assert (np.diff(week[:, :, 0].std(axis=1)) > 0).all()
    assert 20 > temp_c[0] > temp_c[-1] + 2
    assert mm[0] > 20 > 12 > mm[-1]
    assert np.quantile(week[-1, :, 1], 0.95) > 30  # the high figure still allows for the storm
    stale = traces(model, forecast(TODAY + 1, 20, 30, lead=7))
    assert stale[0, :, 1].mean() == pytest.approx(mm[-1], rel=0.1)


def test_a_trace_that_is_warm_tends_to_stay_warm(model):
    temp_c = traces(model)[:, :, 0]
    assert 0.4 < np.corrcoef(temp_c[2], temp_c[3])[0, 1] < 0.7


def test_a_forecast_that_has_always_been_too_warm_and_too_dry_is_corrected(model):
    past = [
        forecast(day.date.toordinal(), day.temp_mean_c + 5, day.precip_mm / 2, lead=3)
        for day in DAYS[250:620]
    ]
    now = [forecast(TODAY + lead, 15, 6, lead) for lead in (2, 3)]
    learned, built_in = (np.median(traces(model, *own, *now), axis=1) for own in (past, []))
    assert learned[2] == pytest.approx([10, 12], abs=1.3)
    assert built_in[2, 0] > 12 and built_in[2, 1] < 6
    assert (learned[1] == built_in[1]).all()  # each lead has its own errors


def test_each_trace_follows_one_member_of_an_ensemble(model):
    members = {"temp_mean_c": [0.0, 20.0, 20.0, 20.0], "precip_mm": [40.0, 0.0, 0.0, 0.0]}
    week = traces(model, *(forecast(TODAY + n, 20, 0, n, ensemble=members) for n in (1, 2)))
    stormy = week[:2, :, 1] > 0
    assert stormy.sum(axis=1).tolist() == [TRACES / 4] * 2
    assert (stormy == (week[:2, :, 0] < 10)).all()
    assert week[0, :, 1].mean() == pytest.approx(10, rel=0.15)


def test_a_newer_forecast_replaces_an_ensemble_and_an_older_one_replaces_nothing(model):
    weather = record(forecast(TODAY + 3, 9, 0, 4, ensemble={"precip_mm": [90.0, 80.0]}))
    for newer in (forecast(TODAY + 3, 9, 1, lead=3), forecast(TODAY + 3, 9, 50, lead=5)):
        weather.add_forecast(newer, UTC)
    expected = traces(model, forecast(TODAY + 3, 9, 1, lead=3))
    assert (weather_traces(model.parts.catchment, weather, TODAY, 7) == expected).all()
    assert weather.log.series(TODAY + 3, TODAY + 3)[0, 3:6, 1].tolist() == [1, 0, 50]


def test_the_interval_is_that_of_the_traces(model):
    weather = record(*(forecast(TODAY + n, 12, 25 * (n == 3), n) for n in range(1, 8)))
    (answer,) = model.predictor().answer(weather, GaugeRecord(), [TODAY])
    assert answer.traces_m3s.shape == (TRACES, 7)
    for lead, m3s in enumerate(answer.traces_m3s.T, 1):
        low, high = (answer.further[f"flow.forecast.{lead}d.{end}"] for end in ("low", "high"))
        assert np.mean((low <= m3s) & (m3s <= high)) == 0.9
    assert np.corrcoef(np.log(answer.traces_m3s.T))[4, 5] > 0.6


@pytest.mark.parametrize(("error", "stretch"), [(0.1, 1.0), (0.16, 1.55), (0.01, 0.7)])
def test_the_track_record_stretches_an_interval_until_it_holds(error, stretch):
    past = TrackRecord()
    for day in range(1000, 1500):
        past = past.with_band(day, np.zeros((7, 3)))
        past = past.with_band(day, np.tile(np.exp([0, -0.1645, 0.1645]), (7, 1)))
    assert past.last_day - past.first_day + 1 == KEPT_DAYS
    gauged = np.exp(np.random.default_rng(0).normal(0, error, KEPT_DAYS + 6))
    assert past.stretches(gauged, 1e-9).mean() == pytest.approx(stretch, rel=0.1)
    assert (past.stretches(gauged * np.nan, 1e-9) == 1).all()


def course_of(flow, gauged, wet):
    stir = stirring(flow[:, None].copy(), wet[:, None].copy()).ravel()
    return Course(flow, gauged - flow, np.full(len(flow), 0.3), stir, wet, np.zeros((len(flow), 1)))


@pytest.mark.parametrize("late_days", [-1, 1])
def test_a_gauge_that_answers_rain_a_day_off_is_still_forecast_better_than_by_persistence(
    late_days,
):
    random = np.random.default_rng(0)
    rain = random.exponential(3, 700) * (random.random(700) < 0.25)
    flow = np.log(1 + np.convolve(rain, [0, *0.6 ** np.arange(20)])[:700] / 3)
    gauged = np.roll(flow, late_days) + random.normal(0, 0.01, 700)
    band = band_m3s(course_of(flow, gauged, wetness(rain)), 1, np.ones(700, bool), 0.0)
    error = np.log(band[:, 0]) - gauged
    assert error[365:].std() < 0.75 * np.diff(gauged[365:]).std()


def test_the_band_follows_a_gauge_that_turns_restless_under_ice():
    random, still = np.random.default_rng(0), np.zeros(360)
    gauged = np.append(random.normal(0, 0.015, 300), random.normal(0, 0.06, 60))
    _, low, high = np.log(band_m3s(course_of(still, gauged, still), 1, still == 0, 0.0)).T
    assert ((low <= gauged) & (gauged <= high))[300:].sum() >= 47
