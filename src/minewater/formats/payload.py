"""One live payload's names, units and missing values, treated as a table's are."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from minewater.core.errors import quote
from minewater.core.quantities import Value
from minewater.core.series.registry import QUANTITIES, quantity_of
from minewater.core.series.spellings import Meaning, read_name, spelling
from minewater.core.series.units import SAME, between
from minewater.formats.cells import add_bicarbonate, read_cell
from minewater.formats.names import hinted, meaning
from minewater.formats.numbers import Numbers, Undecided
from minewater.site.hints import Hints, setting


class Translation(NamedTuple):
    values: dict[str, object]  # under our names, and in its standard unit if a quantity has one
    units: dict[str, str]  # only of quantities outside the registry, which are not converted
    refused: dict[str, Meaning]  # by their names. Each one's remark says why


class Translator:
    """Turns {"Flow (L/s)": 20} into {"flow_m3s": 0.02}.

    A missing value is dropped. One that cannot be read stays text, so the gate rejects it and
    keeps the others.
    """

    def __init__(self, hints: Hints, many_senders: bool = False) -> None:
        """With `many_senders`, a hint must not overrule the unit that one of them states."""
        self.meaning = lru_cache(4096)(self._meaning)
        self._hints = hints
        self._without_units = replace(hints, units={}) if many_senders and hints.units else None
        self._numbers = Numbers(hints.decimal, no_data=hints.no_data)
        self.is_missing = self._numbers.no_data.in_payload

    def for_gate(
        self, raw: dict[str, object], units: Mapping[str, str] = {}
    ) -> tuple[dict[str, object], dict[str, str]]:
        """A record's values and units. A refused name's value says why it is."""
        found = self.translate((n, v, self.meaning(n, units.get(n, ""))) for n, v in raw.items())
        return {name: why.remark for name, why in found.refused.items()} | found.values, found.units

    def translate(self, cells: Iterable[tuple[str, object, Meaning]]) -> Translation:
        """Each cell is a name as it was given, its value, and the name's meaning."""
        values: dict[str, Value] = {}
        ranks: dict[str, tuple[int, bool]] = {}
        units: dict[str, str] = {}
        others: dict[str, object] = {}
        refused: dict[str, Meaning] = {}
        doubtful_alkalinity = False
        for given, cell, found in cells:
            name = found.name
            doubtful_alkalinity |= name == "alkalinity" and bool(found.remark)
            if self.is_missing(cell) or not (name or found.remark):
                continue
            if not name:
                refused[given] = found
            elif not isinstance(cell, (float, int, str)) or type(cell) is bool:
                others[name] = cell
            elif (value := self._value(cell, found)) is not None:
                rank = (
                    found.rank,
                    given == name or spelling(given) == name,
                )  # of equals, its own name wins
                unit = "" if name in QUANTITIES else found.unit
                if ranks.get(name) == rank and (values[name], units[name]) != (value, unit):
                    value = "given twice, with different values"
                if rank >= ranks.get(name, rank):
                    values[name], ranks[name], units[name] = value, rank, unit
        if "alkalinity" in values and not doubtful_alkalinity:
            add_bicarbonate(values)
        return Translation({**others, **values}, {n: u for n, u in units.items() if u}, refused)

    def bounded(self, cell: object, bound: str) -> object:
        """With a < or > that came apart from it."""
        if not bound or self.is_missing(cell):
            return cell
        if isinstance(cell, int | float):
            return bound + str(cell).replace(".", self._hints.decimal or ".")
        return bound + cell.lstrip("<>") if isinstance(cell, str) else cell

    def _meaning(self, name: str, unit: str = "", fraction: str = "") -> Meaning:
        """`unit` and `fraction` are those that are stated apart from the name."""
        found = meaning(name, unit, self._hints)
        # A hint for the whole of "Flow (L/s)" is there to correct that name.
        if self._without_units and (unit or not hinted(self._hints.units, name)):
            own = meaning(name, unit, self._without_units)
            if own.unit and own.name == found.name and _differ(own, found):
                why = f"it came in {quote(own.unit)}, but {setting('units')} says otherwise"
                return _refusal(found, why)
        if found.resembles and found.name == f"{name} ({unit})":  # its unit is what is wrong
            return Meaning("", remark=found.remark, resembles=found.resembles)
        if found.name and found.name not in QUANTITIES:
            return self._outside_registry(name, found)
        return found.in_fraction(fraction) if fraction else found

    def _outside_registry(self, given: str, found: Meaning) -> Meaning:
        """The gate reads the name again, and must come to the same quantity and unit."""
        again = read_name(found.name)
        if again.name == found.name:
            renamed = found.name != given and not found.unit
            return found._replace(unit=read_name(given).unit) if renamed else found
        if found.remark or again.name in QUANTITIES or not again.name:
            why = found.remark or f"say what it is with {setting('columns')}"
            return Meaning("", remark=why, resembles=found.resembles or again.name)
        if found.unit and _differ(again, found) and not hinted(self._hints.units, given):
            both = f"{quote(again.unit)} and in {quote(found.unit)}"
            return _refusal(again, f"it is said to be both in {both}")
        return again._replace(unit=found.unit or again.unit)

    def _value(self, cell: str | float, found: Meaning) -> Value | None:
        if isinstance(cell, str):
            try:
                return read_cell(cell, found, self._numbers)
            except Undecided:
                return f"{cell}, whose comma could mark decimals or thousands"
        return found.convert(float(cell)) if abs(cell) < 1e100 else "too large"


def _differ(one: Meaning, other: Meaning) -> bool:
    """Whether two units are both understood, and are not the same."""
    if quantity_of(one.name).unit:
        return one.convert != other.convert
    return between(one.unit, other.unit) not in (SAME, None)


def _refusal(found: Meaning, why: str) -> Meaning:
    return Meaning("", remark=f"{why}: correct one of the two", resembles=found.name)
