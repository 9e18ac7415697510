"""Learns sources' shares from simulated mixtures of the real samples."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score

from minewater.models.source.chemistry import MG_PER_MEQ, columns, factor_table
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.mixture import FACTORS, Mixture, MixtureSpec
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import export_trees

MIXTURES = 12_000
TREES = 24
LEAF = 30
PARTS = {1: 0.3, 2: 0.5, 3: 0.2}  # how often a mixture is of one, two or three sources
LAB_NOISE = 0.05


def simulate(waters: Waters, count: int, seed: int) -> tuple[Floats, Floats]:
    """Factor tables and true shares. Ions are taken to mix without reacting."""
    random = np.random.default_rng(seed)
    present = np.unique(waters.labels)
    ions = waters.table[:, columns(MG_PER_MEQ)]
    parts = random.choice(list(PARTS), count, p=list(PARTS.values()))
    rank = random.random((count, len(present))).argsort(axis=1)
    amounts = random.exponential(size=rank.shape) * (rank < parts[:, None])
    shares = np.zeros((count, len(waters.sources)))
    shares[:, present] = amounts / amounts.sum(axis=1, keepdims=True)

    mixed = np.zeros((count, ions.shape[1]))
    for source in present:
        share = shares[:, [source]]
        drawn = ions[random.choice(np.flatnonzero(waters.labels == source), count)]
        mixed += np.where(share > 0, share * drawn, 0)
    mixed *= random.lognormal(0, LAB_NOISE, mixed.shape)
    samples = [dict(zip(MG_PER_MEQ, row, strict=True)) for row in mixed.tolist()]
    return factor_table(samples), shares


def _grow(waters: Waters, seed: int) -> Arrays:
    table, shares = simulate(waters, MIXTURES, seed)
    rows = table[:, columns(FACTORS)]
    forest = ExtraTreesRegressor(TREES, min_samples_leaf=LEAF, max_features=0.7, random_state=seed)
    arrays = export_trees(forest.fit(rows, shares).estimators_)
    bounds = np.zeros((len(arrays["node_shares"]), 2 * shares.shape[1]))
    for root, leaves in zip(arrays["tree_roots"], forest.apply(rows).T, strict=True):
        order = leaves.argsort()
        numbers, starts = np.unique(leaves[order], return_index=True)
        for leaf, held in zip(numbers, np.split(shares[order], starts[1:]), strict=True):
            tail = len(held) // 20
            bounds[root + leaf] = np.sort(held, axis=0)[[tail, -1 - tail]].ravel()
    return arrays | {"node_shares": np.hstack([arrays["node_shares"], bounds]).astype(np.float32)}


def fit_mixture(waters: Waters, seed: int) -> tuple[MixtureSpec, Arrays]:
    folds, truths, estimates = waters.folds(seed), [], []
    for fold in np.unique(folds):
        table, shares = simulate(waters.take(folds == fold), 600, seed + 1)
        truths.append(shares)
        estimates.append(Mixture(_grow(waters.take(folds != fold), seed)).shares(table, 0))
    truth = np.concatenate(truths)
    mean, low, high = (np.concatenate(part) for part in zip(*estimates, strict=True))
    # Judged only on sources that are in the water: "none of it" would be too easy to get right.
    misses = np.maximum(low - truth, truth - high)[truth > 0]
    explained = r2_score(truth, mean, multioutput="raw_values").clip(0).tolist()
    margin = max(float(np.quantile(misses, 0.9)), 0.0)
    return MixtureSpec(margin, dict(zip(waters.sources, explained, strict=True))), _grow(
        waters, seed
    )
