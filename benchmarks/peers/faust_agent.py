"""A Faust agent that calls the models for each message, or does nothing. Prints its Pace.

Usage: python -m benchmarks.peers.faust_agent BROKER TOPIC usual|idle WARM_UP TIMED
"""

import asyncio
import os
import sys
import tempfile
import time

import faust

from benchmarks import workload


def usual_work(app, topic):
    from benchmarks.peers import steps

    models, met_of = steps.Models(), workload.Fleet().met_of
    table = app.Table(f"{topic}-state", partitions=1)
    results = app.topic(f"{topic}-results")
    windows = {}
    for day in workload.Fleet().weather():
        windows[day["station"]] = steps.with_day(windows.get(day["station"]), day["values"])

    async def work(reading):
        station, values, signals = reading["station"], reading["values"], {}
        state = table.get(station) or {}
        if "Ca" in values:
            (signals,) = models.sources([values])
            for alarm in steps.alarms(state, reading, signals):
                await results.send(value=alarm)
        else:
            (signals["flow.predicted"],) = models.flows([windows[met_of[station]]])
        steps.watch(state, values, signals)
        table[station] = state
        await results.send(value=reading | {"signals": signals})

    return work


async def main(address, topic, kind, warm_up, timed):
    app = faust.App(
        f"{topic}-{kind}",
        broker=f"kafka://{address}",
        web_enabled=False,
        topic_disable_leader=True,
        datadir=tempfile.mkdtemp(),
    )
    work = usual_work(app, topic) if kind == "usual" else None

    @app.agent(app.topic(topic, value_serializer="json"))
    async def agent(stream):
        async for number, reading in stream.enumerate():
            if number == warm_up:
                started, cpu_s = time.perf_counter(), time.process_time()
            elif number == warm_up + timed:
                cpu_us = 1e6 * (time.process_time() - cpu_s) / timed
                print([timed / (time.perf_counter() - started), cpu_us], flush=True)
                os._exit(0)
            if work:
                await work(reading)

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:4], *map(int, sys.argv[4:])))
