"""Scores a pond's chance of a spill, with real forecast errors.

Simulated ponds are fed by a real river over five years that its flow model never saw. Each day
a pond starts from a random level, so that no skill comes from a pond that is simply full for weeks.
Usage: python -m benchmarks.pond_scores [FOLDER [RIVER ...]]. Models in the folder are used again.
"""

import sys
import tempfile
from datetime import UTC
from pathlib import Path

import numpy as np

from benchmarks.flow_forecasts import records_after, with_real_errors
from benchmarks.flow_scores import RIVERS, trained
from benchmarks.flow_trial import River
from minewater.core.gate import Gate
from minewater.core.times import DAY_S
from minewater.models.flow.day import Day
from minewater.models.flow.weather import WeatherRecord
from minewater.processors.signals.storage.pond import DAYS, Traces, look_ahead, times_ahead

PONDS = (3, 1.0), (10, 1.0), (6, 2.0)  # days of mean flow that it holds, and outflow ÷ mean flow
SEASON_DAYS = 15
BINS = 0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.01


def weeks_ahead(river, model):
    """At the end of each scored day, the traces of the next week's flow: day, trace, lead."""
    predictor, known = model.predictor(), WeatherRecord(first_day=river.weather.first_day)
    first, gauge, found = int(river.days[0]) - DAYS, river.daily, []
    known.days = {day: kept for day, kept in river.weather.days.items() if day < first}
    forecasts = with_real_errors(river.weather.series(first, int(river.days[-1]) + DAYS))
    for row, today in enumerate(range(first, river.days[-1] + 1)):
        known.days[today], known.newest_day = river.weather.days.get(today, Day()), today
        known.forecast_from = today
        known.forget(today - DAYS, 0)
        known.forget_forecasts(today + 1)
        for reading, _ in Gate(UTC).admit_all(records_after(forecasts, row, first, "met")):
            known.add_forecast(reading, UTC)
        traces = predictor.traces(known, gauge, today, DAYS)
        found.append(traces.m3s)
        gauge = gauge.with_band(today, traces.unstretched)
    return np.array(found[DAYS:], np.float32)


def chances(weeks, mean_m3s, levels):
    """By pond and day. `levels` are shares of the volume, at the end of each scored day."""
    times, found = times_ahead(0.0, 0.0), np.empty(levels.shape)
    for at, week in enumerate(weeks):
        inflows_m3 = Traces(0.0, week.tobytes()).volumes_m3(times)
        for number, (days, outflow) in enumerate(PONDS):
            full_m3, outflow_m3s = days * mean_m3s * DAY_S, outflow * mean_m3s
            pond = levels[number, at] * full_m3, (0.0, full_m3), outflow_m3s, outflow_m3s
            found[number, at] = look_ahead(times, inflows_m3, *pond).chance
    return found


def rises(flows, outflow):
    """The most that a pond gains in the week after each day, and the most after a low."""
    weeks = np.lib.stride_tricks.sliding_window_view(np.append(flows[1:], [np.nan] * 7), 7)
    gained = np.cumsum(weeks - outflow, axis=1)
    return gained.max(axis=1), (gained - np.minimum.accumulate(gained, axis=1)).max(axis=1)


def trial(river, weeks, seed=0):
    """Rows of: our chance, the calendar's, that of past years from today's level, and the truth."""
    first, last = min(river.daily.flow_m3s), int(river.days[-1])
    flows = river.daily.series(first, last)
    is_past = np.arange(first, last + 1) < river.days[0] - 7
    mean_m3s, rows = float(np.nanmean(flows[is_past])), []
    levels = np.random.default_rng(seed).uniform(0.1, 0.98, (len(PONDS), len(river.days)))
    ours = chances(weeks, mean_m3s, levels)
    for number, (days, outflow) in enumerate(PONDS):
        gain, rebound = (own / days for own in rises(flows / mean_m3s, outflow))
        for at, day in enumerate(river.days - first):
            apart = (np.arange(len(flows)) - day + SEASON_DAYS) % 365.25
            past = is_past & (apart <= 2 * SEASON_DAYS) & np.isfinite(gain)
            needed = np.where(rebound > 1, 0.0, 1 - gain)  # the level from which it spills
            calendar = ((0.98 - needed[past]) / 0.88).clip(0, 1).mean()
            spills = levels[number, at] > needed
            if np.isfinite(gain[day] + ours[number, at]):
                rows.append((ours[number, at], calendar, spills[past].mean(), spills[day]))
    return np.array(rows)


def show(name, rows):
    ours, calendar, by_level = ((rows[:, :3] - rows[:, 3:]) ** 2).mean(axis=0)
    print(f"{name}: {len(rows)} pond-days, {rows[:, 3].mean():.0%} spill. Brier {ours:.4f}:")
    print(f"  {1 - ours / calendar:.0%} better than the calendar's {calendar:.4f},")
    print(f"  {1 - ours / by_level:.0%} better than past years from today's level, {by_level:.4f}")
    for number in range(1, len(BINS)):
        if len(own := rows[np.digitize(rows[:, 0], BINS) == number]):
            print(f"  said {own[:, 0].mean():4.0%}, spilled {own[:, 3].mean():4.0%} of {len(own)}")


def main(folder, names):
    trials = []
    for name in names:
        river = River(name)
        model = trained(folder / name, river, river.train)
        trials.append(trial(river, weeks_ahead(river, model)))
        show(name, trials[-1])
    show("all", np.concatenate(trials))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), sys.argv[2:] or RIVERS)
