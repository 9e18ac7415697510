"""Finds the clues that a table has, and grows the trees of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from minewater.core.place import PLACE, POSITIONS
from minewater.core.samples import Sample
from minewater.core.series.registry import TRACE
from minewater.core.series.substances import ISOTOPES
from minewater.models.source.clues import OF_PLACE, Clue, ClueSpec, design, usable
from minewater.models.source.fitting.fisher import scatter
from minewater.models.source.fitting.waters import Waters
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import export_trees

TRACE_ELEMENTS = "trace elements"
TRACERS = {
    TRACE_ELEMENTS: TRACE | {"F", "Br", "SiO2", "NO3_N", "NH3_N", "sulfide"},
    "isotopes": frozenset(ISOTOPES),
    "temperature": frozenset({"water_temp_c"}),
}
EXTRAS = frozenset(PLACE).union(*TRACERS.values())
FEWEST_SAMPLES = 10
TREES = 100
MOST_ROWS = 2000
MARGIN = 0.25  # how far beyond the known places one may lie, as a share of their extent


def clues_of(samples: Sequence[Sample]) -> list[ClueSpec]:
    """In the order in which they are weighed: what the water itself says, and then its place."""
    counts = Counter(name for sample in samples for name in sample.values if name in EXTRAS)
    found = []
    for family, names in TRACERS.items():
        fewest = max(FEWEST_SAMPLES, max(counts[name] for name in names) / 2)
        if columns := sorted(name for name in names if counts[name] >= fewest):
            found.append(ClueSpec(family, family, columns))
    for spec in _places():
        if sum(s.values.keys() >= set(spec.columns) for s in samples) >= FEWEST_SAMPLES:
            found.append(spec)
    return found


def _places() -> Iterator[ClueSpec]:
    """Each part of a place that a station or a sample might give."""
    heights = (), ("depth_m",), ("elevation_m",), ("depth_m", "elevation_m")
    for height, position in product(heights, ((), *POSITIONS)):
        words = [key.removesuffix("_m") for key in height]
        words += ["grid position" if "x_m" in position else "position"] * bool(position)
        if words:
            yield ClueSpec(" and ".join(words), OF_PLACE, [*height, *position])


def fit_clue(spec: ClueSpec, waters: Waters, seed: int) -> Clue | None:
    """None if these samples have too little of it."""
    columns = [waters.extra_names.index(name) for name in spec.columns]
    some = waters.take(usable(spec, waters.extras[:, columns]))
    # A place that was sampled fifty times is still one place.
    firsts = np.unique(some.points * len(some.sources) + some.labels, return_index=True)[1]
    some = some.take(firsts).at_most(MOST_ROWS, seed)
    classes, counts = np.unique(some.labels, return_counts=True)
    if len(classes) < 2:
        return None
    values = some.extras[:, columns]
    usual = [np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else 0 for own in values.T]
    values = np.where(np.isnan(values), usual, values)
    arrays: Arrays = {}
    if spec.family == OF_PLACE:
        arrays = _axes(values, some)
    elif spec.family == TRACE_ELEMENTS:
        arrays = {"floor": np.abs(usual) / 100 + 1e-9}
    leaf = 1 if len(columns) > 1 else 1 + len(some) // 50
    trees = ExtraTreesClassifier(TREES, max_features=0.3, min_samples_leaf=leaf, random_state=seed)
    arrays |= export_trees(trees.fit(design(values, arrays), some.labels).estimators_)

    # That a lab was asked for it says nothing of the water, so each source keeps its usual odds.
    prior = waters.prior()
    arrays["reweigh"] = np.diag(prior)[classes] / counts[:, None]
    arrays["unseen"] = prior * ~np.isin(np.arange(len(prior)), classes)
    return Clue(spec, arrays, waters.extra_names)


def _axes(places: Floats, waters: Waters) -> Arrays:
    """Stretch space until a source is as thick as it is wide, and take its axes and diagonals."""
    centre, scale = places.mean(axis=0), np.maximum(places.std(axis=0), 1e-9)
    within = scatter((places - centre) / scale, waters.labels)[1]
    spreads, rotation = np.linalg.eigh(within + 1e-3 * np.eye(len(within)))
    steps = np.array(list(product((-1, 0, 1), repeat=len(centre))))
    axes = rotation / np.sqrt(spreads) / scale[:, None] @ steps[len(steps) // 2 + 1 :].T
    margin = MARGIN * np.ptp(places, axis=0)
    bounds = np.array([places.min(axis=0) - margin, places.max(axis=0) + margin])
    return {"centre": centre, "axes": axes, "bounds": bounds}
