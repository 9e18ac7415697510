"""Every comparison in docs/speed.md, in one run."""

import subprocess
import sys
import tempfile
import time
import timeit
from math import ceil
from pathlib import Path

import numpy as np

from benchmarks import latency, replay, runs, workload
from benchmarks.peers import steps
from benchmarks.workload import show
from minewater.daemon.memory import COLLECT_EVERY_S
from tests.support.daemon import MINEWATER, usage
from tests.support.kafka import Broker, Cluster
from tests.support.receiver import Receiver
from tests.support.services import Influx

TURNS = 3
TIMED_ROUNDS = 400
STEADY_ROUNDS = 1800  # the first half fills SQLite's part of the record
SINGLY = 165_000  # readings, where each is a message
HOLD_TENSORFLOW = "import tensorflow; print(flush=True); input()"


def compare(what, ours, theirs, unit, digits=0):
    show(what, f"{ours:,.{digits}f} against {theirs:,.{digits}f} {unit}: {ours / theirs:.3g}x")


def median(paces):
    return runs.Pace(*np.median(paces, axis=0))


def race(what, our_turns, their_turns):
    ours, theirs = median(our_turns), median(their_turns)
    compare(what, ours.rate, theirs.rate, "readings/s")
    ratios = [a.rate / b.rate for a, b in zip(our_turns, their_turns, strict=True)]
    show("  in one turn", f"{min(ratios):.3g}x to {max(ratios):.3g}x")
    compare("  CPU a reading", ours.cpu_us, theirs.cpu_us, "µs", 1)
    totals = (pace.cpu_us + pace.later_us for pace in (ours, theirs))
    compare("  with the work that waited", *totals, "µs", 1)


def least_s(call, repeats=3):
    return min(timeit.repeat(call, number=1, repeat=repeats))


def import_tensorflow():
    """The seconds that it takes, and the MiB that the process then holds."""
    started, pipe = time.perf_counter(), subprocess.PIPE
    command = [sys.executable, "-c", HOLD_TENSORFLOW]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        child.stdout.readline()
        found = time.perf_counter() - started, usage(child.pid).resident_mib
        child.communicate(b"\n")
    return found


class Contenders:
    """Each method starts one afresh, and times it on the same readings."""

    def __init__(self, broker, folder, fleet, warm_up, timed):
        self._broker, self._folder, self._fleet = broker, folder, fleet
        self._warm_up, self._timed = warm_up, timed

    def quix(self):
        first, parts = ceil(len(self._warm_up) / runs.MANY), [self._warm_up, self._timed]
        with Cluster(self._broker) as cluster:
            return runs.peer(cluster, "quix", parts, runs.MANY, first, first + TIMED_ROUNDS)

    def faust(self, readings, *arguments):
        with Cluster(self._broker) as cluster:
            return runs.peer(cluster, "faust_agent", [self._timed[:readings]], 1, *arguments)

    def on_kafka(self, each, workers=1):
        timed = self._timed[:SINGLY] if each == 1 else self._timed
        with Cluster(self._broker) as cluster:
            pace, console_us, mib = runs.on_kafka(
                cluster, self._folder, self._fleet, self._warm_up, timed, each, workers
            )
        show("  the console's CPU, and the largest process", f"{console_us:.1f} µs, {mib:.0f} MiB")
        return pace

    def embedded(self, tables="", env=None):
        with runs.daemon(self._folder, self._fleet, tables, env=env) as running:
            return runs.timed_posts(running, self._warm_up, self._timed)

    def with_influx(self):
        with Influx(Path(tempfile.mkdtemp(dir=self._folder)) / "influx") as influx:
            return self.embedded(influx.toml())


def in_turns(contenders):
    """A shared machine's speed can halve for minutes, which would decide a single race."""
    paces = {name: [] for name in contenders}
    for turn in range(1, TURNS + 1):
        for name, contender in contenders.items():
            paces[name].append(pace := contender())
            show(f"Turn {turn} of {TURNS}: {name}", f"{pace.rate:,.0f} readings/s")
    return paces


