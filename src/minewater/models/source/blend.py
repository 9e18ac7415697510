"""How classifiers' answers combine into calibrated probabilities."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models.source.chemistry import MIN_IONS, columns
from minewater.models.source.members import softmax
from minewater.models.stored import Floats

# How much of the model's ion panel a sample has. Each is calibrated by itself.
PANELS = ("no ions", "few ions", "most ions", "all ions")
COMPLETE = len(PANELS) - 1
NEIGHBOURS = "neighbours"  # the library's own vote, which needs no particular factor
DOUBT = 0.01  # no single classifier may rule a source out


class Blend(Struct):
    """probability ∝ prior * Π (member's probability ÷ prior) ** weight."""

    weights: dict[str, float]
    prior: list[float]
    candidate_probability: float = 0.0  # a source at least this likely is a candidate
    unknown_distance: float = 0.0  # water further than this from all known water is unknown

    def combine(self, answers: Mapping[str, Floats], rows: int) -> Floats:
        prior = np.array(self.prior)
        logits = np.tile(np.log(prior), (rows, 1))
        for name, weight in self.weights.items():
            logits += weight * evidence(answers[name], prior)
        return softmax(logits)


def evidence(probabilities: Floats, prior: Floats) -> Floats:
    return np.asarray(np.log((probabilities + DOUBT) / (prior + DOUBT)))


def panels(table: Floats, ions: list[str]) -> NDArray[np.int64]:
    measured = np.isfinite(table[:, columns(ions)]).sum(axis=1)
    return np.select([measured == len(ions), measured >= MIN_IONS, measured > 0], [3, 2, 1], 0)
