"""What is known of a sample besides its major ions: temperature, tracers and its place.

Each clue has trees of its own, whose answer is weighed with that of the ions. So a sample that
lacks a clue is answered just as if the model had none.
"""

from collections.abc import Mapping, Sequence
from math import nan

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.quantities import Value, as_number
from minewater.models.source.members import product
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees

OF_PLACE = "place"


class ClueSpec(Struct):
    name: str
    family: str  # a sample uses one clue of each family: the best that it has
    columns: list[str]


class Clue:
    def __init__(self, spec: ClueSpec, arrays: Arrays, names: Sequence[str]) -> None:
        """`names` are the columns of the tables that it will be asked about."""
        self.spec, self.arrays = spec, arrays
        self._columns = [names.index(name) for name in spec.columns]
        self._trees = Trees(arrays, design(np.ones((1, len(spec.columns))), arrays).shape[1])

    def probabilities(self, extras: Floats) -> Floats:
        """NaN for a row that it cannot speak of."""
        values, arrays = extras[:, self._columns], self.arrays
        rows = usable(self.spec, values)
        if "bounds" in arrays:  # trees would take any far-off place for the nearest edge
            rows &= ((arrays["bounds"][0] <= values) & (values <= arrays["bounds"][1])).all(axis=1)
        said = np.full((len(values), len(arrays["unseen"])), nan)
        if rows.any():
            asked, which = np.unique(values[rows], axis=0, return_inverse=True)
            odds = product(self._trees.probabilities(design(asked, arrays)), arrays["reweigh"])
            odds *= (1 - arrays["unseen"].sum()) / odds.sum(axis=1, keepdims=True)
            said[rows] = (odds + arrays["unseen"])[which.ravel()]
        return said


def usable(spec: ClueSpec, values: Floats) -> NDArray[np.bool_]:
    """A place must be whole. Trees can do with half of a suite of tracers."""
    return np.asarray(np.isfinite(values).mean(axis=1) >= (1 if spec.family == OF_PLACE else 0.5))


def design(values: Floats, arrays: Arrays) -> Floats:
    """Concentrations go on a log scale. A place is measured along many slanted axes, since beds
    dip, and a tree can cut only across an axis."""
    if "floor" in arrays:
        return np.asarray(np.log(values.clip(0) + arrays["floor"]))
    return product(values - arrays["centre"], arrays["axes"]) if "axes" in arrays else values


def extras_table(samples: Sequence[Mapping[str, Value]], names: Sequence[str]) -> Floats:
    """One row a sample and one column a name, NaN where it has none."""
    cells = [as_number(sample.get(name, nan)) for sample in samples for name in names]
    return np.array(cells, float).reshape(len(samples), len(names))
