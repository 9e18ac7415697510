"""What a quality flag, a qualifier or a status says of the result beside it."""

import re
from collections.abc import Collection, Container
from functools import lru_cache
from typing import Literal, TypeAlias

from minewater.core.errors import quote
from minewater.core.series.fractions import if_filtered, mentioned_fraction
from minewater.core.series.registry import quantity_of
from minewater.core.series.spellings import Meaning
from minewater.core.series.units import is_concentration
from minewater.formats.cells import NOT_DETECTED

Verdict: TypeAlias = Literal["", "bad", "amended", "unreportable", "<", ">", "U"]

_BAD = re.compile(
    r"bad.*|invalid|rejected|superseded|无效|comms?[ _]?(?:fail(?:ed|ure)?|fault|error|loss|lost)"
    r"|i/o timeout|not[ _]connect(?:ed)?|scan off|no data"
)
_FAULTY = re.compile(r"(?:sensor[ _]?)?(?:fail(?:ed|ure)?|fault|error)|stale|故障")
_AMENDED = re.compile(r"(?:amended|revised|corrected|re-?issued?)\b.*|更正")
_BELOW = re.compile(r"(?:[ap]\W+)?[<≤\uff1c]=?")
_ABOVE = re.compile(r"(?:[ap]\W+)?[>≥\uff1e]=?|.*above .*(?:limit|range)|over[- ]?range")
# A word for an alarm is among these, since its value is the one that matters most.
_GOOD = re.compile(
    r"(?:good|okay|normal|valid|pass|true|yes|online|active|running|final|accept|approv|authori"
    r"|verif|checked|review|releas|complet|provisional|preliminary|historical|raw|measured|actual"
    r"|estimated|unverified|unchecked|none|spike|hi|lo(?:w|lo)|alarm|alert|warn|critical|exceed).*"
    r"|正常|良好|合格|有效|超标|报警"
)
_NO = ("n", "no", "false", "0")


@lru_cache(maxsize=1024)
def _verdict(role: str, flag: str, strict: bool) -> Verdict:
    if role in ("detected", "reportable"):
        return "" if flag not in _NO else "<" if role == "detected" else "unreportable"
    # A status of "fault" may be the pump's, and the level beside it then matters most.
    if _BAD.fullmatch(flag) or (role == "quality" and _FAULTY.fullmatch(flag)):
        return "bad"
    if _AMENDED.fullmatch(flag):
        return "amended"
    if flag in ("u", "uj") and role in ("qualifier", "quality"):
        return "<" if role == "qualifier" else "U"  # a lab's undetected, or a logger's unchecked
    if _BELOW.fullmatch(flag) or NOT_DETECTED.fullmatch(flag):
        return "<"
    if _ABOVE.fullmatch(flag):
        return ">"
    word = role != "qualifier" and re.search(r"[a-z]{3}|[\u4e00-\u9fff]", flag)
    return "bad" if strict and word and not _GOOD.fullmatch(flag) else ""


def verdict(role: str, flag: str, bad_flags: Collection[str], strict: bool = False) -> Verdict:
    """With `strict`, as for a historian, a word that is not known to be good is bad."""
    flag = flag.casefold()
    return "bad" if flag in map(str.casefold, bad_flags) else _verdict(role, flag, strict)


def flagged_bad(name: str, flag: str) -> str:
    return f"{name} is flagged {quote(flag)}, so its value is not used"


def bound_of(said: Container[str], found: Meaning) -> str:
    """U is undetected only of what a lab weighs."""
    weighed = is_concentration(found.unit) or quantity_of(found.name).unit.startswith("mg/L")
    if "U" in said and weighed and found.name != "DO":
        return "<"
    return "<" if "<" in said else ">" if ">" in said else ""


def fraction_in(labels: dict[str, str]) -> str:
    """What a row's own cells say, the most exact first."""
    if "group" not in labels and "filtered" not in labels:
        return labels.get("fraction", "")
    return (
        labels.get("fraction")
        or if_filtered(labels.get("filtered", ""))
        or mentioned_fraction(labels.get("group", ""))
    )
