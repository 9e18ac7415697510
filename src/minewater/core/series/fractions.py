"""Whether a result is of the whole sample or of what passed a filter, as labs say it."""

import re
from functools import lru_cache

from minewater.core.series.kinds import Fraction

_TOTAL = (
    r"(?<![a-z])(?:totals?|tot|recoverable|whole|(?:un|not|non)[-_ ]?filt(?:ered)?)(?![a-z])"
    r"|总量?|全量|[未不]过滤"
)
_DISSOLVED = (
    r"(?<![a-z])(?:dissolved|diss?|filt(?:ered)?|filterable|soluble)(?![a-z])"
    r"|溶解[态性]?|可溶[态性]?|过滤后?"
)
_EITHER = re.compile(f"({_TOTAL})|{_DISSOLVED}")
_IDLE = re.compile(
    r"field|lab(?:oratory)?|rec(?:ov\w*)?|metals?|fraction|sample|water|\band\b|\bor\b"
    r"|金属|0?\.45 ?[uμ]m|[\W_]"
)
_CODES: dict[str, Fraction] = {
    **dict.fromkeys(("t", "tr", "trc", "u", "uf", "nf"), "total"),
    **dict.fromkeys(("d", "f", "ff", "lf"), "dissolved"),
    **dict.fromkeys(("", "n", "na", "none", "null", "nan", "nr", "notapplicable"), ""),
}
_OF_A_GROUP = re.compile(r"metal|element|cation|fraction|金属|元素")
_OTHER_THINGS = re.compile(
    r"(?:total )?dissolved (?:solids|oxygen)|溶解性总固体|溶解氧|un-?dissolved|non-?filterable"
)


@lru_cache(maxsize=1024)
def stated_fraction(cell: str) -> Fraction | None:
    """Of a cell that is to hold a fraction. Empty if none applies, and None if it is unknown."""
    text = cell[:200].casefold().replace("total dissolved", "dissolved")
    rest = _IDLE.sub("", _EITHER.sub(" ", text))
    if _EITHER.search(text):
        return None if rest else mentioned_fraction(text) or None
    return "" if rest.isdecimal() else _CODES.get(rest)  # a number is a share of something


@lru_cache(maxsize=1024)
def mentioned_fraction(heading: str) -> Fraction:
    """As in "Dissolved Metals by ICP-MS". Empty if it has neither, or both."""
    text = _OTHER_THINGS.sub(" ", heading[:200].casefold())
    totals = {bool(word[1]) for word in _EITHER.finditer(text)}
    return "" if len(totals) != 1 else "total" if True in totals else "dissolved"


def group_fraction(text: str) -> Fraction:
    """Of text that may be about anything, where "Total" alone may be a sum."""
    about_group = _OF_A_GROUP.search(text.casefold()) or stated_fraction(text) == "dissolved"
    return mentioned_fraction(text) if about_group else ""


def if_filtered(answer: str) -> str:
    """The fraction that a yes or a no to "filtered?" means. Any other answer stays as it is."""
    if answer.casefold() in ("y", "yes", "true", "1", "是", "field", "lab"):
        return "dissolved"
    return "total" if answer.casefold() in ("n", "no", "false", "0", "否") else answer
