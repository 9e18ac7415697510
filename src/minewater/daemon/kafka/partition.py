"""One partition's stations and the engine that runs them. No I/O: an envelope in, messages out.

What comes out depends only on the snapshot and the envelopes since. So after a crash, or on two
workers at once during a rebalance, the same reports are made again and the console drops them.
"""

from collections import defaultdict

from msgspec.structs import replace

from minewater.core.inputs import Command, Health, Input, Start, StationInput
from minewater.core.readings import Rejected
from minewater.daemon.kafka.layout import Layout
from minewater.daemon.kafka.messages import Envelope, Item, Position, Report, Snapshot
from minewater.processors.engine import Engine
from minewater.processors.merging import merged


class Partition:
    def __init__(
        self, number: int, layout: Layout, engine: Engine, setup: str, snapshot: Snapshot
    ) -> None:
        self._number = number
        self._layout = layout
        self._engine = engine
        self._setup = setup
        self.snapshot = snapshot

    def apply(self, envelope: Envelope, at: Position) -> tuple[Report, dict[int, list[bytes]]]:
        """Return the report, and envelopes for stations that a new site file has moved away."""
        snapshot, report = self.snapshot, Report(position=at)
        snapshot.console_setup = envelope.console_setup or snapshot.console_setup
        # A worker with an old site file must not retire a rule or move a station.
        current = snapshot.console_setup in ("", self._setup)
        # Passing on only once stops workers with different site files from playing catch.
        may_pass_on = current and not envelope.origin.startswith("inputs/")
        onward: dict[int, Item] = defaultdict(lambda: Item(position=at))
        inputs: list[Input] = []
        for item in self._unseen(envelope):
            for name, state in item.adopt.items():
                snapshot.states[name] = merged(state, snapshot.states.get(name))
            if item.adopt:
                inputs.append(Start(at.appended_ms / 1000, current))
            for given in item.inputs:
                if isinstance(given, Start):
                    inputs.append(Start(given.received, current))
                    if current:
                        self._move_away(onward)
                elif not isinstance(given, StationInput):
                    (report.for_console if isinstance(given, Health) else inputs).append(given)
                elif not self._knows(given):
                    report.for_console.append(_of_no_station(given))
                elif (home := self._home(given)) != self._number and may_pass_on:
                    onward[home].inputs.append(given)
                else:
                    inputs.append(given)

        report.outcome = self._engine.apply_guarded(snapshot.states, inputs)
        snapshot.states |= report.outcome.states
        snapshot.position = at
        origin = f"inputs/{self._number}"
        return report, {to: self._layout.envelopes([item], origin) for to, item in onward.items()}

    def _knows(self, given: StationInput) -> bool:
        left_over = isinstance(given, Command) and given.station in self.snapshot.states
        return left_over or given.station in self._layout.home

    def _home(self, given: StationInput) -> int:
        return self._layout.home.get(given.station or "", self._number)

    def _move_away(self, onward: dict[int, Item]) -> None:
        states = self.snapshot.states
        for name in list(states):
            if (home := self._layout.home_of(name)) != self._number:
                onward[home].adopt[name] = states.pop(name)

    def _unseen(self, envelope: Envelope) -> list[Item]:
        origins, unseen = self.snapshot.origins, []
        for item in envelope.items:
            if item.position:
                if origins.get(envelope.origin, Position()).covers(item.position):
                    continue
                origins[envelope.origin] = item.position
            unseen.append(item)
        return unseen


def _of_no_station(given: StationInput) -> Rejected:
    if isinstance(given, Rejected):
        return replace(given, station=None)
    reason = f"a worker's site file has no station {given.station}: give all the same file"
    return Rejected("station", reason, received=given.received)
