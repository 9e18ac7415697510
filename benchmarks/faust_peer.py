"""The usual build: a Faust agent that calls scikit-learn for each message. Prints readings/s."""

import asyncio
import os
import sys
import tempfile
import time

import faust

from benchmarks import workload
from minewater.models.source.chemistry import factor_table

WARM_UP, TIMED = 20, 500


async def main(address, topic_name):
    forest = workload.library_forest()
    app = faust.App(
        f"{topic_name}-peer",
        broker=f"kafka://{address}",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        datadir=tempfile.mkdtemp(),
    )

    @app.agent(app.topic(topic_name, value_serializer="json"))
    async def identify(stream):
        async for number, reading in stream.enumerate():
            if number == WARM_UP:
                started = time.perf_counter()
            elif number == WARM_UP + TIMED:
                print(TIMED / (time.perf_counter() - started), flush=True)
                os._exit(0)
            forest.predict_proba(factor_table([reading["values"]], workload.FACTORS))

    await app.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
