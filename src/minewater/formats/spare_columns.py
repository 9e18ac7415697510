"""Columns of times or places under names that are not known. Each is used, or gets a question.

Dropping one would put several stations, or a day's readings, in one place and time.
"""

import re
from collections.abc import Container, Iterable

from minewater.core.errors import UserError, quote
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import name_key, read_name
from minewater.formats.cells import is_result
from minewater.formats.dates import has_time_of_day, is_clock, looks_dated, without_midnight
from minewater.formats.header import TIME_ROLES, Header, Line, role_of, roles_of, states_zone
from minewater.formats.layout import Layout
from minewater.formats.names import hinted
from minewater.formats.no_data import MISSING
from minewater.formats.title import PLACE_ROLES
from minewater.site.hints import Hints, setting

MOST_NAMES = 200

_PLACE = (
    "station|stn|site|location|loc|well|bore|borehole|hole|piezo|piezometer|outfall|point|gauge"
    "|gage|sump|pond|dam|weir|spring|stream|river|creek|place|seep|drain|shaft|adit|portal"
    "|messstelle|standort|estación|pozo|lugar|sitio|lieu"
)
_ID = "id|no|nr|num|number|code|name|ref|identifier"
_NAMES_A_PLACE = re.compile(rf".*(?:{_PLACE})(?:{_ID})|.*[孔井点站](?:号|名|名称|编号)")
_MAY_BE_A_PLACE = re.compile(
    rf".*(?:{_PLACE}|[孔井点站]|位置|地点)|ort|(?:sensor|logger|device|meter|asset|node)?(?:{_ID})?"
)
_IS_AN_ID = re.compile(rf"(?:sensor|logger|device|meter|asset|node)(?:{_ID})")
_CODE = re.compile(r"[^\W\d]{1,12}[-_ #]?\d{1,4}[a-zA-Z]?")  # as MW-1 or BH12a
_PLACE_NAME = re.compile(
    rf"\b(?:{_PLACE}|north|south|east|west|upstream|downstream)\b|[孔井泉]$|水仓|工作面",
    re.IGNORECASE,
)
# These say something about a row, but neither where nor when its water was.
_ASIDE = re.compile(
    "comment|remark|note|备注|analy|extract|receiv|prep|report|method|lab|batch|operator|sampler|by$"
    "|flag|status|state|qual|weather|duration|elapsed|runtime|sunrise|sunset|max|min|gust|peak"
    "|wind|^cas|chem|param|job|order|bottle|project|sdg|sample(?:code|id|no|num)"
)


def _spare(header: Header, hints: Hints) -> list[int]:
    roles = roles_of(header.names, hints)
    return [
        column
        for column, title in enumerate(header.names)
        if column not in roles
        and not hinted(hints.columns, title)
        and read_name(title).name not in QUANTITIES
        and not _ASIDE.search(name_key(title))
    ]


def _said(cells: Iterable[str]) -> set[str]:
    return {cell for cell in set(cells) if cell.casefold() not in MISSING}


def _lacks_clock(roles: dict[int, str], rows: list[Line]) -> bool:
    dates = (cells[n] for n, role in roles.items() if role in TIME_ROLES for _, cells in rows)
    timed = any(has_time_of_day(without_midnight(cell)) for cell in dates)
    return not timed and {"time", "hour"}.isdisjoint(roles.values())


def _are_clocks(said: set[str]) -> bool:
    return 2 * sum(map(is_clock, said)) > len(said)


def evident_roles(
    header: Header, hints: Hints, rows: list[Line], stations: Container[str]
) -> dict[str, str]:
    """Title → role, for a spare column whose name or cells leave no doubt."""
    roles = roles_of(header.names, hints)
    found: dict[str, str] = {}
    said = {n: _said(cells[n] for _, cells in rows) for n in _spare(header, hints)}
    said = {n: cells for n, cells in said.items() if cells and header.names[n]}
    if set(PLACE_ROLES).isdisjoint(roles.values()):
        places = [
            n
            for n, names in said.items()
            if all(name in stations and not is_result(name) for name in names)
            or any(hinted(hints.station_names, name) for name in names)
        ] or [n for n in said if _NAMES_A_PLACE.fullmatch(name_key(header.names[n]))]
        found |= {header.names[n]: "place" for n in places[:1]}
    clocks = [n for n, cells in said.items() if _are_clocks(cells)]
    if len(clocks) == 1 and _lacks_clock(roles, rows):
        days = {tuple(c[n] for n, role in roles.items() if role in TIME_ROLES) for _, c in rows}
        if len(days) < len(said[clocks[0]]):  # it tells one day's rows apart
            found[header.names[clocks[0]]] = "time"
    return found


