"""A storage's fill and draw cycles: its usual top, and which pumps run if nothing says so."""

from math import inf, isnan, nan

from numba import njit

from minewater.core.times import DAY_S, HOUR_S
from minewater.models.stored import Floats
from minewater.processors.signals.storage.track import CYCLES
from minewater.processors.tracks import Records

LEAST_SWING = 0.03  # of the whole volume
BRIM = 0.97  # a peak above this share is never usual
NEAR_TOP = 0.2  # of the room above the usual top. A peak within it has proved harmless
CLEAR_RATE = 0.12  # of the smallest pump: how well the rate of filling must be known
MATCH = 0.25  # of the smallest pump: how far a pump may be from its stated capacity
SETTLED_NOISES = 8  # a spell has settled once the smallest pump would have moved the level so far
SAME_FILL = 0.3  # how far one fill's rate may be from that of the last
TIME, RUNNING, NET, GROWTH = range(4)
INFERRED_FOR_S = 7 * DAY_S  # after a pump was last seen to start or stop


@njit(cache=True, error_model="numpy")
def follow(t: Records, own: Records, plan: Records) -> None:
    """`own` is the trend, which has just taken in a level."""
    volume_m3, depth_m3 = own.volume, plan.spill_m3 - plan.bottom_m3
    swing_m3 = max(LEAST_SWING * depth_m3, 5 * t.noise_m3)
    if own.values == 1 and not t.direction:
        t.turn_m3, t.turn_at = volume_m3, own.time
    away_m3 = volume_m3 - t.turn_m3
    if away_m3 * t.direction > 0:
        t.turn_m3, t.turn_at = volume_m3, own.time
    elif abs(away_m3) > swing_m3:
        if t.direction < 0:
            _remember(t.troughs_m3, t.turn_m3)
            t.trough_at, t.next_fill_m3s = t.turn_at, 0.0
        elif t.direction > 0 and t.turn_m3 < plan.bottom_m3 + BRIM * depth_m3:
            top_m3 = usual_top(t)[0]
            is_near = t.turn_m3 < top_m3 + NEAR_TOP * (plan.spill_m3 - top_m3)
            _remember(t.peaks_m3, t.turn_m3)
            _remember(t.harmless_m3, t.turn_m3 if is_near or not t.alarmed else nan)
            mean_m3s = (t.turn_m3 - t.troughs_m3[0]) / (t.turn_at - t.trough_at)
            if mean_m3s > 0 and not t.alarmed:
                t.fill_m3s = max(mean_m3s, t.next_fill_m3s)
        t.direction, t.turn_m3, t.turn_at = 1 if away_m3 > 0 else -1, volume_m3, own.time
        t.alarmed = t.threat > 0
    t.next_fill_m3s = max(t.next_fill_m3s, own.inflow - t.taken_m3s - 3 * own.inflow_error)
    if t.metered:
        t.inferred_m3s, t.net_m3s = own.inflow, own.inflow - t.taken_m3s
    elif plan.capacity_m3s and own.inflow_error <= max(
        CLEAR_RATE * plan.smallest_m3s, 0.05 * abs(own.inflow)
    ):
        _infer_pumps(t, own, plan)


@njit(cache=True, error_model="numpy")
def usual_top(t: Records) -> tuple[float, float]:
    """The volume that the last cycles reached, and how much they differ. NaN before the first."""
    count, top_m3, middle_m3 = 0, -inf, inf
    for at in range(CYCLES):
        count += not isnan(t.peaks_m3[at])
        if t.harmless_m3[at] > top_m3:
            top_m3 = t.harmless_m3[at]
    if top_m3 == -inf and count < 2:
        return nan, 0.0
    for at in range(count):
        not_higher = 0
        for other in range(count):
            not_higher += t.peaks_m3[other] <= t.peaks_m3[at]
        if 2 * not_higher >= count:
            middle_m3 = min(middle_m3, t.peaks_m3[at])
        if count - not_higher >= 2:  # what has been reached three times is usual, alarm or not
            top_m3 = max(top_m3, t.peaks_m3[at])
    return max(top_m3, middle_m3), max(top_m3 - middle_m3, 0.0)


@njit(cache=True, error_model="numpy")
def told_pumping(t: Records, pumped_m3s: float) -> None:
    """Inference starts from the last metered value."""
    if t.metered:
        t.idle_m3s = nan
    elif t.next_spell[TIME] and t.running_m3s == t.spell[RUNNING] and t.steady_count != 1:
        t.inferred_m3s = t.net_m3s + pumped_m3s
    t.spell[TIME], t.spell[RUNNING], t.spell[GROWTH] = t.pumped_at, pumped_m3s, 0.0
    t.spell[NET], t.next_spell[TIME] = t.inferred_m3s - pumped_m3s, 0.0
    t.running_m3s, t.inferred_at, t.switches = pumped_m3s, t.pumped_at, 2


@njit(cache=True, error_model="numpy")
def fills_as_usual(t: Records, net_m3s: float, error_m3s: float) -> bool:
    """Whether pumps that have failed would explain this rise, with the inflow as it was."""
    return not abs(net_m3s - t.fill_m3s) > SAME_FILL * t.fill_m3s + error_m3s


