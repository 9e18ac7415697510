"""What a name means as people write it: which quantity, which fraction, in which unit."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from minewater.core.errors import quote
from minewater.core.series import units
from minewater.core.series.bases import split_basis
from minewater.core.series.fractions import stated_fraction
from minewater.core.series.registry import QUANTITIES, TRACE, quantity_of
from minewater.core.series.substances import MAJOR_IONS
from minewater.core.series.units import SAME, Conversion, conversion, unit_key
from minewater.core.words import say

# Where a sample has one quantity twice, the higher rank is kept. A substance keeps both fractions.
DISSOLVED, TOTAL = 4, -4
RANKS = {
    **dict.fromkeys(("dissolved", "diss", "dis", "filtered", "soluble"), DISSOLVED),
    **dict.fromkeys(("溶解态", "溶解性", "可溶性", "溶解"), DISSOLVED),
    **dict.fromkeys(("total", "tot", "unfiltered", "总", "总量"), TOTAL),
    "field": 1,
    **dict.fromkeys(("lab", "laboratory", "calc", "calculated"), -1),
}
_IDLE_WORDS = "value amount sum daily avg smp ion recoverable turbidimetric mean"
_SAID = re.compile(rf"(?<![^\W_])(?:{'|'.join([*RANKS, *_IDLE_WORDS.split()])})(?![^\W_])")
_INITIAL = re.compile(r"^(t|d|tr)[-_ ](?=\w)|(?<=\w)(?:[-_ ](t|d|tr)|\s?\((t|d|tr)\))(?![^\W_/])")
_ASIDE = re.compile(
    r"(?:@|\bat\b) ?(?:25|180) ?(?:°|deg)? ?c?\b|\(25 ?°?c\)|\bby [^(]*| / [^(]{4,}"
    r"|,? ?\(?\b(?:lgr|sen) s/n:[^)]*\)?|\bv-?(?:smow|cdt|pdb)\b|\(\d{5,}\)$|\(concentration\)"
)
_CHARGE = re.compile(r"(?<![a-z])(ca|mg|so4|co3|mn|zn|cu|pb|cd|ni|sr|ba) ?\^?(?:2[+-]|[+-]2)")
_WORD = re.compile(r"[^\W_]+")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_NO_UNIT = ("", "none", "na", "unitless")
# In other letters these are likelier something else: CO is a gas, and SN a serial number.
CASED = frozenset(
    {"B", "F", "N", "P", "U", "V", "W", "Au", "Be", "Bi", "Co", "Li", "Si", "Sn", "Te", "Th", "Ti"}
)
TEMPERATURES = ("temp", "temperature", "温度")  # of the air or of the water: only the user knows
_WEIGHED_AS = {
    "硝酸根": "no3",
    "硝酸根离子": "no3",
    "亚硝酸根": "no2",
    "铵根": "nh4",
    "铵离子": "nh4",
}
_UNCOMPENSATED = ("cond", "conductivity", "conductance")  # beside EC at 25 °C, that one counts


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def index(words: dict[str, str]) -> dict[str, str]:
    """Each word's key, and the name that it was listed under."""
    return {name_key(w): ours for ours, own in words.items() for w in own.split(",") if w.strip()}


_NEEDING_UNIT = index({name: q.words_needing_unit for name, q in QUANTITIES.items()})
_NEEDING_BASIS = index({name: q.words_needing_basis for name, q in QUANTITIES.items()})
_NAMES = (
    index({name: f"{q.chinese},{q.words}" for name, q in QUANTITIES.items()})
    | _NEEDING_UNIT
    | _NEEDING_BASIS
    | index({name: name for name in QUANTITIES})
    | {"tn": "N_total", "tp": "P_total"}
)
_STANDARD = {name.casefold(): name for name in QUANTITIES if name.partition("_")[0] not in CASED}


class Meaning(NamedTuple):
    name: str  # empty if the values are left out
    convert: Conversion = SAME
    rank: int = 0
    unit: str = ""  # as it was stated
    basis: str = ""
    remark: str = ""  # why it is left out, or is not taken for the quantity that it resembles
    resembles: str = ""

    def in_fraction(self, said: str) -> "Meaning":
        """With what was said of it apart from its name. Its own name comes first."""
        quantity, fraction = quantity_of(self.name), stated_fraction(said)
        if fraction is None and quantity.unit.startswith("mg/L") and self.name != "TSS":
            why = say("odd-fraction", given=quote(said))
            return Meaning("", remark=why, resembles=self.name)
        if not quantity.substance:
            return self._replace(rank=self.rank or _rank(self.name, fraction or said.casefold()))
        if not fraction or quantity.fraction:
            return self
        return self._replace(name=f"{self.name}_{fraction}")


