"""In-Situ's TROLL loggers and sondes, as Win-Situ and VuSitu export them."""

import re

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, title_text, titled
from minewater.site.hints import IGNORE


def conventions(header: Header) -> Conventions | None:
    title = title_text(header)
    if not re.search(r"troll\b|winsitu|vusitu", title):
        return None
    columns = titled(header, dict.fromkeys(("seconds", "elapsedtime"), IGNORE))
    if not re.search("baro ?troll", title):  # every other one is under water
        temperatures = [name for name in header.names if re.match(r"Temperature \(", name)]
        # A later one is that of the phone or the telemetry unit.
        columns |= dict.fromkeys(temperatures[:1], "water_temp_c")
    return Conventions(columns, names_its_place=True)
