"""Chooses, weights and calibrates classifiers, from answers on samples that they had not seen."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from minewater.models.source.blend import Blend, evidence
from minewater.models.stored import Floats

MOST_MEMBERS = 3
# On a small table the winner is mostly the luckiest. The steady classifiers are then all kept,
# at nearly even weights.
FEWEST_TO_CHOOSE = 150
UNSTEADY = ("fps-dt", "fisher")
EVENNESS = 20.0
WORTHWHILE_NATS = 1.0  # what a further member must add to the log-likelihood, as in Akaike's rule
CAUTION = 0.5  # a penalty on large weights, which keeps a small table's answers modest
COVERAGE = 0.9
RIVAL_PROBABILITY = 0.25  # where sources are easy to tell apart, a real rival is still named

Labels = NDArray[np.int64]


def choose_blend(answers: dict[str, Floats], labels: Labels, prior: Floats) -> Blend:
    """Add whichever classifier helps most, while one helps. With none, it is the prior."""
    if len(labels) < FEWEST_TO_CHOOSE:
        steady = [name for name in answers if name not in UNSTEADY]
        weights = _weigh(steady, answers, labels, prior, EVENNESS)[1]
        return _with_bar(Blend(weights, prior.tolist()), answers, labels)
    chosen: dict[str, float] = {}
    loss = float(-np.log(prior[labels]).sum())
    while len(chosen) < min(MOST_MEMBERS, len(answers)):
        trials = [_weigh([*chosen, n], answers, labels, prior) for n in answers if n not in chosen]
        best_loss, best = min(trials, key=lambda trial: trial[0])
        if best_loss > loss - WORTHWHILE_NATS:
            break
        loss, chosen = best_loss, best
    weights = {name: weight for name, weight in chosen.items() if weight > 0.02}
    return _with_bar(Blend(weights, prior.tolist()), answers, labels)


def temper(name: str, answers: dict[str, Floats], labels: Labels) -> Blend:
    """Calibrate one classifier, and leave its ranking of the sources just as it is."""
    even = np.full(answers[name].shape[1], 1 / answers[name].shape[1])
    return _with_bar(
        Blend(_weigh([name], answers, labels, even)[1], even.tolist()), answers, labels
    )


def _weigh(
    names: list[str],
    answers: dict[str, Floats],
    labels: Labels,
    prior: Floats,
    evenness: float = 0.0,
) -> tuple[float, dict[str, float]]:
    stack = np.array([evidence(answers[name], prior) for name in names])
    truth = np.eye(len(prior))[labels]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.log(prior) + np.tensordot(weights, stack, 1), axis=1)
        pull = CAUTION * weights + evenness * (weights - weights.mean())
        slope = np.tensordot(stack, np.exp(logs) - truth, 2) + 2 * pull
        return float(pull @ weights - (logs * truth).sum()), slope

    start = np.full(len(names), 1 / len(names))
    fit = minimize(loss, start, jac=True, bounds=[(0.02, 10)] * len(names))
    return float(fit.fun), dict(zip(names, fit.x.tolist(), strict=True))


def _with_bar(blend: Blend, answers: dict[str, Floats], labels: Labels) -> Blend:
    """The conformal bar that 90% of true sources reach. A best guess is always a candidate."""
    probabilities = blend.combine(answers, len(labels))
    truth = probabilities[np.arange(len(labels)), labels]
    reached = np.sort(np.where(probabilities.argmax(axis=1) == labels, 1.0, truth))
    bar = reached[max(int((1 - COVERAGE) * (len(labels) + 1) + 1e-9) - 1, 0)]
    blend.candidate_probability = min(float(bar) - 1e-6, RIVAL_PROBABILITY)
    return blend
