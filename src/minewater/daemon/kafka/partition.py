"""One partition's stations and the engine that runs them. No I/O: an envelope in, messages out.

What comes out depends only on the snapshot and the envelopes since. So after a crash, or on two
workers at once during a rebalance, the same reports are made again and the console drops them.
"""

from collections import defaultdict
from collections.abc import Collection
from copy import copy
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import Batch, batch_of, join
from minewater.core.inputs import Command, Health, Input, Start, StationInput
from minewater.core.readings import Rejected
from minewater.core.words import say
from minewater.daemon.kafka.layout import CONSOLE, Layout
from minewater.daemon.kafka.messages import Envelope, Position, Report, Snapshot, decoded, encoded
from minewater.daemon.selection import numbers, select
from minewater.daemon.stations import Stations
from minewater.processors.engine import Engine
from minewater.processors.merging import merged
from minewater.processors.state import StationState

VALUES_EVERY_S, STATES_EVERY_S = 1, 60
FEW_STATIONS = 16  # so few are summarised at once

_alarms = attrgetter("standing", "handling", "held", "unacknowledged", "shelves")


def same_alarms(one: StationState, other: StationState) -> bool:
    return bool(_alarms(one) == _alarms(other))


class Partition:
    def __init__(
        self,
        number: int,
        layout: Layout,
        engine: Engine,
        setup: str,
        saved: Snapshot,
        now: float = 0.0,
    ) -> None:
        self.number, self._layout, self._setup = number, layout, setup
        self.stations = Stations(engine, decoded(saved.states), now)
        self.position, self._origins = saved.position, saved.origins
        self._console_setup = saved.console_setup
        self.routed, self.always_routed = saved.routed or {}, saved.routed is not None
        # What the last owner owed the console is not known.
        self._owed_values, self._owed_states = set(saved.states), set(saved.states)
        self.owes_values = False

    def snapshot(self) -> Snapshot:
        states, routed = encoded(self.stations.states), dict(self.routed)
        kept = routed if routed or self.always_routed else None
        return Snapshot(self.position, dict(self._origins), states, self._console_setup, kept)

    def apply(self, envelope: Envelope, at: Position) -> tuple[Report, dict[int, list[bytes]]]:
        """Return the report, and envelopes for stations that a new site file has moved away."""
        self._console_setup = envelope.console_setup or self._console_setup
        # A worker with an old site file must not retire a rule or move a station.
        current = self._console_setup in ("", self._setup)
        arriving, inputs = self._unseen(envelope)
        before = self.stations.states
        self.stations.update({n: merged(state, before.get(n)) for n, state in arriving.items()})
        leaving = self._move_away() if current and inputs.each(Start) else {}
        if arriving:
            inputs = join([batch_of([Start(at.appended_ms / 1000)]), inputs])
        inputs = copy(inputs)
        inputs.others = [
            (place, Start(one.received, current) if isinstance(one, Start) else one)
            for place, one in inputs.others
        ]
        # Passing on only once stops workers with different site files from playing catch.
        shares = self._split(inputs, current and not envelope.origin.startswith("inputs/"))
        outcome = self.stations.apply(shares.pop(self.number, Batch()))
        if inputs.each(Start) or envelope.wants_states:
            report = self._report(at, self.stations.states, ())
        else:
            report = self._report(at, *self._due(before, outcome.states, at))
        report.events, report.notices = outcome.events, outcome.notices
        report.for_console = [_for_console(given) for given in shares.pop(CONSOLE, ())]
        onward = {}
        for home in shares.keys() | leaving.keys():
            share, states = shares.get(home, Batch()), leaving.get(home, {})
            sources = np.tile([at.offset, at.appended_ms], (len(states) + len(share), 1))
            onward[home] = self._layout.envelopes(share, states, f"inputs/{self.number}", sources)
        return report, onward

    def follow_up(self, whole: bool) -> Report:
        """The console drops it if another worker is further on, so the values stay owed."""
        owed = set(self._owed_values)
        states = self._owed_states if whole else ()
        report = self._report(self.position, states, owed if self.owes_values else ())
        self._owed_values, self.owes_values = owed, False
        return replace(report, follow_up=True, owes_values=False)

    def _due(
        self, before: dict[str, StationState], changed: dict[str, StationState], at: Position
    ) -> tuple[Collection[str], Collection[str]]:
        """The stations to send whole, and those to summarise.

        It goes by the envelopes' times. The console takes only the first report of each, so what
        any worker takes to be sent must be in every worker's report.
        """
        self._owed_values.update(changed)
        self._owed_states.update(changed)

        def begins(period_s: int) -> bool:
            return len({one.appended_ms // (1000 * period_s) for one in (at, self.position)}) > 1

        if begins(STATES_EVERY_S):
            return self._owed_states, ()
        new = StationState()
        alarmed = [n for n, state in changed.items() if not same_alarms(state, before.get(n, new))]
        few = changed if len(changed) <= FEW_STATIONS else ()
        return alarmed, self._owed_values if begins(VALUES_EVERY_S) else few

    def _report(self, at: Position, whole: Collection[str], summarised: Collection[str]) -> Report:
        states, whole = self.stations.states, set(whole)
        report = Report("", self._setup, at, states=encoded({n: states[n] for n in sorted(whole)}))
        report.summaries = encoded({n: states[n].summary() for n in summarised if n not in whole})
        self.position = at
        self._owed_values -= whole | report.summaries.keys()
        self._owed_states -= whole
        report.owes_values = self.owes_values = bool(self._owed_values)
        report.owes_states = bool(self._owed_states)
        return report

    def _split(self, inputs: Batch[Input], may_pass_on: bool) -> dict[int, Batch[Input]]:
        def home(station: str | None) -> int:
            found = self._layout.home.get(station or "", CONSOLE)
            return found if may_pass_on or found == CONSOLE else self.number

        def home_of_other(given: Input) -> int:
            if not isinstance(given, StationInput):
                return CONSOLE if isinstance(given, Health) else self.number
            left_over = isinstance(given, Command) and given.station in self.stations.states
            found = home(given.station)
            return self.number if found == CONSOLE and left_over else found

        homes = numbers(inputs, home, home_of_other)
        return {number: select(inputs, homes == number) for number in np.unique(homes).tolist()}

    def _move_away(self) -> dict[int, dict[str, StationState]]:
        leaving: dict[int, dict[str, StationState]] = defaultdict(dict)
        for name, state in self.stations.states.items():
            leaving[self._layout.home_of(name)][name] = state
        self.stations.states = leaving.pop(self.number, {})
        self._owed_values &= self.stations.states.keys()
        self._owed_states &= self.stations.states.keys()
        return leaving

    def _unseen(self, envelope: Envelope) -> tuple[dict[str, StationState], Batch[Input]]:
        """Without what an earlier envelope has brought from the same origin."""
        positions = np.frombuffer(envelope.positions, "<i8").reshape(-1, 3)
        last, seen = self._origins.get(envelope.origin, Position()), 0
        while seen < len(positions) and last.covers(Position(*positions[seen].tolist())):
            seen += 1
        arriving = decoded(dict(list(envelope.adopt.items())[seen:]))
        if seen < len(positions):
            self._origins[envelope.origin] = Position(*positions[-1].tolist())
        return arriving, envelope.inputs[max(seen - len(envelope.adopt), 0) :]


def _for_console(given: Input) -> Input:
    if not isinstance(given, StationInput):
        return given
    if isinstance(given, Rejected):
        return replace(given, station=None)
    reason = say("worker-lacks-station", station=given.station)
    return Rejected("station", reason, received=given.received)
