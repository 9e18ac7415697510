"""The engine and its intrusion detector, run on one station's readings."""

import csv
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from math import inf
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from minewater import demo
from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.core.quantities import parse_value
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.processors.frame import Frame
from minewater.processors.replay import replay
from minewater.processors.signals import intrusion
from minewater.processors.stages import STAGES
from minewater.processors.state import States
from minewater.site.file import parse_site

YEAR_S = 365.25 * DAY_S
WEEK_S = 7 * DAY_S
OF_THE_WATER = "intrusion", "unknown-water", "change", "surge", "silent", "sensor-fault"
MODELS = Path(demo.__file__).parent / "models"


def engine_for(rules=(), only=None, **station):
    """With `only`, the others of those are off, as they take time and change no score."""
    off = {rule: {"enabled": False} for rule in OF_THE_WATER if only and rule not in only}
    table = {"site": {"name": "Scores"}, "stations": {"s": station, "met": {}}, "rules": rules}
    site = parse_site(table | {"builtin": off}, MODELS)
    return Engine(site, Catalog.load(site))


def replayed(engine, readings):
    return [event for events in replay(engine, [batch_of(readings)]) for event in events]


def alarms(engine, readings, accept_after_s=inf):
    batches = replay(engine, [batch_of(readings)], accept_after_s)
    return [alarm for events in batches for alarm in events.each(Alarm)]


def stands(steps, rule):
    """When each alarm of a rule raised and cleared, as two columns."""
    times = [a.time for a in steps if a.rule == rule and a.state in ("raised", "cleared")]
    return np.array([*times, *[inf] * (len(times) % 2)]).reshape(-1, 2)


@cache
def _book():
    return engine_for().rulebook


def intrusions(readings):
    """What the detector finds at each reading."""
    batch = batch_of(replace(r, received=r.time) for r in readings)
    frame = Frame(batch, States({}), _book())
    for stage in STAGES[: [stage.__name__ for stage in STAGES].index("Change")]:
        stage(_book()).run(frame)
    return intrusion.observe(frame, np.arange(len(batch)))


def load(path, names, time="time", station="station"):
    """Each station's readings, in order. `names` gives the quantity of each column that is fed."""
    found = defaultdict(dict)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            values = {}
            for column, name in names.items():
                try:
                    values[name] = parse_value(name, row[column])
                except ValueError:  # it is blank, or the gate would refuse it
                    continue
            at = datetime.fromisoformat(row[time]).replace(tzinfo=UTC).timestamp()
            if values:
                found[row.get(station, "")][at] = Reading("s", at, values, at)
    return {name: [own[at] for at in sorted(own)] for name, own in found.items()}


def show(title, figures):
    cells = (f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items())
    print(f"{title}: {', '.join(cells)}", flush=True)
