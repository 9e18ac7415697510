"""Solinst Leveloggers. XLE and LEV files become the CSV that Solinst's software exports."""

import csv
import io
import re
from collections.abc import Iterable
from xml.etree import ElementTree

from minewater.core.errors import UserError
from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, title_text, titled
from minewater.site.hints import IGNORE

# A Barologger hangs in air. It is model M1.5, or gives its level as a pressure.
_IN_AIR = re.compile(r"baro|\bm1[.,]5\b|unit: (?:kpa|psi|mbar)")


def conventions(header: Header) -> Conventions | None:
    title = title_text(header)
    if "serial_number:" not in title:
        return None
    columns = {"ms": IGNORE} | ({} if _IN_AIR.search(title) else {"temperature": "water_temp_c"})
    return Conventions(titled(header, columns), names_its_place=True)


def xle_as_table(name: str, content: str) -> str:
    if "<!DOCTYPE" in content:  # with none, there are no entities to expand
        raise UserError(f"{name} has a DOCTYPE, which no Solinst file has: export it again")
    try:
        body = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise UserError(f"{name} is damaged or unfinished ({error}): export it again") from None
    channels = {
        f"ch{match[1]}": (part.findtext("Identification", ""), part.findtext("Unit", ""))
        for part in body
        if (match := re.fullmatch(r"Ch(\d+)_data_header", part.tag))
    }
    tags = ("Date", "Time", *channels)
    rows = ([log.findtext(tag, "") for tag in tags] for log in body.iterfind("Data/Log"))
    model, place = (body.findtext(f"*/{tag}", "") for tag in ("Model_number", "Location"))
    return _table(model, place, list(channels.values()), rows)


def lev_as_table(name: str, content: str) -> str:
    head, _, data = content.partition("[Data]")
    data, end, _ = data.partition("END OF DATA")
    if not end:
        raise UserError(f"{name} is damaged or unfinished: export it again")
    sections = re.split(r"(?i)\[channel \d+ from data header\]", head)
    channels = [
        (_setting(part, "Identification"), _setting(part, "Unit") or _reference_unit(part))
        for part in sections[1:]
    ]
    rows = (line.split() for line in data.strip().split("\n")[1:])  # the first is their count
    return _table(_setting(head, "Instrument type"), _setting(head, "Location"), channels, rows)


def _setting(section: str, key: str) -> str:
    found = re.search(rf"(?m)^ *{key} *=(.*)", section)
    return found[1].strip() if found else ""


def _reference_unit(section: str) -> str:
    """Older files give a unit only beside the channel's reference value."""
    return _setting(section, "Reference").lstrip("-+0123456789., ")


def _table(
    model: str, place: str, channels: list[tuple[str, str]], rows: Iterable[list[str]]
) -> str:
    title = ["Serial_number:", f"Model: {model}", f"Location: {place}"]
    title += [line for name, unit in channels for line in (name, f"UNIT: {unit}")]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([line] for line in title)
    writer.writerow(["Date", "Time", *(name for name, _ in channels)])
    writer.writerows(rows)
    return text.getvalue()
