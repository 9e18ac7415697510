"""One result, as a lab or logger writes it, and what the flags beside it say."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, TypeAlias

from minewater.formats.numbers import DIGITS, NUMBER, Numbers
from minewater.quantities import NO_DATA_MARKS, Value
from minewater.series.registry import QUANTITIES
from minewater.series.spellings import Meaning
from minewater.series.units import conversion, standard_unit

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "null", "none", "nan", "missing", "nr", "ns", "nt", "未测"}
    | {"-", "--", "---", "----", "/", "\u2013", "\u2014"}
)
NOT_DETECTED = re.compile(
    r"n\.? ?d\.?|b\.?d\.?l\.?|< ?(?:[mr]?dl|lo[rdq]|rl|eql|pql)|no[nt][- ]?detect(?:ed)?|未检出"
    r"|.*below .*(?:limit|detection)"
)
CARBONATE_FROM_PH = 8.3

_TRACE = ("t", "tr", "trace", "微量")
_FALLS = ("precip_mm", "rain_mm", "snow_cm", "snow_on_ground_cm")
_RESULT = re.compile(rf"(?:nd ?(?=<))?([<>]?)=? ?({DIGITS}) ?(.*)")
# Three decimals are left out, since they could be thousands.
_PLAIN = re.compile(r"-?\d+(?:\.(?:\d\d?|\d{4,}))?")
_SIGNS = str.maketrans("≤≥\u2212", "<>-")
_BAD = re.compile(r"bad.*|invalid|rejected|superseded|无效")
_FAULTY = re.compile(r"(?:comms?[ _]?|sensor[ _]?)?(?:fail(?:ed|ure)?|fault|error)|stale|故障")
_AMENDED = re.compile(r"(?:amended|revised|corrected|re-?issued?)\b.*|更正")

Verdict: TypeAlias = Literal["", "bad", "amended", "<", ">"]


@lru_cache(maxsize=1024)
def _verdict(role: str, flag: str) -> Verdict:
    # A status of "fault" may be the pump's, and the level beside it then matters most.
    if _BAD.fullmatch(flag) or (role == "quality" and _FAULTY.fullmatch(flag)):
        return "bad"
    if _AMENDED.fullmatch(flag):
        return "amended"
    if flag == "<" or NOT_DETECTED.fullmatch(flag) or (role == "qualifier" and flag in ("u", "uj")):
        return "<"
    return ">" if flag == ">" or re.fullmatch(r".*above .*limit", flag) else ""


def verdict(role: str, flag: str, bad_flags: Collection[str]) -> Verdict:
    flag = flag.casefold()
    return "bad" if flag in map(str.casefold, bad_flags) else _verdict(role, flag)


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
        if text in MISSING:
            return None
        if not (match := _RESULT.fullmatch(text)):
            if text in _TRACE and meaning.name in _FALLS:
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
    if number in NO_DATA_MARKS:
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
