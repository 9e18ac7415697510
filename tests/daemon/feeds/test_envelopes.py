"""Nested payloads: those of known products, and any other through a feed's paths."""

import json

import pytest

from minewater.core.errors import UserError
from minewater.core.readings import Rejected
from tests.support.payloads import (
    ISO,
    T,
    chirpstack,
    kept,
    kepware,
    lost,
    mqtt_feed,
    read,
    things_stack,
)
from tests.support.timeline import ZERO

RADIO = {"fCnt": 7, "fPort": 2, "dr": 5, "rxInfo": [{"rssi": -80, "snr": 9.5}]}
CHIRPSTACK_3 = {"applicationID": "1", "devEUI": "Cgs=", "deviceName": "weir"}
UPLINKS = [
    kepware({"Plc.Weir.EC": 910, "Plc.Weir.Mode": "auto", "Plc.Weir._System._Error": False}),
    [{"tagname": "Plc.Weir.Sonde.EC", "timestamp": T * 1000, "value": 910}],
    things_stack(uplink_message={"f_cnt": 7, "decoded_payload": {"EC": 910}}),
    things_stack(ZERO, uplink_message={"decoded_payload": {"EC": 910, "timestamp": T}}),
    chirpstack(**RADIO, object={"EC": 910, "rssi": -80}),
    CHIRPSTACK_3 | RADIO | {"publishedAt": ISO, "objectJSON": '{"EC": 910}'},
    CHIRPSTACK_3 | {"rxInfo": [{}, {"time": ISO}], "object": {"EC": 910}},
]


@pytest.mark.parametrize("uplink", UPLINKS)
@pytest.mark.parametrize(
    ("keys", "topic", "station"),
    [
        ("", "any/x", "weir"),
        ('station_names = {weir = "sump"}', "any/x", "sump"),
        ('station = "sump"', "any/x", "sump"),
        ('station = "weir"', "water/sump", "sump"),
    ],
)
def test_a_known_product_needs_no_settings(uplink, keys, topic, station):
    assert kept(uplink, keys, topic) == [(station, T, {"EC": 910})]


@pytest.mark.parametrize("keys", ["", 'columns = {level = "level_m"}', 'values_path = "x.y"'])
@pytest.mark.parametrize(
    "event",
    [
        things_stack(uplink_message={"f_cnt": 7, "frm_payload": "AQI="}),
        things_stack(uplink_message={"decoded_payload": {}}),
        things_stack(uplink_message={"decoded_payload": {"event": "setup"}}),
        things_stack(join_accept={"session_key_id": "AQI="}),
        things_stack(downlink_sent={"decoded_payload": {"EC": 1}}),
        things_stack(location_solved={"location": {"latitude": 49.7}}),
        {"downlinks": [{"f_port": 2, "frm_payload": "AQI="}]},
        chirpstack(**RADIO, data="AQI="),
        chirpstack(**RADIO, object={"fcnt": 7}),
        chirpstack(devAddr="0001"),
        chirpstack(margin=6, batteryLevel=75.5, externalPowerSource=False),
        chirpstack(acknowledged=True, fCntDown=3),
        chirpstack(level="ERROR", code="UPLINK_CODEC"),
        chirpstack(integrationName="loracloud", object={"EC": 1}),
        CHIRPSTACK_3 | RADIO | {"objectJSON": ""},
        {"devEui": "0a0b", "confirmed": False, "fPort": 2, "data": "AQI="},
    ],
)
def test_a_network_s_other_events_are_neither_life_nor_faults(event, keys):
    assert read(event, keys, "any/x") == read(event, keys) == []


def test_a_radio_s_counter_is_a_value_only_if_the_site_file_names_it():
    assert read({"rssi": -80, "f_cnt": 7}) == read(kepware({})) == []
    assert kept({"rssi": -80, "f_cnt": 7}, 'units = {rssi = "dBm"}')[0][2] == {"rssi": -80}


def test_values_beside_a_device_s_ids_are_not_taken_for_an_event():
    assert kept(chirpstack(EC=910, fCnt=7)) == [("sump", T, {"EC": 910})]


def test_each_of_kepware_s_tags_has_its_own_device_time_and_quality():
    message = kepware({"Plc.Sump.EC": 910, "Plc.Sump.Pump1.Running": True, "Plc.Weir.pH": 7})
    message["values"] += kepware({"Plc.Sump.EC": 920}, T + 1)["values"]
    message["values"] += kepware({"Plc.Weir.flow_m3s": ""}, T + 1, good=False)["values"]
    *readings, rejected = read(message, "", "any/x")
    assert [(one.station, one.time, one.values) for one in readings] == [
        ("sump", T, {"EC": 910, "Plc.Sump.Pump1.Running": 1}),
        ("weir", T, {"pH": 7}),
        ("sump", T + 1, {"EC": 920}),
    ]
    assert (rejected.station, rejected.quantities) == ("weir", ("flow_m3s",))


@pytest.mark.parametrize(
    ("tag", "keys"),
    [
        ("Plc.Sump.FT101", 'columns = {"Plc.Sump.FT101" = "Flow (L/s)"}'),
        ("Plc.Sump.FT101", 'columns = {FT101 = "flow_m3s"}\nunits = {FT101 = "L/s"}'),
        ("Plc.Sump.Flow", 'units = {"Plc.Sump.Flow" = "L/s"}'),
        ("Plc.Sump.Flow", 'units = {flow_m3s = "L/s"}'),
    ],
)
def test_a_tag_is_named_whole_or_by_its_last_part(tag, keys):
    assert kept(kepware({tag: 20}), keys, "any/x") == [("sump", T, {"flow_m3s": 0.02})]


