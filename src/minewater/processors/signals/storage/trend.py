"""Follows an inflow and its growth, from noisy volumes or from a noisy meter.

The inflow is taken to be steady, or to grow at a steady rate, between changes at unknown times.
Each guess at the last change has a Kalman filter of volume, inflow and growth, and a weight by how
well it has foreseen the values. This is Bayesian online changepoint detection, with guesses of a
like age merged. So a steady inflow is averaged over hours, and an inrush shows within minutes.
"""

from math import exp, log, pi, sqrt

import numpy as np
from numba import njit

from minewater.core.times import HOUR_S
from minewater.models.stored import Floats
from minewater.processors.signals.storage import noise
from minewater.processors.tracks import Records, blank, floats

VOLUME, INFLOW, GROWTH = range(3)  # in m³, m³/s and m³/s²
# At its change the inflow stepped and stayed, began a new growth, or stepped and grew on.
STEADY, GROWING, STEPPED = range(KINDS := 3)
GUESSES = 6  # of each kind, the oldest first
# A guess is its weight, the time of its change, three means and their covariance.
WEIGHT, BORN, MEAN, COVARIANCE, WIDTH = 0, 1, 2, 5, 14

GROWTH_EVERY_S = 24 * HOUR_S  # how often a growth is expected to begin or to change
INFLOW_WANDER, GROWTH_WANDER = 0.015, 0.25  # as shares of themselves, in an hour
OLD_S = 6 * HOUR_S  # guesses that are older than this hardly differ
SPIKE_CHANCE = 0.003
LOST_AFTER = 2  # values in a row that no guess explains

TREND = blank(
    [
        ("guesses", "f8", (KINDS, GUESSES, WIDTH)),
        ("noise", "f8", (2, noise.WIDTH)),
        *floats("time", "volume", "inflow", "inflow_error", "growth", "growth_error"),
        *((name, "i4") for name in ("values", "spikes")),
    ]
)


@njit(cache=True, error_model="numpy")
def observe(
    t: Records,
    time: float,
    which: int,
    value: float,
    variance: float,
    span: float,
    scale_m3s: float,
    step_every_s: float,
    drawn_m3: float,
    drawn_variance: float,
) -> None:
    """Take in a VOLUME or an INFLOW. A spike may lie anywhere in `span`.

    Steps are about `scale_m3s` in size. `drawn_m3` has been pumped out since the last value.
    """
    guesses, gap_s = t.guesses, time - t.time
    scale_m3s = np.hypot(scale_m3s, t.inflow)
    if t.values:
        _branch(guesses, t.time, gap_s, step_every_s)
        spiked = 0.0
        for kind in range(KINDS):
            for number in range(GUESSES):
                own = guesses[kind, number]
                if own[WEIGHT] > 0:
                    _advance(own, kind, gap_s, scale_m3s, number == GUESSES - 1)
                    own[MEAN] -= drawn_m3
                    own[COVARIANCE] += drawn_variance
                    spiked += _correct(own, which, value, variance, SPIKE_CHANCE / span)
        total = guesses[:, :, WEIGHT].sum()
        guesses[:, :, WEIGHT] /= total
        t.spikes = t.spikes + 1 if spiked > 0.9 * total else 0
    if not t.values or t.spikes > LOST_AFTER:
        leap_m3s = abs(value - t.volume) / gap_s if t.values and which == VOLUME else 0.0
        guesses[:] = 0.0
        own = guesses[STEADY, GUESSES - 1]
        own[WEIGHT], own[BORN], own[MEAN + INFLOW] = 1.0, time, t.inflow
        own[COVARIANCE + 4 * INFLOW] = (3 * scale_m3s + leap_m3s) ** 2
        own[MEAN + which], own[COVARIANCE + 4 * which], t.spikes = value, variance, 0
    t.time, t.values = time, min(t.values + 1, 1000)

    # Squared weights keep the many faint guesses at a change from blurring a clear answer.
    best = _blend(guesses, 2)
    t.volume, t.inflow, t.growth = best[MEAN], best[MEAN + INFLOW], best[MEAN + GROWTH]
    t.inflow_error = sqrt(max(best[COVARIANCE + 4 * INFLOW], 0.0))
    t.growth_error = sqrt(max(best[COVARIANCE + 4 * GROWTH], 0.0))


