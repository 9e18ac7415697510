"""Runs history through the engine, with the readings' own time for a clock."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from minewater.core.events import Event
from minewater.core.inputs import Input, Start, Tick
from minewater.core.readings import Reading
from minewater.processors.engine import Engine
from minewater.processors.state import StationState

BATCH_READINGS = 4096


def replay(engine: Engine, readings: Iterable[Reading]) -> Iterator[Event]:
    """The readings must be in order of time. A forecast does not move the clock."""
    states: dict[str, StationState] = {}
    now = None
    remaining = iter(readings)
    while batch := list(islice(remaining, BATCH_READINGS)):
        inputs: list[Input] = []
        for reading in batch:
            if not reading.forecast and reading.time != now:
                inputs.append(Start(reading.time) if now is None else Tick(reading.time))
                now = reading.time
            inputs.append(replace(reading, received=now or 0.0))
        outcome = engine.apply_guarded(states, inputs)
        states |= outcome.states
        yield from outcome.events
