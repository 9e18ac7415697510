"""What happens at the simulated mine: a quiet spell, limestone water, an inrush, and the melt."""

import math
from collections import deque
from collections.abc import Iterator
from datetime import UTC, date
from itertools import islice, pairwise
from random import Random

from minewater.core.quantities import Value
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, day_start
from minewater.demo import outfall, simulator, storages
from minewater.models.flow.estimate import AHEAD_DAYS

# What comes before the opening is history. A flow model wants a year of weather to know the snow.
FIRST_WEATHER = date(2025, 2, 20)
WINTER = date(2025, 12, 1)  # the sensors are put in
OPENING = date(2026, 2, 28)
OPENS_AT = day_start(OPENING.toordinal(), UTC)
ROUNDS_A_DAY = 4
ROUND_S, SLOW_ROUND_S = DAY_S / ROUNDS_A_DAY, DAY_S / 48

SEEPAGE_DAY = 66  # of each year
# Days since then, and limestone water's share of the sump. In the end it is grouted off.
SEEPAGE = (0, 0.0), (14, 0.2), (30, 0.8), (100, 0.8), (110, 0.0)


def limestone_share(time: float) -> float:
    today = date.fromordinal(date(1970, 1, 1).toordinal() + int(time // DAY_S))
    since = today.timetuple().tm_yday + time % DAY_S / DAY_S - SEEPAGE_DAY
    for (start, before), (end, after) in pairwise(SEEPAGE):
        if start <= since < end:
            return before + (after - before) * (since - start) / (end - start)
    return 0.0


def script(seed: int = 2) -> Iterator[tuple[float, list[Reading]]]:
    """The mine's time, and the readings that arrive then. It never ends."""
    random, days = Random(seed), simulator.days(FIRST_WEATHER, seed)
    ahead = deque(islice(days, AHEAD_DAYS))
    sump, pond = storages.Sump(OPENS_AT - 2 * DAY_S, seed), storages.Pond(seed)
    for last in days:
        ahead.append(last)
        day = ahead.popleft()
        start, history = day_start(day.date.toordinal(), UTC), day.date < OPENING
        for number in range(1, ROUNDS_A_DAY + 1):
            now = start + number / ROUNDS_A_DAY * DAY_S
            if storages.inrush_hour(now - ROUND_S) is not None:  # or it would pass in a second
                for early in range(round(ROUND_S / SLOW_ROUND_S) - 1, 0, -1):
                    then = now - early * SLOW_ROUND_S
                    yield then, list(sump.readings(then, history))
            sensed = _underground(now, random) if day.date >= WINTER else {}
            readings = [Reading(name, now, sensed[name], now, history=history) for name in sensed]
            readings += sump.readings(now, history)
            if day.date >= WINTER:
                readings += outfall.readings(now, history)
                readings.append(pond.reading(now, ROUND_S, day.flow_m3s, history))
            if number == ROUNDS_A_DAY:
                daily = {"met": day.weather()}
                if day.date >= WINTER:
                    daily["toe-drain"] = {"flow_m3s": _gauged(day.flow_m3s, random)}
                readings += [Reading(n, start, daily[n], now, True, history=history) for n in daily]
                if (OPENING - day.date).days <= 1:
                    readings += _forecast(list(ahead), now, random)
            if readings:
                yield now, readings


def _underground(now: float, random: Random) -> dict[str, dict[str, Value]]:
    share = limestone_share(now)
    seeping = simulator.water({"sandstone": 1 - share, "limestone": share}, random, 0.03)
    steady = simulator.water({"sandstone": 1}, random, 0.03)
    tide_m = 0.04 * math.sin(2 * math.pi * now / DAY_S)
    return {
        "sump-1": steady | {"flow_m3s": _gauged(0.012, random)},
        "sump-3": seeping | {"flow_m3s": _gauged(0.02 + 0.045 * share, random)},
        # The limestone's water table falls as it drains into the sump.
        "borehole-7": {
            "level_m": round(412.6 - 0.5 * share + tide_m + random.gauss(0, 0.02), 2),
            "water_temp_c": round(random.gauss(17.2, 0.05), 2),
        },
    }


def _gauged(flow_m3s: float, random: Random) -> float:
    return round(flow_m3s * random.gauss(1, 0.02), 4)


def _forecast(days: list[simulator.SimulatedDay], now: float, random: Random) -> list[Reading]:
    """The weather to come, with an error that grows with the lead."""
    readings = []
    for lead, day in enumerate(days, 1):
        values: dict[str, Value] = {
            "temp_mean_c": round(day.temp_mean_c + random.gauss(0, 0.2 * lead), 1),
            "precip_mm": round(day.precip_mm * random.lognormvariate(0, 0.08 * lead), 1),
        }
        start = day_start(day.date.toordinal(), UTC)
        readings.append(Reading("met", start, values, now, whole_day=True, forecast=True))
    return readings
