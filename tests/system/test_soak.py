"""A simulated year, as fast as the daemon takes it, through every kind of fault.

`make soak` runs the long form, which has more stations and readings, and each fault four times.
"""

import json
import os
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException
from itertools import islice
from random import Random

import pandas as pd
import pytest

from benchmarks import workload
from benchmarks.detectors import replayed
from minewater.core.events import Alarm
from minewater.core.gate import Gate
from minewater.daemon.store.schema import DATABASE
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import load_site
from tests.support import stepped_clock
from tests.support.daemon import MODELS, cli_json, reading, usage
from tests.support.record import history
from tests.support.waiting import http, until

LONG = os.environ.get("SOAK") == "long"
SUMPS, STEP_S, ROUNDS, FLOOD = (100, 3600, 4, 20_000) if LONG else (10, 6 * 3600, 1, 1000)
KILLS = 10 if LONG else 3  # in each round of the first half. Then one process shows any leak
# These go by the wall clock, or tell of the faults themselves.
OF_THE_FAULTS = ("silent", "no-signal", "weather-gap", "rejected")


class Logger(threading.Thread):
    """Posts as far as it is allowed, and repeats a post until it is acknowledged."""

    def __init__(self, running, records, each):
        super().__init__(daemon=True)
        self._running, self._bodies = running, list(workload.bodies(records, each))
        self.posts, self.acknowledged, self.allowed = len(self._bodies), 0, threading.Semaphore(0)

    def run(self):
        for body in self._bodies:
            self.allowed.acquire()
            until(lambda body=body: self._post(body), 300)
            self.acknowledged += 1

    def _post(self, body):
        with suppress(HTTPException):
            return self._running.post(body)[0] == 200