@njit(cache=True, error_model="numpy")
def _branch(guesses: Floats, time: float, gap_s: float, step_every_s: float) -> None:
    """Add a guess of each kind that the inflow changed in this gap."""
    whole, steady = _blend(guesses, 1), min(guesses[STEADY, :, WEIGHT].sum(), 1.0)
    for kind in range(KINDS):
        own, nearest, least = guesses[kind], 0, np.inf
        for at in range(GUESSES - 1):
            older = min(time + gap_s - own[at, BORN], OLD_S + GUESSES * gap_s)
            newer = min(time + gap_s - own[at + 1, BORN], OLD_S + GUESSES * gap_s)
            apart = log(older / newer) if own[at, WEIGHT] * own[at + 1, WEIGHT] > 0 else -1.0
            if apart < least:
                nearest, least = at, apart
        _absorb(own[nearest], own[nearest + 1], own[nearest + 1, WEIGHT])
        for at in range(nearest + 1, GUESSES):
            for cell in range(WIDTH):
                own[at, cell] = own[at + 1, cell] if at + 1 < GUESSES else whole[cell]
        new = own[GUESSES - 1]
        new[WEIGHT] = min(gap_s / (GROWTH_EVERY_S if kind == GROWING else step_every_s), 0.5)
        new[WEIGHT] *= 1 - steady * (kind == STEPPED)
        new[BORN] = time
        for other in range(3 * (kind == STEADY)):
            new[MEAN + GROWTH] = 0.0
            new[COVARIANCE + 3 * GROWTH + other] = new[COVARIANCE + 3 * other + GROWTH] = 0.0


@njit(cache=True, error_model="numpy")
def _blend(guesses: Floats, power: int) -> Floats:
    whole = np.zeros(WIDTH)
    for kind in range(KINDS):
        for number in range(GUESSES):
            _absorb(whole, guesses[kind, number], guesses[kind, number, WEIGHT] ** power)
    return whole


@njit(cache=True, error_model="numpy")
def _absorb(into: Floats, other: Floats, weight: float) -> None:
    """Give `into` the mean and covariance of the two together."""
    if weight > 0:
        share = weight / (into[WEIGHT] + weight)
        for i in range(3):
            for j in range(3):
                at = COVARIANCE + 3 * i + j
                apart = (other[MEAN + i] - into[MEAN + i]) * (other[MEAN + j] - into[MEAN + j])
                into[at] = (1 - share) * (into[at] + share * apart) + share * other[at]
        for at in range(BORN, COVARIANCE):
            into[at] = (1 - share) * into[at] + share * other[at]
        into[WEIGHT] += weight


@njit(cache=True, error_model="numpy")
def _advance(own: Floats, kind: int, gap_s: float, scale_m3s: float, is_new: bool) -> None:
    """Move a guess on. A new one's change came at any time in the gap."""
    _carry(own, MEAN, 1, gap_s)
    for i in range(3):
        _carry(own, COVARIANCE + i, 3, gap_s)
    for i in range(3):
        _carry(own, COVARIANCE + 3 * i, 1, gap_s)
    hours = gap_s / HOUR_S
    step = (INFLOW_WANDER * (abs(own[MEAN + INFLOW]) + 0.02 * scale_m3s)) ** 2 * hours
    bend = (GROWTH_WANDER * own[MEAN + GROWTH]) ** 2 * hours
    if is_new and kind != GROWING:
        step += scale_m3s**2
    elif is_new:
        bend += (scale_m3s / (2 * max(HOUR_S, gap_s))) ** 2
    effects = gap_s**2 / 2, gap_s, 1.0
    for i in range(3):
        for j in range(3):
            own[COVARIANCE + 3 * i + j] += bend * effects[i] * effects[j] / (5 - i - j)
            if i < 2 and j < 2:
                own[COVARIANCE + 3 * i + j] += step * effects[i + 1] * effects[j + 1] / (3 - i - j)


@njit(cache=True, error_model="numpy")
def _carry(own: Floats, first: int, stride: int, gap_s: float) -> None:
    inflow, growth = own[first + stride], own[first + 2 * stride]
    own[first] += inflow * gap_s + growth * gap_s**2 / 2
    own[first + stride] += growth * gap_s


@njit(cache=True, error_model="numpy")
def _correct(own: Floats, which: int, value: float, variance: float, as_spike: float) -> float:
    """Return the guess's new weight if it takes the value for a spike, and otherwise 0."""
    miss, spread = value - own[MEAN + which], own[COVARIANCE + 4 * which] + variance
    likelihood = exp(-(miss**2) / (2 * spread)) / sqrt(2 * pi * spread)
    own[WEIGHT] *= likelihood + as_spike
    if own[WEIGHT] < 1e-100:
        own[WEIGHT] = 0.0
    if likelihood < as_spike and miss**2 > 9 * spread:
        return float(own[WEIGHT])
    first = COVARIANCE + 3 * which
    shared = own[first], own[first + 1], own[first + 2]
    for i in range(3):
        own[MEAN + i] += shared[i] * miss / spread
        for j in range(3):
            own[COVARIANCE + 3 * i + j] -= shared[i] * shared[j] / spread
    return 0.0
