"""A flow model's weather and gaugings, from a file's readings."""

from collections.abc import Iterable
from datetime import UTC
from pathlib import Path

from minewater.core.errors import UserError
from minewater.core.readings import Reading
from minewater.models.flow.day import is_weather
from minewater.models.flow.gauge import GaugeRecord, is_gauging
from minewater.models.flow.weather import WeatherRecord
from minewater.site.hints import Hints


def weather_of(readings: Iterable[Reading], path: Path, hints: Hints) -> WeatherRecord:
    needs = "`temp_mean_c` (or hourly `air_temp_c`) and `precip_mm`"
    own = _of_one_station((r for r in readings if is_weather(r.values)), path, hints, needs)
    record = WeatherRecord.of(own, hints.zone or UTC)
    if not any(map(record.is_whole, record.days)):
        raise UserError(f"{path} has no whole day of weather: it needs {needs}")
    return record


def gauge_of(readings: Iterable[Reading], path: Path, hints: Hints) -> GaugeRecord:
    own = _of_one_station(filter(is_gauging, readings), path, hints, "`flow_m3s`")
    return GaugeRecord.of(own, hints.zone or UTC)


def days_of(record: WeatherRecord) -> range:
    """With those that are forecast."""
    last = max(record.newest_day, (record.forecast or record).newest_day)
    return range(record.first_day, last + 1)


def _of_one_station(
    wanted: Iterable[Reading], path: Path, hints: Hints, needs: str
) -> list[Reading]:
    if not (readings := list(wanted)):
        raise UserError(f"{path} needs {needs}: `minewater read` shows what its columns became")
    stations = sorted({reading.station for reading in readings})
    if len(stations) == 1:
        return readings
    if hints.station not in stations:
        raise UserError(f"{path} mixes {', '.join(stations[:5])}: choose one with --station")
    return [reading for reading in readings if reading.station == hints.station]
