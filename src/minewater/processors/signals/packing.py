"""A reading's values in the form that compiled steps take. Bytes are the quickest to hand over."""

from collections.abc import Callable, Container, Mapping
from functools import lru_cache
from struct import Struct, error
from typing import TypeAlias

import numpy as np

from minewater.core.quantities import Value

EXACT, BELOW, ABOVE = range(3)
FAILED = 3  # in place of those, for the detectors: it may show a departure, but teaches nothing

# The names; a float64 for each, which for "<0.5" is 0.5; and a byte for each, as above.
Packed: TypeAlias = tuple[tuple[str, ...], bytes, bytes]
# For each value: which of the station's tracks is its own, and how it is checked.
PLAN = np.dtype(
    [
        *((name, "i4") for name in ("slot", "of_water")),
        *((name, "f8") for name in ("lowest", "highest")),
        *((name, "i4") for name in ("flag_outside", "learns", "may_count")),
    ],
    align=True,
)


def pack(values: Mapping[str, Value]) -> Packed:
    as_bytes, all_exact = _layout(len(values))
    try:
        return tuple(values), as_bytes(*values.values()), all_exact
    except error:
        numbers = [float(v[1:]) if isinstance(v, str) else v for v in values.values()]
        bounds = [" <>".index(v[0]) if isinstance(v, str) else EXACT for v in values.values()]
        return tuple(values), as_bytes(*numbers), bytes(bounds)


def with_failed(values: Packed, failed: Container[str]) -> Packed:
    names, numbers, bounds = values
    marks = (FAILED if name in failed else bound for name, bound in zip(names, bounds, strict=True))
    return names, numbers, bytes(marks)


@lru_cache(maxsize=512)
def _layout(count: int) -> tuple[Callable[..., bytes], bytes]:
    return Struct(f"{count}d").pack, bytes(count)
