"""One partition's stations and the engine that runs them. No I/O: an envelope in, messages out.

What comes out depends only on the snapshot and the envelopes since. So after a crash, or on two
workers at once during a rebalance, the same reports are made again and the console drops them.
"""

from collections import defaultdict

from minewater.daemon.kafka.layout import Layout, envelopes
from minewater.daemon.kafka.messages import Envelope, Item, Position, Report, Snapshot
from minewater.inputs import Input, Start
from minewater.processors.engine import Engine
from minewater.processors.state import StationState
from minewater.readings import Reading, Rejected
from minewater.times import NEVER


class Partition:
    def __init__(self, number: int, layout: Layout, engine: Engine, snapshot: Snapshot) -> None:
        self._number = number
        self._layout = layout
        self._engine = engine
        self.snapshot = snapshot

    def wake_at(self) -> float:
        return min((state.wake_at for state in self.snapshot.states.values()), default=NEVER)

    def apply(self, envelope: Envelope, at: Position) -> tuple[Report, dict[int, list[bytes]]]:
        """Return the report, and envelopes for stations that a new site file has moved away."""
        report, states = Report(position=at), self.snapshot.states
        onward: dict[int, Item] = defaultdict(lambda: Item(position=at))
        # Passing on only once stops workers with different site files from playing catch.
        may_pass_on = not envelope.origin.startswith("inputs/")
        inputs: list[Input] = []
        for item in self._unseen(envelope):
            if item.adopt:
                self._adopt(item.adopt)
                inputs.append(Start(at.appended_ms / 1000))
            for given in item.inputs:
                if isinstance(given, Reading | Rejected):
                    home = self._layout.home.get(given.station or "")
                    if home is None:
                        report.for_console.append(given)
                        continue
                    if home != self._number and may_pass_on:
                        onward[home].inputs.append(given)
                        continue
                elif isinstance(given, Start):
                    for name in list(states):
                        if (home := self._layout.home.get(name, self._number)) != self._number:
                            onward[home].adopt[name] = states.pop(name)
                inputs.append(given)

        report.outcome = self._engine.apply_guarded(states, inputs)
        states |= report.outcome.states
        self.snapshot.position = at
        origin = f"inputs/{self._number}"
        return report, {home: envelopes([item], origin) for home, item in onward.items()}

    def _unseen(self, envelope: Envelope) -> list[Item]:
        origins, unseen = self.snapshot.origins, []
        for item in envelope.items:
            if item.position:
                if origins.get(envelope.origin, Position()).covers(item.position):
                    continue
                origins[envelope.origin] = item.position
            unseen.append(item)
        return unseen

    def _adopt(self, arrivals: dict[str, StationState]) -> None:
        """Readings may have got here first. Their state gives way, unless it holds an alarm."""
        states = self.snapshot.states
        for name, state in arrivals.items():
            if name not in states or not states[name].standing or not states[name].has_heard():
                states[name] = state
