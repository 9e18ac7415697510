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
STIR = 0.25  # the variance that a stir adds, as a share of its square
LEARNING_RATE = 0.1
UNREST_RATE, LEAST_UNREST = 0.25, 0.025
# What the filter leaves is regressed on so many terms, with this penalty for each day of lead.
TERMS, RIDGE = 6, 0.3
MOST_LEARNED = 1.0


class Course(NamedTuple):
    flow: Floats  # by the weather alone
    error: Floats  # the gauge less that
    spread: Floats  # the usual size of that error, from held-out years
    stir: Floats  # how much it can change in a day
    wet: Floats  # the rain and melt, as `wetness`
    twins: Floats  # day, pair: how two traces differ for want of weather


class Correction(NamedTuple):
    """One row a day, of which only the wanted and the gauged ones are filled in."""

    shift: Floats
    slopes: Floats  # how the shift follows the day's flow, its `wet`, and the `wet` of its eve
    since: Floats  # the variance that has grown since the last gauging
    unknown: Floats  # that which gaps in the weather add
    scale: Floats  # what `since` has been multiplied by, as a standard deviation

    def deviation(self, spread: Floats) -> Floats:
        return np.sqrt(_bounded(self.since, spread, self.scale) + self.unknown)


def wetness(water_share: Floats) -> Floats:
    return 0.05 * np.sqrt(water_share)


@njit(cache=True, nogil=True)
def stirring(flow: Floats, wet: Floats) -> Floats:
    """Errors arise when the flow moves or water falls, and for a few days after. Day, trace."""
    stir = np.zeros(flow.shape)
    for day in range(1, len(flow)):
        for n in range(flow.shape[1]):
            moved = abs(flow[day, n] - flow[day - 1, n]) + wet[day, n]
            stir[day, n] = max(0.6 * stir[day - 1, n], moved)
    return stir


def band_m3s(course: Course, lead: int, wanted: NDArray[np.bool_], offset_m3s: float) -> Floats:
    """Flow, low and high on each wanted day, from gaugings `lead` days old or more."""
    own = corrected(course, lead, wanted)
    sides = own.deviation(course.spread)[:, None] * (0.0, -Z_90, Z_90)
    return np.maximum(np.exp((course.flow + own.shift)[:, None] + sides) - offset_m3s, 0.0)


@njit(cache=True, nogil=True)
def corrected(course: Course, lead: int, wanted: NDArray[np.bool_]) -> Correction:
    shift, unknown = _filtered(course, lead, wanted)
    slopes = _learn(course, lead, shift)
    since, scale = _sized(course, lead, shift, unknown)
    return Correction(shift, slopes, since, unknown, scale)


