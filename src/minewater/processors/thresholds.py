"""A threshold rule's steps. They are handed the time, and only ever touch the rule's Watch."""

from typing import NamedTuple

from minewater.events import AlarmState
from minewater.processors.state import Watch
from minewater.quantities import Value, as_number
from minewater.rules import Threshold

# With no `clear` level, a value within this share of the limit may only be wobbling around it,
# so it clears only after this many readings in a row on the safe side.
WOBBLE_SHARE = 0.05
WOBBLE_READINGS = 10
# The reading that ends a `for` on the dot must have time to arrive.
ARRIVAL_GRACE_S = 5.0
KEEP_EPISODES = 32


class Transition(NamedTuple):
    state: AlarmState
    time: float
    value: Value


def observe(
    rule: Threshold, watch: Watch, time: float, value: Value, received: float, whole: bool
) -> list[Transition]:
    """Apply a value that is no older than the newest one.

    Only a newer value from a whole reading is evidence of safety. A correction, or a model's
    answer from part of a sample, can raise an alarm but can neither stop nor clear one.
    """
    least, most = _span(rule, value)
    breach = least > rule.sign * rule.limit
    trusted = whole and (watch.newest is None or time > watch.newest)
    if trusted:
        watch.newest, watch.late_breach_since = time, None

    transitions = []
    if watch.raised_at is None:
        if breach and watch.breach_since is None and not _already_alarmed(watch, time):
            watch.breach_since, watch.breach_value = time, value
        if watch.breach_since is None:
            return []
        remaining_s = watch.breach_since + rule.raise_for.seconds - time
        if remaining_s < 0 or (remaining_s == 0 and breach):
            transitions.append(raise_alarm(rule, watch))
        elif breach:
            grace_s = min(ARRIVAL_GRACE_S, rule.raise_for.seconds / 10)
            watch.breach_value, watch.raise_due = value, received + remaining_s + grace_s
        elif trusted and time > watch.breach_since and most <= rule.sign * rule.limit:
            watch.breach_since = watch.breach_value = watch.raise_due = None

    if watch.raised_at is not None and time > watch.raised_at:
        if breach:
            watch.calm_since, watch.calm_readings = None, 0
        elif trusted and _recovered(rule, watch, time, most):
            transitions.append(_clear(watch, time, value))
    return transitions


def observe_late(rule: Threshold, watch: Watch, time: float, value: Value) -> list[Transition]:
    """Apply a value older than the newest one. It may raise; it never clears.

    A backlog must itself last out the rule's `for`. A breach that has had its alarm is
    passed over, so sending a file twice alarms once.
    """
    breach = _span(rule, value)[0] > rule.sign * rule.limit
    if watch.raised_at is not None or not breach or _already_alarmed(watch, time):
        watch.late_breach_since = None
        return []
    since = time if watch.late_breach_since is None else min(watch.late_breach_since, time)
    watch.late_breach_since = since
    raised_at = since + rule.raise_for.seconds
    if time < raised_at or _already_alarmed(watch, raised_at):
        return []
    watch.breach_since, watch.breach_value = since, value
    return [raise_alarm(rule, watch)]


def raise_alarm(rule: Threshold, watch: Watch) -> Transition:
    """The time is when `for` ran out, whether a reading or the wall clock showed that it had."""
    assert watch.breach_since is not None and watch.breach_value is not None
    watch.raised_at = watch.breach_since + rule.raise_for.seconds
    watch.raise_due = watch.late_breach_since = None
    return Transition("raised", watch.raised_at, watch.breach_value)


def _span(rule: Threshold, value: Value) -> tuple[float, float]:
    """How bad the value surely is and how bad it might be, with larger meaning worse."""
    if not isinstance(value, str):
        return rule.sign * value, rule.sign * value
    bound = rule.sign * float(value[1:])
    if (value[0] == ">") == (rule.sign > 0):  # past its bound on the dangerous side
        past = bound + 1e-9 * (abs(bound) or 1)
        return max(past, rule.sign * as_number(value)), float("inf")
    return (float("-inf") if rule.sign > 0 else bound), bound


def _recovered(rule: Threshold, watch: Watch, time: float, most: float) -> bool:
    level = rule.sign * (rule.limit if rule.clear is None else rule.clear)
    if most > level:
        watch.calm_since, watch.calm_readings = None, 0
        return False
    if watch.calm_since is None:
        watch.calm_since = time
    watch.calm_readings += 1
    wobbling = rule.clear is None and most > level - WOBBLE_SHARE * abs(level)
    if wobbling and watch.calm_readings < WOBBLE_READINGS:
        return False
    return time - watch.calm_since >= rule.clear_for.seconds


def _clear(watch: Watch, time: float, value: Value) -> Transition:
    assert watch.breach_since is not None
    episodes = sorted([*watch.episodes, (watch.breach_since, time)])
    if len(episodes) > KEEP_EPISODES:  # join the oldest two, so that neither can alarm again
        episodes[:2] = [(episodes[0][0], max(episodes[0][1], episodes[1][1]))]
    watch.episodes = tuple(episodes)
    watch.breach_since = watch.breach_value = watch.raised_at = watch.calm_since = None
    watch.calm_readings = 0
    return Transition("cleared", time, value)


def _already_alarmed(watch: Watch, time: float) -> bool:
    return any(start <= time < end for start, end in watch.episodes)
