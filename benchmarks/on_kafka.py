"""Readings/s on a real broker: one worker, two, and the usual Faust build, all in one run."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import confluent_kafka

from benchmarks import workload
from benchmarks.workload import show
from tests.support.daemon import DaemonProcess
from tests.support.kafka import Broker, Cluster
from tests.support.waiting import until

READINGS = 200_000


def produce(cluster, records, per_message):
    """Return when the first message was handed over. Encoding is done before that."""
    groups = [records[at : at + per_message] for at in range(0, len(records), per_message)]
    messages = [(json.dumps(g if per_message > 1 else g[0]), g[0]["station"]) for g in groups]
    settings = {"bootstrap.servers": cluster.broker.address, "queue.buffering.max.messages": 0}
    producer = confluent_kafka.Producer(settings)
    started = time.perf_counter()
    for value, key in messages:
        producer.produce(f"{cluster.prefix}.readings", value, key)
    producer.flush()
    return started


def usage(pid):
    """CPU seconds so far, and resident MiB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def ours(cluster, folder, stations, workers, per_message):
    """From the first message produced until the console has stored the last result."""
    text = workload.site_text(folder, stations) + cluster.toml("")
    running = DaemonProcess(Path(tempfile.mkdtemp(dir=folder)), text, flags=["--no-worker"])
    running.start()
    try:
        pids = [cluster.worker(running.site).pid for _ in range(workers)]

        def attending():
            return {p["worker"] for p in running.get("/healthz").get("partitions", [])}

        until(lambda: len(attending() - {""}) == workers and "" not in attending())
        running.settle()
        records = workload.readings(stations, READINGS)
        before = [usage(pid)[0] for pid in (running.process.pid, *pids)]
        started = produce(cluster, records, per_message)
        running.settle()
        rate = READINGS / (time.perf_counter() - started)
        assert running.metric("readings_total") == READINGS
        after = [usage(pid) for pid in (running.process.pid, *pids)]
        console_us, *worker_us = (
            1e6 * (a[0] - b) / READINGS for a, b in zip(after, before, strict=True)
        )
        show(
            f"{stations} stations, {workers} worker(s), {per_message} a message",
            f"{rate:,.0f} readings/s; CPU a reading: workers {sum(worker_us):.0f} µs, console "
            f"{console_us:.0f} µs; MiB: worker {after[1][1]:.0f}, console {after[0][1]:.0f}",
        )
        return rate
    finally:
        running.kill()


def main():
    with tempfile.TemporaryDirectory() as name, Broker(folder := Path(name)) as broker:
        rates = {}
        for case in ((1000, 1, 1000), (1000, 1, 1), (1000, 2, 1), (10_000, 1, 1)):
            with Cluster(broker) as cluster:
                rates[case] = ours(cluster, folder, *case)
                if case == (1000, 1, 1):  # the peer reads the very same messages
                    for worker in cluster.workers:
                        worker.kill()
                    arguments = [broker.address, f"{cluster.prefix}.readings"]
                    command = [sys.executable, "-m", "benchmarks.faust_peer", *arguments]
                    peer = float(subprocess.check_output(command, timeout=300))
        show("Faust agent calling scikit-learn for each message", f"{peer:,.0f} readings/s")
        show("one worker against it", f"{rates[1000, 1, 1] / peer:.0f}x")
        show("two workers against one", f"{rates[1000, 2, 1] / rates[1000, 1, 1]:.2f}x")


if __name__ == "__main__":
    main()
