import json
from datetime import datetime

import pytest

from minewater.core.errors import UserError
from minewater.formats.open_meteo import records

REPLY = {
    "utc_offset_seconds": -25200,
    "hourly_units": {"temperature_2m": "°F", "snow_depth": "m"},
    "hourly": {
        "time": ["2026-03-02T11:00", "2026-03-02T12:00", "2026-03-02T13:00"],
        "temperature_2m": [32, None, 50],
        "snow_depth": [0.25, None, None],
    },
    "daily_units": {"precipitation_sum": "inch"},
    "daily": {"time": ["2026-03-01", "2026-03-02"], "precipitation_sum": [1, 0]},
}
NOON = "2026-03-02T12:00-07:00"


def test_what_is_not_over_is_a_forecast():
    found = records(REPLY, "met", datetime.fromisoformat(NOON).timestamp())
    assert [(r["time"], r["values"], r.get("forecast")) for r in found] == [
        ("2026-03-02T11:00:00-07:00", {"air_temp_c": 0, "snow_on_ground_cm": 25}, None),
        ("2026-03-02T13:00:00-07:00", {"air_temp_c": 10}, True),
        ("2026-03-01", {"precip_mm": 25.4}, None),
        ("2026-03-02", {"precip_mm": 0}, True),
    ]


def test_a_saved_reply_is_a_forecast_until_something_says_when_it_was_fetched(read):
    def forecasts(reply, **hints):
        return [r.forecast for r in read(json.dumps(reply), name="met.json", **hints).readings]

    assert forecasts(REPLY) == [True] * 4
    assert forecasts(REPLY, fetched=NOON) == [False, True, False, True]
    assert forecasts(REPLY | {"current": {"time": NOON[:16]}}) == [False, True, False, True]


def test_a_csv_download_keeps_its_offset_and_is_a_forecast_too(read):
    text = (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "49.7,-114.9,1100.0,-25200,America/Edmonton,MST\n\n"
        "time,temperature_2m (°C)\n2026-03-02T12:00,1.5\n2026-03-02T13:00,NaN\n"
    )
    (reading,) = read(text).readings
    assert reading.time == datetime.fromisoformat(NOON).timestamp()
    assert (reading.values, reading.forecast) == ({"air_temp_c": 1.5}, True)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"error": True, "reason": "Latitude must be in range"}, "Latitude must be"),
        (REPLY | {"daily": {"time": ["2026-03-01"], "precipitation_sum": []}}, "not a whole"),
    ],
)
def test_a_reply_that_is_no_use(reply, message):
    with pytest.raises(UserError, match=message):
        records(reply, "met", None)
