"""Where water was taken: columns of a samples table, and keys of a station."""

import re
from collections.abc import Mapping
from functools import lru_cache

from minewater.core.words import say

POSITIONS = ("latitude", "longitude"), ("x_m", "y_m")
RANGES = {
    "depth_m": (-1000.0, 15_000.0),
    "elevation_m": (-15_000.0, 9000.0),
    "latitude": (-90.0, 90.0),
    "longitude": (-180.0, 360.0),
    "x_m": (-1e9, 1e9),
    "y_m": (-1e9, 1e9),
}
PLACE = tuple(RANGES)

_WORDS = {
    "depth_m": "depth|深度|埋深",
    "elevation_m": "elevation|标高|高程",
    "x_m": "x|easting",
    "y_m": "y|northing",
    "latitude": "latitude|lat|纬度",
    "longitude": "longitude|long?|经度",
}
_METRES = {"m": 1.0, "ft": 0.3048}


@lru_cache(maxsize=1024)
def place_column(header: str) -> tuple[str, float | None]:
    """The key that a header such as `Depth (ft)` means, and its factor: None if it has no unit.

    Any other header is given back as it is.
    """
    text = re.sub(r"[\W_]", "", header.casefold())
    for key, words in _WORDS.items():
        is_length = key.endswith("_m")
        if found := re.fullmatch(f"(?:{words})({'m|ft' if is_length else 'deg'})?", text):
            return key, _METRES.get(found[1]) if is_length else 1.0
    return header, 1.0


def place_faults(values: Mapping[str, object]) -> dict[str, str]:
    """Why each key of a place cannot be used. Other keys are passed over."""
    faults = {}
    for key, (lowest, highest) in RANGES.items():
        value = values.get(key, lowest)
        if not (isinstance(value, float | int) and lowest <= value <= highest):
            ends = {"lowest": f"{lowest:g}", "highest": f"{highest:g}"}
            faults[key] = say("place-outside", key=key, given=value, **ends)
    for pair in POSITIONS:
        for one, other in (pair, pair[::-1]):
            if one in values and other not in values:
                faults[one] = say("place-half", one=one, other=other)
    return faults
