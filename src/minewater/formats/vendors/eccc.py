"""Environment and Climate Change Canada's weather."""

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, keys_of, titled
from minewater.site.hints import IGNORE

_COLUMNS = dict.fromkeys(("longitudex", "latitudey", "climateid"), IGNORE) | {"tempc": "air_temp_c"}


def conventions(header: Header) -> Conventions | None:
    return Conventions(titled(header, _COLUMNS)) if "climateid" in keys_of(header) else None
