"""The US Geological Survey's RDB tables, whose columns are named by parameter code."""

import re

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, keys_of, titled
from minewater.site.hints import IGNORE

_PARAMETERS = {
    "00010": ("water_temp_c", "°C"),
    "00011": ("water_temp_c", "°F"),
    "00020": ("air_temp_c", "°C"),
    "00021": ("air_temp_c", "°F"),
    "00045": ("precip_mm", "in"),
    "00060": ("flow_m3s", "cfs"),
    "00061": ("flow_m3s", "cfs"),
    "00065": ("level_m", "ft"),
    "00095": ("EC", "µS/cm"),
    "00300": ("DO", "mg/L"),
    "00301": ("DO_percent", "%"),
    "00400": ("pH", "pH"),
    "63680": ("turbidity_ntu", "FNU"),
}
# A series, a parameter, and for daily values a statistic.
_SERIES = re.compile(r"\d+_(\d{5})(?:_(\d{5}))?")
_WHOLE = (None, "00003", "00006", "00008", "00011")  # mean, sum, median, instant: no extreme


def conventions(header: Header) -> Conventions | None:
    if not {"agencycd", "siteno"} <= keys_of(header):
        return None
    for line, cells in header.beneath[:1]:
        if all(re.fullmatch(r"\d*[sdn]", cell) for cell in cells):  # each column's width and type
            header.last_line = line
    columns, units = titled(header, {"agencycd": IGNORE}), {}
    for column, name in enumerate(header.names):
        if name.endswith("_cd") and _SERIES.fullmatch(name[:-3]):
            header.names[column] = f"{name[:-3]} qualifier"
        elif (match := _SERIES.fullmatch(name)) and match[1] in _PARAMETERS:
            quantity, units[name] = _PARAMETERS[match[1]]
            if match[2] in _WHOLE:
                columns[name] = quantity
    return Conventions(columns, units)
