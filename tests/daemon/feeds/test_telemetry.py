import gzip

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS

from minewater.core.quantities import NO_DATA_MARKS
from minewater.core.readings import Reading, Rejected
from minewater.daemon.feeds.line_protocol import LineProtocolFeed
from minewater.daemon.feeds.telemetry import Interpreter
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import ZERO, Timeline, make_site, seconds
from tests.support.waiting import http, until

SITE = make_site('[stations.sump]\n[stations."a b,c=d"]')
LINES = LineProtocolFeed("lines", SITE.feeds.line_protocol, SITE)


def interpret(message, keys="", now=ZERO):
    site = make_site(f"[stations.sump]\n[feeds.line_protocol]\n{keys}")
    return Interpreter(site.feeds.line_protocol, site).inputs([{"station": "sump"} | message], now)


@pytest.mark.parametrize(
    "message",
    [
        {"time": "2026-05-31T23:59:00Z", "values": {"flow_m3s": 0.02}},
        {"ts": ZERO - 60, "Flow (L/s)": 20, "device": "A7", "Quality": "GOOD"},
        {"Timestamp": int(ZERO - 60) * 1000, "flow": 20, "unit": "L/s", "quality": 192},
        {"flow": {"value": "72", "unit": "m3/h", "time": str(int(ZERO - 60) * 10**9)}},
    ],
)
def test_each_shape_of_message_gives_the_same_reading(message):
    (reading,) = interpret(message)
    assert (reading.time, reading.values) == (ZERO - 60, {"flow_m3s": pytest.approx(0.02)})


@pytest.mark.parametrize(
    "message",
    [
        {"flow_m3s": "Err"},
        {"flow_m3s": 20, "unit": "kg"},
        {"ts": 12345, "EC": 1},
        {"EC": {"val": 1}},
    ],
)
def test_what_cannot_be_understood_is_rejected(message):
    assert [type(given) for given in interpret(message)] == [Rejected]


@pytest.mark.parametrize(
    ("quality", "kept"),
    {
        "OK (0x0)": True,
        "The operation succeeded. StatusGood (0x0)": True,
        "UncertainEngineeringUnitsExceeded": True,
        "The value is outside. StatusUncertainEngineeringUnitsExceeded (0x40940000)": True,
        "Whatever updated it has stopped. StatusUncertainLastUsableValue (0x40900000)": False,
        "StatusBadSensorFailure (0x808C0000)": False,
        "bad": False,
        0: False,
        24: False,
    }.items(),
)
def test_quality(quality, kept):
    assert [type(given) is Reading for given in interpret({"EC": 9, "quality": quality})] == [kept]
    (reading,) = interpret({"EC": 9, "quality": quality}, f'good_quality = ["{quality}"]')
    assert reading.values == {"EC": 9}


def test_a_last_good_value_with_a_bad_flag_clears_nothing_and_is_silence():
    line = Timeline(HIGH_INFLOW.replace("[stations.sump]", '[stations.sump]\nexpect_every = "1m"'))
    line.flows(0.01, 1)
    for minute in range(2, 13):
        line.apply(*interpret({"flow_m3s": 0.01, "quality": "bad"}, now=seconds(minute)))
    line.tick(13)
    assert line.standing() == {"high-inflow", "silent", "rejected"}


def test_a_logger_on_standard_time_states_its_offset():
    (reading,) = interpret({"time": "2026-05-31 16:00", "EC": 1}, 'timezone = "-07:00"')
    assert reading.time == ZERO - 3600


def test_a_unit_renames_nothing_and_a_value_may_have_a_quality_of_its_own():
    message = {"unit": "A", "IT101": 99, "junk": 1, "x": 0, "x_quality": "Bad"}
    rejected, reading = interpret(message, 'columns = {IT101 = "pump_amps", junk = "ignore"}')
    assert (reading.values, rejected.quantities) == ({"pump_amps": 99}, ("x",))


def test_lines_are_read_one_by_one():
    body = (
        b"# a comment\r\n\r\n"
        b'sonde,station=sump,host=x EC=910i,Cl="<0.5",pump=t,DataType="Double" 1780271940\r\n'
        b"no fields here\n"
        b"flow,station=sump,unit=L/s value=20 1780271940\n"
        b"sump,quality=bad EC=1\n"
        b"sump EC=2 1780\n"
        b"sump EC=3"
    )
    intake = LINES.take(body, "s", ZERO)
    assert [getattr(given, "values", None) or given.cause for given in intake.inputs] == [
        {"EC": 910, "Cl": "<0.5", "pump": 1},
        "format",
        {"flow_m3s": pytest.approx(0.02)},
        "value",
        "time",
        {"EC": 3},
    ]
    assert (intake.status, intake.inputs[0].time, intake.inputs[-1].time) == (400, ZERO - 60, ZERO)