def test_two_tags_never_share_a_series():
    feed = mqtt_feed()
    messages = (json.dumps(kepware({f"Plc.{device}.EC": 9})).encode() for device in "ABA")
    _, *later = (one for body in messages for one in feed.read("water/sump", body, ZERO))
    assert [(one.quantities, "`columns`" in one.reason) for one in later] == [(("EC",), True)] * 2


@pytest.mark.parametrize(
    "message",
    [
        {"pH": 7, "a": {"b": {"EC": 910}}},
        {"pH": 7, "channels": [{"name": "EC", "value": 910}]},
        chirpstack(object={"pH": 7, "probe": {"EC": 910}}),
    ],
)
def test_a_quantity_that_lies_deeper_is_rejected_with_the_setting_that_finds_it(message):
    rejected, reading = read(message)
    assert rejected.quantities == ("EC",) and "`values_path`" in rejected.reason
    assert (reading.values, reading.trimmed) == ({"pH": 7}, True)


@pytest.mark.parametrize(
    ("message", "keys"),
    [
        (
            {"head": {"zeit": ISO, "site": "weir"}, "body": {"d": {"EC": 910}}},
            'time_path = "head.zeit"\nstation_path = "head.site"\nvalues_path = "body.d"',
        ),
        (
            {"zeit": T, "ts": ZERO, "id": 7, "EC": 910},
            'time_path = "zeit"\nstation_path = "id"\nstation_names = {7 = "weir"}',
        ),
        ({"station": "weir", "ts": T, "d": '{"EC": 910}'}, 'values_path = "d"'),
        (
            {"ts": T, "d": [{"k": "EC", "x": 0.91, "in": "mS/cm"}]},
            'station = "weir"\nvalues_path = "d[].{name: k, value: x, unit: in}"',
        ),
        ({"ts": T, "r": [3, 910]}, 'station = "weir"\nvalues_path = "{EC: r[1]}"'),
        (chirpstack(object={"probe": {"EC": 910}}), 'values_path = "object.probe"'),
        (chirpstack(ZERO, object={"log": [{"ts": T, "EC": 910}]}), 'records_path = "object.log"'),
        (kepware({"Plc.Weir.EC": 910}, T - 60), 'time_path = "timestamp"'),
    ],
)
def test_paths_find_the_time_the_station_and_the_values(message, keys):
    assert kept(message, keys, "any/x") == [("weir", T, {"EC": 910})]


def test_each_record_of_an_array_is_read_and_takes_what_it_lacks_from_the_message():
    keys = 'records_path = "rows"\ntime_path = "w"\nstation_path = "site"\nvalues_path = "d"'
    rows = [{"w": T, "d": {"Se": 72}}, {"w": T + 1, "site": "sump", "d": {"Se": 41}}]
    assert kept({"site": "weir", "unit": "ug/L", "rows": rows}, keys, "any/x") == [
        ("weir", T, {"Se": 0.072}),
        ("sump", T + 1, {"Se": 0.041}),
    ]
    assert read({"rows": []}, keys) == []


@pytest.mark.parametrize("bad", [{"w": T}, {"d": {"EC": 1}}, 7])
def test_a_record_that_the_paths_do_not_fit_costs_only_itself(bad):
    inputs = read([bad, {"w": T, "d": {"EC": 910}}], 'time_path = "w"\nvalues_path = "d"')
    assert [one.station for one in inputs if isinstance(one, Rejected)] == ["sump"]
    assert [one.values for one in inputs if not isinstance(one, Rejected)] == [{"EC": 910}]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('values_path = "dat"', "`values_path`, 'dat', finds nothing"),
        ('records_path = "dat"', "`records_path`, 'dat', finds nothing"),
        ('values_path = "d"\ntime_path = "w"', "`time_path`, 'w', finds nothing"),
        ('values_path = "abs(d)"', "`values_path` fails"),
        ('values_path = "d"\nquality_path = "s.ok"', "came with the quality False"),
        ('values_path = "d"\nbad_flags = ["held"]', "came with the quality 'held'"),
    ],
)
def test_what_a_path_does_not_find_or_finds_bad_is_rejected(keys, words):
    rejected = lost({"d": {"EC": 910}, "s": {"ok": False}, "status": "held"}, keys)
    assert words in rejected.reason and (rejected.station, rejected.quantities) == ("sump", ("EC",))


def test_a_message_that_names_no_station_is_told_how_to():
    assert "`station_path`" in lost({"EC": 910}, 'station_path = "site"', "any/x").reason


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("$.data.ts", "is not JMESPath"),
        ("", "is not JMESPath"),
        ("data[", "is not JMESPath"),
        ("a[0:1].to_numbr(ts)", "did you mean 'to_number'"),
        ("join(ts)", r"give join\(\) 2"),
    ],
)
def test_a_wrong_path_is_found_in_the_site_file(path, words):
    with pytest.raises(UserError, match=f"feeds.mqtt #1: `time_path`: .*{words}"):
        mqtt_feed(f'time_path = "{path}"')
