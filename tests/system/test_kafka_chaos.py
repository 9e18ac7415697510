"""Two workers through kills, joins, leaves, a freeze, and restarts of broker and console.

`make chaos` runs the long form ten times.
"""

import json
import os
import signal
import threading
from collections import Counter
from random import Random

import pytest

from minewater.demo import simulator
from tests.support.daemon import HIGH_INFLOW, MODELS, cli_json, reading
from tests.support.timeline import weather_days
from tests.support.waiting import http, until

RUNS = int(os.environ.get("CHAOS_RUNS", "0"))
FAULTS = ["kill", "leave", "console", "broker"] + ["kill", "kill", "freeze"] * bool(RUNS)
STATIONS = [f"s{number}" for number in range(24)]
ROUND_S, MOST_ROUNDS = 0.05, 9000
SITE = f"""{HIGH_INFLOW}
[[rules]]
id = "goaf"
signal = "source.probability.goaf"
above = 0.5
clear = 0.3
[stations.met]
expect_every = "1d"
[stations.drain]
flow_model = "{MODELS}/toe-drain"
weather = "met"
""" + "".join(
    f'[stations.{name}]\nsource_model = "{MODELS}/source"\nexpect_every = "15s"\n'
    for name in STATIONS
)


class Feed(threading.Thread):
    """An ordinary idempotent producer, with one reading a message, keyed by station."""

    def __init__(self, kafka, seed):
        super().__init__(daemon=True)
        self.kafka, self.random, self.done = kafka, Random(seed), threading.Event()
        self.sent, self.receipts = [], []

    def run(self):
        topic, days = f"{self.kafka.prefix}.readings", weather_days(700)
        with self.kafka.producer(delivery_timeout_ms=300_000) as producer:
            for second in range(MOST_ROUNDS):
                for record in [self.sample(second, s) for s in STATIONS] + days[
                    second : second + 1
                ]:
                    value, key = json.dumps(record).encode(), record["station"].encode()
                    self.receipts.append(producer.send(topic, value, key))
                    self.sent.append(record)
                if self.done.wait(ROUND_S):
                    break
            producer.flush()

    def sample(self, second, station):
        source = "goaf" if self.random.random() < 0.005 else "sandstone"
        flow = 0.09 if self.random.random() < 0.005 else 0.01
        ions = simulator.water({source: 1}, self.random, 0.03)
        return reading(second, station, flow_m3s=flow, **ions)


@pytest.mark.parametrize("seed", range(RUNS or 1))
def test_every_reading_is_applied_once_and_every_alarm_delivered(
    seed, request, daemon, kafka, receiver, tmp_path
):
    table = kafka.toml('partitions = 4\nstall_after = "36s"')
    running = daemon(SITE + receiver.toml() + table, flags=["--no-worker"])
    random, feed = Random(seed), Feed(kafka, seed)
    workers = [kafka.worker(running.site) for _ in range(2)]

    def attending():
        partitions = http(f"{running.url}/healthz")[1].get("partitions", [])
        return {int(partition["worker"].rpartition(":")[2] or 0) for partition in partitions}

    def both_at_work():
        for slot, worker in enumerate(workers):  # as systemd would
            if worker.poll() is not None:
                workers[slot] = kafka.worker(running.site)
        return attending() == {worker.pid for worker in workers}

    feed.start()
    request.addfinalizer(feed.done.set)
    for fault in random.sample(FAULTS, len(FAULTS)):
        until(both_at_work, 150)
        target = running.metric("readings_total") + random.randrange(200, 2000)
        until(
            lambda target=target: both_at_work() and running.metric("readings_total") > target, 150
        )
        victim = random.choice(workers)
        if fault == "kill":
            victim.kill()
            victim.wait()
        elif fault == "leave":
            victim.terminate()
            assert victim.wait(30) == 0
        elif fault == "freeze":  # it wakes still believing that it owns its partitions
            victim.send_signal(signal.SIGSTOP)
            until(lambda victim=victim: victim.pid not in attending())
            victim.send_signal(signal.SIGCONT)
        elif fault == "console":
            running.kill()
            running.start(healthy=False)
        else:
            kafka.broker.stop()
            kafka.broker.start()
    until(both_at_work, 150)
    feed.done.set()
    feed.join()
    assert all(receipt.succeeded() for receipt in feed.receipts)
    running.settle()
    running.kill()  # or with the feed stopped, its stations would soon be silent

    def tally(events):
        """Every event but the console's own alarms, which tell of the faults themselves, and
        `weather-gap`, as the weather is of another year.

        A reading is compared as it was sent, without the quality flags that it was given.
        """
        return Counter(
            json.dumps(e | {"flags": None}, sort_keys=True)
            for e in events
            if e.get("station") != "(site)" and e.get("rule") != "weather-gap"
        )

    (tmp_path / "sent.jsonl").write_text("\n".join(map(json.dumps, feed.sent)))
    # Replay's clock is not the wall's, so it knows nothing of silence. Live, there must be none.
    running.rewrite(
        SITE + "[builtin.silent]\nenabled = false\n[builtin.no-signal]\nenabled = false"
    )
    undisturbed = cli_json("replay", running.site, tmp_path / "sent.jsonl")
    alarms = [event for event in undisturbed if event["type"] == "alarm"]
    stored, expected = tally(cli_json("journal", running.site)), tally(feed.sent + undisturbed)
    assert (len(stored - expected), len(expected - stored)) == (0, 0)
    assert tally(receiver.alarms).keys() == tally(alarms).keys()
    assert len(alarms) > 50
    print(f"{len(feed.sent)} readings, {len(alarms)} alarms, {len(kafka.workers)} workers started")
