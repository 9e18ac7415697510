"""The record's size, its cost in CPU, and the time that one station's year takes to read."""

import tempfile
import time
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import workload
from benchmarks.workload import show
from minewater.core.batch import ROW, Batch, batch_of
from minewater.core.gate import Gate
from minewater.daemon.sinks.influx_lines import value_lines
from minewater.daemon.store.database import Store
from minewater.daemon.store.history import read_history
from minewater.daemon.store.recent import Commit, Rows
from minewater.processors.engine import Outcome
from tests.support.record import LATER, compact
from tests.support.timeline import make_engine

SUMPS, DAYS, BATCH_READINGS = 100, 14, 5500
SERIES = "Na+K", "Ca", "Mg", "Cl", "SO4", "HCO3", "flow_m3s"


@contextmanager
def cpu(what, readings):
    began = time.process_time()
    yield
    show(f"{what}, CPU µs a reading", f"{(time.process_time() - began) / readings * 1e6:.1f}")


def fleet_events(folder):
    """What the engine makes of the benchmark's readings, and how many those are."""
    fleet = workload.Fleet(SUMPS)
    engine = make_engine(fleet.site_text(workload.forest(folder)))
    records = [*fleet.weather(), *islice(fleet.readings(), DAYS * 144 * fleet.a_round)]
    gate, states, batches = Gate(engine.site.zone), {}, []
    for at in range(0, len(records), BATCH_READINGS):
        readings = [kept for kept, _ in gate.admit_all(records[at : at + BATCH_READINGS])]
        outcome = engine.apply(states, batch_of(readings))
        states |= outcome.states
        batches.append(outcome.events)
    return batches, len(records)


def size_and_cost(folder, batches, readings):
    with closing(Store(folder, {})) as store:
        value_lines("warm", Rows([Commit(0, 0, batches[0])]).cells())
        with cpu("Commit to SQLite", readings):
            for number, events in enumerate(batches):
                store.checkpoint(Outcome(events=events), workload.START + number)
        with cpu("Compaction, with its merges", readings):
            compact(store, folder)
        for _ in range(99):
            store.record.shrink()
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    show("Disk for a reading with its signals, bytes", f"{size / readings:.0f}")
    with cpu("InfluxDB's lines", readings):
        for events in batches:
            value_lines("Mine", Rows([Commit(0, 0, events)]).cells())


def year_s(folder, stations):
    """A year of hourly readings goes in a day at a time. The last day stays in SQLite."""
    random, names = np.random.default_rng(0), [f"sump-{number}" for number in range(stations)]
    rows = np.zeros(24 * stations, ROW)
    rows["station"] = np.tile(np.arange(stations), 24)
    with closing(Store(folder, {})) as store:
        for day in range(365):
            rows["time"] = workload.START + 3600 * (24 * day + np.arange(24).repeat(stations))
            values = random.normal(100, 3, len(rows) * len(SERIES)).round(1)
            store.checkpoint(Outcome(events=Batch(names, [SERIES], (), rows, values)), LATER)
            if day % 11 == 0:
                compact(store, folder, 2 * LATER)
    times = []
    for name in names[:: stations // 10]:
        began = time.process_time()
        assert sum(map(len, read_history(folder, [name]))) == 365 * 24 * len(SERIES)
        times.append(time.process_time() - began)
    show(f"One station's year among {stations:,}, CPU ms", f"{np.median(times) * 1e3:.0f}")
    return np.median(times)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        size_and_cost(folder / "fleet", *fleet_events(folder))
        few, many = year_s(folder / "few", 10), year_s(folder / "many", 1000)
        show("Among 1,000 against among 10", f"{many / few:.1f}")


if __name__ == "__main__":
    main()
