"""Makers' and agencies' own formats. A new one is one small module, and one line here."""

from pathlib import Path

from msgspec.structs import replace

from minewater.formats.header import Header
from minewater.formats.names import hinted
from minewater.formats.text import Text, check_size
from minewater.formats.vendors import campbell, eccc, equis, hobo, in_situ, solinst, usgs, wsc, ysi
from minewater.site.hints import Hints

MAX_CONVERTED_BYTES = 32 * 2**20

# Each knows its own header, may tidy it, and says what its columns are.
CONVENTIONS = (
    campbell.conventions,
    eccc.conventions,
    equis.conventions,
    hobo.conventions,
    in_situ.conventions,
    solinst.conventions,
    usgs.conventions,
    wsc.conventions,
    ysi.conventions,
)
# For files that are no table: what their opening holds, and what makes CSV of them.
CONVERTERS = {
    "<Body_xle": solinst.xle_as_table,
    "Data file for DataLogger": solinst.lev_as_table,
}


def with_conventions(header: Header, hints: Hints) -> Hints:
    """The user's hints, over those that the kind of file implies."""
    found = next(filter(None, (conventions(header) for conventions in CONVENTIONS)), None)
    if found is None:
        return hints
    header.not_water, header.names_its_place = found.not_water, found.names_its_place
    # Where the user has picked a column for a quantity, the maker's is no rival.
    picked = {hinted(hints.columns, name) for name in header.names}
    columns = {
        name: ours
        for name, ours in found.columns.items()
        if not hinted(hints.columns, name) and (ours == "ignore" or ours not in picked)
    }
    units = {name: unit for name, unit in found.units.items() if not hinted(hints.units, name)}
    return replace(
        hints,
        columns=columns | hints.columns,
        units=units | hints.units,
        no_data=[*hints.no_data, *found.no_data],
    )


def as_table(path: Path, text: Text) -> Text | None:
    """The plain table of a file in a maker's own format. None for any other file."""
    with text.open() as file:
        opening = file.read(500)
        for sign, convert in CONVERTERS.items():
            if sign in opening:
                check_size(path, MAX_CONVERTED_BYTES)
                table = convert(str(path), opening + file.read())
                return Text(f"{path}, as a table", table.encode())
    return None
