"""`sensor-fault`: a quantity that a rule or model needs has failed, stuck, or cannot be judged.

A station has one such alarm, which names each quantity.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from minewater.core.events import Doubt
from minewater.core.quantities import is_pegged
from minewater.core.readings import Reading, believed
from minewater.core.times import DAY_S, HOUR_S, INSTANT_S, format_duration
from minewater.core.words import say
from minewater.processors.alarms import fractions
from minewater.processors.alarms.annunciator import Annunciator
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.spans import span_at, with_span
from minewater.processors.signals import quality
from minewater.processors.signals.quality import FAIL
from minewater.processors.state import Fault, StationState
from minewater.site.built_in import SENSOR_FAULT

FROZEN_S = 2 * HOUR_S  # `stuck` can fail within minutes, which is too soon to send anyone
RELAPSE_S = DAY_S  # a fault that comes back this soon must stay away twice as long as it last did
LEAST_HOLD_S = 3 * HOUR_S  # and for at least this long
MOST_NAMED = 12


def find(
    reading: Reading, doubts: Mapping[str, Doubt], rested_s: Mapping[str, float], book: Rulebook
) -> dict[str, str]:
    """What is wrong with each needed quantity of a reading that has its flags."""
    station, found = reading.station, {}
    for name, value in reading.values.items():
        if name not in book.needs[station] or not (name in doubts or isinstance(value, str)):
            continue
        display = book.site.display(name)
        shown = say(
            "value", name=display.name, amount=f"{display.text(value)} {display.unit}".strip()
        )
        checks, doubt = reading.flags.get(name, {}), doubts.get(name)
        blind = [
            trigger.rule.id
            for trigger, test in book.on_measurements(station)
            if name in test.speaks_for_it
            and (choice := fractions.choose(test, reading.values))
            and choice.name == name
            and test.cannot_judge(value)
        ]
        if doubt == "slow-clock":
            behind = format_duration(reading.received - reading.time)
            found[name] = say("clock-behind", name=name, span=behind)
        elif doubt == "failed" and "range" in checks:
            stated = checks["range"] == FAIL
            found[name] = say("out-of-range" if stated else "implausible", what=shown)
        elif doubt == "failed" and rested_s[name] >= FROZEN_S:
            found[name] = say("frozen", what=shown, span=format_duration(rested_s[name]))
        elif blind:
            found[name] = say("rule-cannot-judge", what=shown, rule=blind[0])
        elif is_pegged(value) and name in book.modelled[station]:
            found[name] = say("model-cannot-judge", what=shown)
    return found


def among_latest(
    station: str, state: StationState, book: Rulebook
) -> tuple[dict[str, Doubt], dict[str, tuple[float, str]]]:
    """The doubts about a station's latest values, and when and why each needed one went wrong."""
    flags, (failed, rested_s) = quality.latest_flags(state.tracks), quality.failures(state.tracks)
    doubts: dict[str, Doubt] = dict.fromkeys(failed, "failed")
    found = {}
    for name, (time, value) in state.measured.items():
        if name in flags or isinstance(value, str):
            reading = Reading(station, time, {name: value}, flags={name: flags.get(name, {})})
            if reason := find(reading, doubts, rested_s, book).get(name):
                found[name] = time, reason
    return doubts, found


class Faults:
    def __init__(self, book: Rulebook, out: Annunciator) -> None:
        self._rule = book.by_id.get(SENSOR_FAULT)
        self._out = out

    def judge(
        self,
        station: str,
        state: StationState,
        evidence: Evidence,
        found: Mapping[str, str],
        late: Collection[str],
    ) -> None:
        faults, time = state.faults, believed(evidence.time, evidence.received)
        for name in faults.keys() & evidence.values.keys():
            if not (name in found or name in evidence.doubts or name in late):
                _mend(faults, name, time)
        # Old history says nothing of the sensor as it is now.
        news = [n for n in found if not (evidence.history and n in late)]
        self._tell(station, state, time, evidence.history, {name: found[name] for name in news})

    def review(
        self, station: str, state: StationState, found: Mapping[str, tuple[float, str]]
    ) -> None:
        """New settings may need a quantity that has already failed."""
        for name, (time, reason) in found.items():
            if name not in open_faults(state):
                self._tell(station, state, time, False, {name: reason})

    def _tell(
        self,
        station: str,
        state: StationState,
        time: float,
        history: bool,
        found: Mapping[str, str],
    ) -> None:
        if self._rule is None:
            return
        fresh = [name for name in found if _note(state.faults, name, time, found[name])]
        message = "; ".join([f.reason for f in state.faults.values() if f.reason][:MOST_NAMED])
        standing = state.standing.get(SENSOR_FAULT)
        if not fresh and bool(message) == bool(standing):
            if standing and standing.message != message:
                state.standing[SENSOR_FAULT] = replace(standing, message=message)
            return
        time = state.fault_step_at = max(time, state.fault_step_at + INSTANT_S)
        if not message:
            self._out.clear(station, SENSOR_FAULT, time, say("sound-again"))
        elif standing:
            self._out.renew(station, SENSOR_FAULT, time, message=message)
        else:
            self._out.raise_once(station, self._rule, time, message, history)


def open_faults(state: StationState) -> list[str]:
    return [name for name, fault in state.faults.items() if fault.reason]


def is_at_fault(state: StationState) -> bool:
    return SENSOR_FAULT in state.standing or bool(state.faults and open_faults(state))


def forget(state: StationState, names: Iterable[str]) -> None:
    """A person has dealt with them. The next failed value raises again."""
    for name in names:
        state.faults[name] = _mended(state.faults[name])


def _note(faults: dict[str, Fault], name: str, time: float, reason: str) -> bool:
    """Say whether it is a new fault."""
    old = faults.get(name) or Fault()
    if old.reason:
        newest = reason if time >= old.last else old.reason
        # It was sound for a while in between, though not for long enough to be mended.
        hold_s = max(old.hold_s, 2 * (time - old.last)) if old.calm else old.hold_s
        faults[name] = Fault(newest, min(old.since, time), max(old.last, time), hold_s, old.past)
    elif not span_at(old.past, time):  # or it has had its alarm
        away_s = time - old.last
        hold_s = max(old.hold_s, 2 * away_s, LEAST_HOLD_S) if 0 < away_s < RELAPSE_S else 0.0
        faults[name] = Fault(reason, time, time, hold_s, old.past)
        return True
    return False


def _mend(faults: dict[str, Fault], name: str, time: float) -> None:
    fault = faults[name]
    if fault.reason and time >= fault.last + min(fault.hold_s, RELAPSE_S):
        faults[name] = _mended(fault)
    elif fault.reason and not fault.calm:
        faults[name] = replace(fault, calm=True)


def _mended(fault: Fault) -> Fault:
    past = with_span(fault.past, (fault.since, fault.last + INSTANT_S))
    return Fault("", fault.since, fault.last, fault.hold_s, past)
