"""What the registry says of a quantity, and the kinds that many quantities share."""

from collections.abc import Mapping
from math import inf
from typing import Literal, NamedTuple, TypeAlias

LARGEST = 1e15
CACO3_MG_PER_MEQ = 50.043

Fraction: TypeAlias = Literal["", "total", "dissolved"]


class Quantity(NamedTuple):
    unit: str
    # The limits of physics, not of a sensor: an inrush must get through. Others are rejected.
    possible: tuple[float, float] = (-LARGEST, LARGEST)
    # Outside these it is more often a dry probe, a slipped digit or the wrong unit.
    plausible: tuple[float, float] = (-inf, inf)
    english: str = ""  # its label, if that is not its name
    chinese: str = ""
    words: str = ""  # other names for it, with commas between. With no unit, it is in `unit`
    words_needing_unit: str = ""  # names under which it comes in several units
    words_needing_basis: str = ""  # names that leave open what is weighed, as nitrate or as N
    bases: Mapping[str, float] = {}  # what a result is multiplied by, if it is given "as" that
    mg_per_meq: float = 0.0
    mg_per_mmol: float = 0.0
    substance: str = ""  # for one with a total and a dissolved fraction: its name with neither
    fraction: Fraction = ""
    weather: bool = False
    showery: bool = False  # it rests and leaps by nature

    def named(
        self, english: str, chinese: str, words: str = "", needing_unit: str = ""
    ) -> "Quantity":
        return self._replace(
            english=english, chinese=chinese, words=words, words_needing_unit=needing_unit
        )


UNKNOWN = Quantity("")
CONCENTRATION = Quantity("mg/L", (0, 2e6))
AS_CACO3 = CONCENTRATION._replace(
    unit="mg/L as CaCO3", bases={"caco3": 1.0}, mg_per_meq=CACO3_MG_PER_MEQ
)
