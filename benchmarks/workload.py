"""A simulated fleet of sumps, and a daemon to send it to."""

import asyncio
import json
import time
from datetime import UTC, datetime
from random import Random

import aiohttp

from minewater.demo import simulator
from minewater.models.source import chemistry
from minewater.models.source.fitting.forest import grow_forest
from minewater.models.source.fitting.train import train_source
from minewater.models.source.fitting.waters import Waters
from minewater.samples import Sample

FACTORS = [name for name in chemistry.PAPER_FACTORS if name not in ("K", "pH", "TDS", "EC")]
RULES = """
[[rules]]
id = "goaf"
signal = "source.probability.goaf"
above = 0.9
clear = 0.3
[[rules]]
id = "limestone"
signal = "source.probability.limestone"
above = 0.9
clear = 0.3
[[rules]]
id = "inflow"
signal = "flow_m3s"
above = 0.05
"""


def show(what, figure):
    print(f"{what:<54} {figure}", flush=True)


def training_samples():
    """Scattered and partly mislabelled, so that the trees grow as deep as on real water."""
    random, sources = Random(0), list(simulator.WATERS)
    return [
        Sample("", simulator.water({source: 1}, random, 0.8), label)
        for source in sources * 120
        for label in [source if random.random() < 0.7 else random.choice(sources)]
    ]


def library_forest():
    """The same forest, as scikit-learn holds it, on one thread."""
    return grow_forest(Waters.of(training_samples()), FACTORS, seed=0)


def site_text(folder, stations):
    if not (folder / "model").exists():
        train_source(training_samples(), "forest").model.save(folder / "model")
    table = '[stations.s{}]\nsource_model = "' + str(folder / "model") + '"\n'
    return "".join(map(table.format, range(stations))) + RULES


def readings(stations, count, first_minute=0):
    """Full ion panels and a flow, one a minute from each station."""
    random = Random(1)
    return [
        {
            "station": f"s{number % stations}",
            "time": datetime.fromtimestamp(
                1_700_000_000 + 60 * (first_minute + number // stations), UTC
            ).isoformat(),
            "values": simulator.water({"sandstone": 1}, random, 0.3) | {"flow_m3s": 0.01},
        }
        for number in range(count)
    ]


def post_all(running, records, per_request, connections=4):
    """Seconds until every reading is acknowledged, applied and delivered."""
    bodies = [
        json.dumps(records[at : at + per_request]) for at in range(0, len(records), per_request)
    ]
    waiting = iter(bodies)

    async def connection(session):
        for body in waiting:
            async with session.post(f"{running.url}/api/readings", data=body) as reply:
                assert reply.status == 200, await reply.text()

    async def send():
        async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as session:
            await asyncio.gather(*(connection(session) for _ in range(connections)))

    started = time.perf_counter()
    asyncio.run(send())
    while running.get("/healthz")["lag_s"]:
        time.sleep(0.005)
    return time.perf_counter() - started
