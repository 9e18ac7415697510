"""What a model was trained on. The model keeps it, so that samples can be added later."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from minewater.core.samples import Sample
from minewater.models.source.model import SourceModel
from minewater.models.stored import Arrays


class Lesson(msgspec.Struct):
    samples: list[Sample]
    method: str
    seed: int = 0
    drop_flagged: bool = False
    guesses: list[str] = []  # each sample's source as named when held out. Empty if it was unused

    @classmethod
    def of(cls, model: SourceModel) -> Self | None:
        """None for a model of a release that kept none."""
        packed = model.arrays.get("lesson.json")
        return None if packed is None else msgspec.json.decode(packed.tobytes(), type=cls)

    def note_guesses(self, used: Sequence[Sample], guesses: Sequence[str]) -> None:
        by_sample = dict(zip(map(id, used), guesses, strict=True))
        self.guesses = [by_sample.get(id(sample), "") for sample in self.samples]

    def arrays(self) -> Arrays:
        return {"json": np.frombuffer(msgspec.json.encode(self), np.uint8)}
