"""A table of water samples. Unlike readings, they need no station and no time."""

from pathlib import Path

from minewater.core.errors import UserError
from minewater.core.place import place_column, place_faults
from minewater.core.quantities import Value
from minewater.core.samples import Sample
from minewater.core.values import parse_values
from minewater.formats.json_readings import is_json
from minewater.formats.layout import Row
from minewater.formats.lines import Fault
from minewater.formats.readings import read_readings
from minewater.formats.table import Table, sheet_tables
from minewater.formats.text import MAX_WHOLE_BYTES, check_size, is_parquet, open_text
from minewater.formats.workbook import is_workbook
from minewater.site.hints import Hints


def read_samples(path: Path, hints: Hints | None = None) -> tuple[list[Sample], list[str]]:
    """Return the samples in order, and a note for each cell or column that was left out."""
    hints = hints or Hints()
    check_size(path, MAX_WHOLE_BYTES)
    notes: list[str] = []
    if is_workbook(path):
        tables, notes = sheet_tables(path, hints)
    elif is_parquet(path):
        from minewater.formats.arrow_csv import parquet_as_text

        with parquet_as_text(path, MAX_WHOLE_BYTES) as text, text.open() as file:
            tables = {"": Table(text._replace(content=file.read().encode()), hints)}
    elif is_json(path, (text := open_text(path, hints.encoding)).head()):
        whole = read_readings(path, hints)
        samples = [
            Sample(str(number), reading.values, point=reading.station)
            for number, reading in enumerate(whole.readings, 1)
        ]
        return samples, [rejected.reason for rejected in whole.rejected]
    else:
        tables = {"": Table(text, hints)}

    samples, unitless = [], dict[str, str]()
    for table in tables.values():
        rows, faults = _rows(table, notes)
        if len(tables) > 1 and not any(row.values for row in rows):
            continue  # a cover sheet
        for row in rows:
            values, reasons, _ = parse_values(row.values)
            misplaced = place_faults(values := _with_place(values, unitless))
            values = {name: value for name, value in values.items() if name not in misplaced}
            reasons = misplaced | reasons
            faults += [(row.line, why) for why in (row.faults | reasons).values()]
            label = row.labels.get
            name = label("sample_id") or str(len(samples) + 1)
            point = label("point") or label("station") or label("place", "")
            samples.append(Sample(name, values, label("source", ""), label("mine", ""), point))
        notes += [f"{table.text.name}, line {line}: {why}" for line, why in sorted(faults)]
    if not samples:
        raise UserError("; ".join([f"{path} has no rows to read under its header", *notes[:5]]))
    notes += (
        f"{path}: {name} has no unit, so it is no place. If in metres, add --column {name}={key}"
        for name, key in unitless.items()
    )
    return samples, notes


def _with_place(values: dict[str, Value], unitless: dict[str, str]) -> dict[str, Value]:
    """With a place's columns under their keys. One that lacks a unit is noted, and left."""
    found = {}
    for name, value in values.items():
        key, factor = place_column(name)
        if key in values:
            found[name] = value
        elif factor is None:
            found[name], unitless[name] = value, key
        else:
            found[key] = value if isinstance(value, str) else value * factor
    return found


def _rows(table: Table, notes: list[str]) -> tuple[list[Row], list[Fault]]:
    """Of a table and those under it."""
    rows, faults = [], []
    following: Table | None = table
    while following:
        table, following = following, None
        for block in table.text.blocks(table.text.start):
            table.take(lines := table.lines(block))
            faults += lines.faults
            if lines.next_header:
                start = table.text.place_of(block, lines.next_title)
                following = table.following(start, lines.next_header)
                break
        rows += table.layout.release(last=True) or []
        notes += table.layout.drain()[0]
    for row in rows:
        if row.rival_of and row.values:
            row.rival_of.values |= row.values
            faults.append((row.line, f"its {', '.join(row.values)} replaces the sample's earlier"))
    return [row for row in rows if not row.rival_of], faults
