"""One live payload's names, units and missing values, treated as a table's are."""

from collections.abc import Mapping
from functools import lru_cache

from minewater.formats.cells import add_bicarbonate, read_cell
from minewater.formats.names import meaning
from minewater.formats.numbers import Numbers, Undecided
from minewater.hints import Hints
from minewater.quantities import NO_DATA_MARKS, Value
from minewater.series.spellings import Meaning, spelling


class Translator:
    """Turns {"Flow (L/s)": 20} into {"flow_m3s": 0.02}.

    A missing value is dropped. One that cannot be converted becomes text that says why, so the
    gate rejects it with that reason and keeps the others.
    """

    def __init__(self, hints: Hints) -> None:
        self._meaning = lru_cache(4096)(lambda name, unit: meaning(name, unit, hints))
        self._numbers = Numbers(hints.decimal)

    def remark(self, name: str, unit: str = "") -> str:
        """Why a name is refused, or is not taken for the quantity that it resembles."""
        return self._meaning(name, unit).remark

    def values(self, raw: dict[str, object], units: Mapping[str, str] = {}) -> dict[str, object]:
        """`units` are those that are stated apart from the names."""
        meanings = {given: self._meaning(given, units.get(given, "")) for given in raw}
        values: dict[str, Value] = {}
        ranks: dict[str, tuple[int, bool]] = {}
        others: dict[str, object] = {}
        for given, cell in raw.items():
            found = meanings[given]
            name = found.name
            if cell is None or not (name or found.remark):
                continue
            if not name:
                others[given] = found.remark
            elif isinstance(cell, bool) or not isinstance(cell, str | int | float):
                others[name] = cell
            elif (value := self._value(cell, found)) is not None:
                rank = found.rank, spelling(given) == name  # of equals, its own name wins
                if ranks.get(name) == rank and values[name] != value:
                    value = "given twice, with different values"
                if rank >= ranks.get(name, rank):
                    values[name], ranks[name] = value, rank
        if "alkalinity" in values and not any(
            found.name == "alkalinity" and found.remark for found in meanings.values()
        ):
            add_bicarbonate(values)
        return {**others, **values}

    def _value(self, cell: str | float, found: Meaning) -> Value | None:
        if isinstance(cell, str):
            try:
                return read_cell(cell, found, self._numbers)
            except Undecided:
                return f"{cell}, whose comma could mark decimals or thousands"
        if cell != cell or cell in NO_DATA_MARKS:
            return None
        return found.convert(float(cell)) if abs(cell) < 1e100 else "too large"
