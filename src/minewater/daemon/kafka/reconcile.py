"""Folds workers' reports into the console's copy of the stations."""

from collections import ChainMap
from collections.abc import Callable

from minewater.core.batch import Batch, batch_of, join
from minewater.core.events import Alarm, Event, clear_of
from minewater.core.inputs import Health, Input
from minewater.core.times import MINUTE_S, NEVER
from minewater.core.words import say
from minewater.daemon.kafka.messages import Position, Report, decoded
from minewater.daemon.kafka.partition import same_alarms
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState

MOVE_S = 10 * MINUTE_S
MISSED = say("clear-missed")


class Reconciler:
    """Adds up reports so that people end up told of just what stands.

    Reports normally say so themselves. They may not if the console was away for longer than the
    topic keeps them, or if a worker replayed its last seconds under a changed rule.
    """

    def __init__(self, known: dict[str, StationState], now: float) -> None:
        self.shown: dict[str, StationState] = {}  # each station's newest, whole or a summary
        self._known, self._now = ChainMap(self.shown, known), now
        self.for_console: list[Input] = []
        self._events: list[Batch[Event]] = []
        self._total = Outcome()

    def outcome(self) -> Outcome:
        """What is to be stored. Its states are whole."""
        return Outcome(self._total.states, join(self._events), self._total.notices)

    def take(
        self, report: Report, reached: Position, source: str, is_home: Callable[[str], bool]
    ) -> Position | None:
        """Add a report that follows `reached`, and return its position. Drop a repeat."""
        at = report.position
        if at is None or (reached.covers(at) and not (report.follow_up and at == reached)):
            return None
        self.add(report, is_home)
        missing = at.offset - reached.offset - (not report.follow_up)  # each input has a report
        if missing > 0 and reached.offset >= 0:
            fault = say("results-missing", count=missing, topic=source)
            self.for_console.append(Health(self._now, "lost", fault))
        self.for_console += report.for_console
        return at

    def add(self, report: Report, is_home: Callable[[str], bool] = lambda _: True) -> None:
        """A station's old partition may still be heard from after its new one, hence `is_home`."""
        whole, missed = decoded(report.states), []
        for name, new in (decoded(report.summaries) | whole).items():
            old = self._known.get(name) or StationState()
            born, before = new.watched_since or self._now, old.watched_since or NEVER
            if not is_home(name) or (before < born and self._now - born < MOVE_S):
                continue  # or begun afresh on a partition that its state has yet to reach
            if name in whole:
                self.shown[name] = self._total.states[name] = new
                missed += self._missed(name, old, new, report.notices)
            elif same_alarms(old, new):  # if not, a whole state was missed, and another will come
                self.shown[name] = new
        self._events += [report.events, batch_of(missed)] if missed else [report.events]
        self._total.notices += report.notices + missed

    def _missed(
        self, name: str, old: StationState, new: StationState, notices: list[Alarm]
    ) -> list[Alarm]:
        if not old.standing and not new.standing:
            return []
        told = {rule: alarm for rule, alarm in old.standing.items() if rule not in old.held}
        for alarm in notices:
            if alarm.station == name and alarm.state == "raised":
                told[alarm.key] = alarm
            elif alarm.station == name and alarm.state == "cleared":
                told.pop(alarm.key, None)
        ended = [alarm for rule, alarm in told.items() if rule not in new.standing]
        begun = [a for rule, a in new.standing.items() if rule not in told and rule not in new.held]
        return [clear_of(alarm, max(self._now, alarm.time), MISSED) for alarm in ended] + begun
