"""Twenty kill -9s under load, and an outage of each sink."""

import json
import threading
from http.client import HTTPException
from random import Random

from minewater.demo import simulator
from tests.support.daemon import HIGH_INFLOW, MODELS, cli_json, reading
from tests.support.waiting import until

KILLS = 20
STATIONS = [f"s{number}" for number in range(12)]
MOST_REQUESTS = 3000
GOAF_RULE = """
[[rules]]
id = "goaf"
signal = "source.probability.goaf"
above = 0.5
clear = 0.3
"""


class Feeder(threading.Thread):
    """Posts without pause, and repeats a request until it is acknowledged, as a logger does."""

    def __init__(self, running, stations, done):
        super().__init__(daemon=True)
        self.running, self.stations, self.done = running, stations, done
        self.acknowledged = []

    def run(self):
        random = Random(self.stations[0])
        for request in range(MOST_REQUESTS):
            batch = [
                self.make(random, second, station)
                for second in range(request * 5, request * 5 + 5)
                for station in self.stations
            ]
            until(lambda batch=batch: self.post(batch))
            self.acknowledged += batch
            if self.done.is_set():
                return

    def post(self, batch):
        try:
            return self.running.post(batch)[0] == 200
        except HTTPException:
            return False

    @staticmethod
    def make(random, second, station):
        source = "goaf" if random.random() < 0.01 else "sandstone"
        flow = 0.09 if random.random() < 0.01 else 0.01
        return reading(second, station, flow_m3s=flow, **simulator.water({source: 1}, random, 0.03))


def test_no_acknowledged_reading_and_no_alarm_is_lost(daemon, influx, receiver, tmp_path):
    stations = "".join(f'[stations.{s}]\nsource_model = "{MODELS}/source"\n' for s in STATIONS)
    quiet = "[builtin.silent]\nenabled = false\n"
    running = daemon(HIGH_INFLOW + GOAF_RULE + stations + quiet + influx.toml() + receiver.toml())
    done, random = threading.Event(), Random(0)
    feeders = [Feeder(running, STATIONS[first::3], done) for first in range(3)]
    for feeder in feeders:
        feeder.start()

    def acknowledged():
        return sum(len(feeder.acknowledged) for feeder in feeders)

    outages = {4: influx.stop, 8: influx.start, 11: receiver.stop, 15: receiver.start}
    for kill in range(KILLS):
        target = acknowledged() + random.randrange(100, 1500)
        until(lambda target=target: acknowledged() >= target)
        assert all(feeder.is_alive() for feeder in feeders)
        running.kill()
        outages.get(kill, lambda: None)()
        running.start()
    done.set()
    for feeder in feeders:
        feeder.join()
    running.settle()

    sent = [record for feeder in feeders for record in feeder.acknowledged]
    expected = {(r["station"], r["time"][:19]): r["values"]["Ca"] for r in sent}
    stored = influx.query("SELECT Ca, station FROM readings")
    assert {(row["station"], row["time"][:19]): row["Ca"] for row in stored} == expected
    assert influx.count("signals", "source.unknown") == len(sent)

    (tmp_path / "sent.jsonl").write_text("\n".join(map(json.dumps, sent)))
    events = cli_json("replay", running.site, tmp_path / "sent.jsonl")
    undisturbed = sorted(event["id"] for event in events if event["type"] == "alarm")
    assert len(undisturbed) > 200
    assert sorted({alarm["id"] for alarm in receiver.alarms}) == undisturbed
    assert sorted(row["id"] for row in influx.query("SELECT id FROM alarms")) == undisturbed
    journal = cli_json("journal", running.site, "--alarms")
    assert sorted(alarm["id"] for alarm in journal) == undisturbed
