"""How classifiers' answers combine into calibrated probabilities."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models.source.chemistry import MIN_IONS, columns
from minewater.models.source.clues import OF_PLACE
from minewater.models.source.members import softmax
from minewater.models.stored import Floats

# How much of the model's ion panel a sample has. Each is calibrated by itself.
PANELS = ("no ions", "few ions", "most ions", "all ions")
COMPLETE = len(PANELS) - 1
ENOUGH = PANELS.index("most ions")
NEIGHBOURS = "neighbours"  # the library's own vote, which needs no particular factor
DOUBT = 0.01  # no single classifier may rule a source out
SURE = 0.9
OVERRULES = 0.8  # how sure the water must be to prevail over its place
LEAD = 0.1  # by which a source must pass the next to be called the most likely


class Blend(Struct):
    """probability ∝ prior * Π (member's probability ÷ prior) ** weight."""

    weights: dict[str, float]
    prior: list[float]
    candidate_probability: float = 0.0  # a source at least this likely is a candidate
    unknown_distance: float = 0.0  # water further than this from all known water is unknown
    # The weights of the answer so far and of each clue, in the order in which they are tried.
    clues: dict[str, tuple[float, float]] = {}
    placed_candidate_probability: float = 0.0  # for a sample whose place was used

    def combine(self, answers: Mapping[str, Floats], rows: int) -> Floats:
        prior = np.array(self.prior)
        logits = np.tile(np.log(prior), (rows, 1))
        for name, weight in self.weights.items():
            logits += weight * evidence(answers[name], prior)
        return softmax(logits)

    def add_clue(self, so_far: Floats, said: Floats, weights: tuple[float, float]) -> Floats:
        """By the same equation. A row that the clue says nothing of stays as it is."""
        prior = np.array(self.prior)
        logits = weights[0] * np.log((so_far + 1e-4) / prior) + weights[1] * evidence(said, prior)
        return np.where(np.isnan(said), so_far, softmax(np.log(prior) + logits))

    def with_clues(
        self, by_ions: Floats, said: Mapping[str, Floats], families: Mapping[str, str]
    ) -> tuple[Floats, Floats, Floats]:
        """The best answer; that of the water alone, where a place was used; and that with the
        place, where it was overruled. The last two are otherwise NaN.

        An inrush is water where it does not belong, so water that is sure of itself overrules.
        """
        answer, alone = by_ions, np.full(by_ions.shape, np.nan)
        used: dict[str, NDArray[np.bool_]] = {}
        for name, weights in self.clues.items():
            taken = used.setdefault(families[name], np.zeros((len(answer), 1), bool))
            own = np.where(taken, np.nan, said[name])
            taken |= np.isfinite(own[:, :1])
            if families[name] == OF_PLACE:
                alone = np.where(np.isfinite(own), answer, alone)
            answer = self.add_clue(answer, own, weights)
        overrules = (alone.max(axis=1) >= OVERRULES) & (
            alone.argmax(axis=1) != answer.argmax(axis=1)
        )
        overrules = overrules[:, None]
        return np.where(overrules, alone, answer), alone, np.where(overrules, answer, np.nan)


def has_leader(probabilities: Floats) -> NDArray[np.bool_]:
    """For each row, whether one source is clearly ahead."""
    ranked = np.sort(probabilities, axis=-1)
    return np.asarray(ranked[..., -1] - ranked[..., -2] >= LEAD)


def evidence(probabilities: Floats, prior: Floats) -> Floats:
    return np.asarray(np.log((probabilities + DOUBT) / (prior + DOUBT)))


def panels(table: Floats, ions: list[str]) -> NDArray[np.int64]:
    measured = np.isfinite(table[:, columns(ions)]).sum(axis=1)
    return np.select([measured == len(ions), measured >= MIN_IONS, measured > 0], [3, 2, 1], 0)
