import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.gate import Gate, decode_json
from minewater.core.times import parse_zone

NOW = datetime(2026, 6, 1, 20, tzinfo=UTC).timestamp()
SHANGHAI = ZoneInfo("Asia/Shanghai")


def admit(zone=UTC, **changes):
    record = {"station": "sump", "time": "2026-06-01T06:00:00Z", "values": {"Ca": 1}} | changes
    return Gate(zone, {"sump"}, NOW).admit(record)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("Cl", -1, "Cl is -1, but cannot be negative"),
        ("Cl", float("nan"), "not a finite number"),
        ("Cl", "inf", "not a finite number"),
        ("Cl", 10**400, "not a number"),
        ("Cl", True, "not a number"),
        ("Cl", [1], "not a number"),
        ("pH", 71, "outside -4 to 14.5"),
        ("level_m", -9999, "mark for no data"),
        ("freshet", 0, "reserved"),
        ("a\nb", 1, "not a usable name"),
    ],
)
def test_a_bad_value_costs_only_itself(name, value, reason):
    reading, rejected = admit(values={"Ca": 80, name: value, "Mg": None})
    assert reading.values == {"Ca": 80}
    assert reason in rejected.reason


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"station": "smup"}, "station"),
        ({"time": "yesterday"}, "time"),
        ({"time": 1780000000}, "time"),
        ({"time": "0001-01-01"}, "time"),
        ({"time": "2026-06-02"}, "future"),
        ({"values": {}}, "value"),
        ({"values": [1]}, "format"),
        ({"forecast": "no"}, "format"),
        ({"values": {str(n): 1 for n in range(257)}}, "size"),
    ],
)
def test_a_bad_reading_is_rejected(changes, cause):
    reading, rejected = admit(**changes)
    assert (reading, rejected.cause) == (None, cause)


def test_bounds_stay_bounds_and_names_take_their_standard_case():
    reading, _ = admit(values={"CL": "< 0.50", "ec": ">2000", "Radon": "7"})
    assert reading.values == {"Cl": "<0.5", "EC": ">2000", "Radon": 7}


def test_today_at_the_site_and_forecasts_are_not_the_future():
    assert admit(SHANGHAI, time="2026-06-02")[0].to_json(SHANGHAI)["time"] == "2026-06-02"
    assert admit(time="2026-06-08", forecast=True)[0].forecast


def test_a_time_with_no_offset_is_site_time():
    assert admit(SHANGHAI, time="2026-06-02T04:00")[0].time == NOW


def test_the_repeated_hour_loses_and_doubles_nothing():
    zone, clocks = (
        ZoneInfo("America/Denver"),
        ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"],
    )
    records = [{"station": "s", "time": f"2026-11-01T{c}", "values": {"x": 1}} for c in clocks]
    start = datetime(2026, 11, 1, 6, 30, tzinfo=UTC).timestamp()
    expected = [start + 1800 * number for number in range(6)]
    upload = Gate(zone)
    assert [upload.admit(record)[0].time for record in records] == expected
    live = zip(records, expected, strict=True)
    assert [Gate(zone, None, now + 2).admit(record)[0].time for record, now in live] == expected


def test_deep_nesting_is_an_ordinary_error():
    with pytest.raises(ValueError, match="nested too deeply"):
        decode_json("[" * 100_000)


text = st.text(st.characters(), max_size=8)
anything = st.recursive(st.none() | st.floats() | st.integers() | text, st.lists, max_leaves=3)


@settings(max_examples=500)
@given(
    st.just("sump") | anything,
    st.datetimes().map(datetime.isoformat) | anything,
    st.dictionaries(st.just("Ca") | text, anything) | anything,
)
def test_any_record_is_kept_or_rejected_and_can_be_stored(station, time, values):
    parts = [part for part in admit(SHANGHAI, station=station, time=time, values=values) if part]
    assert parts
    assert all(msgspec.json.encode(part.to_json(SHANGHAI)) for part in parts)


@pytest.mark.parametrize("utc_hour", [7, 8])
def test_an_hourly_upload_lands_in_its_own_pass_of_the_repeated_hour(utc_hour):
    start = datetime(2026, 11, 1, utc_hour, tzinfo=UTC).timestamp()
    records = [
        {"station": "s", "time": f"2026-11-01T01:{n}0", "values": {"x": 1}} for n in range(6)
    ]
    admitted = Gate(ZoneInfo("America/Denver"), None, start + 3630).admit_all(records)
    assert [reading.time for reading, _ in admitted] == [start + 600 * n for n in range(6)]


@pytest.mark.parametrize("details", [{"units": {"x": "g\ud800"}}, {"sample_id": 7}])
def test_malformed_details_cost_only_their_reading(details):
    record = {"station": "s", "time": "2026-01-01", "values": {"x": 1}} | details
    kept, rejection = Gate(UTC).admit(record)
    assert kept is None and b"format" in msgspec.json.encode(rejection)


STAMPS = [
    "2026-05-01T06:00:00Z",
    "2026-05-01",
    "2026-05-01T06:00",
    "2025-10-26T02:30",
    "2030-01-01",
]
PLAIN_ENOUGH = st.fixed_dictionaries(
    {
        "station": st.sampled_from(["sump"] * 9 + ["elsewhere"]),
        "time": st.sampled_from(STAMPS[:3] * 9 + [*STAMPS, "soon"]),
        "values": st.dictionaries(
            st.sampled_from(["EC", "pH", "level_m", "own tag"] * 9 + ["Sulfate", "change", ""]),
            st.sampled_from([0, 7, 6.5] * 9 + [-1, -9999, 1e300, 15, "<1", None, True]),
            max_size=3,
        ),
    }
)


@settings(max_examples=300)
@given(st.lists(PLAIN_ENOUGH, max_size=3), st.booleans())
def test_a_whole_post_at_once_is_taken_just_as_record_by_record(records, history):
    gate = Gate(parse_zone("Europe/Berlin"), {"sump"}, 1.8e9, history)
    batch = gate.admit_plain(json.dumps(records).encode())
    assert batch is None or [(one, None) for one in batch] == list(gate.admit_all(records))


def test_an_ordinary_post_is_taken_at_once():
    records = [{"station": "sump", "time": stamp, "values": {"EC": 900}} for stamp in STAMPS[:3]]
    assert (
        len(Gate(parse_zone("UTC"), {"sump"}, 1.8e9).admit_plain(json.dumps(records).encode())) == 3
    )
