"""Runs history through the engine, with the readings' own time for a clock."""

from collections.abc import Iterable, Iterator
from math import inf

import numpy as np

from minewater.core.batch import FORECAST, Batch
from minewater.core.events import Alarm, Event
from minewater.core.inputs import AcceptNormal, Input, Start, Tick
from minewater.core.issued import issued_at, known_at
from minewater.core.readings import Reading
from minewater.models.stored import Floats
from minewater.processors.engine import Engine
from minewater.processors.state import StationState

BATCH_READINGS = 8192
ACCEPTED_RULES = "intrusion", "surge", "unexplained-flow"
Dues = dict[tuple[str, str], float]  # when to accept each station's alarm of a rule


def replay(
    engine: Engine,
    batches: Iterable[Batch[Reading]],
    accept_after_s: float = inf,
    states: dict[str, StationState] | None = None,
) -> Iterator[Batch[Event]]:
    """The readings must be in order of time. A forecast moves the clock only to its `issued`.

    An operator accepts each lasting change that has stood for `accept_after_s`. If `states` are
    given, they are kept up to date.
    """
    states, dues = {} if states is None else states, Dues()
    now, size = -inf, BATCH_READINGS
    for whole in batches:
        done = 0
        while done < len(whole):
            batch, clock = _ticked(whole[done : done + size], now)
            for (station, rule), due in sorted(dues.items(), key=lambda pair: pair[1]):
                if due < clock[0]:
                    outcome = engine.apply(states, [AcceptNormal(due, station, "replay", rule)])
                    states |= outcome.states
                    del dues[station, rule]
                    yield outcome.events
            outcome = engine.apply_guarded(states, batch)
            # The engine is pure, so a batch that ran past an acceptance is run again, up to it.
            first, after = _follow(dues, outcome.events, accept_after_s)
            if (first := max(first, clock[0])) < clock[-1]:
                size = int(np.searchsorted(clock, first, "right"))
                continue
            states |= outcome.states
            done, now, dues = done + len(clock), clock[-1], after
            size = min(max(2 * size, 256), BATCH_READINGS)
            yield outcome.events


def _ticked(batch: Batch[Reading], now: float) -> tuple[Batch[Input], Floats]:
    """With a tick wherever the clock moves, and the clock at each row."""
    rows, times = batch.rows.copy(), known_at(batch)
    timed = (rows["marks"] & FORECAST == 0) | np.isfinite(issued_at(batch))
    clock = np.append(now, times[timed])
    moves = np.flatnonzero(timed)[clock[1:] != clock[:-1]]
    ticks: list[tuple[int, Input]] = [
        *zip(moves.tolist(), map(Tick, times[moves].tolist()), strict=True)
    ]
    if ticks and now == -inf:
        ticks[0] = ticks[0][0], Start(ticks[0][1].received)
    clock = clock[np.cumsum(timed)]
    rows["received"] = np.nan_to_num(clock, neginf=0.0)
    return batch.having(rows=rows, flags=None, others=ticks), clock


def _follow(dues: Dues, events: Batch[Event], after_s: float) -> tuple[float, Dues]:
    """When the first acceptance is due, and all that are due once these events are over."""
    dues, first = dict(dues), inf
    for alarm in events.each(Alarm) if after_s < inf else ():
        key = alarm.station, alarm.rule
        if alarm.rule in ACCEPTED_RULES and alarm.state in ("raised", "recurred"):
            dues.setdefault(key, alarm.time + after_s)
        elif alarm.state in ("cleared", "returned") and (due := dues.pop(key, inf)) < alarm.time:
            first = min(first, due)
    return min([first, *dues.values()]), dues