def races(each, folder):
    """Return the pace of minewater embedded, and of Quix Streams."""
    released = {"PYTHONPATH": str(replay.check_out(replay.RELEASED, folder))}
    paces = in_turns(
        {
            "Kafka, many a message": lambda: each.on_kafka(runs.MANY),
            "Quix Streams": each.quix,
            "Embedded": each.embedded,
            "With InfluxDB": each.with_influx,
            "The released commit": lambda: each.embedded(env=released),
            "The Faust agent": lambda: each.faust(2000, "usual", 1050, 550),
            "Kafka, one a message": lambda: each.on_kafka(1),
            "An idle Faust agent": lambda: each.faust(SINGLY, "idle", 5000, 100_000),
            "One a message, two workers": lambda: each.on_kafka(1, workers=2),
        }
    )
    for ours, theirs in (
        ("Embedded", "Quix Streams"),
        ("Embedded", "The Faust agent"),
        ("Embedded", "The released commit"),
        ("With InfluxDB", "Embedded"),
        ("Kafka, many a message", "Quix Streams"),
        ("Kafka, one a message", "An idle Faust agent"),
        ("One a message, two workers", "An idle Faust agent"),
    ):
        race(f"{ours} ÷ {theirs}", paces[ours], paces[theirs])
    return median(paces["Embedded"]), median(paces["Quix Streams"])


def one_daemon(folder, load, warm_up, timed, quix):
    tensorflow_s, tensorflow_mib = min(import_tensorflow() for _ in range(3))
    network, window = steps.Models().network, np.zeros((1, 10, 2))
    keras_s = np.median(
        timeit.repeat(lambda: network.predict(window, verbose=0), number=1, repeat=21)
    )
    with (
        Receiver() as hook,
        runs.daemon(folder, load.fleet, latency.PROBE + hook.toml()) as running,
    ):
        pace = runs.timed_posts(running, warm_up, timed)
        mib = usage(running.process.pid).resident_mib
        compare("Memory, against TensorFlow imported", mib, tensorflow_mib, "MiB")
        time.sleep(COLLECT_EVERY_S)
        show(
            "  once it has handed back free pages",
            f"{usage(running.process.pid).resident_mib:.0f} MiB",
        )
        small_rate = runs.post(running, load.take(50), 100).rate
        show("Posts of 100 readings", f"{small_rate:,.0f} readings/s")
        for each, full in ((100, small_rate), (runs.MANY, pace.rate)):
            runs.finish(running)
            median_s, slow_s = latency.to_webhook_s(
                running, hook, load.take(4 * full / runs.MANY), full / 2, each
            )
            what = f"To a webhook, p99, {each} a post at {full / 2:,.0f}/s, against Keras"
            compare(what, 1e3 * slow_s, 1e3 * keras_s, "ms")
            show("  the median", f"{1e3 * median_s:.0f} ms")
        steady = load.take(STEADY_ROUNDS)
        runs.finish(running)
        runs.post(running, steady[: len(steady) // 2])
        late = runs.post(running, steady[len(steady) // 2 :])
        race("Embedded, once compaction can wait no more ÷ Quix Streams", [late], [quix])
        runs.finish(running)
        show("Posts of one reading", f"{runs.post_singly(running, load.take(5)):,.0f} readings/s")

        def restart():
            running.process.terminate()
            running.process.wait()
            return least_s(running.start, 1)

        ready_s = min(restart() for _ in range(3))
    compare("Start to ready, against importing TensorFlow", ready_s, tensorflow_s, "s", 2)
    help_s = least_s(lambda: subprocess.check_output([*MINEWATER, "--help"]))
    compare("--help, against importing TensorFlow", help_s, tensorflow_s, "s", 2)


def growth(folder, usual):
    load = runs.Load(workload.Fleet(10 * workload.SUMPS))
    with runs.daemon(folder, load.fleet) as running:
        runs.post(running, load.fleet.weather())
        for _ in range(runs.WARM_UP_ROUNDS // 10):
            runs.post(running, load.take(10))
        many = runs.timed_posts(running, load.take(1), load.take(TIMED_ROUNDS / 10))
        mib = usage(running.process.pid).resident_mib
    compare("Ten times the stations", 1e6 / many.rate, 1e6 / usual.rate, "µs a reading", 1)
    compare("  CPU a reading", many.cpu_us, usual.cpu_us, "µs", 1)
    show("  its memory", f"{mib:.0f} MiB")

    load = runs.Load(workload.Fleet(workload.SUMPS // 10))
    with runs.daemon(folder, load.fleet) as running:
        runs.post(running, load.warm_up())
        early = runs.post(running, load.take(576))
        runs.post(running, load.take(9 * (runs.WARM_UP_ROUNDS + 576) - 576))
        late = runs.post(running, load.take(576))
    compare("Ten times the history", 1e6 / late.rate, 1e6 / early.rate, "µs a reading", 1)


def main():
    load = runs.Load(workload.Fleet())
    warm_up, timed = load.warm_up(), load.take(TIMED_ROUNDS)
    with tempfile.TemporaryDirectory() as name:
        with Broker(folder := Path(name)) as broker:
            pace, quix = races(Contenders(broker, folder, load.fleet, warm_up, timed), folder)
        one_daemon(folder, load, warm_up, timed, quix)
        growth(folder, pace)


if __name__ == "__main__":
    main()
