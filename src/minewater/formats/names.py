"""What a column's or analyte's name means: which quantity, in which unit."""

import re
import unicodedata
from typing import NamedTuple

from minewater.errors import quote
from minewater.formats import units
from minewater.formats.units import SAME, Conversion, conversion, standard_unit
from minewater.formats.vocabulary import NAMES, NAMES_NEEDING_UNIT, TEMPERATURES, name_key
from minewater.hints import IGNORE, Hints, setting
from minewater.quantities import QUANTITIES, quantity_name, spelling

# Where a sample has one quantity twice, the higher rank is kept.
RANKS = {
    **dict.fromkeys(("dissolved", "diss", "filtered", "soluble"), 4),
    **dict.fromkeys(("total", "tot", "unfiltered"), -4),
    "field": 1,
    "lab": -1,
    "laboratory": -1,
    "calc": -1,
    "calculated": -1,
}
_IDLE_WORDS = (
    "value",
    "amount",
    "sum",
    "daily",
    "avg",
    "smp",
    "ion",
    "recoverable",
    "turbidimetric",
    "mean",
)
_SAID = re.compile(rf"(?<![^\W_])(?:{'|'.join([*RANKS, *_IDLE_WORDS])})(?![^\W_])")
_ASIDE = re.compile(
    r"(?:@|\bat\b) ?(?:25|180) ?(?:°|deg)? ?c?\b|\(25 ?°?c\)|\bby [^(]*| / [^(]{4,}"
)
_CHARGE = re.compile(r"(?<![a-z])(ca|mg|so4|co3) ?\^?(?:2[+-]|[+-]2)")
_BASIS = re.compile(r"(?:(?<![a-z])as[ _]?|以)?(caco3)计?|(?<![a-z])as[ _]([a-z][a-z\d]*)")
_WORD = re.compile(r"[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_NO_UNIT = ("", "none", "na", "unitless")


class Meaning(NamedTuple):
    name: str  # empty if the values are left out
    convert: Conversion = SAME
    rank: int = 0
    unit: str = ""
    basis: str = ""
    remark: str = ""  # why it is left out, or is not taken for the quantity that it resembles
    resembles: str = ""


def hinted(table: dict[str, str], *names: str) -> str:
    """What a hint says of the first of these names that it has, in any letter case."""
    folded = {" ".join(name.casefold().split()): said for name, said in table.items()}
    return next((folded[name.casefold()] for name in names if name.casefold() in folded), "")


def meaning(header: str, unit: str, hints: Hints) -> Meaning:
    """`unit` is one stated apart from the name, as in a row or column of units."""
    header = " ".join(header.split())
    ours = spelling(hinted(hints.columns, header))
    if ours == IGNORE:
        return Meaning("")
    if ours and ours not in QUANTITIES:
        return as_written(ours)
    text, basis = _basis(_plain(header))
    known, key, rest = _split(text)
    quantity = ours or known
    if not quantity:
        vague = key in TEMPERATURES
        ask = f"say whether it is air_temp_c or water_temp_c with {setting('columns')}"
        return as_written(header, ask if vague else "")

    rank = sum(RANKS.get(word, 0) for word in _SAID.findall(rest))
    rest = _unit_in(text, quantity) if ours else _SAID.sub(" ", rest)
    rest = _without_synonym(rest, quantity)
    if re.search(r"\(\d+\)$", header) and unit:
        rest = re.sub(r"\(\d+\)$", "", rest)  # a logger's array index
    if units.unit_key(rest) and not conversion(quantity, rest) and _BRACKETS.sub("", rest).strip():
        return as_written(header)  # another thing, such as ph_cor or Ca/Mg

    given = hinted(hints.units, header, quantity)
    apart, apart_basis = _basis(_plain(given or unit))
    apart = "" if units.unit_key(apart) in _NO_UNIT else apart
    inside = rest.strip(" _,:/-()[]") if units.unit_key(rest) else ""
    unit, basis = apart or inside, apart_basis or basis
    if key == "alkalinitytotal45":
        basis = basis or "caco3"  # as BC EMS defines it
    convert = conversion(quantity, unit or standard_unit(quantity), basis)

    problem = ""
    if not convert:
        stated = quote(f"{unit} as {basis}".strip() if basis else unit)
        problem = f"{quantity} cannot be in {stated}"
    elif inside and apart and not given and conversion(quantity, inside, basis) != convert:
        problem = f"it is said to be both in {quote(inside)} and in {quote(apart)}"
    elif not unit and not ours and key in NAMES_NEEDING_UNIT and key not in NAMES:
        problem = f"it may be {quantity}, but has no unit"
    elif key.count("alk") + key.count("碱度") > (quantity == "pH") and not basis:
        problem = "" if units.is_per_charge(unit) else "it does not say whether it is as CaCO3"
    if convert and not problem:
        return Meaning(quantity, convert, rank, unit, basis)
    problem += f": state its unit with {setting('units')}"
    if ours or key == name_key(quantity) != "alkalinity":
        return Meaning("", remark=problem, resembles=quantity)
    return as_written(header, problem)._replace(resembles=quantity)


def is_quantity(header: str) -> bool:
    """Whether the name begins with one that is known."""
    return len(header) < 200 and bool(_split(_basis(_plain(header))[0])[0])


def as_written(header: str, remark: str = "") -> Meaning:
    try:
        return Meaning(quantity_name(header), remark=remark)
    except ValueError as error:
        return Meaning("", remark=str(error))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:200]).casefold().replace("\u2212", "-")
    # Reports that were saved again have lost these signs, and no other fits there.
    text = re.sub(r"\ufffd(?=[sg]/)", "μ", re.sub(r"\ufffd(?=[cf]\b)", "°", text))
    return _CHARGE.sub(r"\1 ", _ASIDE.sub(" ", text))