@njit(cache=True, nogil=True, error_model="numpy")
def _filtered(course: Course, lead: int, wanted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """A Kalman filter tracks the two parts of the error.

    The twins pass through the same filter, which shows how much of the doubt about the weather a
    gauging has removed.
    """
    error, twins = course.error, course.twins
    days, pairs = twins.shape
    shift, unknown = np.full(days, np.nan), np.zeros(days)
    fade, linger = np.exp(-1 / FAST_DAYS), np.exp(-1 / SLOW_DAYS)
    fast, slow = np.zeros(pairs + 1), np.zeros(pairs + 1)  # each pair's, then the error's
    fast_variance, slow_variance, covariance = 1 - SLOW_SHARE, SLOW_SHARE, 0.0
    gauged = -1
    for day in range(days):
        seen = day - lead
        if seen >= 0 and np.isfinite(error[seen]):
            a, b = (fade ** (seen - gauged), linger ** (seen - gauged)) if gauged >= 0 else (1, 1)
            fast_variance = a * a * fast_variance + (1 - a * a) * (1 - SLOW_SHARE)
            slow_variance = b * b * slow_variance + (1 - b * b) * SLOW_SHARE
            covariance *= a * b
            total = fast_variance + slow_variance + 2 * covariance + GAUGE_NOISE
            to_fast, to_slow = fast_variance + covariance, slow_variance + covariance
            for index in range(pairs + 1):
                value = twins[seen, index] if index < pairs else error[seen]
                surprise = (value - a * fast[index] - b * slow[index]) / total
                fast[index] = a * fast[index] + to_fast * surprise
                slow[index] = b * slow[index] + to_slow * surprise
            fast_variance -= to_fast * to_fast / total
            slow_variance -= to_slow * to_slow / total
            covariance -= to_fast * to_slow / total
            gauged = seen
        if wanted[day] or np.isfinite(error[day]):
            a, b = fade ** (day - gauged), linger ** (day - gauged)
            shift[day] = a * fast[pairs] + b * slow[pairs]
            for pair in range(pairs):
                left = twins[day, pair] - a * fast[pair] - b * slow[pair]
                unknown[day] += left * left / (2 * pairs)
    return shift, unknown


@njit(cache=True, nogil=True, error_model="numpy")
def _learn(course: Course, lead: int, shift: Floats) -> Floats:
    """Add to the shift what a daily gauge has taught, by recursive least squares.

    The filter takes each of the model's rises and falls as it is. A flashy river may answer rain
    sooner or more weakly than that, and sparse gaugings cannot show it.
    """
    flow, error, wet = course.flow, course.error, course.wet
    terms, slopes = np.full((len(flow), TERMS), np.nan), np.zeros((len(flow), 3))
    plain, weights, gain = shift.copy(), np.zeros(TERMS), np.zeros(TERMS)
    inverse = np.eye(TERMS) / (RIDGE * max(lead, 1))
    for day in range(lead + 1, len(flow) if lead else 0):
        seen = day - lead
        if np.isfinite(terms[seen, 0] + error[seen]):
            surprise, total = error[seen] - plain[seen], 1.0
            for i in range(TERMS):
                gain[i] = 0.0
                for j in range(TERMS):
                    gain[i] += inverse[i, j] * terms[seen, j]
                surprise -= weights[i] * terms[seen, i]
                total += gain[i] * terms[seen, i]
            for i in range(TERMS):
                weights[i] += gain[i] * min(max(surprise, -MOST_LEARNED), MOST_LEARNED) / total
                for j in range(TERMS):
                    inverse[i, j] -= gain[i] * gain[j] / total
        if np.isfinite(error[seen] + error[seen - 1] + plain[day]):
            own, learned = terms[day], 0.0
            own[0], own[1] = flow[day] - flow[seen], wet[day] - wet[seen]
            own[2], own[3] = wet[day - 1] - wet[seen - 1], flow[seen] - flow[seen - 1]
            own[4], own[5] = own[3] + error[seen] - error[seen - 1], error[seen] - plain[day]
            for i in range(TERMS):
                learned += weights[i] * own[i]
            shift[day] += min(max(learned, -MOST_LEARNED), MOST_LEARNED)
            for i in range(3):
                slopes[day, i] = weights[i]
    return slopes


@njit(cache=True, nogil=True, error_model="numpy")
def _sized(course: Course, lead: int, shift: Floats, unknown: Floats) -> tuple[Floats, Floats]:
    """The band widens at each miss and narrows at each hit, until it holds 90%.

    That takes months. So it also follows the gauge's own unrest of the last few days, as when ice
    forms or a pump cycles, which the weather gives no sign of.
    """
    error, stir = course.error, course.stir
    since, scales = np.full(len(error), np.inf), np.ones(len(error))
    stirred = np.cumsum(stir**2)
    gauged, scale, unrest = -1, 1.0, CALM**2
    for day in range(lead, len(error)):
        seen = day - lead
        if np.isfinite(error[seen]):
            if gauged >= 0 and lead:
                variance = _bounded(since[seen], course.spread[seen], scales[seen]) + unknown[seen]
                missed = (error[seen] - shift[seen]) ** 2 > Z_90**2 * variance
                scale = min(max(scale * np.exp(LEARNING_RATE * (missed - 0.1)), 0.1), 10.0)
            if gauged >= 0:
                days = seen - gauged
                calm_share = CALM**2 / (CALM**2 + (stirred[seen] - stirred[gauged]) / days)
                moved = (error[seen] - error[gauged]) ** 2 / days
                unrest += UNREST_RATE * calm_share * (moved - unrest)
            gauged = seen
        if gauged >= 0:
            calm = (unrest + LEAST_UNREST**2) * max(day - gauged, 1)
            since[day], scales[day] = (
                scale**2 * (calm + STIR * (stirred[day] - stirred[gauged])),
                scale,
            )
    return since, scales


@njit(cache=True, nogil=True)
def _bounded(since: Floats, spread: Floats, scale: Floats) -> Floats:
    """An old gauging leaves the held-out error, or more where that has proved too little."""
    return np.minimum(since, (spread * np.maximum(scale, 1.0)) ** 2)
