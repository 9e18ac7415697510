"""Fits the random forest, and scores it on sampling points that it has not seen."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from minewater.errors import UserError, quote
from minewater.models.source.chemistry import (
    FACTORS,
    MAJOR_IONS,
    MIN_IONS,
    factor_table,
    major_ions,
)
from minewater.models.source.model import SourceModel, SourceScore, SourceSpec
from minewater.models.source.novelty import fingerprints, nearest_distance
from minewater.models.stored import Floats
from minewater.models.trees import Trees, export_trees
from minewater.quantities import check_name
from minewater.samples import Sample

TREES = 383
FOLDS = 5
MIN_SAMPLES = 10
MAX_SOURCES = 50


def usable(sample: Sample) -> bool:
    return bool(sample.source) and len(major_ions(sample.values)) >= MIN_IONS


def fit_forest(factors: Floats, labels: NDArray[Any], seed: int) -> Any:
    return RandomForestClassifier(TREES, random_state=seed, n_jobs=-1).fit(factors, labels)


def train_source(samples: Sequence[Sample], seed: int = 0) -> SourceModel:
    samples = list(filter(usable, samples))
    sources, labels = _labels(samples)
    # A sample with no point is a point of its own; points of two mines may share a name.
    points = [f"{s.mine}/{s.point}" if s.point else str(row) for row, s in enumerate(samples)]
    if len(set(points)) < 2:
        raise UserError("all samples share one `point`, so none can be held out to score on")
    factors = factor_table([sample.values for sample in samples], FACTORS)
    ions = factor_table([sample.values for sample in samples], MAJOR_IONS)

    folds = min(FOLDS, len(set(points)))
    held_out = np.zeros((len(samples), len(sources)))
    distances = np.zeros(len(samples))
    splits = GroupKFold(folds, shuffle=True, random_state=seed).split(factors, groups=points)
    for fit, test in tqdm(splits, "Cross-validating", folds, leave=False, disable=None):
        kept = _mostly_measured(factors[fit])
        forest = fit_forest(factors[fit][:, kept], labels[fit], seed)
        trees = Trees(export_trees(forest.estimators_), kept.sum())
        held_out[np.ix_(test, forest.classes_)] = trees.probabilities(factors[test][:, kept])
        kept, library = _library(ions[fit])
        prints = np.ascontiguousarray(fingerprints(ions[test][:, kept]))
        distances[test] = nearest_distance(prints, library)

    right = held_out.argmax(axis=1) == labels
    kept = _mostly_measured(factors)
    kept_ions, library = _library(ions)
    spec = SourceSpec(
        method="forest",
        sources=sources,
        mines=sorted({sample.mine for sample in samples} - {""}),
        factors=np.array(FACTORS)[kept].tolist(),
        ions=np.array(MAJOR_IONS)[kept_ions].tolist(),
        candidate_probability=_candidate_probability(held_out, labels),
        # A margin over nearly every known water, so that the next ordinary one is no alarm.
        unknown_distance=1.25 * float(np.quantile(distances, 0.99, method="higher")),
        score=SourceScore(
            samples=len(samples),
            folds=folds,
            accuracy=float(right.mean()),
            commonest_share=float(np.bincount(labels).max() / len(labels)),
            recall={name: float(right[labels == i].mean()) for i, name in enumerate(sources)},
        ),
    )
    forest = fit_forest(factors[:, kept], labels, seed)
    return SourceModel(spec, export_trees(forest.estimators_) | {"library": library})


def _labels(samples: Sequence[Sample]) -> tuple[list[str], NDArray[np.intp]]:
    """Number the sources. "Goaf" and "goaf" are one, under the commoner spelling."""
    if len(samples) < MIN_SAMPLES:
        raise UserError(
            f"only {len(samples)} rows have a `source` and at least {MIN_IONS} of "
            f"{', '.join(MAJOR_IONS)}; training needs {MIN_SAMPLES}"
        )
    spellings: dict[str, str] = {}
    for name, _ in Counter(sample.source for sample in samples).most_common():
        try:
            check_name(f"source.probability.{name}")
        except ValueError as error:
            raise UserError(f"rename the source {quote(name)}: {error}") from None
        spellings.setdefault(name.casefold(), name)
    if not 2 <= len(spellings) <= MAX_SOURCES:
        raise UserError(f"`source` must name 2 to {MAX_SOURCES} sources, not {len(spellings)}")
    names = [spellings[sample.source.casefold()] for sample in samples]
    sources, labels = np.unique(names, return_inverse=True)
    return sources.tolist(), labels


def _mostly_measured(table: Floats) -> NDArray[np.bool_]:
    measured: Floats = np.isfinite(table).mean(axis=0)
    return measured >= 0.5


def _library(ions: Floats) -> tuple[NDArray[np.bool_], Floats]:
    """The ions in use, and the known waters' fingerprints with gaps set to the median."""
    kept = _mostly_measured(ions)
    prints = fingerprints(ions[:, kept])
    filled = np.where(np.isnan(prints), np.nanmedian(prints, axis=0), prints)
    return kept, np.ascontiguousarray(filled.T)


def _candidate_probability(held_out: Floats, labels: NDArray[np.intp]) -> float:
    """The conformal bar that 90% of true sources reach. A best guess is always a candidate."""
    truth = held_out[np.arange(len(labels)), labels]
    reached = np.sort(np.where(held_out.argmax(axis=1) == labels, 1.0, truth))
    # Where sources are easy to tell apart, a real rival must still be named.
    return min(float(reached[max(int(0.1 * (len(labels) + 1)) - 1, 0)]), 0.25)