@njit(cache=True, error_model="numpy")
def assume_all_pumps(t: Records, plan: Records, net_m3s: float) -> None:
    """Inference goes on from here, so a pump is not taken to stop until the level shows it."""
    t.running_m3s = t.spell[RUNNING] = plan.capacity_m3s
    t.spell[TIME], t.spell[NET], t.spell[GROWTH], t.next_spell[TIME] = t.level_at, net_m3s, 0.0, 0.0
    t.inferred_m3s, t.idle_m3s = net_m3s + plan.capacity_m3s, nan


@njit(cache=True, error_model="numpy")
def is_inferred(t: Records, time: float) -> bool:
    return bool(t.switches >= 2 and time - t.inferred_at <= INFERRED_FOR_S)


@njit(cache=True, error_model="numpy")
def _infer_pumps(t: Records, own: Records, plan: Records) -> None:
    """The trend shows a pump's start only by degrees, so it is held against a settled spell."""
    net_m3s, slack_m3s = own.inflow - t.taken_m3s, MATCH * plan.smallest_m3s
    spell, next_spell = t.spell, t.next_spell
    if t.inferred_at == -inf:
        spell[TIME], spell[NET], t.inferred_at = own.time, max(net_m3s, 0.0), own.time
    t.running_m3s = running_m3s = _running(t, plan, own, net_m3s)
    t.net_m3s, t.inferred_m3s = net_m3s, max(net_m3s + running_m3s, 0.0)
    growth = own.growth * (own.growth > 2 * own.growth_error)
    lasted_s = own.time - next_spell[TIME]
    if next_spell[TIME] and abs(net_m3s - _net_then(next_spell, own.time)) <= slack_m3s:
        if lasted_s < max(1.5 * t.level_gap_s, SETTLED_NOISES * t.noise_m3 / plan.smallest_m3s):
            return
        if abs(running_m3s - spell[RUNNING]) > slack_m3s:
            t.switches, t.inferred_at = min(t.switches + 1, 2), own.time
        for at in range(len(spell)):
            spell[at] = next_spell[at]
        spell[RUNNING] = running_m3s
        is_exact = abs(spell[NET] - net_m3s) < own.inflow_error <= 0.05 * net_m3s
        if is_exact and running_m3s <= slack_m3s:
            t.idle_m3s = spell[NET]
        elif abs(spell[NET] + running_m3s - t.idle_m3s) > 1.5 * slack_m3s:
            t.idle_m3s = nan
    next_spell[TIME], next_spell[NET], next_spell[GROWTH] = own.time, net_m3s, growth


@njit(cache=True, error_model="numpy")
def _running(t: Records, plan: Records, own: Records, net_m3s: float) -> float:
    """A sudden change in the rate of filling is a pump, if its size and its level fit one."""
    running_m3s, rates = t.spell[RUNNING], plan.rates_m3s[:]
    slack_m3s, was_m3s = MATCH * plan.smallest_m3s, _net_then(t.spell, own.time)
    wanted_m3s = running_m3s + was_m3s - net_m3s  # what would leave the inflow as it was
    nearest_m3s = 0.0
    for rate in rates:
        if abs(rate - wanted_m3s) < abs(nearest_m3s - wanted_m3s):
            nearest_m3s = rate
    top_m3, low_m3 = usual_top(t)[0], _least(t.troughs_m3[:])
    if wanted_m3s > running_m3s + 2 * slack_m3s:
        if net_m3s < 0 or not own.volume < top_m3 - 0.2 * (top_m3 - low_m3):
            running_m3s = max(nearest_m3s, running_m3s)
    elif wanted_m3s < running_m3s - 2 * slack_m3s and t.spell[NET] < slack_m3s:
        trough_m3 = t.turn_m3 if t.direction < 0 or isnan(low_m3) else t.troughs_m3[0]
        is_low = not trough_m3 > low_m3 + 0.15 * (top_m3 - low_m3)
        if is_low and net_m3s > -slack_m3s:
            running_m3s = 0.0
        elif abs(nearest_m3s - wanted_m3s) < slack_m3s and t.spell[NET] < 0:
            running_m3s = nearest_m3s
    for rate in rates:  # what leaves must be pumped
        if net_m3s + running_m3s < -slack_m3s / 2 and running_m3s < rate < inf:
            running_m3s = rate
    return float(running_m3s)


@njit(cache=True, error_model="numpy")
def _net_then(spell: Floats, time: float) -> float:
    return float(spell[NET] + spell[GROWTH] * min(time - spell[TIME], 2 * HOUR_S))


@njit(cache=True, error_model="numpy")
def _least(volumes: Floats) -> float:
    least = nan
    for volume in volumes:
        least = volume if isnan(least) or volume < least else least
    return least


@njit(cache=True, error_model="numpy")
def _remember(volumes: Floats, volume: float) -> None:
    for at in range(CYCLES - 1, 0, -1):
        volumes[at] = volumes[at - 1]
    volumes[0] = volume
