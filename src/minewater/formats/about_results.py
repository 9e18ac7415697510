"""Columns of units, fractions, bounds or faults under names that are not known.

Each is used, or gets a question: without it, the number beside it would mean something else.
"""

import re
from collections.abc import Collection, Iterable
from operator import itemgetter

from minewater.core.errors import UserError, quote
from minewater.core.series.fractions import group_fraction, if_filtered, stated_fraction
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import name_key, read_name
from minewater.core.series.units import is_known, is_unmistakable
from minewater.formats.flags import verdict
from minewater.formats.header import Header, Line, roles_of
from minewater.formats.names import hinted
from minewater.formats.no_data import MISSING
from minewater.site.hints import Hints, setting

MOST_WORDS = 200  # a column with more different ones is free text

UNIT_NAME = re.compile(
    r"(?:results?|report(?:ed|ing)?|value|eng(?:ineering)?|measure(?:ment)?|计量|测量|结果)?"
    r"(?:units?|uom|eu|单位)(?:of)?(?:measure(?:ment)?|code|name|symbol|text)?"
)
_SUFFIXES = {
    "qualifier": "qualifier|q|sign|prefix|remark|operator|符号",
    "quality": "flag|qual|quality|qc|status|标记",
    "unit": "units?|uom|单位",
    "fraction": "fraction",
    "detected": "detected",
}
_SUFFIX = re.compile(
    r"(.+?)(?:[ _.-]+|(?=[单标符]))(?:"
    + "|".join(f"(?P<{role}>{words})" for role, words in _SUFFIXES.items())
    + ")",
    re.IGNORECASE,
)
# A name that settles what the cells alone only suggest.
_NAMED = {
    "unit": UNIT_NAME,
    "fraction": re.compile(r".*(?:fraction|basis|phase|form|形态).*|td|dt|totaldiss.*"),
    "filtered": re.compile(r".*(?:filtered|过滤)(?:yn|flag)?"),
    "detected": re.compile(r"(?:is|result)?detect(?:ed|ion)?(?:yn|flag)?|(?:是否)?检出"),
    "qualifier": re.compile(
        r"(?:result|value|lab|data)?"
        r"(?:sign|prefix|modifier|operator|remark(?:code|cd)|q|qual(?:ifier)?s?|flags)|符号"
    ),
    "quality": re.compile(r"(?:data|result|value|qa)?(?:flags?|validity)|qa|qaqc|标记|标识"),
}
_HOLDS = {
    "unit": "units",
    "fraction": "fractions",
    "filtered": "whether samples were filtered",
    "group": "fractions",
    "detected": "whether results were detected",
    "qualifier": "marks of bounds",
    "quality": "marks of faults",
}
_OF_A_LIMIT = re.compile(r"limit|guide|criteri|standard|^(?:[mr]?dl|rl|lo[rdq]|[ep]ql)|限|标准")
_OF_SOMETHING_ELSE = re.compile("depth|elev|dist|weight|volume|duration|weather|pump|[泵阀]|状态")
_SIGN = re.compile(r"[<>]=?|[≤≥\uff1c\uff1e]")
# "ND" or "Comm Fail" may be a column's own values, and "fault" a machine's.
_ONLY_A_MARK = re.compile(rf"{_SIGN.pattern}|uj?|bad|invalid|rejected|sensor.*|无效|故障")
_COMMENT = re.compile("comment|remark|note|备注")
_BESIDE_MARKS = re.compile(r"[a-z=*]{1,2}|ok(?:ay)?|good|valid|normal|正常|有效")


def own_columns(names: list[str], hints: Hints) -> dict[int, tuple[int, str]]:
    """A column such as `Se flag` or `Se Unit` → the column that it is about, and its role."""
    stems = {name_key(without_unit(name)): n for n, name in enumerate(names)}
    found = {}
    for column, name in enumerate(names):
        match = _SUFFIX.fullmatch(hinted(hints.columns, name) or name)
        about = stems.get(name_key(without_unit(match[1])), column) if match else column
        # "Pump Q" is a flow.
        if (
            match
            and about != column
            and (name[-1:] not in ("q", "Q") or _is_substance(names[about]))
        ):
            found[column] = about, str(match.lastgroup)
    # In Se, Units, Zn, Units, each follows its own.
    units = [n for n, name in enumerate(names) if UNIT_NAME.fullmatch(name_key(name))]
    roles = roles_of(names, hints)
    if len(units) > 1 and all(n and n - 1 not in (*units, *roles) for n in units):
        found |= {n: (n - 1, "unit") for n in units if not hinted(hints.columns, names[n])}
    return found


def without_unit(title: str) -> str:
    return re.sub(r"[(\[].*", "", title)


def _is_substance(title: str) -> bool:
    name = read_name(title).name
    return name in QUANTITIES and QUANTITIES[name].unit.startswith("mg/L")


def _said(column: int, rows: list[Line]) -> set[str]:
    cells = set(map(itemgetter(column), map(itemgetter(1), rows)))
    return {cell for cell in cells if cell.casefold() not in MISSING}


