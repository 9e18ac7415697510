"""The simulated mine's outfall. Its selenium creeps up each March, until the month's mean fails."""

from collections.abc import Iterator
from datetime import UTC
from random import Random

from minewater.core.readings import Reading, Reported
from minewater.core.times import local_time
from minewater.processors.state import StationState

STATION = "outfall"
WEDNESDAY, NOON = 2, 12
USUAL_UG_L, MARCH_UG_L = 30, (40, 47, 54, 66, 58)  # a week each


def readings(now: float, history: bool) -> Iterator[Reading]:
    """The flow meter's, and once a week the lab's."""
    clock, random = local_time(now, UTC), Random(now)
    flow_m3s = round(0.09 * random.gauss(1, 0.02), 4)
    yield Reading(STATION, now, {"flow_m3s": flow_m3s}, now, history=history)
    if (clock.weekday(), clock.hour) == (WEDNESDAY, NOON):
        usual = round(random.gauss(USUAL_UG_L, 3))
        selenium = MARCH_UG_L[(clock.day - 1) // 7] if clock.month == 3 else usual
        values = {"Se_total": selenium / 1000, "pH": round(random.gauss(7.8, 0.1), 2)}
        sample = Reading(STATION, now, {**values}, now, history=history)
        sample.sample_id = f"OUT-{clock:%y%m%d}"
        sample.reported = {"Se_total": Reported(str(selenium), "ug/L")}
        yield sample


def news(state: StationState) -> Iterator[tuple[str, str]]:
    """The narrator's lines."""
    for alarm in state.standing.values():
        if alarm.rule == "limit-near":
            yield alarm.rule, f"An advisory at the outfall, with time to act: {alarm.message}"
        elif alarm.rule == "limit":
            yield alarm.rule, f"Nobody acted, and the permit is exceeded: {alarm.message}"
