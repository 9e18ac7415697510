"""The one engine: (station states, batch of inputs) → (new states, events).

The same inputs in the same order give the same events, however they are batched. That holds
because step 1 and step 3 each keep to their own fields of the state.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from minewater.core.batch import Batch, batch_of, join
from minewater.core.events import Alarm, Doubt, Event, Signals
from minewater.core.inputs import (
    AcceptNormal,
    ClockStep,
    Command,
    Health,
    HistoryEnd,
    Input,
    Start,
    Tick,
)
from minewater.core.readings import Reading, Rejected
from minewater.models.catalog import Catalog
from minewater.processors import renaming
from minewater.processors.alarms import faults
from minewater.processors.alarms.annunciator import Annunciator
from minewater.processors.alarms.evaluator import Alarms
from minewater.processors.alarms.evidence import Evidence, doubts_of, slow_clocks
from minewater.processors.alarms.judge import Latest
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.signals import (
    answers,
    flow,
    intrusion,
    measurements,
    sensors,
    source,
    units,
)
from minewater.processors.signals.packing import Packed, pack
from minewater.processors.state import Lapse, States, StationState
from minewater.site.built_in import SENSOR_FAULT, WEATHER_GAP
from minewater.site.file import Site

log = logging.getLogger(__name__)

_SOUND: Mapping[str, Doubt] = MappingProxyType({})


@dataclass
class Outcome:
    states: dict[str, StationState] = field(default_factory=dict)  # only those that changed
    events: Batch[Event] = field(default_factory=Batch)
    notices: list[Alarm] = field(default_factory=list)  # the alarms to tell people about


class Taken(Struct, gc=False):
    """A reading, with what is known against it and the model answers that it has asked for."""

    reading: Reading
    doubts: Mapping[str, Doubt]
    change: Signals | None = None
    late: Collection[str] = ()
    faults: Mapping[str, str] | None = None
    source_job: source.SourceJob | None = None
    flows: flow.Answers = flow.NO_ANSWERS
    kept: bool = True  # if not, rules judge it and that is all


class Started(NamedTuple):
    received: float
    latest: dict[str, Latest] | None


class Accepted(NamedTuple):
    received: float
    command: AcceptNormal
    lapses: Mapping[str, Lapse]


Step = Taken | Started | Accepted | Input


class Engine:
    def __init__(self, site: Site, catalog: Catalog, stations: Iterable[str] | None = None) -> None:
        """`stations` are those that this engine watches, if not all of the site's."""
        self._stations = list(site.stations if stations is None else stations)
        self.site = site
        self._catalog = catalog
        self.rulebook = Rulebook(site, catalog)
        self._watched = site.watched
        self._watches_intruders = any(s.startswith("source.intruder.") for s in self._watched)
        self._least_flow_m3s = {name: self.rulebook.least_flow_m3s(name) for name in site.stations}
        self._declared = {n: frozenset([*s.measures, *s.sensors]) for n, s in site.stations.items()}
        self._flow = flow.Flow(site, catalog)

    def apply(self, before: dict[str, StationState], inputs: Sequence[Input]) -> Outcome:
        """`before` is left as it is."""
        states = States(before)

        # 1. Fold each reading into its station's latest values, samples, weather and flow.
        steps = [step for given in inputs for step in self._take_in(states, given)]

        # 2. Evaluate each source model once, for the whole batch.
        taken = [step for step in steps if isinstance(step, Taken)]
        source.identify([step.source_job for step in taken if step.source_job])

        # 3. Apply the rules, in the order of the inputs.
        out = Annunciator(self.rulebook, states)
        alarms = Alarms(self.rulebook, states, out)
        for step in steps:
            if isinstance(step, Taken):
                self._judge(step, states, alarms, out)
                continue
            out.now = step.received
            match step:
                case Tick():
                    alarms.tick(step.received)
                case ClockStep():
                    alarms.clock_step(step)
                case Rejected():
                    out.events.append(step)
                    alarms.rejected(step)
                case Started():
                    alarms.start(self._stations, step.latest)
                case HistoryEnd():
                    alarms.end_history()
                case Accepted():
                    alarms.accept_normal(step.command)
                    alarms.expect_weather(step.lapses, False, step.command.by)
                case Command():
                    alarms.command(step)
                case Health():
                    alarms.health(step)
        alarms.schedule()
        return Outcome(dict(states), batch_of(out.events), out.notices)

    def apply_guarded(self, before: dict[str, StationState], inputs: Sequence[Input]) -> Outcome:
        """As `apply`, but a reading that trips a bug is rejected and does not stop the rest."""
        try:
            return self.apply(before, inputs)
        except Exception as error:
            if len(inputs) > 1:
                first = self.apply_guarded(before, inputs[: len(inputs) // 2])
                rest = self.apply_guarded(before | first.states, inputs[len(inputs) // 2 :])
                events, notices = join([first.events, rest.events]), first.notices + rest.notices
                return Outcome(first.states | rest.states, events, notices)
            if not isinstance(reading := inputs[0], Reading):
                raise
            log.exception("could not apply %r", reading)
            reason = f"minewater could not apply a reading ({error!r}): report this as a bug"
            failure = Rejected("internal", reason, reading.station, reading.received)
            return self.apply(before, [failure])

    def _take_in(self, states: States, given: Input) -> Sequence[Step]:
        if isinstance(given, Reading):
            return self._take_reading(states, given)
        match given:
            case Start(retire=False):
                return (Started(given.received, None),)
            case Start():
                known = {*states.peek(), *self._stations} & self.site.stations.keys()
                return (Started(given.received, {n: self._latest(states, n) for n in known}),)
            case AcceptNormal():
                return (Accepted(given.received, given, self._accept(states, given)),)
            case Rejected("future", _, str(station), time=float(time)) if (
                station in self.site.stations
            ):
                early = Reading(station, time, given.values, given.received, history=given.history)
                doubts: dict[str, Doubt] = dict.fromkeys(early.values, "fast-clock")
                taken = Taken(early, doubts, kept=False)
                self._ask_source(source.scratch(states.look(station)), taken, pack(early.values))
                return taken, given
        return (given,)

    def _take_reading(self, states: States, given: Reading) -> Sequence[Step]:
        station = given.station
        settings = self.site.stations.get(station)
        if settings is None:  # stored before the site file changed
            return (Rejected("station", f"{station} was removed", None, given.received),)
        given = renaming.of_reading(
            given
        )  # it may have waited in an inbox or topic since an upgrade
        if given.forecast:
            return (Taken(given, {}, flows=self._flow.take_in(states, given, {})),)
        state = states[station]
        given, refused = self._in_known_units(state, given)
        reading, late, surplus = measurements.take_in(state, given, self._watched)
        refused += surplus
        if reading is None:
            return refused
        if reading.undated:  # with no true time it can teach nothing
            state = replace(source.scratch(state), sensors=state.sensors.copy(), lags={})
        limits = settings.sensors, self._least_flow_m3s[station]
        packed = pack(reading.values)
        reading, change = sensors.observe(state.sensors, reading, packed, *limits)
        taken = Taken(reading, _SOUND, change, late)
        if reading.flags or late or state.lags or reading.undated:
            taken.doubts = doubts_of(reading, slow_clocks(state.lags, reading, late))
        if taken.doubts or any(packed[2]):
            taken.faults = faults.find(reading, taken.doubts, state.sensors, self.rulebook)
        if reading.undated:
            taken.change = None
        else:
            taken.flows = self._flow.take_in(states, reading, taken.doubts)
        self._ask_source(state, taken, packed)
        return (taken, *refused)

    def _in_known_units(
        self, state: StationState, reading: Reading
    ) -> tuple[Reading, list[Rejected]]:
        station, refused = reading.station, list[Rejected]()
        if reading.units:
            reading, refused = units.in_station_units(state, reading, self.site.about.units)
        ruled, declared = self.rulebook.ruled[station], self._declared[station]
        for name, why in units.lookalikes(tuple(reading.values), ruled, declared):
            refused.append(Rejected("value", why, station, reading.received, (name,)))
        return reading, refused

    def _ask_source(self, state: StationState, taken: Taken, packed: Packed) -> None:
        if model := self._catalog.source.get(station := taken.reading.station):
            mine = self.site.stations[station].mine
            taken.source_job = source.take_in(
                state, taken.reading, packed, taken.doubts, model, mine
            )

    def _latest(self, states: States, station: str) -> Latest:
        units.follow_site(states[station], self.site.about.units)
        state, doubts, found = states[station], dict[str, Doubt](), {}
        flags = state.sensors.flags()
        for name, (time, value) in state.measured.items():
            if name in flags or isinstance(value, str):
                reading = Reading(station, time, {name: value}, flags={name: flags.get(name, {})})
                doubts |= doubts_of(reading)
                if reason := faults.find(reading, doubts, state.sensors, self.rulebook).get(name):
                    found[name] = time, reason
        return Latest(state.measured.copy(), doubts, found, self._flow.lapse(states, station))

    def _accept(self, states: States, command: AcceptNormal) -> Mapping[str, Lapse]:
        state = states[command.station]
        if command.rule == "unexplained-flow":
            flow.accept(state)
        elif command.rule == "intrusion":
            intrusion.accept(state.water)
        elif command.rule == SENSOR_FAULT:
            state.sensors.accept_rests()
        elif command.rule == WEATHER_GAP:
            return self._flow.forget_forecast(states, command.station)
        return {}

    def _judge(self, taken: Taken, states: States, alarms: Alarms, out: Annunciator) -> None:
        reading = taken.reading
        station, time, out.now = reading.station, reading.time, reading.received
        facts = reading.received, reading.history
        if taken.kept:
            out.events.append(reading)
        if not reading.forecast:  # a forecast is no evidence about the present
            evidence = Evidence(time, reading.values, *facts, taken.doubts)
            if taken.kept and not reading.undated:
                alarms.heard(reading, taken.late)
            if not reading.retried:
                alarms.judge(station, "", evidence)
            if taken.kept:
                alarms.check_sensors(station, evidence, taken.faults or {}, taken.late)

        if job := taken.source_job:
            if taken.kept:
                out.events.append(job.signals)
                answers.show_source(states[station].answers, job.signals, job.sonde_only)
            values, doubts = source.for_rules(job, self._watches_intruders)
            alarms.judge(station, "source", Evidence(time, values, *facts, doubts))
        if change := taken.change:
            if job:  # one event a reading
                job.signals.values |= change.values
            else:
                out.events.append(change)
            answers.show(states[station].answers, "change", change)
            evidence = Evidence(time, change.values, *facts, _SOUND)
            alarms.judge(station, "change", evidence, change.note)
        for signals, doubts, of_its_day in taken.flows.days:
            out.events.append(signals)
            answers.show_flow(states[signals.station].answers, signals)
            evidence = Evidence(
                signals.time, flow.for_rules(signals), *facts, doubts, not of_its_day
            )
            alarms.judge(signals.station, "flow", evidence)
        if taken.flows.lapses:
            alarms.expect_weather(taken.flows.lapses, reading.history)
