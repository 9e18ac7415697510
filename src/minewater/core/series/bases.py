"""What a result is weighed as, such as the N of "Nitrate as N". All text is in lower case."""

import re

from minewater.core.series.registry import QUANTITIES

_BASES = "|".join(
    sorted({b for n, q in QUANTITIES.items() for b in (*q.bases, n.casefold()) if b.isalnum()})
)
_SYMBOLS = {
    "nitrogen": "n",
    "氮": "n",
    "phosphorus": "p",
    "磷": "p",
    "sulfur": "s",
    "sulphur": "s",
    "nitrate": "no3",
    "nitrite": "no2",
    "phosphate": "po4",
}
_IONS = "no[23x]|nh[34]|[ps]o4"
_SPELT_OUT = re.compile(rf"(\bas |以)({'|'.join(_SYMBOLS)})(?![a-z])")
_AFTER_UNIT = re.compile(rf"(?<=g/l)[ -]+(?=(?:{_IONS}|n|p)(?![a-z\d]))")
# NO3-N is the nitrogen in nitrate, and weighs under a quarter as much.
_ELEMENT_OF = re.compile(
    rf"(as[ _]|以|(?<=g) ?)(?:{_IONS}|ammoni(?:a|um))[-+_ ]{{0,3}}"
    r"(?:(n)(?:itrogen)?|(p)(?:hosphorus)?|(s))(?![a-z\d])"
)
_BASIS = re.compile(
    r"(?:(?<![a-z])as[ _]?|以)?(caco3)计?"
    rf"|(?:(?<=[^a-z])as[ _]|以)({_BASES})(?:[ +-]*计|(?![a-z\d/]))"
    r"|(?<=g)[ -]?(n|p|no3)(?= ?/ ?l)"
)


def split_basis(text: str) -> tuple[str, str]:
    """The text without its basis, and the basis if it has one."""
    text = _SPELT_OUT.sub(lambda word: word[1] + _SYMBOLS[word[2]], text)
    text = _ELEMENT_OF.sub(r"\1\2\3\4", _AFTER_UNIT.sub(" as ", text))
    found = _BASIS.search(text)
    if not found:
        return text, ""
    gap = "" if found[3] else " "
    return _BASIS.sub(gap, text), found[1] or found[2] or found[3]
