"""Water that the weather cannot explain.

The forecast's correction follows the gauge within a day, and would follow a leak too. So the
gauge is judged against a level of its own. That level follows the gauge over weeks, too slowly to
hide a leak that grows, and stands still while a leak lasts.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from minewater.models.flow.correction import CALM, Z_90, Course
from minewater.models.stored import Floats

SUDDEN = 4.0  # day-to-day standard deviations above the level
OUTRIGHT = 3.0  # held-out standard deviations above the weather's flow, whatever the level
LEAST_SHARE = 0.25  # of the expected flow; less is within a gauge's own error
CREEP = 0.005  # how far the gauge may rise on a calm day, besides its noise
# In a day the level rises by at most a drift, and this share of the room that the weather gave.
DRIFT, LASTING_SHARE = 0.004, 0.1
SETTLING = 0.035  # how much of a fall the level follows in a day
# A leak has ended when less than this is left: of its own size, and of the expected flow.
ENDED_SHARE, IMMATERIAL_SHARE = 0.3, 0.15
HIDDEN_DAYS = 7  # how long a storm may hide a leak before it is taken to have ended


@njit(cache=True, nogil=True, error_model="numpy")
def unexplained_m3s(
    course: Course, offset_m3s: float, judged: NDArray[np.bool_], accepted: NDArray[np.bool_]
) -> Floats:
    """Gauged flow above the bound, on the `judged` days. NaN is no verdict."""
    flow, error, spread, stir, _, twins = course
    excess = np.full(len(flow), np.nan)
    level = allowed = margin_m3s = last_error = granted = 0.0
    last, last_excess, scale = -1, -1, 1.0
    for day in range(1, len(flow)):
        allowed += CREEP + scale * stir[day]
        if np.isnan(error[day]) or not judged[day]:
            continue
        unknown = np.mean(twins[day] ** 2) / 2
        ceiling = granted + OUTRIGHT * np.sqrt(spread[day] ** 2 + unknown) + SUDDEN * stir[day]
        room = 0.0 if margin_m3s else allowed / np.sqrt(day - last)
        rise = min(room, DRIFT * (day - last) + LASTING_SHARE * room)
        if last >= 0 and not margin_m3s:  # a gap in the weather moves the traces apart
            apart = OUTRIGHT * np.sqrt(np.mean((twins[day] - twins[last]) ** 2) / 2)
            room, rise = room + apart, rise + apart
        usual = scale * np.sqrt(CALM**2 + stir[day] ** 2)

        gauged_m3s = np.exp(flow[day] + error[day]) - offset_m3s
        expected_m3s = max(np.exp(flow[day] + level) - offset_m3s, 0.0)
        if margin_m3s:
            bound_m3s = expected_m3s + max(margin_m3s, IMMATERIAL_SHARE * expected_m3s)
        else:
            sudden = level + room + SUDDEN * usual if last >= 0 else ceiling
            least_m3s = (1 + LEAST_SHARE) * expected_m3s
            bound_m3s = min(
                max(np.exp(flow[day] + sudden) - offset_m3s, least_m3s),
                np.exp(flow[day] + ceiling) - offset_m3s,
            )

        excess[day] = max(gauged_m3s - bound_m3s, 0.0)
        if accepted[last + 1 : day + 1].any():
            level, granted, margin_m3s, excess[day] = error[day], max(error[day], 0.0), 0.0, 0.0
        elif excess[day] > 0:
            if not margin_m3s:
                level = min(level + room, ceiling) if last >= 0 else 0.0
            left_m3s = ENDED_SHARE * max(gauged_m3s - expected_m3s, excess[day])
            margin_m3s = min(margin_m3s, left_m3s) if margin_m3s else left_m3s
            last_excess = day
            if level < 0:  # a dry spell's deficit fades, leak or no leak
                level *= (1 - 1 / 60) ** (day - last)
        elif 0 < margin_m3s < usual * expected_m3s and day - last_excess <= HIDDEN_DAYS:
            excess[day] = np.nan
        else:
            if last == day - 1:  # a noisy gauge or a cycling pump widens the bound
                scale *= np.exp(0.03 * ((abs(error[day] - last_error) > Z_90 * usual) - 0.1))
            # A lone gauging has no neighbours to say that its low was a passing one.
            follow = 1 - (1 - SETTLING) ** ((day - last) ** 2)
            fallen = level + follow * (error[day] - level)
            level = min(error[day], level + rise) if error[day] > level else fallen
            level, margin_m3s = level if last >= 0 else error[day], 0.0
        last, last_error, allowed = day, error[day], 0.0
    return excess
