"""Which alarm an operator's command is about, and whether it can be carried out."""

from typing import NamedTuple

from minewater.core.errors import quote
from minewater.core.events import SITE_STATION, Alarm
from minewater.core.inputs import Command
from minewater.processors.alarms.annunciator import current_ids
from minewater.processors.alarms.faults import open_faults
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.state import Handling, StationState
from minewater.site.built_in import DAMAGED, MAINTENANCE, OBSERVATION, SENSOR_FAULT, WEATHER_GAP

MOST_OBSERVATIONS = 500  # standing at one station
SHORT_ID = 8  # characters of an id that are enough to name an alarm

# Why a person may reset an alarm. The page translates these.
SEEN = "Only a person ends an observation."
GONE = "Its rule or station is no longer in the site file."
OVER = "Its condition has gone, or what raised it has been amended."


class Objection(NamedTuple):
    """Why a command cannot be carried out. The page has its own words for each code."""

    text: str
    code: str
    person: str = ""


def why_resettable(station: str, state: StationState, alarm: Alarm, book: Rulebook) -> str:
    """Empty while its condition is there."""
    rule = book.rule_at(station, alarm.rule)
    if state.standing.get(alarm.key) is None or alarm.rule == MAINTENANCE:
        return ""
    if rule is None:
        return GONE
    if rule.observation or rule.id == OBSERVATION:
        return SEEN
    if alarm.serial and alarm.key not in book.at[station]:
        return GONE
    if rule.conditions or alarm.serial:
        lapsed = rule.id == WEATHER_GAP and state.lapsed
        present = lapsed or book.at[station][alarm.key].is_founded(state.watches)
    elif rule.id == "silent":
        present = bool(state.silent)
    elif rule.id == "no-signal" and station != SITE_STATION:
        present = bool(book.awaited(station, state))
    elif rule.id == DAMAGED:
        present = False
    elif rule.id == SENSOR_FAULT:
        present = not book.needs[station].isdisjoint(open_faults(state))
    else:
        present = True
    return "" if present else OVER


def subjects(command: Command, state: StationState) -> list[Alarm]:
    """The alarms that a command may mean. Only observations and limits can be more than one."""
    alarms = [alarm for alarm in state.standing.values() if alarm.rule == command.rule]
    if command.verb == "acknowledge" and not alarms:
        alarms = [alarm for alarm in state.unacknowledged.values() if alarm.rule == command.rule]
    if len(alarms) < 2:
        return alarms
    if command.id:
        return [alarm for alarm in alarms if answers(command.id, state, alarm)]
    if command.verb == "acknowledge":
        return [alarm for alarm in alarms if not _answered_by(state, alarm)] or alarms[:1]
    if command.verb == "unshelve":
        return [alarm for alarm in alarms if alarm.key in state.shelves]
    return alarms


def answers(given_id: str, state: StationState, alarm: Alarm) -> bool:
    """Whether an id is that of the alarm as it now is, and not from before some news of it."""
    ids = current_ids(state, alarm)
    return len(given_id) >= SHORT_ID and any(own.startswith(given_id) for own in ids)


def news_of(alarm: Alarm) -> Objection:
    text = f"there is news of {quote(alarm.rule)} at {alarm.station} since: look at it again"
    return Objection(text, "news")


def shelf_key(command: Command, state: StationState) -> str:
    alarms = subjects(command, state)
    own = alarms and (command.verb == "shelve" or alarms[0].key in state.shelves)
    return alarms[0].key if own else command.rule


def objection(command: Command, state: StationState, book: Rulebook) -> Objection | None:
    """Why a command cannot be carried out, if so. The API asks first, so that people are told."""
    station, name = command.station, quote(command.rule)
    rule = book.rule_at(station, command.rule)
    about_one = command.verb in ("acknowledge", "reset", "shelve", "unshelve")
    alarms = subjects(command, state) if about_one else []
    if len(alarms) > 1:
        listed = (
            f"{current_ids(state, a)[1][:SHORT_ID]} ({quote(a.note or a.message)})"
            for a in alarms[:10]
        )
        fix = f"give the id of one: {', '.join(listed)}"
        return Objection(f"{len(alarms)} of {name} stand at {station}: {fix}", "several")
    alarm = alarms[0] if alarms else None
    if alarm is None and command.verb in ("acknowledge", "reset"):
        text = f"there is no alarm {name} to {command.verb} at {station}"
        return Objection(text + " with that id" * bool(command.id), "gone")
    if alarm and command.id and not answers(command.id, state, alarm):
        return news_of(alarm)
    match command.verb:
        case "acknowledge" if alarm and (person := _answered_by(state, alarm)):
            text = f"{person} has already acknowledged {name} at {station}"
            return Objection(text, "acknowledged", person)
        case "reset" if alarm and not why_resettable(station, state, alarm, book):
            text = f"the condition of {name} is still there at {station}, so it cannot be reset"
            return Objection(text, "still-there")
        case "shelve" if not (rule or alarm) or command.rule == MAINTENANCE:
            return Objection(f"{station} has no rule {name} to shelve", "no-rule")
        case "unshelve" if shelf_key(command, state) not in state.shelves.keys() - {MAINTENANCE}:
            return Objection(f"{name} is not shelved at {station}", "not-muted")
        case "end-maintenance" if MAINTENANCE not in state.shelves:
            return Objection(f"{station} is not in maintenance", "not-muted")
        case "observe" if command.rule and not (rule and rule.observation):
            return Objection(f"{station} has no rule {name} with `observation = true`", "no-rule")
        case "observe" if (
            sum(a.is_observation for a in state.standing.values()) >= MOST_OBSERVATIONS
        ):
            fix = "reset some, and try again"
            return Objection(f"{MOST_OBSERVATIONS} observations stand at {station}: {fix}", "full")
    return None


def _answered_by(state: StationState, alarm: Alarm) -> str:
    return state.handling.get(alarm.key, Handling()).acknowledged_by
