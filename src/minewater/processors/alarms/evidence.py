"""Doubt raises; only good evidence clears. This module says which values are in doubt.

Any value may raise an alarm. Only a sound one clears an alarm, stops a `for` or teaches a baseline.
"""

from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from minewater.core.events import Doubt
from minewater.core.quantities import Value, is_pegged
from minewater.core.readings import CLOCK_SKEW_S, Reading
from minewater.core.times import HOUR_S
from minewater.processors.signals import quality
from minewater.processors.state import Lag

# With no true time, a `for` cannot be measured, so these raise at once.
WRONG_CLOCK: tuple[Doubt, ...] = ("fast-clock", "slow-clock")
# Usual weather is sound in the end: once the days that it stood for have been observed.
SOUND: tuple[Doubt | None, ...] = (None, "usual-weather")

PACED_DELIVERIES = 2
SECOND_ROUTE = -1  # in place of that count, once timely values have come between the late ones
SAME_DELIVERY_S = 1.0
SLOWEST_PACE_S = 6 * HOUR_S  # a lab's results may well keep arriving days late


class Evidence(Struct, gc=False):
    """Values of one time, and what is known against them."""

    time: float
    values: Mapping[str, Value]
    received: float
    history: bool = False
    doubts: Mapping[str, Doubt] = {}  # by name
    restated: bool = False  # a model's answer for one day, given again because another day changed


def doubts_of(reading: Reading, slow: Collection[str] = ()) -> dict[str, Doubt]:
    """Those of a reading that has its quality flags."""
    doubts: dict[str, Doubt] = dict.fromkeys(reading.values if reading.undated else (), "undated")
    doubts.update(dict.fromkeys(quality.failed(reading), "failed"))
    doubts.update(dict.fromkeys(slow, "slow-clock"))
    return doubts


def doubt_of_answer(
    inputs: Mapping[str, Value], doubts: Mapping[str, Doubt], whole: bool
) -> Doubt | None:
    """A model's answer is as doubtful as the worst of its inputs. It cannot use a bound's proof."""
    own = {doubts[name] for name in doubts if name in inputs}
    if any(map(is_pegged, inputs.values())):
        own.add("failed")
    return next((d for d in (*WRONG_CLOCK, *sorted(own)) if d in own), None if whole else "partial")


def slow_clocks(lags: dict[str, Lag], reading: Reading, late: Collection[str]) -> list[str]:
    """The quantities whose clock has been set back.

    A backlog comes quicker than it was measured, or between newer values. Late values that come
    at the pace of their stamps, with nothing newer among them, are being measured now.
    """
    time, received, slow = reading.time, reading.received, []
    for name in () if reading.history else reading.values:
        if name not in late or received - time <= CLOCK_SKEW_S:
            if (lag := lags.pop(name, None)) and lag.paced and received - lag.received <= HOUR_S:
                lags[name] = replace(lag, paced=SECOND_ROUTE)
            continue
        lag = lags.get(name)
        if lag is None or abs(received - lag.received) >= SAME_DELIVERY_S:
            paced = 0
            if lag and _keeps_pace(lag, time, received):
                paced = SECOND_ROUTE if lag.paced == SECOND_ROUTE else lag.paced + 1
            lag = lags[name] = Lag(time, received, paced)
        if lag.paced >= PACED_DELIVERIES:
            slow.append(name)
    return slow


def _keeps_pace(lag: Lag, time: float, received: float) -> bool:
    apart_s = time - lag.time
    return apart_s <= SLOWEST_PACE_S and abs(received - lag.received - apart_s) <= apart_s / 2
