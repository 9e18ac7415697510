"""Folds workers' reports into the console's copy of the stations."""

from minewater.core.batch import batch_of, join
from minewater.core.events import clear_of
from minewater.core.times import MINUTE_S, NEVER
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState

MOVE_S = 10 * MINUTE_S
MISSED = "it no longer stands, and the console missed when it cleared"


def fold(total: Outcome, part: Outcome, known: dict[str, StationState], now: float) -> None:
    """Add one report's outcome to `total`, so that people end up told of just what stands.

    Reports normally say so themselves. They may not if the console was away for longer than the
    topic keeps them, or if a worker replayed its last seconds under a changed rule.
    """
    total.events = join([total.events, part.events])
    total.notices += part.notices
    for name, new in part.states.items():
        old = total.states.get(name) or known.get(name) or StationState()
        born, before = new.watched_since or now, old.watched_since or NEVER
        if before < born and now - born < MOVE_S:
            continue  # begun afresh on a partition that the station's state has yet to reach
        total.states[name] = new
        if not old.standing and not new.standing:
            continue

        told = {rule: alarm for rule, alarm in old.standing.items() if rule not in old.held}
        for alarm in part.notices:
            if alarm.station == name and alarm.state == "raised":
                told[alarm.key] = alarm
            elif alarm.station == name and alarm.state == "cleared":
                told.pop(alarm.key, None)
        missed = [
            clear_of(alarm, max(now, alarm.time), MISSED)
            for rule, alarm in told.items()
            if rule not in new.standing
        ]
        missed += [
            a for rule, a in new.standing.items() if rule not in told and rule not in new.held
        ]
        total.events = join([total.events, batch_of(missed)])
        total.notices += missed
