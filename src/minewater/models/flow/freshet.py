"""What counts as spring freshet, and what the decision tree sees of a day."""

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow.window import Windows, months
from minewater.models.stored import Floats

SEASON_MONTHS = 3
SNOW_WINTER_C = 2.0  # with no month colder than this on average, there is no snowpack to melt
TREE_INPUTS = 3


def monthly_means(days: NDArray[np.int64], values: Floats) -> Floats:
    """Twelve means. A month with no values takes the line between its neighbours."""
    known = np.isfinite(values)
    month = months(days[known])
    seen = np.unique(month)
    means = [values[known][month == number].mean() for number in seen]
    return np.asarray(np.interp(np.arange(12), seen, means, period=12))


def _season_start(monthly_flow_m3s: Floats) -> int:
    return max(range(12), key=lambda m: np.roll(monthly_flow_m3s, -m)[:SEASON_MONTHS].sum())


def melt_months(monthly_flow_m3s: Floats) -> list[int]:
    """The high-flow season and the month before it, with 0 for January.

    Freshet is called only in these. Left to itself, the tree takes a warm January day for it.
    """
    return [(_season_start(monthly_flow_m3s) + step) % 12 for step in range(-1, SEASON_MONTHS)]


def freshet_threshold(monthly_flow_m3s: Floats, monthly_temp_c: Floats) -> float | None:
    """The flow above which a day is freshet, or None at a site that has no freshet.

    The high-flow season is the three months in a row with the most flow. The threshold lies
    midway between its lowest monthly mean and the highest monthly mean outside it.
    """
    first = _season_start(monthly_flow_m3s)
    if monthly_temp_c.min() > SNOW_WINTER_C:
        return None
    high, low = np.split(np.roll(monthly_flow_m3s, -first), [SEASON_MONTHS])
    return float(high.min() + low.max()) / 2


def tree_inputs(windows: Windows, monthly_weather: Floats) -> Floats:
    """Month, temperature and precipitation of each last day; a gap takes its month's mean."""
    month = months(windows.days)
    today = windows.weather[:, -1]
    return np.column_stack([month + 1, np.where(np.isnan(today), monthly_weather[month], today)])
