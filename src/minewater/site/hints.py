"""What a file or payload may not say for itself. Each is a flag, and a key of a feed's table."""

import io
from datetime import tzinfo
from typing import Literal, TypeAlias

from minewater.core.errors import quote
from minewater.core.quantities import check_name
from minewater.core.times import parse_time, parse_zone
from minewater.site.settings import Table

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]

IGNORE = "ignore"
# A flag that may be repeated is in the singular.
_FLAGS = {
    "columns": "column",
    "units": "unit",
    "station_names": "station-name",
    "bad_flags": "bad-flag",
}


def setting(key: str) -> str:
    """Names a hint in a message, for a user of either the command line or the site file."""
    return f"--{_FLAGS.get(key, key.replace('_', '-'))} (a feed's `{key}`)"


class Hints(Table, kw_only=True):
    station: str | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: list[str] = []  # the column names of a table that has none
    columns: dict[str, str] = {}  # their name → ours, or "ignore"
    units: dict[str, str] = {}  # their name or ours → the unit that the values are in
    station_names: dict[str, str] = {}  # their name → the site file's
    bad_flags: list[str] = []  # quality codes that mean "do not use", besides the usual words
    no_data: list[str | float] = []  # the site's own marks for a missing value
    fetched: str | None = None  # when a saved Open-Meteo reply was asked for

    def __post_init__(self) -> None:
        key = "timezone"
        try:
            zone = parse_zone(self.timezone or "UTC")
            key = "fetched"
            if self.fetched:
                parse_time(self.fetched, zone)
            key = "columns"
            for name in self.columns.values():
                check_name(name)
            key = "encoding"
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"{setting(key)}: {quote(self.encoding)} is not an encoding: "
                "write one like utf-8, gbk or cp1252"
            ) from None
        except ValueError as error:
            raise ValueError(f"{setting(key)}: {error}") from None

    @property
    def zone(self) -> tzinfo | None:
        return parse_zone(self.timezone) if self.timezone else None
