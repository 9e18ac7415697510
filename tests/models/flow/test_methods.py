"""Each part of the flow models against a library, a worked case or a law."""

import numpy as np
import pytest

from minewater.core.errors import UserError
from minewater.models.flow import buckets
from minewater.models.flow.correction import Course
from minewater.models.flow.fitting import paper
from minewater.models.flow.fitting.network import (
    PATIENCE_CHECKS,
    Settings,
    Trainer,
    build_network,
    fit_network,
)
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.fitting.scores import skill
from minewater.models.flow.freshet import find_season
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.leak import unexplained_m3s
from minewater.models.flow.lstm import Lstm
from tests.support.simulated import simulated_records

MOUNTAIN_C = np.array([-8, -5, 0, 4, 9, 13, 16, 15, 10, 4, -3, -7.0])
MELT_M3S = np.array([1, 1, 1, 2, 6, 9, 4, 1.5, 1, 1, 1, 1])


def test_the_stored_lstm_agrees_with_keras():
    steps = np.random.default_rng(0).uniform(-1, 2, (64, 10, 5))
    weights = fit_network(steps, steps[:, 3, 1] * steps[:, 9, 0], Settings(epochs=20), 0)
    network = build_network(Settings(), (10, 5), 0)
    network.set_weights(list(weights.values()))
    expected = network(steps).numpy()[:, 0]
    assert expected.std() > 0.03
    np.testing.assert_allclose(Lstm(weights, 5).predict(steps), expected, atol=1e-5)


def test_the_lstm_stops_early_on_noise_and_an_earlier_fit_leaves_no_trace(monkeypatch):
    random, checks, averaged = np.random.default_rng(0), [], Trainer.averaged
    monkeypatch.setattr(Trainer, "averaged", lambda own: checks.append(averaged(own)) or checks[-1])
    noise = random.random((40, 10, 5)), random.random(40), Settings(learning_rate=0.01, epochs=200)
    first = fit_network(*noise, 0)
    assert len(checks) < 30
    assert first is checks[-1 - PATIENCE_CHECKS]
    assert not np.array_equal(fit_network(*noise, 1)["lstm_kernel"], first["lstm_kernel"])
    np.testing.assert_equal(fit_network(*noise, 0), first)


@pytest.mark.parametrize("is_hbv", [0, 1])
def test_the_buckets_water_balance_closes(is_hbv):
    random = np.random.default_rng(is_hbv)
    lowest, highest, _ = np.array(list(buckets.RANGES.values())).T
    named = dict(
        zip(buckets.RANGES, random.uniform(lowest, highest, (50, len(lowest))).T, strict=True)
    )
    for neutral, value in (
        ("evaporation_mm_c", 0),
        ("summer_catch", 0),
        ("snow_catch", 1),
        ("storm_power", 1),
        ("steady_share", 0),
    ):
        named[neutral][:] = value
    parameters = np.column_stack([*named.values(), np.full(50, is_hbv), np.ones((50, 2))])
    season = np.cos(np.arange(700) / 58)
    weather = np.column_stack([3 + 12 * season, random.exponential(3, 700)])
    weather[-2:, 1] = 0

    def held_mm(state):
        snow, (_, _, soil, lag_1, lag_2, *stores) = state[:, :5], state[:, 5:].T
        late = (named["lag_days"] - 1).clip(0)
        on_the_way = named["lag_days"].clip(max=1) * lag_1 + late * lag_2
        return snow.mean(axis=1) + soil + on_the_way + sum(stores)

    state = buckets.first_state(parameters)
    before = held_mm(state)
    out = buckets.advance(parameters, state, np.repeat(weather[:, None], 50, axis=1), season)
    assert out.min() >= 0
    assert out[:, :, 0].sum(axis=0) + held_mm(state) - before == pytest.approx(weather[:, 1].sum())


@pytest.mark.parametrize("shift", [0, 6])
def test_the_freshet_threshold_in_either_hemisphere(shift):
    season = find_season(np.roll(MELT_M3S, shift), np.roll(MOUNTAIN_C, shift))
    assert season == (3, [(month + shift) % 12 for month in range(3, 8)])


@pytest.mark.parametrize(
    ("flow_m3s", "temp_c"),
    [
        (MELT_M3S, MOUNTAIN_C + 12),  # no snow
        (np.roll(MELT_M3S, 2), MOUNTAIN_C),  # a monsoon after a cold winter
        (np.roll(MELT_M3S, 6), MOUNTAIN_C + 8),  # winter rain
        (10 + MELT_M3S / 10, MOUNTAIN_C),  # a steady spring
    ],
)
def test_a_site_with_no_freshet_is_recognised(flow_m3s, temp_c):
    assert find_season(flow_m3s, temp_c).threshold_m3s is None


def test_showery_weather_does_not_hide_a_leak_that_grows():
    def raised(leak_m3s):
        flow, spread, stir, wet = np.array([0, 0.2, 0.03, 0])[:, None].repeat(120, axis=1)
        course = Course(flow, np.log(1 + leak_m3s), spread, stir, wet, np.zeros((120, 1)))
        return unexplained_m3s(course, 0.0, np.ones(120, bool), np.zeros(120, bool)) > 0

    assert raised(np.interp(range(120), [60, 81], [0, 0.5]))[81:].all()
    assert not raised(np.interp(range(120), [0, 119], [0, 0.5])).any()  # a season's drift


def test_skill_on_a_worked_case():
    gauged = np.array([1, 2, 3, 8, 3, 2, 1, 0.0])
    doubled = skill(np.arange(1, 9), 2 * gauged, gauged)
    assert doubled == pytest.approx((11.5**0.5, 1, 1 - 11.5 / 5.25, 1 - 2**0.5, 1, 0))
    assert skill(np.arange(1, 9), np.roll(gauged, 2), gauged).peak_days == 2


def test_every_year_is_held_out_once_and_unseen_by_its_fit():
    records = simulated_records(years=6)
    folds = records.folds()
    assert sum(np.isin(records.days, days) for _, days in folds).tolist() == [1] * len(records.days)
    assert not any(np.isin(seen.days, days).any() for seen, days in folds)


def test_too_few_or_constant_gaugings_are_refused():
    records = simulated_records(years=3)
    days = records.days[records.usable].tolist()
    with pytest.raises(UserError, match="30 of 30 gauged days"):
        Records.of(records.weather, GaugeRecord(dict.fromkeys(days[:30], 1.0)), None)
    with pytest.raises(UserError, match="more than a year"):
        Records.of(records.weather, GaugeRecord(dict.fromkeys(days[:41], 1.0)), None)
    with pytest.raises(UserError, match="nothing to learn"):
        Records.of(records.weather, GaugeRecord(dict.fromkeys(days, 1.0)), None)


def test_the_grid_search_picks_the_network_that_learns(monkeypatch):
    quick = Settings(units=4, batch_size=16, learning_rate=0.02, epochs=10, stop_early=False)
    monkeypatch.setattr(paper, "NETWORK_GRID", [quick._replace(learning_rate=1e-9), quick])
    monkeypatch.setattr(paper, "SEARCH_FOLDS", 2)
    assert paper.search(simulated_records(years=3), 0, lambda: None).network == quick
