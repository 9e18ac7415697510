"""A trained water-source model, as the daemon and `source identify` use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models import stored
from minewater.models.source.chemistry import factor_table
from minewater.models.source.novelty import fingerprints, nearest_distance
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees
from minewater.quantities import Value


class SourceScore(Struct):
    """From cross-validation that keeps each sampling point in one fold."""

    samples: int
    folds: int
    accuracy: float
    commonest_share: float
    recall: dict[str, float]


class SourceSpec(Struct):
    method: str
    sources: list[str]
    mines: list[str]
    factors: list[str]
    ions: list[str]
    candidate_probability: float  # a source at least this likely is a candidate
    unknown_distance: float  # water further than this from all known water is unknown
    score: SourceScore


class Answers(NamedTuple):
    probabilities: Floats  # one row a sample, one column a source
    unknown: NDArray[np.bool_]


class SourceModel:
    def __init__(self, spec: SourceSpec, arrays: Arrays) -> None:
        self.spec = spec
        self.signals = (*(f"source.probability.{name}" for name in spec.sources), "source.unknown")
        self._arrays = arrays
        self._forest = Trees(arrays, len(spec.factors))
        self._library = np.ascontiguousarray(arrays["library"], np.float64)
        if self._forest.classes != len(spec.sources) or len(self._library) != len(spec.ions):
            raise ValueError("its arrays do not fit its sources and ions")
        self.identify([{}])  # compile before serving

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored.opened(folder, "source", SourceSpec) as (spec, arrays):
            return cls(spec, arrays)

    def save(self, folder: Path) -> None:
        stored.save(folder, "source", self.spec, self._arrays)

    def identify(self, samples: Sequence[Mapping[str, Value]]) -> Answers:
        table = factor_table(samples, self.spec.factors + self.spec.ions)
        factors, ions = np.hsplit(table, [len(self.spec.factors)])
        distances = nearest_distance(np.ascontiguousarray(fingerprints(ions)), self._library)
        return Answers(
            self._forest.probabilities(factors).round(6), distances > self.spec.unknown_distance
        )

    def candidates(self, probabilities: Floats, complete: bool = True) -> list[str]:
        """Sources, likeliest first, that between them hold the truth 90% of the time.

        The bar was set on complete samples. For any other, the probabilities must add to 90%.
        """
        order = np.argsort(-probabilities, kind="stable")
        count = (probabilities >= self.spec.candidate_probability).sum()
        if not complete:
            count = max(count, np.searchsorted(probabilities[order].cumsum(), 0.9) + 1)
        return [self.spec.sources[index] for index in order[: max(count, 1)]]
