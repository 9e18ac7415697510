"""Doubt raises; only good evidence clears.

Any value may raise an alarm. Only a sound one clears an alarm, stops a `for` or teaches a baseline.
"""

from collections.abc import Mapping

from msgspec import Struct

from minewater.core.events import Doubt
from minewater.core.quantities import Value
from minewater.processors.findings import Remark

# As they are numbered in arrays. Of several, the later counts.
DOUBTS: tuple[Doubt | None, ...] = None, "partial", "undated", "failed", "slow-clock", "fast-clock"
PARTIAL, FAILED = DOUBTS.index("partial"), DOUBTS.index("failed")
# With no true time, a `for` cannot be measured, so these raise at once.
WRONG_CLOCK: tuple[Doubt, ...] = ("fast-clock", "slow-clock")
# Usual weather is sound in the end: once the days that it stood for have been observed.
SOUND: tuple[Doubt | None, ...] = (None, "usual-weather")

SAME_DELIVERY_S = 1.0


class Evidence(Struct, gc=False):
    """Values of one time, and what is known against them."""

    time: float
    values: Mapping[str, Value]
    received: float
    history: bool = False
    doubts: Mapping[str, Doubt] = {}  # by name
    restated: bool = False  # a model's answer for one day, given again because another day changed
    remarks: Mapping[str, Remark] = {}  # by rule
