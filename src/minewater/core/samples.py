"""A row of a samples table."""

from msgspec import Struct

from minewater.core.quantities import Value


class Sample(Struct):
    sample_id: str
    values: dict[str, Value]
    source: str = ""
    mine: str = ""
    point: str = ""
