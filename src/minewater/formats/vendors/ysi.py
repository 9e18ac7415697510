"""YSI's EXO sondes, as KorEXO and Kor export them."""

import re

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, keys_of, title_text, titled
from minewater.site.hints import IGNORE


def conventions(header: Header) -> Conventions | None:
    if "timefractsec" not in keys_of(header) and not re.search(
        r"\bkor(?:exo)?\b", title_text(header)
    ):
        return None
    # Of several like sensors the first gives the quantity. The others go by their serial numbers.
    serials = header.above[-1][1] if header.above else []
    for column, name in reversed(list(enumerate(header.names))):
        if name and name in header.names[:column]:
            serial = "".join(serials[column : column + 1]) or f"#{column + 1}"
            header.names[column] = f"{serial} {name}"
    water = dict.fromkeys(("tempc", "tempf"), "water_temp_c")  # its thermistor is in the water
    return Conventions(titled(header, water | {"timefractsec": IGNORE}))
