"""Quix Streams with its state store, calling each model once a message. Prints its Pace.

Usage: python -m benchmarks.peers.quix BROKER TOPIC WARM_UP_MESSAGES ALL_MESSAGES
"""

import gc
import sys
import tempfile
import time

from quixstreams import Application

from benchmarks import workload
from benchmarks.peers import steps


def main(address, topic, warm_up, messages):
    gc.set_threshold(100_000)
    models, drains_of = steps.Models(), {}
    for drain, met in workload.Fleet().met_of.items():
        drains_of.setdefault(met, []).append(drain)
    seen, started, timed = 0, (0.0, 0.0), 0

    def process(readings, store):
        nonlocal seen, started, timed
        if (seen := seen + 1) == warm_up + 1:
            started, timed = (time.perf_counter(), time.process_time()), 0
        timed += len(readings)
        samples = [r["values"] for r in readings if "Ca" in r["values"]]
        sources = iter(models.sources(samples) if samples else ())
        states, results, windows = {}, [], []
        for reading in readings:
            station, values = reading["station"], reading["values"]
            if (state := states.get(station)) is None:
                state = states[station] = store.get(station) or {}
            signals = next(sources) if "Ca" in values else {}
            if "precip_mm" in values:
                state["window"] = steps.with_day(state.get("window"), values)
                windows += [(name, reading["time"], state["window"]) for name in drains_of[station]]
            else:
                steps.watch(state, values, signals)
            if "Ca" in values:
                results += steps.alarms(state, reading, signals)
            results.append(reading | {"signals": signals})
        flows = models.flows([window for *_, window in windows]) if windows else []
        for (drain, day, _), flow in zip(windows, flows, strict=True):
            results.append({"station": drain, "time": day, "signals": {"flow.predicted": flow}})
        for station, state in states.items():
            store.set(station, state)
        return results

    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            address,
            consumer_group=f"{topic}-quix",
            auto_offset_reset="earliest",
            state_dir=folder,
            loglevel="ERROR",
            producer_extra_config={"compression.type": "lz4", "message.max.bytes": 2**23},
        )
        frame = app.dataframe(app.topic(topic)).apply(process, stateful=True)
        frame.to_topic(app.topic(f"{topic}-results"))
        app.run(count=messages, collect=False)  # it returns once the last checkpoint is committed
        wall_s, cpu_s = time.perf_counter() - started[0], time.process_time() - started[1]
        print([timed / wall_s, 1e6 * cpu_s / timed])


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
