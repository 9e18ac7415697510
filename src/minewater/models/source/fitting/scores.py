"""A model's scores, from what it said of samples that were held out."""

from collections.abc import Container
from itertools import combinations

import numpy as np
from scipy.stats import binomtest, mannwhitneyu

from minewater.models.source.fitting.validation import HeldOut
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.model import ClueScore, SourceScore

CONFUSABLE_AUC = 0.75


def score(waters: Waters, held: HeldOut, folds: int, kept: Container[str]) -> SourceScore:
    labels, sources, (probabilities, bars, *_) = waters.labels, waters.sources, held
    right = probabilities.argmax(axis=1) == labels
    covered = right | (probabilities[np.arange(len(labels)), labels] >= bars)
    commonest = float(np.bincount(labels).max() / len(labels))
    points = len(np.unique(waters.points))  # repeat samples of a point are not fresh evidence
    luck = binomtest(round(right.mean() * points), points, commonest, alternative="greater").pvalue

    scored = [n for n in range(len(sources)) if len(set(waters.points[labels == n])) > 1]
    confusable = []
    for one, other in combinations(scored, 2):
        odds = probabilities[:, one] / probabilities[:, other]
        ones, others = odds[labels == one], odds[labels == other]
        ranks = mannwhitneyu(ones, others, alternative="greater")
        if ranks.statistic / (len(ones) * len(others)) < CONFUSABLE_AUC or ranks.pvalue > 0.05:
            confusable.append((sources[one], sources[other]))

    by_ions, clues = held.by_ions.argmax(axis=1) == labels, []
    for name, own in held.by_clue.items():
        if (rows := np.isfinite(own[:, 0])).any():
            both = by_ions[rows].mean().item(), (own.argmax(axis=1) == labels)[rows].mean().item()
            clues.append(ClueScore(name, int(rows.sum()), *both, name in kept))
    return SourceScore(
        samples=len(labels),
        folds=folds,
        accuracy=float(right.mean()),
        commonest_share=commonest,
        coverage=float(covered.mean()),
        separable=bool(luck < 0.05 or (len(scored) > 1 and not confusable)),
        confusable=confusable,
        unscored=[name for n, name in enumerate(sources) if n not in scored],
        accuracy_by_ions=float(by_ions.mean()) if clues else None,
        clues=clues,
    )
