"""Turns conditions into alarm events, and decides which of them people are told about."""

from minewater.events import Alarm, AlarmState, Event, alarm_id
from minewater.processors.state import States
from minewater.processors.thresholds import Transition
from minewater.quantities import QUANTITIES, Value, format_value
from minewater.rules import Rule, Threshold
from minewater.times import MINUTE_S, NEVER

# If `send --history` dies halfway, what it left standing is announced after this long.
HISTORY_PATIENCE_S = MINUTE_S


class Annunciator:
    """One batch's output."""

    def __init__(self, site_name: str, states: States) -> None:
        self._site_name = site_name
        self._states = states
        self.events: list[Event] = []
        self.notices: list[Alarm] = []

    def threshold(self, station: str, rule: Threshold, step: Transition, history: bool) -> None:
        unit = QUANTITIES[rule.signal].unit if rule.signal in QUANTITIES else ""
        shown = format_value(step.value)
        message = f"{rule.signal} is {shown} {'' if unit == rule.signal else unit}".strip()
        if step.state == "raised":
            message += f", {'above' if rule.sign > 0 else 'below'} {rule.limit:g}"
        self._emit(station, rule, step.state, step.time, message, rule.signal, step.value, history)

    def raise_once(self, station: str, rule: Rule | None, time: float, message: str) -> None:
        """`rule` is None if the site has turned it off."""
        if rule and rule.id not in self._states[station].standing:
            self._emit(station, rule, "raised", time, message)

    def clear(self, station: str, rule_id: str, time: float, message: str) -> None:
        if alarm := self._states[station].standing.get(rule_id):
            rule = Rule(id=rule_id, level=alarm.level, action=alarm.action)
            self._emit(station, rule, "cleared", max(time, alarm.time), message, alarm.signal)

    def hold(self, station: str, received: float) -> None:
        """History is still arriving, so go on holding what it has raised."""
        if self._states[station].held:
            self._states[station].held_until = received + HISTORY_PATIENCE_S

    def release(self, station: str) -> None:
        state = self._states[station]
        self.notices += [state.standing[rule_id] for rule_id in state.held]
        state.held, state.held_until = [], NEVER

    def _emit(
        self,
        station: str,
        rule: Rule,
        step: AlarmState,
        time: float,
        message: str,
        signal: str | None = None,
        value: Value | None = None,
        history: bool = False,
    ) -> None:
        state = self._states[station]
        alarm = Alarm(
            id=alarm_id(self._site_name, station, rule.id, step, time),
            site=self._site_name,
            station=station,
            rule=rule.id,
            state=step,
            level=rule.level,
            time=time,
            message=message,
            action=rule.action,
            signal=signal,
            value=value,
        )
        self.events.append(alarm)
        if step == "raised":
            state.standing[rule.id] = alarm
        else:
            del state.standing[rule.id]

        if step == "raised" and history:
            state.held.append(rule.id)
        elif rule.id in state.held:
            state.held.remove(rule.id)  # nobody heard it raised, so nobody needs the clear
        else:
            self.notices.append(alarm)
