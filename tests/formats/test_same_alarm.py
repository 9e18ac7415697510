"""A breach raises the same alarm in every unit, spelling, layout and feed."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from minewater.core.events import Alarm
from minewater.daemon.feeds import build_feeds
from minewater.formats.readings import read_readings
from minewater.site.hints import Hints
from tests.support.timeline import ZERO, Timeline

TIME, NOW = datetime.fromtimestamp(ZERO, UTC).isoformat(), ZERO + 60
FEEDS = """
[[feeds.mqtt]]
broker = "127.0.0.1:1"
topics = ["water/{station}"]
"""


class Series(NamedTuple):
    name: str
    limit: float
    spellings: list[str]
    per_standard_unit: dict[str, float]


SERIES = [
    Series(
        "Se_total",
        0.05,
        ["Se_total", "Total Selenium", "SELENIUM, TOTAL", "Selenium (Se)-Total", "T-Se", "总硒"],
        {"mg/L": 1, "ug/L": 1e3, "µg/l": 1e3, "ppb": 1e3, "ng/L": 1e6},
    ),
    Series("SO4", 500, ["SO4", "Sulfate", "sulphate", "硫酸盐"], {"mg/L": 1, "g/L": 1e-3}),
    Series(
        "NO3_N",
        10,
        ["Nitrate", "硝酸盐"],
        {"mg/L as N": 1, "ug/L as N": 1e3, "mg/L as NO3": 62.004 / 14.007},
    ),
    Series(
        "flow_m3s",
        0.2,
        ["Flow", "Discharge", "涌水量"],
        {"m3/s": 1, "L/s": 1e3, "m³/h": 3600, "cfs": 35.314667, "gpm": 15850.323},
    ),
    Series("EC", 2500, ["EC", "Specific conductance", "电导率"], {"uS/cm": 1, "mS/m": 0.1}),
]


def tables(name, unit, value):
    yield f'station,time,"{name} ({unit})"\nsump,{TIME},{value}\n'
    yield f'station,time,"{name}"\n,,{unit}\nsump,{TIME},{value}\n'
    yield f"site;date;parameter;result;unit\nsump;{TIME};{name};{value};{unit}\n"
    record = {"station": "sump", "time": TIME, "values": {name: value}, "units": {name: unit}}
    yield json.dumps(record) + "\n"


def routes(site, folder, name, unit, value):
    """The inputs that each way in makes of one result."""
    for text in tables(name, unit, value):
        (path := folder / "results.txt").write_text(text, "utf-8")
        yield [replace(r, received=NOW) for r in read_readings(path, Hints()).readings]
    feeds = {type(feed).__name__: feed for feed in build_feeds(site)}
    for payload in (
        {"time": TIME, f"{name} ({unit})": value},
        {"time": TIME, name: {"value": value, "unit": unit}},
    ):
        yield feeds["MqttFeed"].read("water/sump", json.dumps(payload).encode(), NOW)
    field, tag = (text.replace(" ", r"\ ").replace(",", r"\,") for text in (name, unit))
    line = f"lab,station=sump,unit={tag} {field}={value} {ZERO:.0f}"
    yield feeds["LineProtocolFeed"].take(line.encode(), "s", NOW).inputs


def alarms(line):
    return [(e.id, e.signal, e.message) for e in line.events if isinstance(e, Alarm)]


@settings(max_examples=120)
@given(data=st.data(), series=st.sampled_from(SERIES), times=st.sampled_from([0.5, 0.98, 1.02, 3]))
def test_every_way_of_saying_it_gives_the_plain_reading_s_alarm(
    tmp_path_factory, data, series, times
):
    def spelt(amount):
        unit, factor = data.draw(st.sampled_from(list(series.per_standard_unit.items())))
        return data.draw(st.sampled_from(series.spellings)), unit, float(f"{amount * factor:.9g}")

    signal, unit, limit = spelt(series.limit)
    rule = f'[[rules]]\nid = "r"\nsignal = "{signal}"\nabove = "{limit} {unit}"\n'
    plain = Timeline(text := f"[stations.sump]\n{rule}{FEEDS}")
    plain.read(0, received=1, **{series.name: series.limit * times})
    assert len(alarms(plain)) == (times > 1)

    folder = tmp_path_factory.mktemp("results")
    for inputs in routes(plain.engine.site, folder, *spelt(series.limit * times)):
        line = Timeline(text)
        line.apply(*inputs)
        assert line.states["sump"].measured.keys() == {series.name}
        assert alarms(line) == alarms(plain)
        assert abs(line.states["sump"].measured[series.name][1] / series.limit - times) < 1e-3


def test_hints_convert_a_json_file_s_own_units_once(tmp_path):
    values, units = {"Q": 20, "Phenols (ug/L)": 3}, {"Q": "L/s"}
    record = {"station": "sump", "time": TIME, "values": values, "units": units}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(record) + "\n")
    (reading,) = read_readings(path, Hints(columns={"Q": "pumped_m3s"})).readings
    assert reading.values == {"pumped_m3s": 0.02, "Phenols": 3}
    assert reading.units == {"Phenols": "µg/L"}
