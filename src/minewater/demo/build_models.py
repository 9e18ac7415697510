"""Rebuilds the demo's models from the simulator: `make demo-models`."""

from datetime import UTC, date
from itertools import islice
from pathlib import Path
from random import Random

from minewater.core.readings import Reading
from minewater.core.samples import Sample
from minewater.core.times import day_start
from minewater.demo import simulator
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.fitting.train import train_flow
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.model import save_flow_model
from minewater.models.flow.weather import WeatherRecord
from minewater.models.source.fitting.train import train_source


def build(folder: Path) -> None:
    random = Random(1)
    samples = [
        Sample(f"{source}-{number}", simulator.water({source: 1}, random, 0.35), source)
        for source in simulator.WATERS
        for number in range(30)
    ]
    train_source(samples, "forest").model.save(folder / "source")

    weather, gauged = [], {}
    for day in islice(simulator.days(date(2010, 9, 1), seed=1), 12 * 365):
        start = day_start(day.date.toordinal(), UTC)
        weather.append(Reading("met", start, day.weather(), whole_day=True))
        if day.date.weekday() == 0:
            gauged[day.date.toordinal()] = day.flow_m3s * random.lognormvariate(0, 0.1)
    records = Records.of(WeatherRecord.of(weather, UTC), GaugeRecord(gauged), None)
    save_flow_model(train_flow(records, "auto").model, folder / "toe-drain")


if __name__ == "__main__":
    build(Path(__file__).parent / "models")