def _rank(quantity: str, word: str) -> int:
    """Water chemistry needs a major ion dissolved. Of any other, the total may be the breach."""
    rank = RANKS.get(word, 0)
    return 2 * TOTAL if rank == DISSOLVED and quantity not in MAJOR_IONS else rank


def spelling(name: str) -> str:
    """A standard name in its own letter case; any other name as it is."""
    name = name.strip()
    return "Na+K" if name.casefold() == "k+na" else _STANDARD.get(name.casefold(), name)


def is_quantity(header: str) -> bool:
    """Whether the name begins with one that is known."""
    return len(header) < 200 and bool(_split(header, split_basis(_plain(header))[0])[0])


def resembled(header: str) -> str:
    """The quantity that the name begins with, if any."""
    return _split(header, split_basis(_plain(header))[0])[0]


def is_uncompensated(header: str) -> bool:
    """Whether it is a conductivity that is not said to be at 25 °C."""
    return _split(header, _plain(header))[1] in _UNCOMPENSATED and not is_specific(header)


def is_specific(header: str) -> bool:
    return bool(re.search(r"(?i)^sp|(?<!\d)25(?!\d)", header)) and resembled(header) == "EC"


def lacks_unit(found: Meaning) -> bool:
    return found.remark.startswith(say("unit-unsaid", name=found.resembles))


def read_name(header: str, unit: str = "", ours: str = "", insists: bool = False) -> Meaning:
    """`unit` is one stated apart from the name, and with `insists` it overrules the name's own.

    `ours` is the standard quantity that the user says it is. A name that is none stays as it is.
    """
    text, basis = split_basis(_plain(header))
    known, key, rest = _split(header, text)
    apart, apart_basis = split_basis(" " + _plain(unit))
    apart = "" if unit_key(apart) in _NO_UNIT else apart.strip()
    if not (quantity := ours or known):
        vague = say("which-temperature") if key in TEMPERATURES else ""
        return _outside_registry(header, unit if apart else "")._replace(remark=vague)

    words = _SAID.findall(rest)
    rank = sum(_rank(quantity, word) for word in words) - (key in _UNCOMPENSATED)
    rest = _unit_in(text, quantity) if ours else _SAID.sub(" ", rest)
    rest, synonym = _without_synonym(rest, quantity)
    if key in _NEEDING_BASIS and synonym and synonym not in _NEEDING_BASIS:
        key = synonym  # "Nitrate (NO3-N)" says what is weighed
    if re.search(r"\(\d+\)$", header) and unit:
        rest = re.sub(r"\(\d+\)$", "", rest)  # a logger's array index
    inside = rest.strip(" _,:/-()[]") if unit_key(rest) else ""
    if quantity == "DO" and not ours and conversion("DO_percent", apart or inside):
        quantity = "DO_percent"
    if inside and not conversion(quantity, rest) and _BRACKETS.sub("", rest).strip():
        return _outside_registry(
            header, unit if apart else ""
        )  # another thing, such as ph_cor or Ca/Mg

    stated = unit.strip()
    unit, basis = apart or inside, apart_basis or basis or _WEIGHED_AS.get(key, "")
    if key == "alkalinitytotal45":
        basis = basis or "caco3"  # as BC EMS defines it
    convert = conversion(quantity, unit or QUANTITIES[quantity].unit.partition(" ")[0], basis)
    if not convert:
        given = quote(f"{unit} as {basis}".strip() if basis else unit)
        problem = say("wrong-unit", name=quantity, given=given)
    elif inside and apart and not insists and conversion(quantity, inside, basis) != convert:
        problem = say("two-units", one=quote(inside), other=quote(apart))
    else:
        problem = _left_unsaid(quantity, key if quantity == known else "", unit, basis)
    if convert and not problem:
        found = Meaning(quantity, convert, rank, unit, basis)
        return found if ours else _with_fraction(found, words)
    if quantity in CASED and not ours and not convert:  # V in volts is no vanadium
        return Meaning(f"{header} ({stated})" if apart and not inside else header)
    # Under a name that is the quantity's own, a value in another unit would pass for it.
    own = ours or (key == name_key(quantity) != "alkalinity")
    bare = spelling(header) == quantity
    # Nor may it pass for it when it is read again, without the unit that stood apart from it.
    kept = f"{header} ({stated})" if apart and read_name(header).name == quantity else header
    return Meaning("" if own or bare else kept, remark=problem, resembles=quantity)


def _left_unsaid(quantity: str, key: str, unit: str, basis: str) -> str:
    """`key` is that of the name that it goes by, or empty if only the user has named it."""
    kind = QUANTITIES[quantity]
    own_name = key == name_key(quantity)
    vague = (
        key in _NEEDING_UNIT if key else kind.unit not in ("mg/L", "pH", "NTU") or quantity in TRACE
    )
    if vague and not unit and not own_name:
        return say("unit-unsaid", name=quantity)
    if basis or units.is_per_amount(unit):
        return ""
    if key in _NEEDING_BASIS:
        return say("basis-unsaid", bases=" or as ".join(map(str.upper, kind.bases)))
    if key.count("alk") + key.count("碱度") > (quantity == "pH") and (unit or not own_name):
        return say("basis-unsaid", bases="CaCO3")
    return ""