def _basis(text: str) -> tuple[str, str]:
    found = _BASIS.search(text)
    return (_BASIS.sub(" ", text), found[1] or found[2]) if found else (text, "")


def _split(text: str) -> tuple[str, str, str]:
    """The quantity that the text begins with, the name that it goes by, and the rest."""
    words = list(_WORD.finditer(text))[:12]
    for first, opening in enumerate(words):
        for word in reversed(words[first:]):
            name = text[opening.start() : word.end()]
            key = name_key(name)
            quantity = NAMES.get(key) or NAMES_NEEDING_UNIT.get(key, "")
            after = text[word.end() :]
            # A slash is a ratio's or a unit's: neither Na/K nor "Rain (mm/h)" is a name.
            if (
                (quantity or key in TEMPERATURES)
                and "/" not in name
                and not _cuts_unit(name, after)
            ):
                return quantity, key, f"{text[: opening.start()]} {after}".strip()
        if not _SAID.fullmatch(opening[0]):
            break
    return "", "", text


def _cuts_unit(name: str, after: str) -> bool:
    return bool(re.search(r"[(\[]", name)) or (" " in name and after.startswith("/"))


def _without_synonym(rest: str, quantity: str) -> str:
    """For "Calcium (Ca) mg/L" and "钙 Ca"."""
    word = _WORD.search(rest)
    same = word and quantity in (NAMES.get(word[0]), NAMES_NEEDING_UNIT.get(word[0]))
    if word and same and not conversion(quantity, rest):
        return rest[word.end() :].lstrip(" +-)]")
    return rest


def _unit_in(text: str, quantity: str) -> str:
    """The unit in a name that the user has explained, such as "Pump 2 (L/s)" or "P2_gpm"."""
    text = _SAID.sub(" ", text)
    endings = (text[word.start() :] for word in list(_WORD.finditer(text))[1:])
    found = next((ending for ending in endings if conversion(quantity, ending)), "")
    bracketed = [f"({inner})" for inner in _BRACKETS.findall(text) if not inner.isdecimal()]
    return found or "".join(bracketed[-1:])
