"""Runs history through the engine, with the readings' own time for a clock."""

from collections.abc import Iterable, Iterator
from math import nan

import numpy as np

from minewater.core.batch import FORECAST, Batch
from minewater.core.events import Event
from minewater.core.inputs import Input, Start, Tick
from minewater.core.readings import Reading
from minewater.processors.engine import Engine
from minewater.processors.state import StationState

BATCH_READINGS = 8192


def replay(engine: Engine, batches: Iterable[Batch[Reading]]) -> Iterator[Batch[Event]]:
    """The readings must be in order of time. A forecast does not move the clock."""
    states: dict[str, StationState] = {}
    now = nan
    for whole in batches:
        for start in range(0, len(whole), BATCH_READINGS):
            batch = whole[start : start + BATCH_READINGS]
            rows, timed = batch.rows.copy(), batch.rows["marks"] & FORECAST == 0
            clock = np.append(now, rows["time"][timed])
            moves = np.flatnonzero(timed)[clock[1:] != clock[:-1]]
            ticks: list[tuple[int, Input]] = [
                *zip(moves.tolist(), map(Tick, rows["time"][moves].tolist()), strict=True)
            ]
            if ticks and np.isnan(now):
                ticks[0] = ticks[0][0], Start(ticks[0][1].received)
            rows["received"], now = np.nan_to_num(clock[np.cumsum(timed)]), clock[-1]
            outcome = engine.apply_guarded(
                states, batch.having(rows=rows, flags=None, others=ticks)
            )
            states |= outcome.states
            yield outcome.events
