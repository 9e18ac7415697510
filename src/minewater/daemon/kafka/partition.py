"""One partition's stations and the engine that runs them. No I/O: an envelope in, messages out.

What comes out depends only on the snapshot and the envelopes since. So after a crash, or on two
workers at once during a rebalance, the same reports are made again and the console drops them.
"""

from collections import defaultdict
from copy import copy

import numpy as np
from msgspec.structs import replace

from minewater.core.batch import Batch, batch_of, join
from minewater.core.inputs import Command, Health, Input, Start, StationInput
from minewater.core.readings import Rejected
from minewater.daemon.kafka.layout import CONSOLE, Layout, for_each, select
from minewater.daemon.kafka.messages import Envelope, Position, Report, Snapshot, decoded, encoded
from minewater.processors.engine import Engine
from minewater.processors.merging import merged
from minewater.processors.state import StationState


class Partition:
    def __init__(
        self, number: int, layout: Layout, engine: Engine, setup: str, snapshot: Snapshot
    ) -> None:
        self._number = number
        self._layout = layout
        self._engine = engine
        self._setup = setup
        self.states = decoded(snapshot.states)
        self.progress = replace(snapshot, states={})

    def snapshot(self) -> Snapshot:
        return replace(self.progress, states=encoded(self.states))

    def apply(self, envelope: Envelope, at: Position) -> tuple[Report, dict[int, list[bytes]]]:
        """Return the report, and envelopes for stations that a new site file has moved away."""
        self.progress.console_setup = envelope.console_setup or self.progress.console_setup
        # A worker with an old site file must not retire a rule or move a station.
        current = self.progress.console_setup in ("", self._setup)
        arriving, inputs = self._unseen(envelope)
        for name, state in arriving.items():
            self.states[name] = merged(state, self.states.get(name))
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
        outcome = self._engine.apply_guarded(self.states, shares.pop(self._number, Batch()))
        self.states |= outcome.states
        self.progress.position = at
        report = Report("", "", at, outcome.events, outcome.notices, encoded(outcome.states))
        report.for_console = [_for_console(given) for given in shares.pop(CONSOLE, ())]
        onward = {}
        for home in shares.keys() | leaving.keys():
            share, states = shares.get(home, Batch()), leaving.get(home, {})
            sources = np.tile([at.offset, at.appended_ms], (len(states) + len(share), 1))
            onward[home] = self._layout.envelopes(share, states, f"inputs/{self._number}", sources)
        return report, onward

    def _split(self, inputs: Batch[Input], may_pass_on: bool) -> dict[int, Batch[Input]]:
        def home(station: str | None) -> int:
            found = self._layout.home.get(station or "", CONSOLE)
            return found if may_pass_on or found == CONSOLE else self._number

        def home_of_other(given: Input) -> int:
            if not isinstance(given, StationInput):
                return CONSOLE if isinstance(given, Health) else self._number
            left_over = isinstance(given, Command) and given.station in self.states
            found = home(given.station)
            return self._number if found == CONSOLE and left_over else found

        of_rows = np.array(list(map(home, inputs.stations)), int)[inputs.rows["station"]]
        homes = for_each(inputs, of_rows, home_of_other)
        return {number: select(inputs, homes == number) for number in np.unique(homes).tolist()}

    def _move_away(self) -> dict[int, dict[str, StationState]]:
        leaving: dict[int, dict[str, StationState]] = defaultdict(dict)
        for name in list(self.states):
            if (home := self._layout.home_of(name)) != self._number:
                leaving[home][name] = self.states.pop(name)
        return leaving

    def _unseen(self, envelope: Envelope) -> tuple[dict[str, StationState], Batch[Input]]:
        """Without what an earlier envelope has brought from the same origin."""
        positions = np.frombuffer(envelope.positions, "<i8").reshape(-1, 3)
        last, seen = self.progress.origins.get(envelope.origin, Position()), 0
        while seen < len(positions) and last.covers(Position(*positions[seen].tolist())):
            seen += 1
        arriving = decoded(dict(list(envelope.adopt.items())[seen:]))
        if seen < len(positions):
            self.progress.origins[envelope.origin] = Position(*positions[-1].tolist())
        return arriving, envelope.inputs[max(seen - len(envelope.adopt), 0) :]


def _for_console(given: Input) -> Input:
    if not isinstance(given, StationInput):
        return given
    if isinstance(given, Rejected):
        return replace(given, station=None)
    reason = f"a worker's site file has no station {given.station}: give all the same file"
    return Rejected("station", reason, received=given.received)
