"""A simulated sump with level switches, and what its sensors would send. Flows are in m³/h."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import njit

from minewater.core.batch import ROW, Batch, Extra
from minewater.core.events import Alarm, Signals
from minewater.core.inputs import Start
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import parse_site

ZERO = 1_780_272_000.0  # 2026-06-01
BOX = (0, 0), (4, 3200)
CURVES = {
    "box": BOX,
    "funnel": ((0, 0), (1, 300), (2, 1000), (3, 2000), (4, 3400)),
    "roadway": ((-412, 0), (-411, 1000), (-410, 2200), (-409, 3100), (-408, 3600)),
    "large": ((0, 500), (4, 12_000)),
}


@dataclass(frozen=True)
class Sump:
    curve: tuple = BOX
    pumps: tuple = (500, 400)
    starts: tuple = (0.45, 0.6)  # as shares of the depth
    stops: tuple = (0.2, 0.2)
    every_s: float = 60
    pumping_every_s: float | None = None  # 0 for never, and -1 for only when it changes
    noise_m: float = 0.01
    resolution_m: float = 0.001
    meter_noise: float = 0.02  # of pumping, and of a metered inflow
    has_meter: bool = False
    spikes: float = 0.0  # the share of levels that are wild
    dropped: float = 0.0

    def site(self, **more):
        storage = {
            "curve": self.curve,
            "spill_level_m": self.curve[-1][0],
            "pumps": {f"p{n}": f"{rate} m3/h" for n, rate in enumerate(self.pumps)},
        }
        document = {"site": {"name": "Test"}, "stations": {"sump": {"storage": storage}}}
        return parse_site(document | more, Path())

    def simulate(self, inflow, hours, fails_at_h=(np.inf, np.inf), step_s=10):
        """`inflow` gives m³/h for an array of hours. Pumps stop for good at `fails_at_h`."""
        levels, volumes = np.array(self.curve, float).T
        at_h = np.arange(0, hours * 3600 + 1, step_s) / 3600
        starts, stops = (
            np.interp(levels[0] + np.array(own) * np.ptp(levels), levels, volumes)
            for own in (self.starts, self.stops)
        )
        flows = inflow(at_h) + 0.0 * at_h
        facts = np.array(self.pumps, float), starts, stops, np.array(fails_at_h, float)
        held, pumped = _fill(at_h, flows, volumes[-1], *facts)
        return Truth(at_h, flows, pumped, held, np.interp(held, volumes, levels), volumes[-1])

    def readings(self, truth, seed=0):
        random, at_s = np.random.default_rng(seed), (truth.hours * 3600).round()
        count, every_s = len(at_s), self.pumping_every_s
        level = truth.level_m + random.normal(0, self.noise_m, count)
        level += (random.random(count) < self.spikes) * random.uniform(-1.5, 2.5, count)
        level = (level / self.resolution_m).round() * self.resolution_m
        scatter = random.normal(1 / 3600, self.meter_noise / 3600, (2, count))
        values = np.column_stack([level, truth.pumped * scatter[0], truth.inflow * scatter[1]])
        is_read = at_s % self.every_s == 0
        is_pumped = is_read if every_s is None else at_s % (every_s or 1) == (0 if every_s else -1)
        if every_s == -1:
            is_pumped = np.diff(truth.pumped, prepend=-1) != 0
        given = np.column_stack([is_read, is_pumped, is_read & self.has_meter])
        given &= (random.random(count) >= self.dropped)[:, None]
        return as_batch(ZERO + at_s, values, given)


@dataclass
class Truth:
    hours: np.ndarray
    inflow: np.ndarray
    pumped: np.ndarray
    volume_m3: np.ndarray
    level_m: np.ndarray
    full_m3: float

    @property
    def spills_at_h(self):
        return self.hours[self.volume_m3 >= self.full_m3].min(initial=np.inf)


@njit(cache=True)
def _fill(hours, inflow, full, pumps, starts, stops, fails_at):
    held, pumped, running = np.empty(len(hours)), np.empty(len(hours)), np.zeros(len(pumps))
    volume, step_h = stops[0], hours[1]
    for at in range(len(hours)):
        for n in range(len(pumps)):
            wanted = volume >= starts[n] or (running[n] > 0 and volume > stops[n])
            running[n] = pumps[n] * (wanted and hours[at] < fails_at[n])
        held[at], pumped[at] = volume, running.sum()
        volume = min(volume + (inflow[at] - pumped[at]) * step_h, full)
    return held, pumped


def as_batch(times, values, given, names=("level_m", "pumped_m3s", "flow_m3s")):
    kept, bits = given.any(axis=1), 1 << np.arange(len(names))
    rows = np.zeros(kept.sum(), ROW)
    rows["time"] = rows["received"] = times[kept]
    masks, rows["panel"] = np.unique(given[kept] @ bits, return_inverse=True)
    panels = [tuple(np.array(names)[mask & bits > 0].tolist()) for mask in masks]
    return Batch(["sump"], panels, [Extra()], rows, values[given])


def watch(site, readings, rule="overflow"):
    """The steps of that rule's alarm, and the storage's signals: hours, and then each by name."""
    engine = Engine(site, Catalog.load(site))
    states = engine.apply({}, [Start(ZERO)]).states
    events = engine.apply(states, readings).events
    alarms = [a for _, a in events.others if isinstance(a, Alarm) and rule in (a.rule, None)]
    return alarms, events


def signal(events, name):
    """Hours, and the signal's values."""
    found = [e for e in events if isinstance(e, Signals) and name in e.values]
    return np.array([[(e.time - ZERO) / 3600, e.values[name]] for e in found]).reshape(-1, 2).T
