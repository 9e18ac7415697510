"""A threshold rule's steps for a value that is older than the newest. It never clears."""

from msgspec.structs import replace

from minewater.core.quantities import Value, as_number
from minewater.core.times import HOUR_S, INSTANT_S, MINUTE_S, NEVER
from minewater.processors.alarms import thresholds
from minewater.processors.alarms.spans import Span, span_at, with_span
from minewater.processors.alarms.thresholds import Limit, Transition
from minewater.processors.state import Streak, Watch

STREAK_GAP_S = HOUR_S  # late breaches that are further apart are separate events
STREAK_PAUSE_S = 5 * MINUTE_S  # as are those that arrive further apart, once one has alarmed
MUCH_WORSE = 0.5  # and so is one that is worse by this share
CONTRADICTING = 3  # late breaches in a row, which outweigh safe values between them


def observe_safe(rule: Limit, watch: Watch, time: float) -> None:
    thresholds.note_safe(rule, watch, time)
    watch.streak = None
    thresholds.withdraw(watch, time)


def observe_breach(
    rule: Limit, watch: Watch, time: float, value: Value, received: float
) -> list[Transition]:
    """A backlog must itself last out the rule's `for`. A breach that has had its alarm is passed
    over, so a file that is sent twice, or bit by bit between live values, alarms once."""
    if span_at(watch.episodes, time):
        return []
    streak, badness = _lengthen_streak(rule, watch, time, received), rule.sign * as_number(value)
    worst = streak.alarmed
    goes_on = (
        worst is not None and time == streak.last and badness <= worst + MUCH_WORSE * abs(worst)
    )
    steps, run = [], (streak.first, streak.last)
    if watch.raised_late:
        thresholds.note_breach(watch, time)
    elif watch.raised_at is not None or goes_on:
        if time >= (watch.breach_since or NEVER):
            return []  # the live breach's own episode will hold it
    elif lasting := _lasting_run(rule, watch, streak, time):
        steps, run = [stand(rule, watch, lasting, value)], lasting
    else:
        return []
    watch.episodes = with_span(watch.episodes, (run[0], run[1] + INSTANT_S))
    watch.streak = replace(streak, alarmed=badness if worst is None else max(worst, badness))
    return steps


def observe_in_group(
    rule: Limit, watch: Watch, time: float, value: Value, received: float
) -> list[Transition]:
    """A condition of an `all` rule only notes when it held. Its rule asks if the others did too."""
    if span_at(watch.episodes, time):
        return []
    streak = _lengthen_streak(rule, watch, time, received)
    if not (run := _lasting_run(rule, watch, streak, time)):
        return []
    held = run[0] + rule.for_s, run[1] + rule.clear_for_s + INSTANT_S
    watch.late_spans = with_span(watch.late_spans, held)
    return [Transition("passed", max(time, held[0]), value)]


def stand(rule: Limit, watch: Watch, run: Span, value: Value) -> Transition:
    """Raise for a late run. It stands until a newer value than all so far is safe."""
    waiting = watch.breach_since is not None  # a live breach, which now counts as alarmed too
    watch.breach_since, watch.breach_value, watch.raised_late = run[0], value, not waiting
    thresholds.note_breach(watch, run[1])
    return thresholds.raise_alarm(rule, watch)


def _lengthen_streak(rule: Limit, watch: Watch, time: float, received: float) -> Streak:
    old, reach_s = watch.streak, max(STREAK_GAP_S, rule.for_s)
    over = old is None or (old.alarmed is not None and received - old.received > STREAK_PAUSE_S)
    if old and not over and old.first - reach_s <= time <= old.last + reach_s:
        count = old.count + (time not in (old.first, old.last))
        watch.streak = Streak(
            min(old.first, time), max(old.last, time), count, received, old.alarmed
        )
    else:
        watch.streak = Streak(time, time, 1, received)
    return watch.streak


def _lasting_run(rule: Limit, watch: Watch, streak: Streak, time: float) -> Span | None:
    """The late breaches around this one, if they last out `for` with no safe value between."""
    if not rule.for_s:
        return streak.first, streak.last
    run = (time, *(watch.late_breach or ()))
    first, last = min(run), max(run)
    if any(start < last and first < end for start, end in watch.safe_spans + watch.episodes):
        first = last = time
    watch.late_breach = first, last
    if last - first >= rule.for_s:
        return first, last
    contradicts = streak.count >= CONTRADICTING and streak.last - streak.first >= rule.for_s
    return (streak.first, streak.last) if contradicts else None
