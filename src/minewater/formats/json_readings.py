"""Readings as JSON Lines or one JSON array, and saved Open-Meteo replies."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minewater.core.errors import UserError
from minewater.core.gate import decode_json
from minewater.core.readings import Rejected
from minewater.core.times import parse_time
from minewater.formats import open_meteo
from minewater.formats.chunks import Chunk, Intake, Resume
from minewater.formats.names import hinted
from minewater.formats.no_data import NoData
from minewater.formats.payload import Translator
from minewater.formats.text import MAX_WHOLE_BYTES, Place, Text, check_size
from minewater.site.hints import setting

CHUNK_RECORDS = 10_000


def is_json(path: Path, head: str) -> bool:
    suffix = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return suffix or bool(re.match(r"\s*(\[\s*)?\{", head)) or open_meteo.is_csv_reply(head)


def json_chunks(path: Path, text: Text, intake: Intake, place: Place) -> Iterator[Chunk]:
    hints, station = intake.hints, intake.default_station(path.stem)
    translator = Translator(hints) if hints.columns or hints.units else None
    no_data = NoData(hints.no_data)

    def admit(document: Any, line: int, chunk: Chunk) -> None:
        for record in document if isinstance(document, list) else [document]:
            if isinstance(record, dict):
                name = record.setdefault("station", station)
                if hints.station_names and isinstance(name, str):
                    record["station"] = hinted(hints.station_names, name) or name
                if hints.no_data and isinstance(raw := record.get("values"), dict):
                    record["values"] = {n: v for n, v in raw.items() if v not in no_data}
                if translator and isinstance(record.get("values"), dict):
                    _translate(record, translator)
            if intake.admit(record, f"{path}, line {line}", chunk):
                chunk.tally.read += 1
            else:
                chunk.tally.rejected += 1

    if not place.position and (whole := _whole(path, text, intake)):
        records, notes = whole
        for first in range(0, len(records), CHUNK_RECORDS):
            chunk = Chunk(notes=[] if first else notes)
            chunk.resume.all_read = first + CHUNK_RECORDS >= len(records)
            admit(records[first : first + CHUNK_RECORDS], 1, chunk)
            chunk.readings = intake.take_batch()
            yield chunk
        return
    for block in text.blocks(place):
        chunk = Chunk(resume=Resume(position=str(block.end.position), line=block.end.line))
        for line, row in enumerate(block.text.split("\n"), block.first_line):
            try:
                admit(decode_json(row) if row.strip() else [], line, chunk)
            except ValueError as error:
                chunk.rejected.append(Rejected("format", f"{path}, line {line}: {error}"))
                chunk.tally.rejected += 1
        chunk.readings = intake.take_batch()
        chunk.resume.near_clock_change = intake.near_clock_change()
        yield chunk


def _translate(record: dict[str, Any], translator: Translator) -> None:
    """Units that are malformed are left for the gate to reject."""
    units = record.get("units") or {}
    if isinstance(units, dict) and all(isinstance(unit, str) for unit in units.values()):
        record["values"], record["units"] = translator.for_gate(record["values"], units)


def _whole(path: Path, text: Text, intake: Intake) -> tuple[list[Any], list[str]] | None:
    """The records of a file that is one document, or None if it has one to a line."""
    opening = text._replace(growing=False).head().lstrip().partition("\n")[0].strip()
    if opening.startswith("{") and '"values"' in opening:
        return None
    check_size(path, MAX_WHOLE_BYTES)
    with text.open() as file:
        content = file.read()
    try:
        is_csv = open_meteo.is_csv_reply(content)
        document = open_meteo.from_csv(content) if is_csv else decode_json(content)
        if not open_meteo.is_reply(document):
            return document if isinstance(document, list) else [document], []
        return _saved_reply(path, document, intake)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except ValueError as error:
        if opening in ("{", "[", "[{") or (opening.startswith("[") and opening.endswith(",")):
            raise UserError(f"{path}: {error}") from None
        return None


def _saved_reply(path: Path, reply: dict[str, Any], intake: Intake) -> tuple[list[Any], list[str]]:
    """A file's date is no evidence that a forecast came true: copying the file renews it."""
    station, fetched = intake.default_station(path.stem), intake.hints.fetched
    if station is None:
        raise UserError(f"name its station with {setting('station')}")
    now = None
    if fetched:
        now = parse_time(fetched, intake.zone)[0]
    elif "archive" in path.name.casefold() and "forecast" not in path.name.casefold():
        now = path.stat().st_mtime
    records = open_meteo.records(reply, station, now)
    if not records:
        raise UserError("every value in this Open-Meteo reply is null: ask for other dates")
    if now is not None or "current" in reply:
        return records, []
    return records, [
        f"{path}: its last 16 days are taken as a forecast: "
        f"say when it was downloaded with {setting('fetched')}"
    ]
