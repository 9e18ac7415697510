"""Units as people write them, converted by Pint to the unit of a quantity."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from minewater.core.series.kinds import CONCENTRATION
from minewater.core.series.registry import QUANTITIES

# Converted values are rounded to this many parts, so that 1.1 mS/cm is 1100 and no more.
ROUNDING = 1e12

# The part of Pint's list that is needed. All of it takes as long to load as 300,000 rows do.
DEFINITIONS = """
nano- = 1e-9 = n-
micro- = 1e-6 = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
deci- = 1e-1 = d-
hecto- = 1e2
kilo- = 1e3
mega- = 1e6
meter = [length] = m
gram = [mass] = g
second = [time] = s
mole = [substance] = mol
siemens = [conductance] = S
volt = [potential] = V
pascal = [pressure] = Pa
kelvin = [temperature]; offset: 0 = K
degC = kelvin; offset: 273.15
degF = 5 / 9 * kelvin; offset: 233.15 + 200 / 9
minute = 60 * second = min
hour = 60 * minute
day = 24 * hour
inch = 0.0254 * meter
foot = 12 * inch = ft
liter = meter ** 3 / 1000
gallon = 231 * inch ** 3
imperial_gallon = 4.54609 * liter
bar = 1e5 * pascal
psi = 6894.757293168 * pascal
meter_H2O = 9806.65 * pascal
"""


def _spelt(**units: str) -> dict[str, str]:
    return {word: unit for unit, words in units.items() for word in words.split()}


def _per(tops: dict[str, str], bottoms: dict[str, str]) -> dict[str, str]:
    return {a + b: f"{top}/{bottom}" for a, top in tops.items() for b, bottom in bottoms.items()}


# Letter case cannot be trusted, so each kind of quantity has its own spellings: in a
# conductivity, MS can only be millisiemens. Nothing from a file reaches Pint's own parser.
_LITRE = _spelt(liter="l litre liter dm3 升")
_VOLUME = _LITRE | {"m3": "m**3", "立方米": "m**3"}
_MASS = _per(_spelt(g="g", mg="mg 毫克", ug="ug mcg 微克", ng="ng"), _VOLUME)
_MASS |= {"ppm": "mg/liter", "ppb": "ug/liter"}
_MOLES = _per(_spelt(mol="mol", mmol="mmol 毫摩尔", umol="umol"), _VOLUME)
_CHARGES = _per(_spelt(mol="eq", mmol="meq mval mmolc 毫克当量", umol="ueq"), _VOLUME)
_LENGTH = _spelt(
    mm="mm millimetres millimeters 毫米", cm="cm centimetres centimeters 厘米",
    inch="in inch inches", ft="ft feet foot fth2o",
    m="m metre metres meter meters masl mahd mrl mh2o 米",
)  # fmt: skip
_FLOW = _per(
    _VOLUME | {"ft3": "ft**3", "cuft": "ft**3", "gal": "gallon", "usgal": "gallon", "kl": "m**3"},
    _spelt(s="s sec second 秒", min="min minute 分", hour="h hr hour 小时", day="d day 天"),
) | {
    **dict.fromkeys(("cms", "cumec", "cumecs"), "m**3/s"),
    **dict.fromkeys(("gpm", "usgpm"), "gallon/min"),
    "cfs": "ft**3/s",
    "lps": "liter/s",
    "lpm": "liter/min",
    "igpm": "imperial_gallon/min",
    **dict.fromkeys(("mld", "mlday"), "megaliter/day"),  # no gauge reads millilitres a day
}
_CONDUCTANCE = _per(
    _spelt(S="s", dS="ds", mS="ms mmho mmhos", uS="us umho umhos"), _spelt(cm="cm", m="m")
) | {"us": "uS/cm"}  # as In-Situ's loggers write it
_PRESSURE = _spelt(
    Pa="pa", hectopascal="hpa mbar", kilopascal="kpa 千帕", megapascal="mpa 兆帕", bar="bar barg",
    psi="psi psig", meter_H2O="mh2o",
)  # fmt: skip
_TEMPERATURE = _spelt(
    degC="c degc degreec degreesc celsius oc", degF="f degf degreef degreesf fahrenheit", K="k"
)
# The unit of a quantity → its name in Pint, and every spelling of its kind.
_KINDS = {
    "mg/L": ("mg/liter", _MASS),
    "µS/cm": ("uS/cm", _CONDUCTANCE),
    "°C": ("degC", _TEMPERATURE),
    "m³/s": ("m**3/s", _FLOW),
    "kPa": ("kilopascal", _PRESSURE),
    "mV": ("mV", _spelt(mV="mv millivolts 毫伏", V="v volts")),
    "%": (
        "",
        dict.fromkeys(
            ("%", "%sat", "%saturation", "percent", "pct", "%airsat", "%saturation%sat"), ""
        ),
    ),
    "‰": ("", dict.fromkeys(("‰", "permil", "permille", "mil", "mille"), "")),
    "NTU": ("", dict.fromkeys(("ntu", "fnu", "ntru"), "")),
    "pH": ("", _spelt(**{"": "ph phunit phunits su stdunits standardunits units 无量纲"})),
    **{unit: (unit, _LENGTH) for unit in ("m", "cm", "mm")},
}

_PRINTED = (
    "mg/L µg/L ng/L g/L meq/L mmol/L µmol/L µS/cm mS/cm mS/m dS/m °C °F m³/s m³/min m³/h m³/d L/s "
    "L/min L/h ML/d kPa MPa mV"
)

# Where a prefix or a power would stand, a sign that is no punctuation may be what is left of one.
_STRANGE = (
    r"[^\w\s/\\()\[\]{}.,;:^*+=|'\"°%‰·"
    r"\u2022\u2219\u22c5\u00d7\u02da\u2010-\u2015\u2212\u2044\u2215、【】-]"
)
UNKNOWN_SIGN = rf"{_STRANGE}(?=[^\W\d_]|/| [gs]/)|(?<![\w*)])\*(?=[gs]/)"


class Conversion(NamedTuple):
    scale: float = 1.0
    offset: float = 0.0

    def __call__(self, number: float) -> float:
        if self == SAME or not abs(number) < 1e100:
            return number
        return float(self.apply(number, round))

    def apply(self, numbers: Any, nearest: Callable[[Any], Any]) -> Any:
        """To a number or an array, with the function that rounds it."""
        return nearest((numbers * self.scale + self.offset) * ROUNDING) / ROUNDING


SAME = Conversion()


def standard_unit(quantity: str) -> str:
    """Without what it is weighed as."""
    return QUANTITIES.get(quantity, CONCENTRATION).unit.partition(" ")[0]


@lru_cache(maxsize=4096)
def unit_key(unit: str) -> str:
    """One spelling for m³/h, M3_H, m3 h-1 and m^3 per h."""
    text = with_lost_signs(unicodedata.normalize("NFKC", unit).casefold()).replace("μ", "u")
    return re.sub(rf"({UNKNOWN_SIGN})|[-\u2212]1\b|\bper\b|_per_|[^\w%‰\ufffd]|_", r"\1", text)


def with_lost_signs(text: str) -> str:
    """A report that was saved again may have lost its µ and °, and no other sign fits there."""
    text = re.sub(r"[?\ufffd]{1,2}(?=(?:[sg]|mol|mhos?|eq) ?/)", "μ", text)
    return re.sub(r"[?\ufffd]{1,2}(?=[cf]\b)", "°", text)


_LABELS = {unit_key(unit): unit for unit in _PRINTED.split()} | {"degc": "°C", "degf": "°F"}


def unit_label(unit: str) -> str:
    """As it is printed: m³/h for m3/h, and µg/L for ug/l."""
    return _LABELS.get(unit_key(unit), unit.strip())


def is_per_amount(unit: str) -> bool:
    """Moles and charges need no word of what was weighed."""
    return unit_key(unit) in _CHARGES or unit_key(unit) in _MOLES


def is_concentration(unit: str) -> bool:
    return unit_key(unit) in _MASS


def is_unmistakable(unit: str) -> bool:
    """Whether it can be nothing but a unit, as "m", "ms" or "F" can."""
    return is_known(unit) and ("/" in unit[1:] or unit_key(unit) in ("ppm", "ppb", "cfs", "gpm"))


def is_known(unit: str) -> bool:
    key = unit_key(unit)
    return is_per_amount(unit) or any(key in spellings for _, spellings in _KINDS.values())


@lru_cache(maxsize=4096)
def conversion(quantity: str, unit: str, basis: str = "") -> Conversion | None:
    """From a unit, and a basis such as "caco3". None if the quantity cannot be in that unit."""
    kind, key = QUANTITIES.get(quantity, CONCENTRATION), unit_key(unit)
    if mg_each := kind.mg_per_meq * (key in _CHARGES) + kind.mg_per_mmol * (key in _MOLES):
        if quantity in ("alkalinity", "acidity") and key in _MOLES and basis:
            return None  # millimoles of acid, or of CaCO3 at twice the charge
        return Conversion(_between((_MOLES | _CHARGES)[key], "mmol/liter").scale * mg_each)
    target, spellings = _KINDS[standard_unit(quantity)]
    if quantity == "TDS":  # of a trace substance, it may as well be parts per trillion
        spellings = spellings | {"ppt": "g/liter"}
    if key not in spellings:
        return None
    found = _between(spellings[key], target)
    if basis in ("", quantity.casefold(), kind.substance.casefold()):
        return found
    return Conversion(found.scale * kind.bases[basis]) if basis in kind.bases else None


@lru_cache(maxsize=1024)
def between(unit: str, target: str) -> Conversion | None:
    """For a quantity outside the registry. None unless both units are known to be of one kind."""
    one, other = unit_key(unit), unit_key(target)
    kinds = (own for _, own in (*_KINDS.values(), ("", _MOLES)) if one in own and other in own)
    kind = next(kinds, None)
    return SAME if one == other else _between(kind[one], kind[other]) if kind else None


def _between(unit: str, target: str) -> Conversion:
    if unit == target:
        return SAME
    zero, million = (float(_registry().convert(number, unit, target)) for number in (0.0, 1e6))
    return Conversion(float(f"{(million - zero) / 1e6:.15g}"), float(f"{zero:.14g}"))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(DEFINITIONS.splitlines())
