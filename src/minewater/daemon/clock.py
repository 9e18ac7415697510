"""Tells the engine when time has passed, and when the wall clock has been set."""

import time
from collections.abc import Callable, Mapping

from minewater.core.inputs import ClockStep
from minewater.processors.state import StationState

LEAST_STEP_S = 5.0
TICK_S = 0.25


class ClockWatch:
    """Notices a step, as a time server makes after a boot or an outage."""

    def __init__(self) -> None:
        self._offset_s = time.time() - time.monotonic()

    def step_s(self) -> float:
        """How far the clock has been set forward since a step was last accepted. Mostly 0."""
        moved_s = time.time() - time.monotonic() - self._offset_s
        return moved_s if abs(moved_s) >= LEAST_STEP_S else 0.0

    def accept(self, step_s: float) -> None:
        """Only once it has been acted on, so that a failed write does not lose it."""
        self._offset_s += step_s


class Ticker:
    """Both runtimes put what it gives among the stations' inputs, so a replay meets it there."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._watch, self._looked_at = clock, ClockWatch(), 0.0

    def step(self) -> list[ClockStep]:
        """The clock's step, if any. It is given again until it is accepted."""
        return [ClockStep(self._clock(), step_s)] if (step_s := self._watch.step_s()) else []

    def accept(self, steps: list[ClockStep]) -> None:
        self._watch.accept(sum(step.by_s for step in steps))

    def due(self, states: Mapping[str, StationState], until: float) -> list[str]:
        """The stations that need a tick. However often it is asked, it seldom looks."""
        if abs(self._clock() - self._looked_at) < TICK_S / 2:
            return []
        self._looked_at = self._clock()
        return [name for name, state in states.items() if state.wake_at < until]
