"""A sump or a pond, as the site file states it."""

import re
from functools import cache
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from minewater.core.errors import quote
from minewater.core.series.units import conversion
from minewater.site.settings import Table

# The names of a storage's signals: those of each level, and those of its week ahead.
LEVEL_SIGNALS = tuple(
    f"storage.{name}"
    for name in (
        *("volume_m3", "inflow_m3s", "pumped_m3s"),
        *("hours_to_spill", "hours_to_spill_all_pumps", "overflow"),
    )
)
OUTLOOK_SIGNALS = tuple(
    f"storage.{name}"
    for name in (
        "spill_probability",
        "spill_probability_all_pumps",
        "release_m3",
        "release_within_h",
    )
)
LARGEST = 1e12
LARGEST_BARE_M3S = 2.0  # a larger number with no unit was probably meant in another
SENSOR_MARGIN = 0.2  # of the depth. A broken 4-20 mA loop reads a quarter of its span below zero


class Storage(Table):
    curve: Annotated[list[tuple[float, float]], Meta(max_length=2000)]  # level_m, and m³
    spill_level_m: float
    pumps: Annotated[dict[str, float | str], Meta(max_length=64)] = {}
    inflow_from: list[str] = []
    usual_top_m: float | None = None  # learned, if not given

    def __post_init__(self) -> None:
        if len(self.curve) < 2:
            raise ValueError("`curve` needs two points or more, as in [[0, 0], [4, 3200]]")
        if not all(abs(level) < LARGEST and 0 <= held < LARGEST for level, held in self.curve):
            raise ValueError("each point of `curve` is a level in m, and a volume of 0 m³ or more")
        for low, high in pairwise(self.curve):
            if not (low[0] < high[0] and low[1] <= high[1]):
                raise ValueError(
                    f"`curve` goes from [{low[0]:g}, {low[1]:g}] to [{high[0]:g}, {high[1]:g}]: "
                    "list [level_m, volume in m³] from the bottom up"
                )
        filled = [low[0] for low, high in pairwise(self.curve) if high[1] > low[1]]
        if not filled or self.curve[-1][1] == self.curve[-2][1]:
            raise ValueError("the volume must grow between the last two points of `curve`")
        if not filled[0] < self.spill_level_m <= self.curve[-1][0]:
            raise ValueError(
                f"`spill_level_m` is {self.spill_level_m:g}, but `curve` goes from {filled[0]:g} "
                f"to {self.curve[-1][0]:g} m: use one datum, and take the curve up to the spill"
            )
        if self.usual_top_m is not None and not filled[0] < self.usual_top_m < self.spill_level_m:
            raise ValueError("`usual_top_m` must lie between the bottom and `spill_level_m`")
        if len(set(self.inflow_from)) < len(self.inflow_from):
            raise ValueError("`inflow_from` names a station twice")
        _ = self.capacities_m3s

    @property
    def capacities_m3s(self) -> dict[str, float]:
        return {name: _capacity(name, given)[0] for name, given in self.pumps.items()}

    @property
    def capacity_m3(self) -> float:
        """What it holds at the spill level."""
        return self.volume_m3(self.spill_level_m)

    def volume_m3(self, level_m: float) -> float:
        import numpy as np  # `--help` does without it

        levels_m, volumes_m3 = np.transpose(self.curve)
        return float(np.interp(level_m, levels_m, volumes_m3))

    @property
    def flow_unit(self) -> str:
        """That in which its pumps are stated."""
        return next((_capacity(name, given)[1] for name, given in self.pumps.items()), "")

    @property
    def level_range_m(self) -> tuple[float, float]:
        """A level outside this is a broken sensor, or has another datum than the curve."""
        (bottom, dead_m3), (top, full_m3) = self.curve[0], self.curve[-1]
        depth = (top - bottom) * full_m3 / (full_m3 - dead_m3)
        return top - (1 + SENSOR_MARGIN) * depth, top + depth


@cache
def _capacity(name: str, given: float | str) -> tuple[float, str]:
    """In m³/s, and the unit that it was written in."""
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+)\s*(?![,.\d])(.*?)\s*", str(given))
    convert = conversion("flow_m3s", found[2] or "m3/s") if found else None
    if not (found and convert and 0 < convert(float(found[1])) < LARGEST):
        raise ValueError(f'the pump {quote(name)} has {quote(given)}: write it like "500 m3/h"')
    if not found[2] and float(found[1]) > LARGEST_BARE_M3S:
        raise ValueError(f'give the pump {quote(name)} its unit, as in "{float(found[1]):g} m3/h"')
    return convert(float(found[1])), found[2]
