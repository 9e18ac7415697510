"""Real models, real held-out data, a real InfluxDB and a real Prometheus."""

import csv
import json
from datetime import UTC, date, datetime, timedelta

import pytest

from benchmarks.detectors import replayed
from minewater.core.events import Signals
from minewater.formats.readings import read_readings
from minewater.site.hints import Hints
from tests.support.daemon import cli_json, run_cli, write_csv
from tests.support.services import Prometheus
from tests.support.timeline import FLOW_SITE, make_engine
from tests.support.waiting import until

SITE = """
[stations.sump]
source_model = "source"
[stations.met]
[stations.river]
flow_model = "{flow_model}"
weather = "met"

[builtin.weather-gap]
enabled = false  # by the wall clock, this weather stopped years ago

[[rules]]
id = "goaf-water"
signal = "source.probability.goaf"
above = 0.5
clear = 0.3
level = "critical"

[[rules]]
id = "high-flow"
signal = "flow.predicted"
above = 10
clear = 6
"""


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_held_out_samples_and_years_reach_every_sink(
    runtime, request, data, crowsnest, crowsnest_model, daemon, influx, receiver, tmp_path
):
    samples = list(csv.DictReader((data / "chemistry" / "pingdingshan.csv").open()))
    seen = write_csv(tmp_path / "seen.csv", [s for s in samples if int(s["point"]) % 5])
    run_cli("source", "train", seen, "--out", tmp_path / "source", "--method", "forest")
    # The sump yields one held-out sample a day. The weather is that of two later years.
    unseen = [s for s in samples if not int(s["point"]) % 5]
    dated = [s | {"date": date(2019, 1, 1) + timedelta(day)} for day, s in enumerate(unseen)]
    sump = write_csv(tmp_path / "sump.csv", dated)
    weather = csv.DictReader((crowsnest / "weather.csv").open())
    met = write_csv(tmp_path / "met.csv", [d for d in weather if "2017-11" < d["date"] < "2020"])

    text = SITE.format(flow_model=crowsnest_model) + influx.toml() + receiver.toml()
    if runtime == "kafka":
        text += request.getfixturevalue("kafka").toml()
    running = daemon(text, site_keys='timezone = "America/Edmonton"')
    run_cli("send", running.site, sump, met)
    running.settle()

    # The streamed signals are those of the batch commands, to the last digit.
    predicted = cli_json("flow", "predict", crowsnest_model, "--weather", met)
    expected = {
        day["date"]: (day["flow_m3s"], day["freshet"])
        for day in predicted
        if "2018" < day["date"] < "2020" and day["flow_m3s"] is not None
    }
    streamed = {
        row["time"][:10]: (row["flow.predicted"], row["freshet"])
        for row in influx.query("""SELECT * FROM signals WHERE station = 'river'""")
        if row["time"] > "2018" and row["flow.predicted"] is not None
    }
    assert len(streamed) > 700
    assert streamed == expected
    identified = cli_json("source", "identify", tmp_path / "source", sump)
    goaf = influx.query('SELECT "source.probability.goaf" AS p FROM signals')
    assert [row["p"] for row in goaf] == [line["probabilities"]["goaf"] for line in identified]
    assert len(influx.query("SELECT * FROM readings WHERE station = 'sump'")) == len(unseen)

    # The webhook and InfluxDB agree on every alarm, ids included.
    raised = [alarm for alarm in receiver.alarms if alarm["state"] == "raised"]
    assert {"goaf-water", "high-flow", "freshet"} <= {alarm["rule"] for alarm in raised}
    freshets = [alarm["time"] for alarm in raised if alarm["rule"] == "freshet"]
    assert [time[:4] for time in freshets] == ["2018", "2019"]
    ids = sorted(alarm["id"] for alarm in receiver.alarms)
    assert sorted(row["id"] for row in influx.query("SELECT id FROM alarms")) == ids

    # Either runtime gives each station the very events that replay does, each rule's in order.
    def by_station(events):
        timely = [e for e in events if "type" in e and e.get("rule") not in ("silent", "no-signal")]
        return sorted(timely, key=lambda event: (event["station"], event.get("rule", "")))

    replayed = by_station(cli_json("replay", running.site, sump, met))
    assert by_station(cli_json("journal", running.site)) == replayed
    assert by_station(receiver.alarms) == [event for event in replayed if event["type"] == "alarm"]

    with Prometheus(tmp_path / "prometheus", f"127.0.0.1:{running.port}") as prometheus:
        (flow,) = until(lambda: prometheus.query('minewater_signal{signal="flow.predicted"}'))
        assert json.loads(flow["value"][1]) == expected["2019-12-31"][0]
        prometheus.at = flow["value"][0]
        (total,) = prometheus.query("sum(minewater_alarms_total)")
        assert int(total["value"][1]) == len(ids)
        for name in ("lag_seconds", "rejected_total", "outbox_depth"):
            assert prometheus.query(f"minewater_{name}")


def test_usual_weather_does_not_clear_the_warning_of_the_flood_of_2013(crowsnest, crowsnest_model):
    text = FLOW_SITE.replace("toe-drain", crowsnest_model.as_posix())
    days = read_readings(crowsnest / "weather.csv", Hints(station="met")).readings
    first, last = (datetime(*day, tzinfo=UTC).timestamp() for day in ((2010, 1, 1), (2013, 6, 18)))
    days = [day for day in days if first <= day.time <= last]
    answers = [event for event in replayed(make_engine(text), days) if isinstance(event, Signals)]
    highs = [answer.values["flow.forecast.high"] for answer in answers[-7:]]
    assert max(highs) > 1.1 * highs[-1]  # so the figure does fall through the limit

    text += f'[[rules]]\nid = "flood"\nsignal = "flow.forecast.high"\nabove = {1.08 * highs[-1]}'
    steps = [e for e in replayed(make_engine(text), days) if getattr(e, "rule", "") == "flood"]
    assert steps[-1].state == "raised" and "usual weather" in steps[-1].message