class Faults:
    """Each lasts for as long as its context."""

    def __init__(self, running, influx, receiver, clock_file, cluster):
        self._running, self._influx, self._receiver = running, influx, receiver
        self._clock_file, self._cluster = clock_file, cluster
        self.worker = cluster and cluster.worker(running.site)

    def of_a_round(self, with_kills):
        lasting = [self.no_influxdb, self.no_webhook, self.slow_webhook, self.full_disk, self.flood]
        steps = [lambda: self.clock_step(7200), lambda: self.clock_step(-7200)]
        kills = [self.kill] * KILLS + [self.kill_worker] * bool(self._cluster)
        return lasting + steps + kills * with_kills

    @contextmanager
    def kill(self):
        self._running.kill()
        self._running.start(healthy=False)
        yield

    @contextmanager
    def kill_worker(self):
        self.worker.kill()
        self.worker = self._cluster.worker(self._running.site)
        yield

    @contextmanager
    def no_influxdb(self):
        self._influx.stop()
        yield
        self._influx.start()

    @contextmanager
    def no_webhook(self):
        self._receiver.stop()
        yield
        self._receiver.start()

    @contextmanager
    def slow_webhook(self):
        over = threading.Event()
        self._receiver.answer = lambda alarm: (over.wait(3), (200, {}))[1]
        yield
        over.set()

    @contextmanager
    def full_disk(self):
        pid, unlimited = self._running.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, unlimited))
        until(lambda: self._running.post(b"{")[0] == 503)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        yield

    @contextmanager
    def clock_step(self, offset_s):
        stepped_clock.step_to(self._clock_file, offset_s)
        yield
        stepped_clock.step_to(self._clock_file, 0)

    @contextmanager
    def flood(self):
        bad = [reading(0, "sump-0", Ca=-1), reading(0, "nowhere", Ca=1), reading(10**9, Ca=1), 7]
        bodies = [json.dumps(bad * (FLOOD // 4)).encode(), b"[" * FLOOD] * 8
        with ThreadPoolExecutor(len(bodies)) as threads:
            answers = threads.map(self._running.post, bodies)
            yield
            assert {status for status, _ in answers} <= {422, 503}


def steps_of(alarms):
    mine = (a for a in alarms if a["station"] != "(site)" and a["rule"] not in OF_THE_FAULTS)
    return [(a["station"], a["time"], a["rule"], a["state"], a["id"]) for a in mine]


def undisturbed(site_path, records):
    site = load_site(site_path)
    readings = (kept for kept, _ in Gate(site.zone).admit_all(records))
    events = replayed(Engine(site, Catalog.load(site)), readings)
    return sorted(steps_of(e.to_json(site.zone) for e in events if isinstance(e, Alarm)))


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_nothing_is_lost_or_doubled_in_a_year(runtime, request, daemon, influx, receiver, tmp_path):
    fleet, random = workload.Fleet(SUMPS, STEP_S), Random(0)
    year = islice(fleet.readings(), 365 * (fleet.a_round * 86400 // STEP_S + len(fleet.mets)))
    records = sorted([*fleet.weather(), *year], key=lambda record: record["time"])
    cluster = request.getfixturevalue("kafka") if runtime == "kafka" else None
    text = fleet.site_text(MODELS / "source") + influx.toml() + receiver.toml()
    stepped_clock.step_to(clock_file := tmp_path / "clock", 0)
    running = daemon(
        text + (cluster.toml('partitions = 4\nstall_after = "36s"') if cluster else ""),
        env={"CLOCK_FILE": str(clock_file), "BUSY_RECORD": "1"},
        flags=["--no-worker"],
        program=[sys.executable, "-P", stepped_clock.__file__],
    )
    faults = Faults(running, influx, receiver, clock_file, cluster)
    logger, state = Logger(running, records, 3 * fleet.a_round), tmp_path / "state"
    logger.start()

    def reach(posts):
        until(lambda: logger.acknowledged >= posts, 300, 0.002)

    allowed, memory_mib, disk_mib = 0, [], []
    for number in range(ROUNDS):
        kinds = faults.of_a_round(with_kills=2 * number < ROUNDS)
        for place, fault in enumerate(random.sample(kinds, len(kinds)), 1):
            share = int(logger.posts * (number + place / len(kinds)) / ROUNDS) - allowed
            logger.allowed.release(share)
            reach(allowed + random.randrange(share // 2))
            with fault():
                reach(allowed := allowed + share)
            if LONG:
                running.settle()  # or on Kafka the faults would outrun the readings
        running.settle()
        processes = filter(None, [running.process, faults.worker])
        memory_mib.append([round(usage(process.pid).resident_mib) for process in processes])
        disk_mib.append((state / DATABASE).stat().st_size >> 20)
    assert logger.acknowledged == logger.posts

    for quantity in ("Ca", "flow_m3s", "precip_mm"):
        sent = [r["values"][quantity] for r in records if quantity in r["values"]]
        (stored,) = influx.query(f'SELECT count("{quantity}"), sum("{quantity}") FROM readings')
        assert (stored["count"], stored["sum"]) == (len(sent), pytest.approx(sum(sent), 1e-10))
    assert influx.count("signals", "source.unknown") == influx.count("readings", "Ca")

    expected = undisturbed(running.site, records)
    assert len(expected) > 100
    assert sorted(steps_of(cli_json("journal", running.site, "--alarms"))) == expected
    assert sorted(set(steps_of(receiver.alarms))) == expected
    assert {row["id"] for row in influx.query("SELECT id FROM alarms")} >= {s[-1] for s in expected}

    sent = {(r["station"], name, value) for r in records for name, value in r["values"].items()}
    measured = history(state, kinds=["reading"], earlier=True)
    assert {(station, name, value) for station, _, name, value in measured} == sent
    assert len(measured) == sum(len(record["values"]) for record in records)
    assert http(f"{running.url}/healthz")[0] == 200
    running.kill()
    filed = pd.read_parquet(state / "record" / "values", columns=["station", "time", "series"])
    assert not filed.duplicated().any()
    assert len(filed) > len(measured)  # it has the signals too
    assert len(list(state.glob("record/*/*"))) < 100 * -(-fleet.a_round // 16)
    print(f"\n{runtime}: {len(records):,} readings and {len(expected):,} alarm steps")
    print(f"After each round, MiB of memory: {memory_mib}; of SQLite: {disk_mib}")
    if LONG:
        assert all(last < 1.1 * before for before, last in zip(*memory_mib[-2:], strict=True))