@given(st.text(' ,="xy界', min_size=1), st.floats(0, 1e9), st.text(max_size=9))
def test_what_influxdb_s_own_client_writes_is_read_back(name, value, label):
    assume(value not in NO_DATA_MARKS)
    point = Point("m m").tag("station", "a b,c=d").field(f"q{name}q", value).time(int(ZERO) * 10**9)
    line = point.field("label", f"a{label}z").to_line_protocol()
    (reading,) = LINES.take(line.encode(), "ns", ZERO).inputs
    assert (reading.station, reading.time) == ("a b,c=d", ZERO)
    assert list(reading.values.values()) == [value]


KEYS = st.sampled_from(["time", "ts", "values", "value", "station", "quality", "unit", "EC", "x"])
LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9) | st.just("sump")
)
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@settings(max_examples=80)
@given(st.dictionaries(KEYS, JSON), st.text('sumpEC19e-i=,"\\ \n#.'))
def test_anything_gives_readings_or_reasons(message, text):
    for given_input in interpret(message) + LINES.take(text.encode(), "ns", ZERO).inputs:
        assert given_input.reason if isinstance(given_input, Rejected) else given_input.values


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_influxdb_s_clients_can_write_with_the_feed_token(runtime, request, daemon):
    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    tokens = {"FEED": "f" * 20, "VIEW": "v" * 20}
    keys = 'feed_token_env = "FEED"\nview_token_env = "VIEW"'
    running = daemon(HIGH_INFLOW + kafka, env=tokens, http_keys=keys)
    with InfluxDBClient(running.url, tokens["FEED"], org="any", enable_gzip=True) as client:
        client.write_api(SYNCHRONOUS).write("any", record="plc,station=sump flow_m3s=0.07")
    view = {"Authorization": f"Bearer {tokens['VIEW']}"}
    assert until(lambda: http(f"{running.url}/api/alarms", None, view)[1], 90)[0]["value"] == 0.07

    url, feed = f"{running.url}/write?db=x", {"Authorization": f"Token {tokens['FEED']}"}
    assert http(url, b"sump EC=1", view)[0] == 401
    status, answer = http(url, b"sump EC=1\nnowhere EC=2", feed)
    assert status == 400 and "partial write: unknown station 'nowhere'" in answer["error"]
    assert http(url, gzip.compress(b"\n" * 2**25), feed | {"Content-Encoding": "gzip"})[0] == 413


@pytest.mark.parametrize(
    "message",
    [
        {"pH": 7, "data": {"EC": 9100}},
        {"pH": 7, "EC": {"val": 9100}},
        {"values": {"pH": 7, "EC": 910}, "EC_quality": "bad"},
        {"pH": 7, "EC": 910, "ec_quality": "bad"},
        {"pH": 7, "EC": {"value": 910, "quality": "suspect"}},
    ],
)
def test_a_value_that_is_hidden_or_flagged_is_rejected_beside_a_good_one(message):
    inputs = interpret(message | {"gateway": {"id": 7}}, 'bad_flags = ["suspect"]')
    assert [given.values for given in inputs if type(given) is Reading] == [{"pH": 7}]
    assert sum(type(given) is Rejected for given in inputs) == 1


def test_a_feed_s_station_names_and_date_order_are_those_of_a_file():
    keys = 'station_names = {"Sump 3" = "sump"}\ndate_order = "dmy"'
    (reading,) = interpret({"station": "SUMP 3", "time": "01/06/2026 00:00", "EC": 1}, keys)
    assert (reading.station, reading.time) == ("sump", ZERO)


def test_lines_give_selenium_as_one_series_with_its_fractions_and_other_units_as_stated():
    body = (
        b"Selenium,station=sump,unit=ug/L value=72\n"
        b"sump Selenium\\ (mg/L)=0.072\n"
        b"sump,Se_unit=ug/L Se=72,pH=7\n"
        b"Se,station=sump,unit=ug/L,fraction=dissolved value=41\n"
        b"sump Foo\\ (ug/L)=5\n"
        b"sump flow_m3s=-999999"
    )
    intake = LINES.take(body, "s", ZERO)
    assert [(given.values, given.units) for given in intake.inputs] == [
        ({"Se": 0.072}, None),
        ({"Se": 0.072}, None),
        ({"Se": 0.072, "pH": 7}, None),
        ({"Se_dissolved": 0.041}, None),
        ({"Foo": 5}, {"Foo": "µg/L"}),
    ]
    assert intake.status == 204


def test_a_line_s_fields_and_tags_may_hold_its_time_and_quality():
    body = b'sump EC=1,date_time="2026-05-31T23:00:00Z" 1780272000\nsump,q=0 EC=1\nsump EC=1,q=f'
    reading, *rejected = LINES.take(body, "s", ZERO).inputs
    assert (reading.time, reading.values) == (ZERO - 3600, {"EC": 1})
    assert [given.quantities for given in rejected] == [("EC",), ("EC",)]
