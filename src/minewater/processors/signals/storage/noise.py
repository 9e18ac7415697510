"""How noisy a sensor is, learned from each value's distance from the line through the last two.

It follows the 70th percentile of that distance. For normal noise that is one deviation, and
neither spikes nor pump starts move it much. Where unseen pumps may bend most lines, it follows
the 30th percentile instead. Waves show only in values that are further apart.
"""

from math import exp, sqrt

from numba import njit

from minewater.models.stored import Floats

FIRST, LEAST = 0.03, 0.001  # in metres of level, or as a share of a metered flow
QUICK, SLOW = range(2)  # a row for every value, and one for values that are minutes apart
SIZE, COUNT, TIME, LAST, TIME_BEFORE, LAST_BEFORE, BLUR, BLUR_BEFORE, WIDTH = range(9)
SLOW_EVERY, SLOWEST_S = 8, 150.0  # values, if they are no further apart than this
MEMORY = 40
BENT_AFTER_S = 450.0  # between values
CHANCE_RATIO, MOST_RATIO = 1.25, 3.0  # of the slow noise to the quick


@njit(cache=True, error_model="numpy")
def learn(
    noise: Floats, time: float, total: float, unit: float, blur: float, has_bends: bool
) -> None:
    """`blur` is the variance that pumping has added to `total`. `unit` is a noise of 1."""
    quick, slow = noise[QUICK], noise[SLOW]
    gap_s, slow[BLUR] = time - quick[TIME], slow[BLUR] + blur
    quick[SIZE], quick[BLUR] = quick[SIZE] or FIRST, blur
    _compare(quick, time, total, unit, has_bends and gap_s > BENT_AFTER_S)
    if gap_s > SLOWEST_S or quick[COUNT] < MEMORY / 4:
        slow[SIZE] *= 0.9
    elif time - slow[TIME] >= SLOW_EVERY * gap_s:
        slow[SIZE], slow[COUNT] = slow[SIZE] or quick[SIZE], max(slow[COUNT], 5)
        _compare(slow, time, total, unit, False)


@njit(cache=True, error_model="numpy")
def size(noise: Floats) -> tuple[float, float]:
    """Its deviation, and how many values it takes to say as much as one that stands alone."""
    ratio = min(max(noise[SLOW, SIZE] / noise[QUICK, SIZE] / CHANCE_RATIO, 1.0), MOST_RATIO)
    return 1.1 * ratio * noise[QUICK, SIZE], 2 * ratio**3 - 1


@njit(cache=True, error_model="numpy")
def _compare(own: Floats, time: float, total: float, unit: float, is_bent: bool) -> None:
    if own[TIME_BEFORE] and own[BLUR] + own[BLUR_BEFORE] <= 4 * (own[SIZE] * unit) ** 2:
        ratio = (time - own[TIME]) / (own[TIME] - own[TIME_BEFORE])
        miss = total - own[LAST] - ratio * (own[LAST] - own[LAST_BEFORE])
        mark, share = (0.37, 0.7) if is_bent else (1.0, 0.3)  # of normal misses, this share passes
        is_larger = abs(miss) > mark * own[SIZE] * unit * sqrt(1 + (1 + ratio) ** 2 + ratio**2)
        own[COUNT] = min(own[COUNT] + 1, MEMORY)
        own[SIZE] = max(own[SIZE] * exp((is_larger - share) * 3 / (own[COUNT] + 2)), LEAST)
    own[TIME_BEFORE], own[LAST_BEFORE], own[BLUR_BEFORE] = own[TIME], own[LAST], own[BLUR]
    own[TIME], own[LAST], own[BLUR] = time, total, 0.0