def role_by_cells(title: str, said: Collection[str]) -> str:
    """What a column with these cells says about the results beside it, if anything."""
    key, words = name_key(title), {cell.casefold() for cell in said}
    named = {role for role, name in _NAMED.items() if name.fullmatch(key)}
    if not said or _OF_SOMETHING_ELSE.search(key):
        return ""
    if "unit" in named and any(map(is_known, said)):
        return "unit"
    if any(map(is_unmistakable, said)) and 2 * sum(map(is_known, said)) >= len(said):
        return "unit"
    if "filtered" in named and any(stated_fraction(if_filtered(cell)) for cell in said):
        return "filtered"
    if "detected" in named and words <= {"y", "n", "yes", "no", "true", "false", "0", "1"}:
        return "detected"
    fractions = [word for word in words if stated_fraction(word)]
    if "fraction" in named and any(len(word) > 1 or word in "td" for word in fractions):
        return "fraction"
    # A letter alone may be any code.
    plain = {"t", "d"} <= words or any(len(w) > 2 or not w.isascii() for w in fractions)
    if plain and all(stated_fraction(word) is not None for word in words):
        return "fraction"
    if not _COMMENT.search(key) and any(len(cell) < 80 and group_fraction(cell) for cell in said):
        return "group"
    for role, verdicts in (("qualifier", ("<", ">")), ("quality", ("bad",))):
        marks = {word for word in words if verdict(role, word, ()) in verdicts}
        alone = all(map(_BESIDE_MARKS.fullmatch, words - marks))
        if marks and (role in named or (alone and any(map(_ONLY_A_MARK.fullmatch, marks)))):
            return role
    return ""


def _unused(header: Header, hints: Hints, used: Iterable[int]) -> list[int]:
    return [
        column
        for column in sorted(set(range(len(header.names))).difference(used))
        if not hinted(hints.columns, header.names[column])
        and read_name(header.names[column]).name not in QUANTITIES
    ]


def _is_settled(role: str, roles: Collection[str]) -> bool:
    """Whether a column with a known name already says it."""
    if role in ("fraction", "filtered", "group"):
        return any(other in roles for other in ("fraction", "filtered", role))
    return role == "unit" and role in roles


def evident_roles(header: Header, hints: Hints, rows: list[Line], long: bool) -> dict[int, str]:
    """Column → role, where its name and cells leave no doubt what it says, and of which result."""
    roles = roles_of(header.names, hints)
    own = {} if long else own_columns(header.names, hints)
    found: dict[int, str] = {}
    for column in _unused(header, hints, [*roles, *own]):
        title, said = header.names[column], _said(column, rows)
        key, role = name_key(title), role_by_cells(title, said)
        if not said and long:  # its first mark may come later
            role = next((r for r in ("unit", "qualifier") if _NAMED[r].fullmatch(key)), "")
        if not role or _is_settled(role, roles.values()) or _OF_A_LIMIT.search(key):
            continue
        named = role in _NAMED and _NAMED[role].fullmatch(key)
        if role in ("qualifier", "detected"):  # in a wide table, of which value?
            sure = long and bool(named or all(map(_SIGN.fullmatch, said - {"="})))
        else:
            sure = bool(named) or (role in ("fraction", "group") and max(map(len, said)) > 1)
        if sure:
            found[column] = role
    rivals = [role for role in found.values() if role in ("unit", "fraction", "filtered")]
    return {column: role for column, role in found.items() if rivals.count(role) < 2}


class UnusedColumns:
    """Asks about the columns that `evident_roles` could not settle, wherever their cells begin."""

    def __init__(
        self, name: str, header: Header, hints: Hints, roles: dict[int, str], own: Iterable[int]
    ) -> None:
        self._name, self._titles, self._roles = name, header.names, set(roles.values())
        self.seen: dict[int, set[str]] = {n: set() for n in _unused(header, hints, [*roles, *own])}

    def see(self, rows: list[Line]) -> None:
        for column, said in list(self.seen.items()):
            if not (new := _said(column, rows) - said):
                continue
            said |= new
            if len(said) > MOST_WORDS:
                del self.seen[column]
                continue
            role = role_by_cells(self._titles[column], said)
            if role and not _is_settled(role, self._roles):
                raise self._question(column, role)

    def _question(self, column: int, role: str) -> UserError:
        title = self._titles[column]
        title = title if title and self._titles.count(title) == 1 else f"#{column + 1}"
        cells = ", ".join(map(quote, sorted(self.seen[column])[:3]))
        answers = quote(f"{title}={role}")
        if "result" not in self._roles and role in _SUFFIXES:
            own = f"{quote(f'{title}=NAME {role}')}, where NAME is the column that they are about,"
            answers = own if role in ("qualifier", "detected") else f"{answers}, {own}"
        return UserError(
            f"{self._name}: column {quote(title)} holds {_HOLDS[role]} ({cells}): give {answers} "
            f"or {quote(f'{title}=ignore')} with {setting('columns')}"
        )
