"""Where water was taken: columns of a samples table, and keys of a station."""

from collections.abc import Mapping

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


def place_faults(values: Mapping[str, object]) -> dict[str, str]:
    """Why each key of a place cannot be used. Other keys are passed over."""
    faults = {}
    for key, (lowest, highest) in RANGES.items():
        value = values.get(key, lowest)
        if not (isinstance(value, float | int) and lowest <= value <= highest):
            faults[key] = f"{key} is {value}: give a number from {lowest:g} to {highest:g}"
    for pair in POSITIONS:
        for one, other in (pair, pair[::-1]):
            if one in values and other not in values:
                faults[one] = f"`{one}` and `{other}` go together: give both"
    return faults
