"""From weather readings to `freshet` and `flow.*` signals."""

from collections import defaultdict
from datetime import tzinfo
from typing import NamedTuple

from minewater.events import Signals
from minewater.models.flow.model import FlowModel
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS, Windows
from minewater.processors.state import StationState
from minewater.readings import Reading
from minewater.times import day_start, site_day

# A day can be corrected while it is in today's window, and its own window reaches as far again.
KEEP_DAYS = 2 * WINDOW_DAYS


class FlowJob(NamedTuple):
    signals: list[Signals]  # one a window, filled in by `estimate`
    model: FlowModel
    windows: Windows


def take_in(
    state: StationState, reading: Reading, zone: tzinfo, models: dict[str, FlowModel]
) -> list[FlowJob]:
    """Add weather to its station's record, and ask again for each day whose window changed."""
    record = state.weather = state.weather or WeatherRecord()
    if site_day(reading.time, zone) <= record.newest_day - KEEP_DAYS:
        return []
    newest_before = record.newest_day
    changed = record.add(reading, zone)
    reached = {
        day
        for first in changed
        for day in range(first, min(first + WINDOW_DAYS - 1, record.newest_day) + 1)
        if day == first or day > record.newest_day - WINDOW_DAYS
    }
    # Further back, the record no longer holds a day's whole window.
    oldest = max(newest_before - WINDOW_DAYS, 0)
    days = [day for day in sorted(reached) if day >= oldest and record.settled(day)]
    jobs = []
    if days and models:
        windows = Windows.ending(record, days)
        for station, model in models.items():
            signals = [Signals(station, day_start(day, zone), {}) for day in days]
            jobs.append(FlowJob(signals, model, windows))
    if record.newest_day > newest_before:
        record.forget(before_day=record.newest_day - KEEP_DAYS + 1)
    return jobs


def estimate(jobs: list[FlowJob]) -> None:
    by_model = defaultdict(list)
    for job in jobs:
        by_model[job.model].append(job)
    for model, batch in by_model.items():
        estimates = model.estimate(Windows.join([job.windows for job in batch]))
        every_day = (signals for job in batch for signals in job.signals)
        for signals, day in zip(every_day, estimates, strict=True):
            values = day.freshet, day.flow_m3s, day.low, day.high, day.missing_days, day.gap
            named = zip(model.signals, values, strict=True)
            signals.values = {name: float(value) for name, value in named if value is not None}
            signals.note = day.note
