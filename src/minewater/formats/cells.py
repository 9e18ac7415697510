"""One result, as a lab or logger writes it."""

import re
import unicodedata

from minewater.core.quantities import Value
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import Meaning
from minewater.core.series.units import conversion, standard_unit
from minewater.formats.numbers import DIGITS, NUMBER, Numbers

NOT_DETECTED = re.compile(
    r"n\.? ?d\.?|b\.?d\.?l\.?|< ?(?:[mr]?dl|lo[rdq]|rl|eql|pql)|no[nt][- ]?detect(?:ed)?|未检出"
    r"|.*below .*(?:limit|detection|range)|under[- ]?range"
)
CARBONATE_FROM_PH = 8.3
FALLS = ("precip_mm", "rain_mm", "snow_cm")

_TRACE = ("t", "tr", "trace", "微量")
_RESULT = re.compile(rf"(?:nd ?(?=<))?([<>]?)=? ?({DIGITS}) ?(.*)")
# Three decimals are left out, since they could be thousands.
_PLAIN = re.compile(r"-?\d+(?:\.(?:\d\d?|\d{4,}))?")
_SIGNS = str.maketrans("≤≥\u2212", "<>-")


def is_result(cell: str) -> bool:
    """Whether it is a number, a bound or an estimate, as against a word."""
    return bool(NUMBER.fullmatch(cell.translate(_SIGNS).rstrip("JUju ")))


def read_cell(
    cell: str, meaning: Meaning, numbers: Numbers, column: int = 0, bound: str = ""
) -> Value | None:
    """The value in its standard unit, or None if there is none.

    What is no value comes back as it was written, for the gate to reject with its reason.
    """
    if _PLAIN.fullmatch(cell) and numbers.stated != ",":
        number = float(cell)
    else:
        text = unicodedata.normalize("NFKC", cell).casefold().translate(_SIGNS).strip()
        if text in numbers.no_data.words:
            return None
        if not (match := _RESULT.fullmatch(text)):
            if text in _TRACE and meaning.name in (*FALLS, "snow_on_ground_cm"):
                return 0.0
            return None if NOT_DETECTED.fullmatch(text) else _refused(cell)
        bound, digits, after = match[1] or bound, match[2], match[3]
        known = meaning.name in QUANTITIES
        if after == "u" or (after == "l" and known and standard_unit(meaning.name) == "mg/L"):
            bound = "<"  # 0.5 U in America, and 0.5L in China
        elif known and after and (own := conversion(meaning.name, after, meaning.basis)):
            meaning = meaning._replace(convert=own)
        elif after not in ("", "j"):  # J is an estimate
            return _refused(cell)
        try:
            number = numbers.read(digits, column)
        except ValueError:
            return _refused(cell)
    if number in numbers.no_data.numbers:
        return None
    return f"{bound}{meaning.convert(number):.15g}" if bound else meaning.convert(number)


def _refused(cell: str) -> str:
    """The gate's `float` takes forms such as 1_000, which would then go in unconverted."""
    try:
        float(cell.lstrip("<> "))
    except ValueError:
        return cell
    return f"{cell} (as written)"


def add_bicarbonate(values: dict[str, Value]) -> None:
    """Below pH 8.3 alkalinity is all bicarbonate, so it stands in where none is reported."""
    alkalinity, ph, carbonate = values.get("alkalinity"), values.get("pH"), values.get("CO3")
    basic = isinstance(ph, float) and ph > CARBONATE_FROM_PH
    if alkalinity is None or basic or (isinstance(carbonate, float) and carbonate > 0):
        return
    as_caco3 = conversion("HCO3", "mg/L", "caco3")
    assert as_caco3
    if (value := read_cell(str(alkalinity), Meaning("HCO3", as_caco3), Numbers("."))) is not None:
        values.setdefault("HCO3", value)
