"""What operators do to alarms, and what happens when they do nothing."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from minewater.core.events import Alarm
from minewater.core.inputs import Command
from minewater.core.words import say
from minewater.processors.alarms import faults
from minewater.processors.alarms.annunciator import Annunciator, Timer, is_calling, shelved_until
from minewater.processors.alarms.commands import objection, shelf_key, subjects
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.state import Shelf, States, StationState
from minewater.site.built_in import MAINTENANCE, OBSERVATION, SENSOR_FAULT


class Operators:
    def __init__(self, rulebook: Rulebook, states: States, out: Annunciator) -> None:
        self._book = rulebook
        self._states = states
        self._out = out

    def carry_out(self, command: Command) -> None:
        station, now = command.station, command.received
        state, signed = self._states[station], {"by": command.by, "note": command.note}
        if objection(command, state, self._book):
            return  # another operator, or a reading, got there first
        match command.verb:
            case "acknowledge":
                key = subjects(command, state)[0].key
                self._out.step(station, key, "acknowledged", now, True, **signed)
                if not state.unacknowledged.pop(key, None):
                    self._acknowledge(state, key, command)
            case "reset":
                self._reset(command, state, subjects(command, state)[0])
            case "shelve":
                self._shelve(command, state)
            case "unshelve":
                self._unshelve(station, shelf_key(command, state), now, **signed)
            case "maintenance":
                self._maintain(command, state)
            case "end-maintenance":
                self._unshelve(station, MAINTENANCE, now, **signed)
            case "observe":
                self._observe(command)

    def timers(self, station: str, state: StationState) -> Iterator[Timer]:
        for key, shelf in state.shelves.items():
            yield shelf.until, partial(self._unshelve, station, key, shelf.until)
        for rule_id in state.handling:
            if (due := self._escalation_due(state, rule_id)) is not None:
                yield due, partial(self._escalate, station, rule_id, due)

    def _acknowledge(self, state: StationState, key: str, command: Command) -> None:
        signed = {"acknowledged_by": command.by, "acknowledged_note": command.note}
        self._out.handle(state, key, acknowledged_at=command.received, **signed)

    def _reset(self, command: Command, state: StationState, alarm: Alarm) -> None:
        station, by = command.station, command.by
        if trigger := self._book.at[station].get(alarm.key):
            trigger.reset(state.watches)
        elif alarm.rule == SENSOR_FAULT:
            faults.forget(state, faults.open_faults(state))
        message = say("reset", by=by)
        self._out.clear(station, alarm.key, command.received, message, by=by, note=command.note)
        if alarm.serial:
            state.shelves.pop(alarm.key, None)

    def _shelve(self, command: Command, state: StationState) -> None:
        station, key, now = command.station, shelf_key(command, state), command.received
        facts = {"by": command.by, "note": command.note, "until": command.until}
        if alarm := state.standing.get(key):
            level = alarm.level
            self._out.step(station, key, "shelved", now, True, **facts)
        else:
            level = (rule := self._book.by_id[key]).level
            event = self._out.event(station, rule, "shelved", now, say("not-standing"), **facts)
            self._out.record(event)
        state.shelves[key] = Shelf(command.until, level, command.by, command.note)

    def _maintain(self, command: Command, state: StationState) -> None:
        """Maintenance is itself an advisory, so that a muted station is never out of sight."""
        station, now, level = command.station, command.received, command.level or "warning"
        covered = _covered(state)
        self._out.clear(station, MAINTENANCE, now, say("maintenance-changed"), by=command.by)
        state.shelves[MAINTENANCE] = Shelf(command.until, level, command.by, command.note)
        message = say("in-maintenance", level=level)
        facts = {"by": command.by, "note": command.note, "until": command.until}
        self._out.raise_once(station, self._book.by_id[MAINTENANCE], now, message, False, **facts)
        self._acknowledge(state, MAINTENANCE, command)
        for rule_id in sorted(covered - _covered(state)):
            self._out.bring_back(station, rule_id, now, by=command.by)

    def _unshelve(self, station: str, key: str, time: float, **signed: str) -> None:
        state = self._states[station]
        covered = _covered(state)
        del state.shelves[key]
        back = covered - _covered(state)
        if key == MAINTENANCE:
            self._out.clear(station, key, time, say("maintenance-ended"), **signed)
        elif key not in back and not (
            key in covered and shelved_until(state, state.standing[key]) == time
        ):
            self._note_unshelved(station, key, time, **signed)
        for rule_id in sorted(back):
            self._out.bring_back(station, rule_id, time, **signed)

    def _note_unshelved(self, station: str, rule_id: str, time: float, **signed: str) -> None:
        # After a crash, old ticks are applied again under a site file that may lack the rule.
        if rule := self._book.by_id.get(rule_id):
            self._out.record(
                self._out.event(station, rule, "unshelved", time, say("shelf-ended"), **signed)
            )

    def _observe(self, command: Command) -> None:
        """What a person saw is an alarm of its own, and stands until a person resets it."""
        rule = self._book.by_id[command.rule or OBSERVATION]
        facts: dict[str, Any] = {
            "level": command.level or rule.level,
            "by": command.by,
            "note": command.note,
        }
        # The same words under the same id have been sent again, and already stand.
        sending = command.id or command.received
        serial = hashlib.sha256(repr([sending, *facts.values()]).encode()).hexdigest()[:16]
        message = say("observed", by=command.by, note=command.note)
        self._out.raise_once(
            command.station, rule, command.received, message, serial=serial, **facts
        )

    def _escalation_due(self, state: StationState, rule_id: str) -> float | None:
        alarm, handling = state.standing[rule_id], state.handling[rule_id]
        role = self._book.site.roles.get(alarm.role)
        if not role or not role.escalate_after or handling.told_at is None:
            return None
        waiting = alarm.level != "advisory" and is_calling(state, rule_id)
        return handling.told_at + role.escalate_after.seconds if waiting else None

    def _escalate(self, station: str, rule_id: str, due: float) -> None:
        state = self._states[station]
        if rule_id not in state.handling or self._escalation_due(state, rule_id) != due:
            return  # an earlier timer of this tick has changed it
        alarm = state.standing[rule_id]
        role = self._book.site.roles[alarm.role].escalate_to or ""
        earlier = tuple(dict.fromkeys(r for r in (*alarm.earlier_roles, alarm.role) if r != role))
        state.standing[rule_id] = replace(alarm, role=role, earlier_roles=earlier)
        self._out.escalate(station, rule_id, due)


def _covered(state: StationState) -> set[str]:
    return {rule_id for rule_id, alarm in state.standing.items() if shelved_until(state, alarm)}
