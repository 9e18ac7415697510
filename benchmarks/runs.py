"""minewater and its peers, each run on the fleet's readings as a user would run it."""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import confluent_kafka

from benchmarks import workload
from minewater.daemon.store.compaction import RECENT_BYTES
from minewater.daemon.store.schema import DATABASE
from tests.support.daemon import DaemonProcess, usage
from tests.support.waiting import until

MANY = 1100  # readings to a post or message: one from each of the usual fleet's stations
WARM_UP_ROUNDS = 110  # the detectors have then learned each station


class Pace(NamedTuple):
    rate: float  # readings/s
    cpu_us: float  # a reading, in all of its threads and processes
    later_us: float = 0.0  # the same, of work that waited until the readings had stopped


class Load:
    """A fleet's readings, handed out in order. They are encoded before any clock starts."""

    def __init__(self, fleet):
        self.fleet, self._readings = fleet, fleet.readings()

    def take(self, rounds):
        return list(islice(self._readings, int(rounds * self.fleet.a_round)))

    def warm_up(self):
        return self.fleet.weather() + self.take(WARM_UP_ROUNDS)


@contextmanager
def daemon(folder, fleet, tables="", flags=(), env=None):
    own = Path(tempfile.mkdtemp(dir=folder))
    running = DaemonProcess(
        own, fleet.site_text(workload.forest(folder)) + tables, env, flags=flags
    )
    running.start(healthy=not flags)
    try:
        yield running
    finally:
        running.kill()


def applied(running, records):
    """Wait for the last readings. Enough are asked after to reach every partition."""
    for record in [r for r in records[-200:] if len(r["time"]) > 10][-64:]:
        path = f"/api/page/station?station={record['station']}"

        def is_shown(path=path, time=record["time"]):
            return running.get(path)["times"].get("flow_m3s", "") >= time

        until(is_shown, 900, 0.01)


def post(running, records, each=MANY):
    """Until applied. As a logger does, it sends a post once the last is acknowledged."""
    bodies = list(workload.bodies(records, each))
    started, before = time.perf_counter(), usage(running.process.pid)
    for body in bodies:
        until(lambda body=body: running.post(body)[0] == 200)
    applied(running, records)
    rate = len(records) / (time.perf_counter() - started)
    return Pace(rate, 1e6 * (usage(running.process.pid).cpu_s - before.cpu_s) / len(records))


def finish(running):
    """Wait until the sinks have everything and the record is in Parquet. Return CPU seconds."""
    before, state = usage(running.process.pid), running.site.parent / "state" / DATABASE

    def is_done():
        cpu_s = usage(running.process.pid).cpu_s
        time.sleep(0.5)
        if usage(running.process.pid).cpu_s - cpu_s > 0.05:
            return False
        with closing(sqlite3.connect(state)) as db, suppress(sqlite3.OperationalError):
            if db.execute("SELECT total(size) FROM recent").fetchone()[0] >= RECENT_BYTES:
                return False  # a release with no record has no such table
        return not any(sink["waiting"] for sink in running.get("/api/page/health")["sinks"])

    until(is_done, 900)
    return usage(running.process.pid).cpu_s - before.cpu_s


def timed_posts(running, warm_up, timed):
    """Also the CPU µs a reading of the work that can wait: compaction, and InfluxDB's backlog."""
    post(running, warm_up)
    finish(running)
    return post(running, timed)._replace(later_us=1e6 * finish(running) / len(timed))


def post_singly(running, records, loggers=4):
    shares = [[r for r in records if hash(r["station"]) % loggers == n] for n in range(loggers)]
    with ThreadPoolExecutor(loggers) as threads:
        return sum(threads.map(lambda share: post(running, share, 1).rate, shares))


def produce(broker, topic, records, each):
    """Return when the first message was handed over."""
    bodies = list(workload.bodies(records, each))
    keys = [record["station"] if each == 1 else "fleet" for record in records[::each]]
    settings = {"bootstrap.servers": broker.address, "queue.buffering.max.messages": 0}
    producer = confluent_kafka.Producer(settings | {"log_level": 3})
    started = time.perf_counter()
    for body, key in zip(bodies, keys, strict=True):
        producer.produce(topic, body, key)
    assert not producer.flush(120)
    return started


def on_kafka(cluster, folder, fleet, warm_up, timed, each, workers=1):
    """Readings/s from the first message produced until the console has stored the last result.

    Also the console's part of the CPU, and the most memory that one process holds.
    """
    topic = f"{cluster.prefix}.readings"
    with daemon(folder, fleet, cluster.toml(""), ["--no-worker"]) as running:
        pids = [cluster.worker(running.site).pid for _ in range(workers)] + [running.process.pid]

        def attending():
            return {p["worker"] for p in running.get("/healthz").get("partitions", [])}

        until(lambda: len(attending() - {""}) == workers and "" not in attending())
        produce(cluster.broker, topic, warm_up, MANY)
        applied(running, warm_up)
        finish(running)
        before = list(map(usage, pids))
        started = produce(cluster.broker, topic, timed, each)
        applied(running, timed)
        rate, after = len(timed) / (time.perf_counter() - started), list(map(usage, pids))
        later_us = 1e6 * finish(running) / len(timed)
        assert running.metric("readings_total") == len(warm_up) + len(timed)
    *workers_s, console_s = (a.cpu_s - b.cpu_s for a, b in zip(after, before, strict=True))
    pace = Pace(rate, 1e6 * (sum(workers_s) + console_s) / len(timed), later_us)
    return pace, 1e6 * console_s / len(timed), max(one.resident_mib for one in after)


def peer(cluster, module, parts, each, *arguments):
    """By the peer's own clock, on messages that are already waiting."""
    topic = f"{cluster.prefix}.peer"
    settings = {"num_partitions": 1, "configs": {"max.message.bytes": str(2**23)}}
    with closing(cluster.broker.admin()) as admin:
        admin.create_topics(
            dict.fromkeys([topic, f"{topic}-results"], settings), wait_for_metadata=True
        )
    for records in parts:
        produce(cluster.broker, topic, records, each)
    command = ["-m", f"benchmarks.peers.{module}", cluster.broker.address, topic, *arguments]
    output = subprocess.check_output([sys.executable, *map(str, command)], timeout=900)
    return Pace(*json.loads(output.splitlines()[-1]))
