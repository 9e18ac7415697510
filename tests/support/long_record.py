"""Years of a simulated 15-minute logger, written straight into a record."""

from contextlib import closing

import numpy as np

from minewater.core.batch import ROW, Batch
from minewater.core.times import DAY_S
from minewater.daemon.store.database import Store
from minewater.processors.engine import Outcome
from tests.support.record import LATER, compact

EVERY_S = 900
YEAR_ROWS = 365 * 96
SONDE = "level_m", "flow_m3s", "EC", "pH", "water_temp_c"
USUAL = {"level_m": 1234.5, "flow_m3s": 0.2, "EC": 900.0, "pH": 7.5, "water_temp_c": 14.0}


def fill(folder, station, ends, years, series=SONDE, spikes=None):
    """`spikes` gives the first series' value in some rows, which count back from the last, 0."""
    random = np.random.default_rng(0)
    with closing(Store(folder, {})) as store:
        for year in reversed(range(years)):
            back = year * YEAR_ROWS + np.arange(YEAR_ROWS)[::-1]
            rows = np.zeros(YEAR_ROWS, ROW)
            rows["time"] = ends - EVERY_S * back
            season = np.sin(2 * np.pi * rows["time"] / (365 * DAY_S))[:, None]
            noise = random.uniform(-0.005, 0.005, (YEAR_ROWS, len(series)))
            values = ([USUAL.get(name, 100) for name in series] + 0.05 * season + noise).round(3)
            for row, value in (spikes or {}).items():
                values[back == row, 0] = value
            events = Batch([station], [tuple(series)], (), rows, values.ravel())
            store.checkpoint(Outcome(events=events), LATER)
            compact(store, folder, LATER + DAY_S)