class SpareColumns:
    """Asks about the spare columns that `evident_roles` could not settle."""

    def __init__(self, layout: Layout, rows: list[Line]) -> None:
        self._layout, self._titles = layout, layout.header.names
        self._unplaced = not layout.has(*PLACE_ROLES)
        self._lacks_clock = _lacks_clock({n: r for n, r in layout.roles.items() if n >= 0}, rows)
        self._spare = _spare(layout.header, layout.hints) if layout.has_spare_columns else []
        self._seen: dict[int, set[str]] = {
            column: set()
            for column in self._spare
            if (self._unplaced or self._lacks_clock)
            and (column not in layout.numeric or _IS_AN_ID.fullmatch(self._key(column)))
        }
        self._check_rival_times(rows)
        self.see_rows(rows)

    @property
    def watched(self) -> list[int]:
        return list(self._seen)

    def see_rows(self, rows: list[Line]) -> None:
        for column in self._seen:
            self.see(column, (cells[column] for _, cells in rows))

    def see(self, column: int, cells: Iterable[str]) -> None:
        said, key = self._seen[column], self._key(column)
        if len(said) < MOST_NAMES:
            said |= _said(cells)
        if self._lacks_clock and _are_clocks(said):
            raise self._question(column, "holds times of day", said, "time")
        words = [cell for cell in said if not is_result(cell) and not looks_dated(cell)]
        names = said if _IS_AN_ID.fullmatch(key) else words
        coded = all(_CODE.fullmatch(name) or _PLACE_NAME.search(name) for name in said)
        if (
            self._unplaced
            and len(names) > 1
            and (coded or (key and _MAY_BE_A_PLACE.fullmatch(key)))
        ):
            raise self._question(column, "may name several stations", said, "station")

    def check_repeat(self, one: list[str], other: list[str], whole_day: bool) -> None:
        """Of two rows with different values for one station and time: what tells them apart?"""
        for column in self._spare:
            pair = _said([one[column], other[column]])
            numbered = all(map(str.isdecimal, pair)) and _MAY_BE_A_PLACE.fullmatch(
                self._key(column)
            )
            if len(pair) < 2 or (
                any(map(is_result, pair)) and not (numbered and self._key(column))
            ):
                continue
            why = "tells apart rows of one station and time"
            if not all(map(looks_dated, pair)):
                if self._unplaced:
                    raise self._question(column, why, pair, "station")
            elif whole_day and all(map(has_time_of_day, pair)):
                role = "time" if _are_clocks(pair) else "timestamp"
                raise self._question(column, why, pair, role)

    def _check_rival_times(self, rows: list[Line]) -> None:
        """Of two columns that are each called the date, only the user knows the sample's."""
        layout, titles = self._layout, self._titles
        used = {role: n for n, role in layout.roles.items() if role in TIME_ROLES and n >= 0}
        for column, title in enumerate(titles):
            chosen = used.get(role := role_of(title, layout.hints), column)
            if hinted(layout.hints.columns, titles[chosen]) or states_zone(titles[chosen]):
                continue
            for _, cells in rows:
                if cells[column] != cells[chosen] and looks_dated(cells[column]):
                    one, other = (f"#{n + 1} {quote(titles[n])}" for n in sorted((chosen, column)))
                    raise UserError(
                        f"{layout.name}: several columns are dates or times, such as {one} and "
                        f"{other}: say which is the sample's with {setting('columns')}, "
                        f"by its name or as '#{chosen + 1}={role}'"
                    )

    def _key(self, column: int) -> str:
        return name_key(self._titles[column])

    def _question(self, column: int, why: str, cells: set[str], role: str) -> UserError:
        title = self._titles[column] or f"#{column + 1}"
        return UserError(
            f"{self._layout.name}: column {quote(title)} {why} "
            f"({', '.join(map(quote, sorted(cells)[:3]))}): give {quote(f'{title}={role}')} or "
            f"{quote(f'{title}=ignore')} with {setting('columns')}"
        )
