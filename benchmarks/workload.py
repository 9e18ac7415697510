"""The work that minewater and its peers are given: a simulated fleet of sumps and drains."""

import json
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from random import Random

from minewater.core.samples import Sample
from minewater.demo import simulator
from tests.support.daemon import MODELS

SUMPS, SUMPS_A_DRAIN, DRAINS_A_MET = 1000, 10, 10
STEP_S = 600
FIRST_DAY, WEATHER_DAYS = date(2025, 5, 1), 62
START = datetime(2025, 5, 1, tzinfo=UTC).timestamp()
# Signal, raise above, clear at.
RULES = {
    "goaf": ("source.probability.goaf", 0.6, 0.3),
    "limestone": ("source.probability.limestone", 0.6, 0.3),
    "inflow": ("flow_m3s", 0.05, 0.04),
}


def show(what, figure):
    print(f"{what:<62} {figure}", flush=True)


def training_samples():
    """Scattered and partly mislabelled, so that the trees grow as deep as on real water."""
    random, sources = Random(0), list(simulator.WATERS)
    return [
        Sample("", simulator.water({source: 1}, random, 0.8), label)
        for source in sources * 120
        for label in [source if random.random() < 0.7 else random.choice(sources)]
    ]


def forest(folder):
    """A source model of 383 trees, which is trained once into `folder`."""
    from minewater.models.source.fitting.train import train_source

    if not (folder / "model").exists():
        train_source(training_samples(), "forest").model.save(folder / "model")
    return folder / "model"


class Fleet:
    def __init__(self, sumps=SUMPS, step_s=STEP_S):
        self._step_s = step_s
        self.sumps = [f"sump-{number}" for number in range(sumps)]
        drains = range(sumps // SUMPS_A_DRAIN)
        self.met_of = {f"drain-{n}": f"met-{n // DRAINS_A_MET}" for n in drains}
        self.mets = list(dict.fromkeys(self.met_of.values()))
        self.a_round = len(self.sumps) + len(self.met_of)

    def site_text(self, source_model):
        tables = [f'[stations.{name}]\nsource_model = "{source_model}"' for name in self.sumps]
        tables += [f"[stations.{name}]" for name in self.mets]
        tables += [
            f'[stations.{name}]\nflow_model = "{MODELS}/toe-drain"\nweather = "{met}"'
            for name, met in self.met_of.items()
        ]
        tables += [
            f'[[rules]]\nid = "{rule}"\nsignal = "{signal}"\nabove = {above}\nclear = {clear}\n'
            f"stations = {json.dumps(self.sumps)}"
            for rule, (signal, above, clear) in RULES.items()
        ]
        return "\n".join(tables) + "\n"

    def weather(self):
        """Enough to fill the 60-day window before the first reading."""
        days = islice(simulator.days(FIRST_DAY - timedelta(WEATHER_DAYS), 0), WEATHER_DAYS)
        return [record for day in days for record in self._weather_of(day)]

    def readings(self):
        """Without end: each station at each step, and each day's weather once it is over.

        Each sump has its own water. In each day, goaf water breaks into one in a hundred.
        """
        random = Random(1)
        waters = [simulator.water({"sandstone": 1}, random, 0.3) for _ in self.sumps]
        goaf = dict(zip(simulator.IONS, simulator.WATERS["goaf"], strict=True))
        for number, day in enumerate(simulator.days(FIRST_DAY, 0)):
            for step in range(steps := 86400 // self._step_s):
                time = START + number * 86400 + step * self._step_s
                stamp = datetime.fromtimestamp(time, UTC).isoformat()
                for index, (name, water) in enumerate(zip(self.sumps, waters, strict=True)):
                    share = 0.0
                    if (index + number) % 100 == 0:
                        share = max(0.0, 1 - abs(step - steps / 2) / (steps / 6))
                    values = {
                        ion: round((mg_l + share * (goaf[ion] - mg_l)) * random.gauss(1, 0.03), 1)
                        for ion, mg_l in water.items()
                    }
                    values["flow_m3s"] = round((0.01 + 0.1 * share) * random.gauss(1, 0.03), 5)
                    yield {"station": name, "time": stamp, "values": values}
                for name in self.met_of:
                    flow = {"flow_m3s": round(day.flow_m3s * random.gauss(1, 0.02), 5)}
                    yield {"station": name, "time": stamp, "values": flow}
            yield from self._weather_of(day)

    def _weather_of(self, day):
        return [{"station": m, "time": str(day.date), "values": day.weather()} for m in self.mets]


def bodies(records, each):
    """JSON, with `each` readings to a body."""
    records = iter(records)
    while group := list(islice(records, each)):
        yield json.dumps(group if each > 1 else group[0], separators=(",", ":")).encode()
