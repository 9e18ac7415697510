"""Different values for one station, time and quantity. All are kept, as any may be the breach."""

from minewater.core.errors import UserError, quote
from minewater.core.readings import Reading
from minewater.formats.layout import Layout, Row
from minewater.formats.spare_columns import SpareColumns
from minewater.site.hints import setting

# The flow model takes one of these for a day, so hours that have lost their times would vanish.
_ONE_A_DAY = ("precip_mm", "air_temp_c")


def check_repeats(
    rows: list[Row], readings: list[Reading], layout: Layout, spare: SpareColumns
) -> None:
    """Ask if something that was not read tells them apart, and otherwise say that they differ."""
    seen: dict[tuple[object, ...], tuple[Row, Reading]] = {}
    told: set[str] = set()
    for row, reading in zip(rows, readings, strict=True):
        kind = reading.whole_day, reading.forecast, reading.issued
        key = reading.station, reading.time, *kind, reading.sample_id
        first_row, first = seen.setdefault(key, (row, reading))
        if first is reading:
            continue
        names = [n for n, value in reading.values.items() if first.values.get(n, value) != value]
        if not names:
            continue
        if not reading.sample_id:
            spare.check_repeat(first_row.cells, row.cells, reading.whole_day)
        lines = f"lines {first_row.line} and {row.line}"
        if reading.whole_day and (daily := [name for name in names if name in _ONE_A_DAY]):
            raise UserError(
                f"{layout.name}, {lines}: one day has more than one {daily[0]}: keep one row a "
                f"day, or name the column for the time of day with {setting('columns')}"
            )
        if names[0] not in told:
            told.add(names[0])
            layout.note(
                f"{lines} give {quote(reading.station)} different values of {names[0]} at one "
                "time, and all such are kept, but the record takes the last for an amendment: if a "
                "column tells them apart, name it as `station`, `time` or `sample_id` with "
                f"{setting('columns')}"
            )
