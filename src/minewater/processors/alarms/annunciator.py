"""An alarm's life from raise to clear: its events, and which of them people are told about."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from minewater.core.events import LEVELS, Alarm, AlarmState, Event, Level, Onset, alarm_id, episode
from minewater.core.series.registry import QUANTITIES, measured_as, unit_of
from minewater.core.times import MINUTE_S, NEVER
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.trigger import Turn
from minewater.processors.alarms.wording import explain
from minewater.processors.alarms.worst import note_worst
from minewater.processors.state import Handling, Shelf, States, StationState
from minewater.site.built_in import MAINTENANCE
from minewater.site.rules import Rule

# If `send --history` dies halfway, what it left standing is announced after this long.
HISTORY_PATIENCE_S = MINUTE_S

Timer = tuple[float, Callable[[], None]]  # when it is due by the wall clock, and what then happens


def is_worse(level: Level, than: Level) -> bool:
    return LEVELS.index(level) > LEVELS.index(than)


def covering_shelf(state: StationState, alarm: Alarm) -> Shelf | None:
    """The shelf that covers the alarm longest. None covers a worse level than its own, and an
    observation is covered only by a shelf that was put on that very one."""
    keys = (alarm.key,) if alarm.is_observation else (alarm.key, alarm.rule, MAINTENANCE)
    shelves = (state.shelves.get(key) for key in keys if alarm.rule != MAINTENANCE)
    covering = (shelf for shelf in shelves if shelf and not is_worse(alarm.level, shelf.level))
    return max(covering, key=lambda shelf: shelf.until, default=None)


def shelved_until(state: StationState, alarm: Alarm) -> float | None:
    return shelf.until if (shelf := covering_shelf(state, alarm)) else None


def is_calling(state: StationState, key: str) -> bool:
    """Whether a standing alarm has been announced, and still waits for someone to answer."""
    answered = state.handling.get(key, Handling()).acknowledged_by
    return not (answered or key in state.held or shelved_until(state, state.standing[key]))


def called_id(state: StationState, alarm: Alarm) -> str:
    """That of the step which last called someone to it."""
    handling = state.handling.get(alarm.key, Handling())
    return handling.call_id or handling.news_id or episode(alarm)


def current_ids(state: StationState, alarm: Alarm) -> tuple[str, str]:
    """What a command may answer: its latest news, and its latest step that asks for attention."""
    handling = state.handling.get(alarm.key, Handling())
    news_id = handling.news_id or episode(alarm)
    return news_id, news_id if handling.untold else called_id(state, alarm)


class Annunciator:
    """One batch's output."""

    def __init__(self, rulebook: Rulebook, states: States) -> None:
        self._book = rulebook
        self._states = states
        self.now = 0.0  # the wall clock of the input in hand
        self.place = 0  # how many readings and signals come before what happens now
        self.events: list[tuple[int, Event]] = []
        self.notices: list[Alarm] = []

    def record(self, event: Event) -> None:
        self.events.append((self.place, event))

    def turn(self, station: str, rule: Rule, turn: Turn, history: bool, remark: str = "") -> None:
        """A rule's condition has come or gone."""
        state, facts = self._states[station], self.facts(station, turn, remark)
        if turn.state == "raised" and rule.id in state.standing:  # it was latched
            self.renew(station, rule.id, turn.time, **facts)
        elif turn.state == "raised":
            self.raise_once(station, rule, turn.time, history=history, **facts)
        elif not rule.latch or (history and self._is_of_history(state, rule.id)):
            self.clear(station, rule.id, turn.time, **facts)
        elif rule.id in state.standing:
            self.step(station, rule.id, "returned", turn.time, **facts)
            state.standing[rule.id] = replace(state.standing[rule.id], returned_at=turn.time)

    def facts(self, station: str, turn: Turn, remark: str = "") -> dict[str, Any]:
        cause = turn.causes[0]
        return {
            "message": turn.remark or remark or explain(turn.causes, turn.state == "raised"),
            "signal": cause.signal,
            "value": cause.value,
            "unit": unit_of(cause.signal)
            if measured_as(cause.signal) in QUANTITIES
            else cause.display.unit,
            "causes": turn.causes,
            "model_version": self._book.catalog.version(station, [c.signal for c in turn.causes]),
        }

    def raise_once(
        self,
        station: str,
        rule: Rule | None,
        time: float,
        message: str,
        history: bool = False,
        **facts: Any,
    ) -> None:
        """`rule` is None if the site has turned it off."""
        state = self._states[station]
        if rule is None:
            return
        alarm = self.event(station, rule, "raised", time, message, **facts)
        if alarm.key in state.standing:
            return
        state.standing[alarm.key] = alarm
        state.unacknowledged.pop(alarm.key, None)
        self.record(alarm)
        if history or shelved_until(state, alarm):
            state.held.append(alarm.key)
        else:
            self._announce(state, alarm)

    def renew(
        self, station: str, key: str, time: float, level: Level | None = None, **facts: Any
    ) -> None:
        """There is news of a standing alarm, so it must be acknowledged again."""
        state = self._states[station]
        old = state.standing[key]
        worse = level is not None and is_worse(level, old.level)
        alarm = replace(old, level=level if worse else old.level, returned_at=None, **facts)
        state.standing[key] = alarm
        for cause in old.causes:
            note_worst(state, key, cause)
        told, shelved = key not in state.held, shelved_until(state, alarm)
        event = self.step(
            station, key, "worsened" if worse else "recurred", time, tell=False, **facts
        )
        state.handling[key] = Handling(news_id=event.id, call_id=called_id(state, old), untold=True)
        if told and not shelved:
            self._announce(state, event)
        elif worse and not shelved:
            self.release(station, [key])

    def clear(self, station: str, key: str, time: float, message: str, **facts: Any) -> None:
        state = self._states[station]
        if (alarm := state.standing.get(key)) is None:
            return
        time = time if "causes" in facts else max(time, alarm.time)
        facts = {"value": None, "causes": (), "until": None} | facts
        facts["onset"] = Onset(alarm.time, alarm.message, alarm.causes)
        event = self.step(station, key, "cleared", time, message=message, **facts)
        handling = state.handling.pop(key, Handling())
        del state.standing[key]
        if key in state.held:
            state.held.remove(key)
        elif not (handling.acknowledged_by or event.by or shelved_until(state, alarm)):
            state.unacknowledged[key] = event

    def step(
        self,
        station: str,
        key: str,
        step: AlarmState,
        time: float,
        tell: bool = True,
        **facts: Any,
    ) -> Alarm:
        """A later step of an alarm. Those who never heard it raised need not hear of it."""
        state = self._states[station]
        alarm = state.standing.get(key) or state.unacknowledged[key]
        event = replace(
            alarm,
            id=alarm_id(alarm.site, station, key, step, time),
            state=step,
            time=time,
            raised_id=episode(alarm),
            **{"by": "", "note": ""} | facts,
        )
        self.record(event)
        if tell and key not in state.held:
            self.notices.append(event)
        return event

    def event(
        self, station: str, rule: Rule, step: AlarmState, time: float, message: str, **facts: Any
    ) -> Alarm:
        site = self._book.site.about.name
        rule_id, _, serial = rule.id.partition("\n")  # a permit's limits share their rules' ids
        alarm = Alarm("", site, station, rule_id, step, rule.level, time, message, rule.action)
        own = {"role": rule.role, "rule_version": self._book.versions[rule_id], "serial": serial}
        alarm = replace(alarm, **own | facts)
        alarm.id = alarm_id(site, station, alarm.key, step, time)
        return alarm

    def handle(self, state: StationState, key: str, **changes: Any) -> None:
        state.handling[key] = replace(state.handling.get(key, Handling()), **changes)

    def hold(self, station: str) -> None:
        """History is still arriving, so go on holding what it has raised."""
        if self._states[station].held or self._states[station].backfill_watches:
            self._states[station].held_until = self.now + HISTORY_PATIENCE_S

    def release(self, station: str, keys: list[str] | None = None) -> None:
        """Tell people of what stands untold, unless it is shelved."""
        state = self._states[station]
        for key in list(state.held) if keys is None else keys:
            if not shelved_until(state, state.standing[key]):
                state.held.remove(key)
                self._announce(state, state.standing[key])
        if keys is None:
            state.held_until = NEVER

    def bring_back(self, station: str, key: str, time: float, **facts: Any) -> None:
        """The last shelf over an alarm has ended, so it is news again."""
        state = self._states[station]
        event = self.step(station, key, "unshelved", time, tell=False, **facts)
        if key in state.held:
            self.release(station, [key])
        else:
            self.handle(state, key, acknowledged_by="", acknowledged_at=None, acknowledged_note="")
            self._announce(state, event)

    def escalate(self, station: str, key: str, time: float) -> None:
        """Tell the role that the alarm now has."""
        event = self.step(station, key, "escalated", time, tell=False)
        self._announce(self._states[station], event)

    def _is_of_history(self, state: StationState, key: str) -> bool:
        """Whether an alarm is untold because history raised it, and not because of a shelf."""
        return key in state.held and not shelved_until(state, state.standing[key])

    def _announce(self, state: StationState, event: Alarm) -> None:
        self.notices.append(event)
        self.handle(state, event.key, told_at=self.now, call_id=event.id, untold=False)
