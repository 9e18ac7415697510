"""Where the engine's CPU goes, on the usual fleet and on one ten times as large."""

import gc
import tempfile
import time
from collections import Counter
from functools import wraps
from pathlib import Path

from benchmarks import runs, workload
from benchmarks.workload import show
from minewater.core.gate import Gate
from minewater.core.inputs import Start
from minewater.daemon.embedded import BATCH_INPUTS
from minewater.daemon.memory import tune_allocator
from minewater.processors import output
from minewater.processors.alarms.evaluator import Evaluator
from minewater.processors.frame import Frame
from minewater.processors.stages import STAGES
from tests.support.timeline import make_engine

NOW = 1.8e9
spent, inner = Counter(), [0.0]


def timed(name, work):
    """Count its CPU time, less that of the timed steps inside it."""

    @wraps(work)
    def counted(*arguments):
        inner.append(0.0)
        began = time.process_time()
        found = work(*arguments)
        whole = time.process_time() - began
        spent[name] += whole - inner.pop()
        inner[-1] += whole
        return found

    return counted


def profile(folder, sumps, warm_rounds, rounds):
    load = runs.Load(workload.Fleet(sumps))
    engine = make_engine(load.fleet.site_text(workload.forest(folder)))
    states = engine.apply({}, [Start(NOW)]).states
    gate = timed("Gate", Gate(engine.site.zone, engine.site.stations, NOW).admit_plain)
    step = timed("Freeing old states", lambda own: states.update(engine.apply(states, own).states))
    for records in (load.fleet.weather() + load.take(warm_rounds), load.take(rounds)):
        spent.clear()
        for body in workload.bodies(records, BATCH_INPUTS):
            step(gate(body))
    for name, seconds in spent.most_common():
        show(f"{name}, {load.fleet.a_round:,} stations", f"{seconds / len(records) * 1e6:.1f} µs")


def main():
    tune_allocator()
    gc.disable()  # as in the daemon
    for stage in STAGES:
        stage.run = timed(stage.__name__, stage.run)
    for name in ("__init__", "table", "put_back"):
        setattr(Frame, name, timed("Gathering and putting back tracks", getattr(Frame, name)))
    for name in ("__init__", "run"):
        setattr(Evaluator, name, timed("Rules and silence", getattr(Evaluator, name)))
    output.events = timed("Laying out events", output.events)
    with tempfile.TemporaryDirectory() as name:
        profile(Path(name), workload.SUMPS, runs.WARM_UP_ROUNDS, 150)
        profile(Path(name), 10 * workload.SUMPS, 15, 10)


if __name__ == "__main__":
    main()
