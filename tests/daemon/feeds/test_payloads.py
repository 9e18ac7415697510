"""What an MQTT feed makes of one message, with no broker."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.readings import Reading, Rejected
from tests.support.daemon import HIGH_INFLOW
from tests.support.payloads import ISO, T, kept, lost, mqtt_feed, read
from tests.support.timeline import ZERO, Timeline, seconds

TIME_KEYS = """date_time received_at t T DateTime timeStamp measuredAt sample_time epoch unix_ms
_time SourceTimestamp time_utc created date last_updated 采集时间"""


@pytest.mark.parametrize("stamp", [ISO, T, int(T) * 1000, str(int(T))])
@pytest.mark.parametrize("key", TIME_KEYS.split())
def test_a_time_is_found_under_any_likely_key(key, stamp):
    assert kept({"EC": 910, key: stamp}) == [("sump", T, {"EC": 910})]


@pytest.mark.parametrize(
    "times",
    [
        {"date": "2026-05-31", "time": "22:00:00"},
        {"date": "2026-05-31", "ts": T},
        {"time": ISO, "ts": T + 0.4},
        {"time": 86400, "timestamp": T},
        {"ts": T, "received_at": ZERO},
        {"timestamp": ZERO, "measured_at": ISO},
        {"meta": {"ts": T}},
        {"ts": T, "last_cleaned": "2026-01-01T00:00:00Z"},
        {"time": "2026/05/31 22:00"},
    ],
)
def test_of_several_times_the_measurement_s_is_taken(times):
    assert kept({"EC": 910} | times) == [("sump", T, {"EC": 910})]


@pytest.mark.parametrize(
    ("times", "setting"),
    [
        ({"time": ISO, "ts": ZERO}, "time_path"),
        ({"zeit": ISO}, "time_path"),
        ({"zeit": T}, "time_path"),
        ({"sent": "01/06/2026 00:00"}, "date_order"),
        ({"heure": "Sun, 31 May 2026 22:00:00 GMT"}, "time_path"),
        ({"last_alarm": {"time": ISO}}, "time_path"),
        ({"gateways": [{"time": ISO}]}, "time_path"),
        ({"year": 2026, "month": 5, "day": 31}, "time_path"),
    ],
)
def test_an_unclear_time_gets_a_question(times, setting):
    rejected = lost({"EC": 910} | times)
    assert (rejected.cause, rejected.station) == ("time", "sump")
    assert "EC" in rejected.quantities and f"`{setting}`" in rejected.reason


def test_only_a_message_with_no_time_is_stamped_on_arrival():
    message = {"EC": 910, "t": 12.5, "calibrated": ISO, "zeit": ISO, "total": 1.2e9}
    (reading,) = read(message, 'columns = {zeit = "ignore"}', retained=True)
    assert (reading.time, reading.undated) == (ZERO, True)
    assert reading.values == {"EC": 910, "t": 12.5, "total": 1.2e9}
    (reading,) = read({"EC": 910, "date_time": ISO}, retained=True)
    assert (reading.retained, reading.undated) == (True, False)


def test_labels_under_the_message_s_own_time_are_no_empty_reading():
    message = {"ts": ZERO, "device": "A7", "EC": {"value": 910, "ts": T}}
    assert kept(message) == [("sump", T, {"EC": 910})]


def test_a_key_that_says_utc_is_not_in_the_feed_s_zone():
    message = {"EC": 910, "time_utc": "2026-05-31 22:00"}
    assert kept(message, 'timezone = "+08:00"') == [("sump", T, {"EC": 910})]


def test_a_value_with_no_time_is_as_new_as_the_newest_beside_it():
    message = {"EC": {"value": 9, "ts": T - 60}, "pH": {"v": 7, "t": T}, "volts": 3}
    assert kept(message) == [("sump", T - 60, {"EC": 9}), ("sump", T, {"pH": 7, "volts": 3})]


@pytest.mark.parametrize(
    "message",
    [
        *({"EC": 910, "t": T, "q": code} for code in (False, 0, 24, "0", "BAD")),
        *({"EC": 910, key: False} for key in ("Q", "qual", "valid", "EC_q", "qualityCode")),
        {"EC": 910, "status": "BadSensorFailure", "device": "A7"},
        {"EC": 910, "quality": "good", "q": False},
        {"EC": {"v": 910, "Q": 0}},
    ],
)
def test_a_short_key_holds_a_quality_too(message):
    rejected = lost(message)
    assert rejected.quantities == ("EC",) and "quality" in rejected.reason


@pytest.mark.parametrize(
    ("message", "keys", "values"),
    [
        ({"EC": 910, "q": True, "status": "pump fault"}, "", {"EC": 910}),
        ({"EC": 910, "q": 192}, "", {"EC": 910}),
        ({"q": 20, "unit": "L/s"}, "", {"flow_m3s": 0.02}),
        ({"q": 20, "EC": 910}, 'units = {q = "L/s"}', {"flow_m3s": 0.02, "EC": 910}),
        ({"id": "A7", "v": 3.6, "EC": 910}, "", {"v": 3.6, "EC": 910}),
    ],
)
def test_a_short_key_may_be_a_value(message, keys, values):
    assert kept(message, keys) == [("sump", ZERO, values)]


@pytest.mark.parametrize(
    ("message", "keys"),
    [
        ({"Se": 0.072}, ""),
        ({"Selenium (µg/L)": 72}, ""),
        ({"Selenium": 72, "unit": "ug/L"}, ""),
        ({"Selenium": 0.072, "unit": "mg/L"}, ""),
        ({"Se": {"value": "72", "uom": "ppb"}}, ""),
        ({"Se": 72, "Se_unit": "ug/L"}, ""),
        ({"values": {"Selenium": 72}, "units": {"Selenium": "ug/L"}}, ""),
        ({"parameter": "Selenium", "value": 72, "unit": "ug/L"}, ""),
        ({"Selenium": 72}, 'units = {Se = "ug/L"}'),
        ({"Se (ug/L)": 72, "unit": "µg/L"}, 'units = {Se = "ug/L"}'),
        ({"Se (mg/L)": 72}, 'units = {"Se (mg/L)" = "ug/L"}'),
        ({"AT1": 72}, 'columns = {AT1 = "Se"}\nunits = {AT1 = "ug/L"}'),
        ({"AT1": 72}, 'columns = {AT1 = "Selenium (ug/L)"}'),
    ],
)
def test_selenium_is_one_series_and_is_converted_once(message, keys):
    (reading,) = read(message, keys)
    assert (reading.values, reading.units) == ({"Se": 0.072}, None)


@pytest.mark.parametrize(
    "message",
    [
        {"Total Selenium (ug/L)": 72, "Se_dissolved": 0.041},
        [
            {"name": "Se", "fraction": "Total", "value": 72, "unit": "ug/L"},
            {"name": "Se", "fraction": "D", "value": 41, "unit": "ug/L"},
        ],
        {"values": [{"id": "Tot. Se", "v": 0.072}, {"id": "Diss. Se", "v": 0.041}]},
    ],
)
def test_both_fractions_are_kept(message):
    assert kept(message) == [("sump", ZERO, {"Se_total": 0.072, "Se_dissolved": 0.041})]


@pytest.mark.parametrize(
    ("message", "keys"),
    [
        ({"Foo": 5, "unit": "ug/L"}, ""),
        ({"Foo": 5}, 'units = {Foo = "ug/L"}'),
        ({"Foo (ug/L)": 5}, ""),
        ({"Foo (ug/L)": 5, "unit": "ug/L"}, ""),
        ({"Foo (mg/L)": 5}, 'units = {"Foo (mg/L)" = "ug/L"}'),
        ({"X (ug/L)": 5}, 'columns = {"X (ug/L)" = "Foo"}'),
    ],
)
def test_a_quantity_outside_the_registry_keeps_its_stated_unit(message, keys):
    (reading,) = read(message, keys)
    assert (reading.values, reading.units) == ({"Foo": 5}, {"Foo": "µg/L"})


@pytest.mark.parametrize(
    ("message", "keys", "quantity", "words"),
    [
        ({"FT101": 191}, 'columns = {FT101 = "flow_m3s"}', "flow_m3s", "`units`"),
        ({"FT101": 1, "q": False}, 'columns = {FT101 = "flow_m3s"}', "flow_m3s", "quality"),
        ({"Selenium": 72, "unit": "ppt"}, "", "Se", "`units`"),
        ({"Selenium (ug/L)": 72, "unit": "mg/L"}, "", "Se", "both in"),
        ({"Foo (ug/L)": 72, "unit": "mg/L"}, "", "Foo", "both in"),
        ({"Foo (ug/L)": 72, "Foo (mg/L)": 72}, "", "Foo", "given twice"),
        ({"Se": 0.072, "unit": "mg/L"}, 'units = {Se = "ug/L"}', "Se", "says otherwise"),
        ({"Selenium (mg/L)": 0.072}, 'units = {Se = "ug/L"}', "Se", "says otherwise"),
        ({"Se": 0.072, "fraction": "particulate"}, "", "Se", "total or dissolved"),
        ({"flow": 20, "unit": "l/sek"}, "", "flow_m3s", "`units`"),
    ],
)
def test_a_value_of_uncertain_unit_is_rejected_under_our_name(message, keys, quantity, words):
    rejected = lost(message, keys)
    assert quantity in rejected.quantities and words in rejected.reason


def test_a_named_key_with_no_unit_raises_rejected_beside_a_good_value():
    line, feed = Timeline(HIGH_INFLOW), mqtt_feed('columns = {FT101 = "flow_m3s"}')
    for minute in range(3):
        line.apply(*feed.read("water/sump", b'{"FT101": 191, "EC": 910}', seconds(minute)))
        line.tick(minute + 0.5)
    assert line.standing() == {"rejected"} and "flow_m3s was rejected" in line.message("rejected")


@pytest.mark.parametrize(
    "mark", [-999999, "-999999", -999.9000244140625, -888, "-888.0", "err", None, float("nan")]
)
def test_a_mark_for_no_data_is_no_value_and_no_fault(mark):
    keys = 'no_data = [-888, "ERR"]\nunits = {flow_m3s = "L/s"}'
    assert read({"ts": T, "flow_m3s": mark, "device": "A7"}, keys) == []
    assert read(mark, keys, "plc/sump/flow_m3s") == []
    assert kept({"flow_m3s": mark, "EC": 910}, keys) == [("sump", ZERO, {"EC": 910})]


def test_marks_clear_nothing_and_are_silence():
    line = Timeline(HIGH_INFLOW.replace("[stations.sump]", '[stations.sump]\nexpect_every = "1m"'))
    line.flows(0.01, 1)
    feed = mqtt_feed('no_data = ["ERR"]')
    for minute in range(2, 16):
        line.apply(
            *feed.read("plc/sump/flow_m3s", (b"ERR", b"-999999")[minute % 2], seconds(minute))
        )
    line.tick(16)
    assert line.standing() == {"high-inflow", "silent"}


def test_a_lab_s_sample_id_and_reported_result_are_passed_on():
    reported = {"Se": {"result": "72", "unit": "ug/L"}}
    (reading,) = read({"values": {"Se": 0.072}, "sample_id": "L1", "reported": reported})
    assert (reading.sample_id, reading.reported["Se"].result) == ("L1", "72")


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b'{"EC":' * 500 + b"1" + b"}" * 500, "nested over"),
        (b"[" * 10**5, "nested too deeply"),
        (b'{"Foo": 1, "unit": "g\\ud800"}', "Unicode"),
        (b"[" + b"{}," * 100_000 + b"{}]", "split it"),
        ({f"x{n}": 1 for n in range(300)}, "over 256"),
        ({"x" * 10**5: 1}, "not a usable name"),
        ({"Foo": 1, "unit": "x" * 10**5}, "length <= 200"),
        ({"EC": 10**400}, "too large"),
        ({"EC": 1, "ts": 10**400}, "not ISO 8601"),
        ({"status": "online"}, "no values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_short_rejection(payload, words):
    rejected = lost(payload)
    assert words in rejected.reason and len(rejected.reason) < 300


def test_a_long_array_of_stray_numbers_does_not_flood_the_journal():
    reading, *rejected = read([1] * 50_000 + [{"EC": 910}])
    assert (reading.values, len(rejected)) == ({"EC": 910}, 20)


WORDS = """t ts date q v id name value values unit units fraction station forecast EC EC_unit Foo
meta end_device_ids deviceInfo deviceName object reported"""
KEYS = st.sampled_from(WORDS.split())
LEAVES = st.one_of(
    st.sampled_from([None, True, False, T, ISO, "10:00", "2026-05-31", "A.B.EC", "ug/L", "{"]),
    st.integers(),
    st.floats(),
    st.text(max_size=9),
)
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))
FEEDS = [
    mqtt_feed(),
    mqtt_feed('records_path = "values || @"\ntime_path = "max([t, ts])"\nvalues_path = "object"'),
]


@settings(max_examples=150)
@given(st.dictionaries(KEYS, JSON), st.sampled_from(["water/sump", "plc/sump/EC", "any/x"]))
def test_any_payload_gives_readings_or_reasons_that_can_be_stored(document, topic):
    for feed in FEEDS:
        inputs = feed.read(topic, json.dumps(document).encode(), ZERO)
        assert (
            msgspec.json.decode(msgspec.json.encode(inputs), type=list[Reading | Rejected])
            == inputs
        )
        assert all(one.cause != "internal" for one in inputs if isinstance(one, Rejected))


@pytest.mark.parametrize(
    "key", ["unit_of_measurement", "unitOfMeasure", "engineeringUnits", "eu", "ECUnit", "单位", "x"]
)
def test_a_unit_is_found_under_any_key(key):
    assert kept({"ts": T, "EC": 1.9, key: "mS/cm"}) == [("sump", T, {"EC": 1900})]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ({"Se_fraction": "dissolved"}, {"Se_dissolved": 0.04}),
        ({"filtered": True}, {"Se_dissolved": 0.04}),
        ({"basis": "Total"}, {"Se_total": 0.04}),
        ({"qualifier": "<"}, {"Se": "<0.04"}),
        ({"sign": ">", "battery": 3}, {"Se": ">0.04", "battery": 3}),
        ({"Se_qualifier": "U", "pH": 7}, {"Se": "<0.04", "pH": 7}),
    ],
)
def test_a_fraction_or_a_bound_beside_a_value_is_used(labels, values):
    assert kept({"ts": T, "Se": 0.04} | labels) == [("sump", T, values)]


def test_one_bound_beside_several_values_is_not_guessed():
    assert "Se_qualifier" in lost({"Se": 0.04, "Zn": 1, "qualifier": "<"}).reason
