"""Names and values of quantities and signals: which are allowed, and how a value is checked."""

import math
from functools import lru_cache
from typing import TypeAlias

from minewater.core.errors import quote
from minewater.core.series.registry import quantity_of
from minewater.core.series.spellings import spelling
from minewater.core.words import say

# A number, or a bound as the lab or sensor gave it: "<0.5", ">2000".
Value: TypeAlias = float | str

RARE = "change.rare"
UNUSUAL = "source.unusual"  # weaker evidence of an intrusion than calls for an alarm

MODELS = "source.", "flow.", "storage.", "limit."  # how the names of their signals begin

MAX_NAME_LENGTH = 100
THIN = "source.thin"  # given only with an answer whose evidence cannot separate sources
# Loggers write these for "no data". Taken as numbers they would clear an alarm.
# 9999 and 99999 may be a brine's conductivity, so a positive run of nines must be longer.
NO_DATA_MARKS = frozenset({-6999.0, -7999.0}) | {
    float(f"{sign}{'9' * digits}.{'9' * decimals}")
    for sign, fewest in (("-", 3), ("+", 6))
    for digits in range(fewest, 13)
    for decimals in range(4)
}


def is_signal(name: str) -> bool:
    """Whether the name belongs to a model's output, which no feed may write."""
    return name in ("freshet", "change", RARE, "surge") or name.startswith(MODELS)


def is_share(name: str) -> bool:
    """Whether it is a signal that lies from 0 to 1."""
    return name in ("freshet", "change", RARE, "surge", "flow.gap") or name.startswith(
        ("source.", "storage.spill_probability", "storage.overflow")
    )


def model_of(name: str) -> str:
    """Such as "source", "flow" or "change" for a signal, and "" for a measurement."""
    return "flow" if name == "freshet" else name.partition(".")[0] if is_signal(name) else ""


def is_about_intrusion(signal: str) -> bool:
    return signal in ("source.intrusion", UNUSUAL) or signal.startswith("source.intruder")


def is_about_identity(signal: str) -> bool:
    """Whether it says which source, or how much of one."""
    return signal.startswith("source.") and signal.count(".") > 1


def check_name(name: str) -> str:
    """Return a name that every sink can carry. Line protocol cannot escape a backslash."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or "\\" in name:
        raise ValueError(say("name-unusable", given=quote(name), most=MAX_NAME_LENGTH))
    return name


@lru_cache(maxsize=4096)
def quantity_name(name: str) -> str:
    """The name under which a feed's value is kept. Raises ValueError if there can be none."""
    name = check_name(spelling(name))
    if is_signal(name) or name == "time":
        raise ValueError(say("name-reserved", given=quote(name)))
    return name


def parse_value(name: str, raw: object) -> Value:
    """Check one value of a quantity. Raises ValueError with the reason."""
    bound = ""
    if type(raw) is float:
        number = raw
    elif type(raw) is int or isinstance(raw, str):
        digits = raw
        if isinstance(raw, str) and raw.lstrip()[:1] in ("<", ">"):
            bound, digits = raw.lstrip()[0], raw.lstrip()[1:]
        try:
            number = float(digits)
        except (ValueError, OverflowError):
            raise ValueError(say("not-a-number", name=name, given=quote(raw))) from None
    else:
        raise ValueError(say("not-a-number", name=name, given=quote(raw)))

    unit, (lowest, highest) = quantity_of(name)[:2]
    if number in NO_DATA_MARKS:
        raise ValueError(say("no-data-mark", name=name, value=f"{number:g}"))
    if not lowest <= number <= highest:
        if not math.isfinite(number):
            raise ValueError(say("not-finite", name=name, given=quote(raw)))
        if number < lowest == 0:
            raise ValueError(say("negative", name=name, value=f"{number:g}"))
        top = f"{highest:g} {unit}".strip()
        raise ValueError(say("outside", name=name, value=f"{number:g}", low=f"{lowest:g}", top=top))
    return f"{bound}{number:.15g}" if bound else number


def is_pegged(value: Value) -> bool:
    return isinstance(value, str) and value[0] == ">"


def as_number(value: Value) -> float:
    """What models take a value for: half a detection limit, or a pegged sensor's limit."""
    if isinstance(value, str):
        bound = float(value[1:])
        return min(bound, bound / 2) if value[0] == "<" else bound
    return value


def format_value(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.7g}"