def _with_fraction(found: Meaning, words: list[str]) -> Meaning:
    if not quantity_of(found.name).substance:
        return found
    ranks = {RANKS.get(word, TOTAL * (word == "recoverable")) for word in words}
    fraction = "dissolved" if DISSOLVED in ranks else "total" if TOTAL in ranks else ""
    return found._replace(rank=sum(r for r in ranks if abs(r) == 1)).in_fraction(fraction)


def _outside_registry(header: str, unit: str) -> Meaning:
    """A concentration's unit is no part of its name, so that two units make one series.

    Parts per million are left in the name, since they may be a gas's.
    """
    inner = re.fullmatch(r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]", header)
    if inner and not unit and units.is_concentration(inner[2]) and "pp" not in inner[2].casefold():
        return Meaning(inner[1], unit=inner[2].strip())
    return Meaning(header, unit=unit)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:200]).casefold().replace("\u2212", "-")
    text = re.sub(r"\b(?:not|non|un)[-_ ]?filtered", "unfiltered", units.with_lost_signs(text))
    return _CHARGE.sub(r"\1 ", _ASIDE.sub(" ", text))


def _split(header: str, text: str) -> tuple[str, str, str]:
    """The quantity that the text begins with, the name that it goes by, and the rest."""
    if initial := _INITIAL.search(text):  # T-Se and Se (D), which only a substance can be
        word = "dissolved" if "d" in initial.groups() else "total"
        found = _first_name(header, _INITIAL.sub(f" {word} ", text, 1))
        if quantity_of(found[0]).substance:
            return found
    return _first_name(header, text)


def _first_name(header: str, text: str) -> tuple[str, str, str]:
    words = list(_WORD.finditer(text))[:12]
    for first, opening in enumerate(words):
        for word in reversed(words[first:]):
            name, after = text[opening.start() : word.end()], text[word.end() :]
            quantity = _NAMES.get(key := name_key(name), "")
            # A slash is a ratio's or a unit's: neither Na/K nor "Rain (mm/h)" is a name.
            whole = "/" not in name and not _cuts_unit(name, after)
            if (key in TEMPERATURES or _is_so_written(quantity, name, header)) and whole:
                return quantity, key, f"{text[: opening.start()]} {after}".strip()
        if not _SAID.fullmatch(opening[0]):
            break
    return "", "", text


def _is_so_written(quantity: str, name: str, header: str) -> bool:
    """A symbol is one word: "p b" is not lead. Some must also be in their own letter case."""
    symbol, first = quantity.partition("_")[0], name_key(re.split(r"[\W_]", name)[0])
    if name_key(name) != name_key(quantity) or not (quantity in TRACE or symbol in CASED):
        return bool(quantity)
    if symbol in CASED:
        return (
            bool(re.search(rf"(?<![A-Za-z]){symbol}(?![A-Za-z])", header))
            and first == symbol.lower()
        )
    return first.startswith(symbol.casefold())


def _cuts_unit(name: str, after: str) -> bool:
    opened = len(re.findall(r"[(\[]", name)) > len(re.findall(r"[)\]]", name))
    return (opened and not after.startswith(")")) or (" " in name and after.startswith("/"))


def _without_synonym(rest: str, quantity: str) -> tuple[str, str]:
    """For "Calcium (Ca) mg/L", "钙 Ca" and "Nitrate-N (NO3-N)". Also gives the synonym's key."""
    words = list(_WORD.finditer(rest))[:3]
    for word in reversed(words):
        other = _NAMES.get(name_key(rest[: word.end()]), "")
        same = other and (quantity_of(other).substance or other) == (
            quantity_of(quantity).substance or quantity
        )
        if same and "/" not in rest[: word.end()] and not conversion(quantity, rest):
            return rest[word.end() :].lstrip(" +-)]"), name_key(rest[: word.end()])
    return rest.lstrip(")"), ""


def _unit_in(text: str, quantity: str) -> str:
    """The unit in a name that the user has explained, such as "Pump 2 (L/s)" or "P2_gpm"."""
    text = _SAID.sub(" ", text)
    words = list(re.finditer(rf"(?:(?:{units.UNKNOWN_SIGN}) ?)?{_WORD.pattern}", text))
    endings = (text[word.start() :] for word in words[1:])
    found = next((ending for ending in endings if conversion(quantity, ending)), "")
    bracketed = [f"({inner})" for inner in _BRACKETS.findall(text) if not inner.isdecimal()]
    return found or "".join(bracketed[-1:])
