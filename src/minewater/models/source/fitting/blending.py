"""Chooses, weights and calibrates classifiers, from answers on samples that they had not seen."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from minewater.models.source.blend import Blend, evidence
from minewater.models.stored import Floats

MOST_MEMBERS = 3
# With few sampling points the winner is mostly the luckiest. The steady classifiers are then all
# kept, at nearly even weights. Nor does the blend lean on how common each source is: the
# classifiers already have, and among few points that mostly counts against the one held out.
FEWEST_POINTS_TO_CHOOSE = 150
UNSTEADY = ("fps-dt", "fisher")
EVENNESS = 20.0
WORTHWHILE_NATS = 1.0  # what a further member must add to the log-likelihood, as in Akaike's rule
CLUE_NATS = 3.0  # and a clue, of which many may be tried
CAUTION = 0.5  # a penalty on large weights, which keeps a small table's answers modest
COVERAGE = 0.9
RIVAL_PROBABILITY = 0.25  # where sources are easy to tell apart, a real rival is still named

Labels = NDArray[np.int64]


class Truth(NamedTuple):
    """Of the samples that were answered."""

    labels: Labels
    points: Labels

    def weights(self) -> Floats:
        """Repeat samples of a point are not fresh evidence, so each point counts once."""
        return np.asarray(1 / np.bincount(self.points)[self.points])


def choose_blend(answers: dict[str, Floats], truth: Truth, prior: Floats) -> Blend:
    """Add whichever classifier helps most, while one helps. With none, it is the prior."""
    if len(np.unique(truth.points)) < FEWEST_POINTS_TO_CHOOSE:
        return _evenly({n: own for n, own in answers.items() if n not in UNSTEADY}, truth)
    said = {name: evidence(own, prior) for name, own in answers.items()}
    chosen: dict[str, float] = {}
    loss = float(-np.log(prior[truth.labels]) @ truth.weights())
    while len(chosen) < min(MOST_MEMBERS, len(answers)):
        tried = ({n: said[n] for n in (*chosen, new)} for new in answers if new not in chosen)
        best_loss, best = min((_weigh(own, truth, prior) for own in tried), key=lambda own: own[0])
        if best_loss > loss - WORTHWHILE_NATS:
            break
        loss, chosen = best_loss, best
    weights = {name: weight for name, weight in chosen.items() if weight > 0.02}
    return _with_bar(Blend(weights, prior.tolist()), answers, truth)


def temper(name: str, answers: dict[str, Floats], truth: Truth) -> Blend:
    """Calibrate one classifier, and leave its ranking of the sources just as it is."""
    return _evenly({name: answers[name]}, truth)


def _evenly(answers: dict[str, Floats], truth: Truth) -> Blend:
    count = next(iter(answers.values())).shape[1]
    even = np.full(count, 1 / count)
    said = {name: evidence(own, even) for name, own in answers.items()}
    return _with_bar(Blend(_weigh(said, truth, even, EVENNESS)[1], even.tolist()), answers, truth)


def choose_clues(
    blend: Blend, by_ions: Floats, said: dict[str, Floats], families: dict[str, str], truth: Truth
) -> None:
    """Give a blend the clues that add to what is known before them, each family's best first."""
    for family in dict.fromkeys(families[name] for name in said):
        so_far = blend.with_clues(by_ions, said, families)[0]
        tried = {
            n: weigh_clue(blend, so_far, said[n], truth) for n in said if families[n] == family
        }
        for name in sorted(tried, key=lambda name: -tried[name].nats_a_point):
            if tried[name].nats >= CLUE_NATS:
                blend.clues[name] = tried[name].weights
    answer, alone, _ = blend.with_clues(by_ions, said, families)
    if (placed := np.isfinite(alone[:, 0])).any():
        blend.placed_candidate_probability = _bar(answer[placed], truth.labels[placed])


class Worth(NamedTuple):
    weights: tuple[float, float] = (1.0, 0.0)
    nats: float = 0.0
    nats_a_point: float = 0.0


def weigh_clue(blend: Blend, so_far: Floats, said: Floats, truth: Truth) -> Worth:
    """What a clue adds to the log-likelihood of the samples that have it."""
    if not (rows := np.isfinite(said[:, 0])).any():
        return Worth()
    prior, truth = np.array(blend.prior), Truth(truth.labels[rows], truth.points[rows])
    before = {"so far": np.log((so_far[rows] + 1e-4) / prior)}
    loss, weights = _weigh(before | {"clue": evidence(said[rows], prior)}, truth, prior)
    nats = _weigh(before, truth, prior)[0] - loss
    return Worth((weights["so far"], weights["clue"]), nats, nats / truth.weights().sum())


def _weigh(
    said: Mapping[str, Floats], truth: Truth, prior: Floats, evenness: float = 0.0
) -> tuple[float, dict[str, float]]:
    names, stack = list(said), np.array(list(said.values()))
    right, counts = np.eye(len(prior))[truth.labels], truth.weights()[:, None]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.log(prior) + np.tensordot(weights, stack, 1), axis=1)
        pull = CAUTION * weights + evenness * (weights - weights.mean())
        slope = np.tensordot(stack, counts * (np.exp(logs) - right), 2) + 2 * pull
        return float(pull @ weights - (counts * logs * right).sum()), slope

    start = np.full(len(names), 1 / len(names))
    fit = minimize(loss, start, jac=True, bounds=[(0.02, 10)] * len(names))
    return float(fit.fun), dict(zip(names, fit.x.tolist(), strict=True))


def _with_bar(blend: Blend, answers: dict[str, Floats], truth: Truth) -> Blend:
    blend.candidate_probability = _bar(blend.combine(answers, len(truth.labels)), truth.labels)
    return blend


def _bar(probabilities: Floats, labels: Labels) -> float:
    """The conformal bar that 90% of true sources reach. A best guess is always a candidate."""
    truth = probabilities[np.arange(len(labels)), labels]
    reached = np.sort(np.where(probabilities.argmax(axis=1) == labels, 1.0, truth))
    bar = reached[max(int((1 - COVERAGE) * (len(labels) + 1) + 1e-9) - 1, 0)]
    return min(float(bar) - 1e-6, RIVAL_PROBABILITY)
