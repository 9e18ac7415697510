"""Values as people see them, in the site's units. JSON, metrics and InfluxDB stay standard."""

from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from minewater.core.series.registry import QUANTITIES, label_of, measured_as, unit_of
from minewater.core.series.spellings import read_name
from minewater.core.series.units import SAME, Conversion, unit_label

EXACT_DIGITS, ROUNDED_DIGITS = 6, 4
# These signals' names hold a unit, which the words that stand for them do not.
_SIGNAL_UNITS = {"m³": ("storage.*_m3", "flow.*_m3"), "h": ("storage.hours_*", "storage.*_h")}


class Display(NamedTuple):
    """How one series is shown."""

    name: str
    unit: str
    to_standard: Conversion = SAME

    def number(self, value: float, difference: bool = False) -> float:
        scale, offset = self.to_standard
        return float(f"{(value - offset * (not difference)) / scale:.10g}")

    def value(self, value: float | str) -> float | str:
        if isinstance(value, str):
            return f"{value[0]}{self.number(float(value[1:])):.10g}"
        return self.number(value)

    def text(self, value: float | str, limit: float | None = None, digits: int = 0) -> str:
        """A long number is rounded, unless only its last digits part it from the limit."""
        shown = self.value(value)
        if isinstance(shown, str):
            return shown
        rounded = (
            float(f"{shown:.{digits or ROUNDED_DIGITS}g}") if abs(shown) < 100 else round(shown, 2)
        )
        exact = not digits and float(f"{shown:.{EXACT_DIGITS}g}") == shown
        edge = None if limit is None else self.number(limit)
        keeps_side = edge is None or (rounded - edge) * (shown - edge) > 0
        return f"{rounded if keeps_side and not exact else shown:.7g}"


@lru_cache(maxsize=4096)
def display(name: str, unit: str = "") -> Display:
    """With no `unit`, the standard one. A name that holds another unit gives way to its label."""
    for signal_unit, patterns in _SIGNAL_UNITS.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns):
            return Display(name, signal_unit)
    quantity = measured_as(name)
    if not unit or quantity not in QUANTITIES:
        return Display(name, unit_label(unit) if unit else unit_of(name))
    found = read_name(quantity, unit, insists=True)
    if found.convert == SAME:
        return Display(name, unit_of(name))
    basis = f" as {found.basis.upper().replace('CACO3', 'CaCO3')}" if found.basis else ""
    standard_basis = "".join(unit_of(name).partition(" ")[1:])
    holds_unit = name == quantity and "_" in name and not standard_basis
    shown = label_of(name) if holds_unit else name.removesuffix("_m3s")
    return Display(shown, unit_label(found.unit) + (basis or standard_basis), found.convert)
