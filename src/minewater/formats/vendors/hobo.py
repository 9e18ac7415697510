"""Onset HOBOware's exports."""

import re

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, title_text
from minewater.site.hints import IGNORE

_IN_WATER = re.compile(r"water level|sensor depth|do conc|(?:low|high|full) range", re.IGNORECASE)


def conventions(header: Header) -> Conventions | None:
    if "plot title" not in title_text(header) and "LGR S/N" not in "".join(header.names):
        return None
    columns = {"#": IGNORE}
    # The same loggers hang in air, so the temperature is the water's only beside such a channel.
    if any(map(_IN_WATER.match, header.names)):
        temperatures = [name for name in header.names if re.match(r"Temp\b", name)]
        columns |= dict.fromkeys(temperatures, "water_temp_c")
    return Conventions(columns)
