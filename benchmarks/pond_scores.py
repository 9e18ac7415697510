"""Scores a pond's chance of a spill, through the engine, with real forecast errors.

Simulated ponds are fed by a real river over five years that its flow model never saw. Each day
a pond starts from a random level, so that no skill comes from a pond that is simply full for weeks.
Usage: python -m benchmarks.pond_scores [FOLDER [RIVER ...]]. Models in the folder are used again.
"""

import sys
import tempfile
from datetime import UTC, date
from pathlib import Path

import numpy as np

from benchmarks.flow_forecasts import records_after, with_real_errors
from benchmarks.flow_scores import RIVERS, trained
from benchmarks.flow_trial import River
from minewater.core.events import Signals
from minewater.core.gate import Gate
from minewater.core.times import DAY_S, day_start, format_time, site_day
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import parse_site

PONDS = (3, 1.0), (10, 1.0), (6, 2.0)  # days of mean flow that it holds, and outflow ÷ mean flow
SPIN_UP_DAYS, SEASON_DAYS = 500, 15
BINS = 0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.01


def chances(river, model, mean_m3s, levels):
    """By pond and day. `levels` are shares of the volume, at the end of each scored day."""
    stations = {"met": {}, "river": {"flow_model": str(model), "weather": "met"}}
    for number, (days, outflow) in enumerate(PONDS):
        storage = {"curve": [[0, 0], [1, days * mean_m3s * DAY_S]], "spill_level_m": 1}
        storage |= {"pumps": {"release": f"{outflow * mean_m3s} m3/s"}, "inflow_from": ["river"]}
        stations[str(number)] = {"storage": storage}
    site = parse_site({"site": {"name": "Test"}, "stations": stations}, Path())
    engine, states, found = Engine(site, Catalog.load(site)), {}, np.full(levels.shape, np.nan)
    first, last = int(river.days[0]) - SPIN_UP_DAYS, int(river.days[-1])
    weather, flows = river.weather.series(first, last), river.daily.series(first, last)
    forecasts = with_real_errors(weather)
    for row, day in enumerate(range(first, last)):
        stamp, now, at = str(date.fromordinal(day)), day_start(day + 1, UTC), row - SPIN_UP_DAYS
        known = {"met": dict(zip(("temp_mean_c", "precip_mm"), weather[row].tolist(), strict=True))}
        known["river"] = {"flow_m3s": float(flows[row])}
        records = [
            {"station": name, "time": stamp, "values": values}
            for name, values in known.items()
            if np.isfinite([*values.values()]).all()
        ]
        records += records_after(forecasts, row, first, "met") if at >= -7 else []
        records += [
            {
                "station": str(n),
                "time": format_time(now, UTC),
                "values": {"level_m": float(own[at])},
            }
            for n, own in enumerate(levels if at >= 0 else ())
        ]
        outcome = engine.apply(states, [r for r, _ in Gate(UTC, None, now).admit_all(records) if r])
        states |= outcome.states
        for event in outcome.events:
            if isinstance(event, Signals) and "storage.spill_probability" in event.values:
                if site_day(event.time, UTC) == day + 1:
                    found[int(event.station), at] = event.values["storage.spill_probability"]
    return found


def rises(flows, outflow):
    """The most that a pond gains in the week after each day, and the most after a low."""
    weeks = np.lib.stride_tricks.sliding_window_view(np.append(flows[1:], [np.nan] * 7), 7)
    gained = np.cumsum(weeks - outflow, axis=1)
    return gained.max(axis=1), (gained - np.minimum.accumulate(gained, axis=1)).max(axis=1)


def trial(river, model, seed=0):
    """Rows of: our chance, the calendar's, that of past years from today's level, and the truth."""
    first, last = min(river.daily.flow_m3s), int(river.days[-1])
    flows = river.daily.series(first, last)
    is_past = np.arange(first, last + 1) < river.days[0] - 7
    mean_m3s, rows = float(np.nanmean(flows[is_past])), []
    levels = np.random.default_rng(seed).uniform(0.1, 0.98, (len(PONDS), len(river.days)))
    ours = chances(river, model, mean_m3s, levels)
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
        trained(folder / name, river, river.train)
        trials.append(trial(river, folder / name))
        show(name, trials[-1])
    show("all", np.concatenate(trials))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), sys.argv[2:] or RIVERS)
