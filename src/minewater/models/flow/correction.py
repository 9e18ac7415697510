"""Corrects the weather's flow by the gauge, and says how sure the result is.

All is on the scale log(flow + offset), one value a day, with NaN for no gauging. A day's result
depends only on earlier days.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from minewater.models.stored import Floats

Z_90 = 1.645
# The model's error is a part that fades in days, as after a misjudged storm, and one that lasts a
# season, as after a misjudged snowpack. Gaugings weeks apart cannot measure these, so they are set.
FAST_DAYS, SLOW_DAYS, SLOW_SHARE, GAUGE_NOISE = 5.0, 60.0, 0.6, 0.002
CALM = 0.04  # the day-to-day error when nothing moves
LEARNING_RATE = 0.05


class Course(NamedTuple):
    flow: Floats  # by the weather alone
    error: Floats  # the gauge less that
    spread: Floats  # the usual size of that error, from held-out years
    stir: Floats  # how much it can change in a day
    twins: Floats  # day, pair: how two traces differ for want of weather


@njit(cache=True, nogil=True)
def stirring(flow: Floats, water_share: Floats) -> Floats:
    """Errors arise when the flow moves or water falls, and for a few days after. Day, trace."""
    stir = np.zeros(flow.shape)
    for day in range(1, len(flow)):
        for n in range(flow.shape[1]):
            moved = abs(flow[day, n] - flow[day - 1, n]) + 0.05 * np.sqrt(water_share[day, n])
            stir[day, n] = max(0.6 * stir[day - 1, n], moved)
    return stir


def band_m3s(course: Course, lead: int, wanted: NDArray[np.bool_], offset_m3s: float) -> Floats:
    """Flow, low and high on each wanted day, from gaugings `lead` days old or more."""
    shift, since, unknown, _ = corrected(course, lead, wanted).T
    deviation = np.sqrt(np.minimum(since, course.spread**2) + unknown)
    band = (course.flow + shift)[:, None] + deviation[:, None] * (0.0, -Z_90, Z_90)
    return np.asarray(np.maximum(np.exp(band) - offset_m3s, 0.0))


@njit(cache=True, nogil=True, error_model="numpy")
def corrected(course: Course, lead: int, wanted: NDArray[np.bool_]) -> Floats:
    """For each wanted day: the shift, the variance that has grown since the last gauging, that
    which gaps in the weather add, and the scale that the first has been given.

    A Kalman filter tracks the two parts of the error. The twins pass through the same filter,
    which shows how much of the doubt about the weather a gauging has removed.
    """
    _, error, spread, stir, twins = course
    days, pairs = twins.shape
    shift, deviation = np.zeros(days), np.full(days, np.nan)
    fade, linger = np.exp(-1 / FAST_DAYS), np.exp(-1 / SLOW_DAYS)
    fast, slow = np.zeros(pairs + 1), np.zeros(pairs + 1)  # the error's, then each pair's
    fast_variance, slow_variance, covariance = 1 - SLOW_SHARE, SLOW_SHARE, 0.0
    wander = np.cumsum(CALM**2 + stir**2)
    gauged, scale = -1, 1.0
    found = np.full((days, 4), np.nan)

    for day in range(days):
        seen = day - lead
        if seen >= 0 and np.isfinite(error[seen]):
            if gauged >= 0:
                a, b = fade ** (seen - gauged), linger ** (seen - gauged)
                fast *= a
                slow *= b
                fast_variance = a * a * fast_variance + (1 - a * a) * (1 - SLOW_SHARE)
                slow_variance = b * b * slow_variance + (1 - b * b) * SLOW_SHARE
                covariance *= a * b
                # The band widens at each miss and narrows at each hit, until it holds 90%.
                missed = abs(error[seen] - shift[seen]) > Z_90 * deviation[seen]
                if np.isfinite(deviation[seen]):
                    scale = min(max(scale * np.exp(LEARNING_RATE * (missed - 0.1)), 0.1), 10.0)
            total = fast_variance + slow_variance + 2 * covariance + GAUGE_NOISE
            to_fast, to_slow = fast_variance + covariance, slow_variance + covariance
            for index in range(pairs + 1):
                value = twins[seen, index - 1] if index else error[seen]
                surprise = (value - fast[index] - slow[index]) / total
                fast[index] += to_fast * surprise
                slow[index] += to_slow * surprise
            fast_variance -= to_fast * to_fast / total
            slow_variance -= to_slow * to_slow / total
            covariance -= to_fast * to_slow / total
            gauged = seen
        if not wanted[day] and np.isnan(error[day]):
            continue

        a, b = fade ** (day - gauged), linger ** (day - gauged)
        shift[day] = a * fast[0] + b * slow[0]
        since, unknown = np.inf, 0.0
        if gauged >= 0:
            since = scale**2 * (wander[day] - wander[gauged] + CALM**2 * (lead == 0))
        for pair in range(pairs):
            left = twins[day, pair] - a * fast[pair + 1] - b * slow[pair + 1]
            unknown += left * left / (2 * pairs)
        deviation[day] = np.sqrt(min(since, spread[day] ** 2) + unknown)
        found[day] = shift[day], since, unknown, scale
    return found
