"""The stations' states between checkpoints, embedded or in a Kafka partition.

Writing a state costs as much as applying several readings, so it is done only at checkpoints. Both
runtimes keep the inputs since the last one, and recover by applying them again.
"""

from collections.abc import Sequence

from minewater.core.inputs import Input
from minewater.processors.engine import Engine, Outcome
from minewater.processors.state import StationState

# Whichever of these comes first, so a restart has little to do again.
CHECKPOINT_S = 30.0
CHECKPOINT_INPUTS = 1_000_000
CHECKPOINT_INPUTS_A_STATION = 1000


class Stations:
    def __init__(self, engine: Engine, checkpoint: dict[str, StationState], now: float) -> None:
        self.engine = engine
        self.states = checkpoint  # it is replaced and never changed, so a reader may hold it
        self.saved(now)

    def apply(self, inputs: Sequence[Input]) -> Outcome:
        outcome = self.engine.apply_guarded(self.states, inputs)
        self.update(outcome.states, len(inputs))
        return outcome

    def update(self, changed: dict[str, StationState], inputs: int = 0) -> None:
        self.states = self.states | changed
        self.unsaved |= changed
        self.unsaved_inputs += inputs

    def checkpoint_due(self, now: float, every_s: float = CHECKPOINT_S) -> bool:
        most = min(CHECKPOINT_INPUTS_A_STATION * len(self.states), CHECKPOINT_INPUTS)
        return self.unsaved_inputs > most or abs(now - self._saved_at) > every_s

    def saved(self, now: float) -> None:
        self.unsaved: dict[str, StationState] = {}
        self.unsaved_inputs = 0
        self._saved_at = now
