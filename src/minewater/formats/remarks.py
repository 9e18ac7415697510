"""A remark among or under the rows may state a unit or a fraction, but not of which results."""

from minewater.core.errors import UserError, quote
from minewater.core.series.fractions import group_fraction
from minewater.core.series.registry import QUANTITIES, quantity_of
from minewater.core.series.spellings import Meaning
from minewater.core.words import say
from minewater.formats.title import doubtful_unit
from minewater.site.hints import setting

MOST_REMARKS = 200


class Remarks:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: dict[str, int] = {}
        self._unitless: dict[str, str] = {}  # quantity → the table's name for it
        self._unfractioned: dict[str, str] = {}

    def hear(self, line: int, text: str) -> None:
        if len(self._lines) < MOST_REMARKS:
            self._lines.setdefault(text, line)

    def see(self, name: str, found: Meaning) -> None:
        if found.name in QUANTITIES and not found.unit:
            self._unitless[found.name] = name
        if quantity_of(found.name).substance == found.name != "":
            self._unfractioned[found.name] = name

    def check(self, fractions: bool = True) -> None:
        """Ask if a remark says what was left unsaid of a quantity."""
        for text, line in self._lines.items():
            where = f"{self._name}, line {line}: {quote(text)}"
            for quantity, name in self._unitless.items():
                if unit := doubtful_unit([(line, [text])], quantity):
                    raise UserError(
                        f"{where} mentions {quote(unit)}, and {quote(name)} has no unit: "
                        + say("state-unit", setting=setting("units"))
                    )
            if fractions and self._unfractioned and (fraction := group_fraction(text)):
                quantity, name = next(iter(self._unfractioned.items()))
                raise UserError(
                    f"{where} mentions a fraction, and {quote(name)} has none: state it, as in "
                    f"{quote(f'{name}={quantity}_{fraction}')}, with {setting('columns')}"
                )
