"""The engine and its intrusion detector, run on one station's readings."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import batch_of
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.processors.frame import Frame
from minewater.processors.replay import replay
from minewater.processors.signals import intrusion
from minewater.processors.signals.admission import Admission
from minewater.processors.state import States
from minewater.site.file import parse_site


def engine_for(rules=()):
    site = parse_site({"site": {"name": "Scores"}, "stations": {"s": {}}, "rules": rules}, Path())
    return Engine(site, Catalog.load(site))


def replayed(engine, readings):
    return [event for events in replay(engine, [batch_of(readings)]) for event in events]


def intrusions(readings):
    """What the detector finds at each reading, with no quality checks before it."""
    book, batch = engine_for().rulebook, batch_of(replace(r, received=r.time) for r in readings)
    Admission(book).run(frame := Frame(batch, States({}), book))
    return intrusion.observe(frame, np.arange(len(batch)))
