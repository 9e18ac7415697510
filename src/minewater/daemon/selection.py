"""Picks among a batch's items by its arrays, whether or not they are rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import Batch
from minewater.core.inputs import Input


def numbers(
    batch: Batch[Input], of_station: Callable[[str], int], of_other: Callable[[Input], int]
) -> NDArray[Any]:
    """A number for each item, in their order. A row has its station's."""
    of_rows = np.array(list(map(of_station, batch.stations)), int)[batch.rows["station"]]
    places = np.array([at for at, _ in batch.others], int)
    return np.insert(of_rows, places, [of_other(item) for _, item in batch.others])


def select(batch: Batch[Input], chosen: NDArray[np.bool_]) -> Batch[Input]:
    if chosen.all():
        return batch
    places = [at + count for count, (at, _) in enumerate(batch.others)]
    rows = np.flatnonzero(np.delete(chosen, places))
    others = [pair for pair, place in zip(batch.others, places, strict=True) if chosen[place]]
    return batch.take(rows, [(int(rows.searchsorted(at)), item) for at, item in others])
