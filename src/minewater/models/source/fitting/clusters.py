"""Fuzzy C-means, for a table with no `source` column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import davies_bouldin_score, silhouette_score

from minewater.core.errors import UserError
from minewater.models.report import Block, Table
from minewater.models.source.chemistry import MG_PER_MEQ
from minewater.models.source.fitting.waters import Waters
from minewater.models.stored import Floats

FACTORS = (*MG_PER_MEQ, "TDS")
MOST_CLUSTERS = 8
STARTS = 4


class Clustering(NamedTuple):
    labels: NDArray[np.int64]  # largest cluster first
    report: list[Block]


def fuzzy_c_means(rows: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """Minimise Σ u² d² over memberships u and centres; the fuzziness is the usual 2."""
    results = []
    for start in range(STARTS):
        centres = kmeans_plusplus(rows, count, random_state=seed + start)[0]
        for _ in range(300):
            squares = cdist(rows, centres, "sqeuclidean") + 1e-12
            memberships = 1 / squares / (1 / squares).sum(axis=1, keepdims=True)
            before, centres = centres, (memberships**2).T @ rows
            centres /= (memberships**2).sum(axis=0)[:, None]
            if np.abs(centres - before).max() < 1e-6:
                break
        results.append(((memberships**2 * squares).sum(), centres, memberships))
    return min(results, key=lambda result: result[0])[1:]


def cluster(waters: Waters, seed: int) -> Clustering:
    """Choose the count that silhouette and Davies-Bouldin together rank best."""
    factors = waters.measured(FACTORS)
    rows = waters.design(factors, waters.standardiser(factors))
    tried = {}
    for count in range(2, min(MOST_CLUSTERS, len(rows) // 3) + 1):
        labels = fuzzy_c_means(rows, count, seed)[1].argmax(axis=1)
        if len(np.unique(labels)) == count:
            some = 3000 if len(rows) > 3000 else None
            silhouette = silhouette_score(rows, labels, sample_size=some, random_state=seed)
            tried[count] = labels, silhouette, davies_bouldin_score(rows, labels)
    if not tried:
        raise UserError("the samples are all alike, so they form no clusters")
    every, silhouettes, indices = zip(*tried.values(), strict=True)
    labels = every[int((rankdata(np.negative(silhouettes)) + rankdata(indices)).argmin())]
    labels = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]

    values = waters.design(factors, {})
    means = [
        (
            f"cluster-{n + 1}",
            (labels == n).sum(),
            *(f"{v:.0f}" for v in _means(values[labels == n])),
        )
        for n in range(labels.max() + 1)
    ]
    scores = [(count, f"{s:.3f}", f"{index:.3f}") for count, (_, s, index) in tried.items()]
    report: list[Block] = [
        f"Fuzzy C-means chose {len(means)} clusters.",
        Table(["Clusters", "Silhouette (high is good)", "Davies-Bouldin (low is good)"], scores),
        Table(["Mean, mg/L", "Samples", *factors], means),
    ]
    return Clustering(labels, report)


def _means(values: Floats) -> Floats:
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))
