"""One partition's stations and the engine that runs them. No I/O: an envelope in, messages out.

What comes out depends only on the snapshot and the envelopes since. So after a crash, or on two
workers at once during a rebalance, the same reports are made again and the console drops them.
"""

from collections import defaultdict

from msgspec.structs import replace

from minewater.daemon.kafka.layout import Layout
from minewater.daemon.kafka.messages import Envelope, Item, Position, Report, Snapshot
from minewater.inputs import Command, Health, Input, Start, StationInput
from minewater.processors.engine import Engine
from minewater.processors.state import StationState
from minewater.readings import Rejected
from minewater.times import NEVER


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
                snapshot.states[name] = _merged(state, snapshot.states.get(name))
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


def _merged(arriving: StationState, here: StationState | None) -> StationState:
    """Readings may have got here before their station's state. Keep both, and every alarm."""
    if here is None:
        return arriving
    old, new = sorted((arriving, here), key=lambda state: state.cadence.watched_since or NEVER)
    old.measured, old.answers = old.measured | new.measured, old.answers | new.answers
    for rule_id, watch in new.watches.items():
        if rule_id in new.standing or rule_id not in old.standing:
            old.watches[rule_id] = watch
    old.standing |= new.standing
    old.handling, old.shelves = old.handling | new.handling, old.shelves | new.shelves
    old.unacknowledged = {r: a for r, a in old.unacknowledged.items() if r not in old.standing}
    old.held = [rule_id for rule_id in old.held if rule_id not in new.standing] + new.held
    old.faults, old.refusals = old.faults | new.faults, old.refusals | new.refusals
    old.fault_step_at = max(old.fault_step_at, new.fault_step_at)
    old.lapse, old.lapsed = new.lapse or old.lapse, old.lapsed or new.lapsed
    old.held_until = min(old.held_until, new.held_until)
    if new.cadence.heard_at is not None:
        old.cadence = replace(new.cadence, watched_since=old.cadence.watched_since)
        old.hearing = new.hearing
    if old.weather and new.weather:
        old.weather.absorb(new.weather)
    if old.gauge and new.gauge:
        old.gauge.absorb(new.gauge)
    old.weather, old.gauge = old.weather or new.weather, old.gauge or new.gauge
    return old
