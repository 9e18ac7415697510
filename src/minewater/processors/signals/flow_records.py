"""Adds a reading to a station's bounded record of weather or gaugings. Each function returns the
days that must be answered for again."""

from collections.abc import Iterable
from datetime import tzinfo

from minewater.core.readings import Reading
from minewater.core.times import site_day
from minewater.models.flow.estimate import AHEAD_DAYS
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.simulation import BLOCK_DAYS, GAUGE_DAYS, SPIN_UP_DAYS
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS

KEEP_READINGS_DAYS = 2 * WINDOW_DAYS  # for which a single reading can be corrected
# The days of the window are given again when they change, and each needs its block's past.
KEEP_WEATHER_DAYS = WINDOW_DAYS + BLOCK_DAYS + SPIN_UP_DAYS
KEEP_GAUGE_DAYS = WINDOW_DAYS + BLOCK_DAYS + GAUGE_DAYS
WEATHER_OVERDUE_DAYS = 2  # a day's weather often comes the morning after its gaugings
LONGEST_FORECAST_DAYS = 45


def add_observation(record: WeatherRecord, reading: Reading, zone: tzinfo) -> list[int]:
    if site_day(reading.time, zone) <= record.newest_day - KEEP_WEATHER_DAYS:
        return []
    newest, yesterday = record.newest_day, record.today()
    changed = record.add(reading, zone)
    today = record.today()
    if changed:
        record.forget_forecasts(today - KEEP_READINGS_DAYS)
    if record.newest_day > newest:
        record.forget(today - KEEP_READINGS_DAYS + 1, today - KEEP_WEATHER_DAYS)
    if newest and today > yesterday:
        changed.append(yesterday + 1)  # the days of a gap get their answers too
    return _since(changed, today)


def add_forecast(record: WeatherRecord, reading: Reading, zone: tzinfo) -> list[int]:
    times = reading.time, reading.issued or reading.received
    day, arrived = (site_day(time, zone) for time in times)
    yesterday = record.today()
    if day >= arrived:  # the forecast keeps the week ahead moving if observations stop
        record.forecast_from = max(record.forecast_from, arrived - 1)
    today = record.today()
    if record.days and not today - KEEP_READINGS_DAYS < day <= today + LONGEST_FORECAST_DAYS:
        return []
    changed = record.add_forecast(reading, zone)
    record.forget_forecasts(today - KEEP_READINGS_DAYS)
    bears = today > yesterday or any(day <= today + AHEAD_DAYS for day in changed)
    return [today] if bears and record.days else []


def add_gauging(
    gauge: GaugeRecord, record: WeatherRecord | None, reading: Reading, zone: tzinfo
) -> list[int]:
    if site_day(reading.time, zone) <= gauge.newest_day - KEEP_GAUGE_DAYS:
        return []
    newest = gauge.newest_day
    changed = gauge.add(reading, zone)
    if gauge.newest_day > newest:
        gauge.forget(gauge.newest_day - KEEP_GAUGE_DAYS)
    if not changed or not record or not record.days:
        return []
    today = record.today()
    overdue = max(changed) - today - WEATHER_OVERDUE_DAYS
    if overdue > 0:  # the gauge drives the days now, from the first that was waited for
        return list(range(today + 1 if overdue == 1 else max(changed), max(changed) + 1))
    return _since(changed, today)


def _since(changed: Iterable[int], today: int) -> list[int]:
    """The days to answer for: from the first changed one in the window, or else just today."""
    past = [day for day in changed if day <= today]
    recent = [day for day in past if day > today - WINDOW_DAYS]
    return list(range(min(recent, default=today), today + 1)) if past else []
