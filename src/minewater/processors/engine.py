"""The one engine: (station states, batch of inputs) → (new states, events).

The same inputs in the same order give the same events, however they are batched. That holds
because each stage keeps to its own fields of the state.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from minewater.core.batch import Batch, batch_of, join
from minewater.core.events import Alarm, Event
from minewater.core.inputs import AcceptNormal, ClockStep, Input, Start
from minewater.core.readings import Reading, Rejected
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.processors import output
from minewater.processors.alarms.cadence import Cadences
from minewater.processors.alarms.evaluator import Evaluator
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.scheduler import Scheduler
from minewater.processors.frame import Frame
from minewater.processors.signals.formulas import waits_for
from minewater.processors.stages import STAGES
from minewater.processors.state import States, StationState
from minewater.site.file import Site

log = logging.getLogger(__name__)

_compiled: set[bool] = set()  # with the source stage, or without


@dataclass
class Outcome:
    states: dict[str, StationState] = field(default_factory=dict)  # only those that changed
    events: Batch[Event] = field(default_factory=Batch)
    notices: list[Alarm] = field(default_factory=list)  # the alarms to tell people about


class Engine:
    def __init__(self, site: Site, catalog: Catalog, stations: Iterable[str] | None = None) -> None:
        """`stations` are those that this engine watches, if not all of the site's."""
        self._stations = list(site.stations if stations is None else stations)
        self.site = site
        self.rulebook = Rulebook(site, catalog)
        self._stages = [stage(self.rulebook) for stage in STAGES]
        self._cadences = Cadences(self.rulebook)
        if bool(catalog.source) not in _compiled:  # now, and not when the first reading comes
            station = next(iter(catalog.source or site.stations))
            self.apply({}, [Reading(station, 0.0, {"EC": 1.0, "flow_m3s": 1.0})])
            _compiled.add(bool(catalog.source))

    def apply(self, before: dict[str, StationState], inputs: Sequence[Input]) -> Outcome:
        """`before` is left as it is."""
        states, events, notices = States(before), [], list[Alarm]()
        for batch in _stretches(batch_of(inputs)):
            has_values = len(batch.rows) or any(own.values for own in batch.each(Rejected))
            has_values = has_values or waits_for(batch, states, self.site)
            work = self._with_rows if has_values else self._without_rows
            own_events, own_notices = work(states, batch)
            events.append(own_events)
            notices += own_notices
            states.clear()
        return Outcome(states.changed, join(events), notices)

    def _with_rows(self, states: States, batch: Batch[Input]) -> tuple[Batch[Event], list[Alarm]]:
        frame = Frame(batch, states, self.rulebook)
        for stage in self._stages:
            stage.run(frame)
        places = output.places(frame)
        (rules := Evaluator(frame, self._cadences, places)).run()
        return output.events(frame, places, rules.out.events), rules.out.notices

    def _without_rows(
        self, states: States, batch: Batch[Input]
    ) -> tuple[Batch[Event], list[Alarm]]:
        rules = Scheduler(states, self._cadences, self._stations)
        for _, given in batch.others:
            rules.take(given)
        rules.finish()
        return Batch(others=rules.out.events), rules.out.notices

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
            reason = say("not-applied", error=f"{error!r}")
            failure = Rejected("internal", reason, reading.station, reading.received)
            return self.apply(before, [failure])


def _stretches(batch: Batch[Input]) -> Iterator[Batch[Input]]:
    """An input that changes the stages' tables waits for the rows before it, and goes alone."""
    done = 0
    for count, (at, other) in enumerate(batch.others):
        if isinstance(other, Start | AcceptNormal | ClockStep):
            yield from filter(None, (batch[done : at + count], batch[at + count : at + count + 1]))
            done = at + count + 1
    if done < len(batch):
        yield batch[done:]
