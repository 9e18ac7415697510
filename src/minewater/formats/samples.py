"""A table of water samples. Unlike readings, they need no station and no time."""

from pathlib import Path

from minewater.formats.readings import Hints, is_json, read_readings
from minewater.formats.table import read_table
from minewater.formats.text import read_text
from minewater.readings import parse_values
from minewater.samples import Sample


def read_samples(path: Path) -> tuple[list[Sample], list[str]]:
    """Return the samples in order, and a note for each cell or column that was left out."""
    text = read_text(path)
    if is_json(path, text):
        contents = read_readings(path, Hints())
        samples = [
            Sample(str(number), reading.values, point=reading.station)
            for number, reading in enumerate(contents.readings, 1)
        ]
        return samples, [rejected.reason for rejected in contents.rejected]

    table = read_table(path, text)
    labels = map(table.labels, ("sample_id", "source", "mine", "point"))
    rows = zip(table.lines, table.measurements(), *labels, strict=True)
    samples, faults = [], list(table.broken)
    for number, (line, cells, sample_id, source, mine, point) in enumerate(rows, 1):
        values, reasons = parse_values(cells)
        faults += [(line, reason) for reason in reasons.values()]
        samples.append(Sample(sample_id or str(number), values, source, mine, point))
    return samples, table.notes + [f"{path}, line {line}: {why}" for line, why in sorted(faults)]
