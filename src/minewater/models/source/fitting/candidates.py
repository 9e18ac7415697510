"""The classifiers that `auto` may choose among: the papers' three, and better ones."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.covariance import ledoit_wolf
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.kernel_ridge import KernelRidge

from minewater.models.source.chemistry import LOG_RATIOS, LOGS, MAJOR_IONS, SHARES
from minewater.models.source.fitting.fisher import fit_fisher, scatter
from minewater.models.source.fitting.forest import fit_forest, tree_settings
from minewater.models.source.fitting.fps_dt import fit_fps_dt
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.members import Member
from minewater.models.trees import export_trees

Fitter = Callable[[Waters, int], Member]

WITH_MINE = "+mine"
EXTRA_TREES = 200
MOST_SUPPORT = 1500
SMOOTH_FACTORS = (*(f"log {name}" for name in (*MAJOR_IONS, "K", "TDS")), *SHARES[:-1], "pH")
SCORE_TO_LOGIT = 5.0  # ridge scores run from 0 to 1; the blend refines this


def _mines(name: str, waters: Waters) -> int:
    return len(waters.mine_names) if name.endswith(WITH_MINE) else 0


def fit_extra_trees(name: str, waters: Waters, seed: int, count: int = EXTRA_TREES) -> Member:
    factors, mines = (
        waters.measured((*LOGS, *LOG_RATIOS, *SHARES, "pH", "EC")),
        _mines(name, waters),
    )
    trees = ExtraTreesClassifier(count, max_features=0.3, **tree_settings(waters, seed))
    trees.fit(waters.design(factors, {}, mines), waters.labels)
    return waters.member(name, "trees", factors, export_trees(trees.estimators_), mines)


def fit_shrinkage_lda(name: str, waters: Waters, seed: int) -> Member:
    """Linear in the logs, and so in every log ratio. Shrinking suits a small table."""
    factors, mines = waters.measured(SMOOTH_FACTORS), _mines(name, waters)
    arrays = waters.standardiser(factors)
    rows = waters.design(factors, arrays, mines)
    _, index, counts = np.unique(waters.labels, return_inverse=True, return_counts=True)
    means = scatter(rows, waters.labels)[0]
    within = ledoit_wolf(rows - means[index], assume_centered=True)[0] + 1e-3 * np.eye(len(means.T))
    weights = np.linalg.solve(within, means.T)
    arrays |= {"weights": weights, "bias": np.log(counts) - (means.T * weights).sum(axis=0) / 2}
    return waters.member(name, "linear", factors, arrays, mines)


def fit_radial(name: str, waters: Waters, seed: int) -> Member:
    """Kernel ridge regression on the sources' indicators: smooth where trees are blocky."""
    waters = waters.at_most(MOST_SUPPORT, seed)
    factors, mines = waters.measured(SMOOTH_FACTORS), _mines(name, waters)
    arrays = waters.standardiser(factors)
    rows = waters.design(factors, arrays, mines)
    targets = SCORE_TO_LOGIT * (waters.labels[:, None] == np.unique(waters.labels))
    gamma = 1 / max(rows.var(axis=0).sum(), 1.0)
    ridge = KernelRidge(alpha=0.5, kernel="rbf", gamma=gamma).fit(
        rows, targets - targets.mean(axis=0)
    )
    arrays |= {
        "support": rows,
        "weights": np.ascontiguousarray(ridge.dual_coef_),
        "bias": targets.mean(axis=0),
        "gamma": np.array([gamma]),
    }
    return waters.member(name, "radial", factors, arrays, mines)


PAPERS: dict[str, Fitter] = {"fps-dt": fit_fps_dt, "fisher": fit_fisher, "forest": fit_forest}
_BETTER: dict[str, Callable[[str, Waters, int], Member]] = {
    "extra-trees": fit_extra_trees,
    "shrinkage-lda": fit_shrinkage_lda,
    "radial": fit_radial,
}
# Trees on unmixed factors can answer with some ions missing.
TOLERANT = ("forest", "extra-trees", "extra-trees" + WITH_MINE)


def fitters(method: str, by_mine: bool) -> dict[str, Fitter]:
    if method != "auto":
        return {method: PAPERS[method]}
    endings = ("", WITH_MINE) if by_mine else ("",)
    return PAPERS | {
        name + ending: partial(fit, name + ending)
        for name, fit in _BETTER.items()
        for ending in endings
    }
