"""A threshold rule's steps. They are handed the time, and only ever touch the rule's Watch."""

from typing import Literal, NamedTuple

from minewater.core.quantities import Value, as_number
from minewater.core.readings import believed
from minewater.core.times import INSTANT_S, latest_of
from minewater.processors.alarms.spans import span_at, with_span
from minewater.processors.state import Watch

# With no `clear` level, a value within this share of the limit may only be wobbling around it,
# so it clears only after this many readings in a row on the safe side.
WOBBLE_SHARE = 0.05
WOBBLE_READINGS = 10
WOBBLE_AT_ZERO = 0.5  # in the signal's unit. Zero itself is a switch that is off, and no wobble
# The reading that ends a `for` on the dot must have time to arrive.
ARRIVAL_GRACE_S = 5.0


class Limit(NamedTuple):
    sign: int  # multiplying by this turns `below` into `above`
    limit: float
    clear: float | None
    for_s: float
    clear_for_s: float


class Transition(NamedTuple):
    state: Literal["raised", "cleared", "passed"]  # the last is a late breach, in an `all` rule
    time: float
    value: Value


def observe(
    rule: Limit, watch: Watch, time: float, value: Value, received: float, sound: bool
) -> list[Transition]:
    """Apply a value that is no older than the newest one.

    Only a sound value, newer than every other and than the breach, is evidence of safety.
    """
    breach, safe = breaches(rule, value), is_safe(rule, value)
    newer = sound and (watch.newest is None or time > watch.newest)
    trusted = newer and time >= (watch.breached_at or time)
    if newer:
        watch.newest = believed(time, received)
    if sound and safe:
        note_safe(rule, watch, time)
        withdraw(watch, time)
    if breach and time >= watch.accepted_until:
        note_breach(watch, believed(time, received))
        if watch.breach_since is None or watch.raised_late:
            watch.breach_since, watch.breach_value, watch.raised_late = time, value, False
    if watch.breach_since is None:
        return []

    transitions = []
    if watch.raised_at is None:
        remaining_s = watch.breach_since + rule.for_s - time
        if remaining_s < 0 or (remaining_s == 0 and breach):
            transitions.append(raise_alarm(rule, watch))
        elif breach:
            grace_s = min(ARRIVAL_GRACE_S, rule.for_s / 10)
            watch.breach_value, watch.raise_due = value, received + remaining_s + grace_s
        elif trusted and time > watch.breach_since and safe:
            end_breach(watch)

    raised = watch.raised_at is not None and time > watch.raised_at
    if raised and trusted and not breach and _recovered(rule, watch, time, value):
        _clear(watch, time)
        transitions.append(Transition("cleared", time, value))
    return transitions


def breaches(rule: Limit, value: Value) -> bool:
    return _span(rule, value)[0] > rule.sign * rule.limit


def is_safe(rule: Limit, value: Value) -> bool:
    return _span(rule, value)[1] <= rule.sign * rule.limit


def is_unbounded(rule: Limit, value: Value) -> bool:
    """Whether it is a bound that is open on the dangerous side."""
    return _span(rule, value)[1] == float("inf")


def note_breach(watch: Watch, time: float) -> None:
    watch.breached_at, watch.withdrawn = max(time, watch.breached_at or time), False
    watch.calm_since, watch.calm_readings = None, 0


def note_safe(rule: Limit, watch: Watch, time: float) -> None:
    """No breach can last out `for` between two safe values that are closer together than that."""
    if rule.for_s:
        watch.safe_spans = with_span(watch.safe_spans, (time, time), rule.for_s)


def withdraw(watch: Watch, time: float) -> None:
    """A safe value amends the latest breach if it has its time, or if that had no true time."""
    breached_at = watch.breached_at or (watch.witness[0] if watch.witness else 0.0)
    restamped = watch.doubt == "fast-clock" and latest_of(watch.newest) <= time < breached_at
    watch.withdrawn |= watch.breach_since is not None and (time == breached_at or restamped)


def raise_alarm(rule: Limit, watch: Watch) -> Transition:
    """The time is when `for` ran out, whether a reading or the wall clock showed that it had."""
    assert watch.breach_since is not None and watch.breach_value is not None
    time = watch.breach_since + rule.for_s
    # An earlier alarm may have been raised at this very time, and the two would share an id.
    watch.raised_at = earlier[1] if (earlier := span_at(watch.episodes, time)) else time
    watch.raise_due = watch.late_breach = None
    return Transition("raised", watch.raised_at, watch.breach_value)


def raise_at_once(rule: Limit, watch: Watch, time: float, value: Value) -> list[Transition]:
    """Apply a breach that counts as of `time`, whatever its stamp, and need not last."""
    note_breach(watch, time)
    if watch.raised_at is not None:
        return []
    watch.breach_since, watch.breach_value = time, value
    return [raise_alarm(rule._replace(for_s=0.0), watch)]


def stand_down(watch: Watch) -> float:
    """An operator has ended the breach. Return the time that it now counts as having ended."""
    end = latest_of(watch.newest, watch.raised_at, watch.breached_at) + INSTANT_S
    if watch.breach_since is not None:
        watch.raised_late = False
        _clear(watch, end)
    return end


def end_breach(watch: Watch) -> None:
    watch.breach_since = watch.breach_value = watch.breached_at = None
    watch.raised_at = watch.raise_due = watch.calm_since = None
    watch.calm_readings, watch.withdrawn, watch.raised_late = 0, False, False


def _span(rule: Limit, value: Value) -> tuple[float, float]:
    """How bad the value surely is and how bad it might be, with larger meaning worse."""
    if not isinstance(value, str):
        return rule.sign * value, rule.sign * value
    bound = rule.sign * float(value[1:])
    if (value[0] == ">") == (rule.sign > 0):  # past its bound on the dangerous side
        past = bound + 1e-9 * (abs(bound) or 1)
        return max(past, rule.sign * as_number(value)), float("inf")
    return (float("-inf") if rule.sign > 0 else bound), bound


def _recovered(rule: Limit, watch: Watch, time: float, value: Value) -> bool:
    _, most = _span(rule, value)
    level = rule.sign * (rule.limit if rule.clear is None else rule.clear)
    if most > level:
        watch.calm_since, watch.calm_readings = None, 0
        return False
    if watch.calm_since is None:
        watch.calm_since = time
    watch.calm_readings += 1
    band = WOBBLE_SHARE * abs(level) if level or not most else WOBBLE_AT_ZERO
    wobbling = rule.clear is None and most > level - band
    if wobbling and watch.calm_readings < WOBBLE_READINGS:
        return False
    return time - watch.calm_since >= rule.clear_for_s


def _clear(watch: Watch, time: float) -> None:
    assert watch.breach_since is not None
    if not watch.raised_late:
        watch.episodes = with_span(watch.episodes, (watch.breach_since, time))
    end_breach(watch)
