"""The classifiers that a model can blend, evaluated from stored arrays."""

from typing import Literal

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from minewater.models.source.chemistry import columns
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees


class MemberSpec(Struct):
    name: str
    kind: Literal["trees", "linear", "radial"]
    factors: list[str]
    classes: list[int]  # the sources that it was fitted on
    mines: int = 0  # how many mines it tells apart


class Member:
    """Factors are standardised if there is a `centre`, and projected if there is a `rotation`."""

    def __init__(self, spec: MemberSpec, arrays: Arrays, sources: int) -> None:
        self.spec = spec
        self.arrays = arrays
        self._sources = sources
        self._columns = columns(spec.factors)
        width = arrays["rotation"].shape[1] if "rotation" in arrays else len(spec.factors)
        if spec.kind == "trees":
            self._trees = Trees(arrays, width + spec.mines)
        elif spec.kind == "radial":
            self._support = np.ascontiguousarray(arrays["support"].T, np.float64)
            if self._support.shape != (width + spec.mines, len(arrays["weights"])):
                raise ValueError("its arrays do not fit each other")

    def probabilities(self, table: Floats, mines: NDArray[np.int64]) -> Floats:
        rows = design(table[:, self._columns], mines, self.spec.mines, self.arrays)
        if self.spec.kind == "trees":
            fitted = self._trees.probabilities(rows)
        elif self.spec.kind == "linear":
            fitted = softmax(product(rows, self.arrays["weights"]) + self.arrays["bias"])
        else:
            scores = _radial(rows, self._support, self.arrays["weights"], self.arrays["gamma"][0])
            fitted = softmax(scores + self.arrays["bias"])
        every = np.zeros((len(table), self._sources))
        every[:, self.spec.classes] = fitted
        return every


def design(factors: Floats, mines: NDArray[np.int64], mine_count: int, arrays: Arrays) -> Floats:
    """What a classifier is handed, in fitting and in use. Standardising fills a gap with zero."""
    if "centre" in arrays:
        factors = np.nan_to_num((factors - arrays["centre"]) / arrays["scale"])
    if "rotation" in arrays:
        factors = product(factors, arrays["rotation"])
    return np.hstack([factors, 1.5 * (mines[:, None] == np.arange(mine_count))])


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def product(rows: Floats, matrix: Floats) -> Floats:
    """As `rows @ matrix`, but rounded the same way for any number of rows."""
    total = np.zeros((len(rows), matrix.shape[1]))
    for column, weights in zip(rows.T, matrix, strict=True):
        total += column[:, None] * weights
    return total


@njit(cache=True, nogil=True)
def _radial(rows: Floats, support: Floats, weights: Floats, gamma: float) -> Floats:
    scores, squares = np.zeros((len(rows), weights.shape[1])), np.empty(len(weights))
    for row in range(len(rows)):
        squares[:] = 0
        for factor in range(rows.shape[1]):
            value = rows[row, factor]
            for water in range(len(squares)):
                squares[water] += (value - support[factor, water]) ** 2
        for water in range(len(squares)):
            likeness = np.exp(-gamma * squares[water])
            for source in range(weights.shape[1]):
                scores[row, source] += likeness * weights[water, source]
    return scores
