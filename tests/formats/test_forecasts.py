"""A forecast's time of issue and its ensemble, by each way in."""

import json
from datetime import UTC

import pytest

import minewater
from minewater.core.batch import batch_of
from minewater.core.gate import Gate
from minewater.core.packing import decode, encode
from minewater.daemon.feeds.telemetry import Interpreter
from minewater.formats.by_time import ByTime
from tests.support.timeline import ZERO, make_site

PLAIN = {
    "station": "met",
    "time": "2026-06-03",
    "values": {"temp_mean_c": 4.0, "precip_mm": 2.0},
    "forecast": True,
}
WHOLE = PLAIN | {
    "issued": "2026-05-31T18:00:00+00:00",
    "ensemble": {"temp_mean_c": [3.0, 5.5], "precip_mm": [0.0, 9.0]},
}


def admit(record):
    return Gate(UTC, {"met"}, ZERO).admit(record)


def test_both_come_through_the_gate_a_batch_and_mqtt():
    reading, _ = admit(WHOLE)
    assert (reading.issued, reading.ensemble) == (ZERO - 6 * 3600, WHOLE["ensemble"])
    assert admit(reading.to_json(UTC)) == (reading, None)
    assert list(decode(encode(batch_of([reading])))) == [reading]
    site = make_site("[stations.met]\n[feeds.line_protocol]")
    assert Interpreter(site.feeds.line_protocol, site).inputs([WHOLE], ZERO) == [reading]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"issued": 5}, '"issued" must be a time'),
        ({"issued": "yesterday"}, '"issued": '),
        ({"issued": "2026-06-02"}, "in the future"),
        ({"ensemble": [1, 2]}, "lists of 2 to 200"),
        ({"ensemble": {"wind": [1, 2]}}, "takes temp_mean_c and precip_mm"),
        ({"ensemble": {"precip_mm": [1] * 201}}, "lists of 2 to 200"),
        ({"ensemble": {"precip_mm": [1, -9999]}}, '"ensemble": '),
        ({"ensemble": {"precip_mm": [1, 2]}, "time": "2026-06-03T10:00"}, "for a whole day"),
        ({"ensemble": {"precip_mm": [1, 2]}, "values": {"temp_mean_c": 1}}, "needs it too"),
    ],
)
def test_a_bad_one_is_refused_with_its_cause(change, reason):
    reading, rejected = admit(PLAIN | change)
    assert reading is None and reason in rejected.reason


def test_a_lab_results_date_of_issue_is_not_a_forecasts():
    reading, _ = admit({"station": "met", "time": "2026-05-01", "values": {"Ca": 1}, "issued": "?"})
    assert reading.issued is None


def test_a_table_may_hold_several_issues_for_a_day_and_they_sort_by_issue(read):
    text = (
        "station,date,forecast,issued,temp_mean_c,precip_mm\n"
        "met,2026-03-02,,,1,0\n"
        "met,2026-03-05,true,2026-03-01T06:00,2,10\n"
        "met,2026-03-05,true,2026-03-03T06:00,3,20\n"
        "met,2026-03-04,,,4,0\n"
    )
    with ByTime() as readings:
        readings.add(batch_of(read(text).readings))
        assert [r.values["temp_mean_c"] for batch in readings for r in batch] == [2, 1, 3, 4]


def test_open_meteos_members_become_the_ensemble_of_its_forecast_days(read):
    daily = {
        "time": ["2026-03-01", "2026-03-02"],
        "temperature_2m_mean": [32, 50],
        "temperature_2m_mean_member01": [33, 41],
        "temperature_2m_min_member01": [20, 21],
        "precipitation_sum": [0, 1],
        "precipitation_sum_member01": [0, -0.01],
        "precipitation_sum_member02": [0, None],
    }
    units = {"temperature_2m_mean": "°F", "precipitation_sum": "inch"}
    reply = json.dumps({"utc_offset_seconds": 0, "daily_units": units, "daily": daily})
    past, ahead = read(reply, name="met.json", fetched="2026-03-02T12:00Z").readings
    assert (past.values, past.ensemble) == ({"temp_mean_c": 0, "precip_mm": 0}, None)
    assert ahead.ensemble == {"temp_mean_c": [10, 5], "precip_mm": [25.4, 0]}


def test_a_table_from_python_keeps_the_time_of_issue(tmp_path):
    lines = [PLAIN | {"forecast": False, "time": "2026-05-30"}, PLAIN | {"issued": WHOLE["issued"]}]
    (path := tmp_path / "met.json").write_text(json.dumps(lines))
    table = minewater.read(minewater.read(path))
    assert [time and time.isoformat() for time in table["issued"].to_pylist()] == [
        None,
        WHOLE["issued"],
    ]
