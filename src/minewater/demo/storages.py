"""The simulated mine's main sump, which would flood one day in April, and its settling pond."""

from collections.abc import Iterator
from datetime import UTC
from random import Random

import numpy as np

from minewater.core.quantities import Value
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S, local_time
from minewater.processors.state import StationState

SUMP, POND = "main-sump", "pond"
STEP_S = 10 * MINUTE_S  # between the sump's readings
INRUSH_DAY = 99  # of each year
# Hours into that day, and the inflow in m³/h. It falls when the water door is shut.
INRUSH = (0, 260), (2, 260), (5.5, 1400), (6, 1400), (7, 260)
INRUSH_HOURS = 12
SUMP_M2, SUMP_PUMPS = 800, ((500, 1.8), (400, 2.2))  # m³/h, and the level at which each starts
POND_M2, POND_USUAL_M, TREATMENT_M3H, RELEASE_M3H = 80_000, 2.75, 1500, 2500


def inrush_hour(time: float) -> float | None:
    """How far into the inrush's day it is, for as long as the demo slows down for it."""
    hour = time % DAY_S / HOUR_S
    is_the_day = local_time(time, UTC).timetuple().tm_yday == INRUSH_DAY
    return hour if is_the_day and hour < INRUSH_HOURS else None


class Sump:
    def __init__(self, start: float, seed: int) -> None:
        self._time, self._random = start, Random(seed)
        self._level_m, self._running = 1.0, [False] * len(SUMP_PUMPS)

    def readings(self, now: float, history: bool) -> Iterator[Reading]:
        """All that its logger has kept since it last sent."""
        while self._time < now:
            for _ in range(round(STEP_S / MINUTE_S)):
                self._time += MINUTE_S
                pumped_m3h = self._pump()
                inflow_m3h = np.interp(inrush_hour(self._time) or 0, *np.transpose(INRUSH).tolist())
                self._level_m += float(inflow_m3h - pumped_m3h) / 60 / SUMP_M2
            values: dict[str, Value] = {
                "level_m": round(self._random.gauss(self._level_m, 0.005), 3),
                "pumped_m3s": round(pumped_m3h / HOUR_S * self._random.gauss(1, 0.01), 4),
            }
            yield Reading(SUMP, self._time, values, now, history=history)

    def _pump(self) -> float:
        self._running = [
            self._level_m > (0.8 if runs else start_m)
            for runs, (_, start_m) in zip(self._running, SUMP_PUMPS, strict=True)
        ]
        return sum(rate * runs for runs, (rate, _) in zip(self._running, SUMP_PUMPS, strict=True))


class Pond:
    """Its treatment plant holds the level while it can. People open the release when it cannot."""

    def __init__(self, seed: int) -> None:
        self._random, self._level_m, self._releasing = Random(seed), POND_USUAL_M, False

    def reading(self, now: float, gap_s: float, inflow_m3s: float, history: bool) -> Reading:
        wanted_m3s = inflow_m3s + (self._level_m - POND_USUAL_M) * POND_M2 / DAY_S
        self._releasing = self._level_m > (2.0 if self._releasing else 3.6)
        pumped_m3s = min(max(wanted_m3s, 0.0), TREATMENT_M3H / HOUR_S)
        pumped_m3s = (TREATMENT_M3H + RELEASE_M3H) / HOUR_S if self._releasing else pumped_m3s
        self._level_m = min(self._level_m + (inflow_m3s - pumped_m3s) * gap_s / POND_M2, 5.0)
        values: dict[str, Value] = {
            "level_m": round(self._random.gauss(self._level_m, 0.003), 3),
            "pumped_m3s": round(pumped_m3s * self._random.gauss(1, 0.01), 4),
        }
        return Reading(POND, now, values, now, history=history)


def news(sump: StationState, pond: StationState, now: float) -> Iterator[tuple[str, str]]:
    """The narrator's lines."""
    if inrush_hour(now) is not None:
        yield "inrush", f"A face is about to break into water. Time slows down: open {SUMP}."
    if alarm := sump.standing.get("overflow"):
        yield "overflow", f"{SUMP} is going to flood. {alarm.message}"
    if (inrush_hour(now) or 0) >= INRUSH[-1][0] and "overflow" not in sump.standing:
        yield "held", "The crew has shut the water door in time, and the pumps are winning."
    if alarm := pond.standing.get("draw-down"):
        yield "pond", f"The {POND} must be drawn down. {alarm.message}"
