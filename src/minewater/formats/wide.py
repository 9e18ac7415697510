"""A table with a row for each time or sample, and a column for each quantity."""

from collections import Counter
from collections.abc import Container, Iterable
from functools import lru_cache

from minewater.core.errors import UserError, quote
from minewater.core.series.fractions import stated_fraction
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import Meaning, spelling
from minewater.formats import tally
from minewater.formats.about_results import own_columns, without_unit
from minewater.formats.cells import NOT_DETECTED, add_bicarbonate, is_result, read_cell
from minewater.formats.flags import bound_of, flagged_bad, fraction_in
from minewater.formats.header import REPEATABLE_ROLES, TIME_ROLES, Header, Line, role_of
from minewater.formats.layout import Layout, Row
from minewater.formats.names import as_written, hinted, meaning
from minewater.formats.title import column_fraction
from minewater.site.hints import Hints, setting

# Only a long table has these, so here they are ordinary names.
_LONG_ROLES = ("analyte", "result", "basis", "limit", "limit_unit")
# Such a column is read as a flag, and its numbers are kept too.
_ALSO_MEASURED = ("status", "quality", "sample_type", "unit", "fraction")


class Wide(Layout):
    def __init__(self, name: str, header: Header, hints: Hints, stations: Container[str]) -> None:
        super().__init__(name, header, hints, stations)
        own = self.own_columns = own_columns(header.names, hints)
        self.roles = {n: r for n, r in self.roles.items() if r not in _LONG_ROLES and n not in own}
        self.flag_columns = {n: own[n] for n in own if own[n][1] in REPEATABLE_ROLES}
        self._in_row = lru_cache(4096)(self._find_in_row)
        self.varies = own != self.flag_columns or self.has("unit", "fraction", "filtered", "group")
        self.measured: dict[int, Meaning] = {}
        self.wordy: set[int] = set()  # began as mostly words, which are then no fault
        self._plain = {spelling(without_unit(t)) for t in header.names if self._is_plain(t)}
        self._rows: list[Row] = []
        self._amended: dict[tuple[str, ...], Row] = {}
        self.learn_names(header.names)

        for column, title in enumerate(header.names):
            role = self.roles.get(column, "")
            if column in own:
                about = quote(header.names[own[column][0]])
                what = "flags" if column in self.flag_columns else own[column][1]
                self.note(f"column {quote(title)} holds the {what} of {about}", self.columns)
                if title.casefold().endswith("status"):  # a pump's is worth a rule of its own
                    self._measure(column, title)
            elif role and role not in _ALSO_MEASURED:
                self.note(f"column {quote(title)} gives the {role}", self.columns)
            elif title and not role and role_of(title, hints) not in ("", *_LONG_ROLES):
                self.note(f"column {quote(title)} is ignored", self.columns)
            elif title:
                self._measure(column, title)
        self._settle_rivals()
        for found in self.measured.values():  # another column gives it
            self.lost.pop(found.name, None)
        self.derives = any(m.name == "alkalinity" and not m.remark for m in self.measured.values())

    def _is_plain(self, title: str) -> bool:
        """Whether it is a quantity's own name, and so leaves `Ca_total` to be another thing."""
        found = meaning(title, "", self.hints)
        return spelling(without_unit(title)) == found.name and not found.rank

    def _measure(self, column: int, title: str) -> None:
        unit = "".join(self.header.units[column : column + 1])
        found = self.meaning_in_table(title, unit, (column, "unit") in self.own_columns.values())
        if not self.varies:  # or else each row has its say first
            found = found.in_fraction(column_fraction(self.header, column))
            self.remarks.see(title, found)
        rival = found.name in self._plain and found.rank <= 0 and not self._is_plain(title)
        if rival and not hinted(self.hints.columns, title):
            found = as_written(Meaning(title, remark=f"another column is {found.name}"))
        if found.name:
            self.measured[column] = found
        if not found.name or (found.name in QUANTITIES and not self.varies):
            self.explain(f"column {quote(title)}", found)
        if found.name in QUANTITIES:
            self.numeric.add(column)

    def _settle_rivals(self) -> None:
        """Dissolved outranks total. Between equals only the user can choose."""
        names, columns = self.header.names, self.hints.columns
        claims = {
            column: (found.name, found.rank, bool(hinted(columns, names[column])))
            for column, found in self.measured.items()
        }
        counts = Counter(claims.values())
        for column, (name, rank, chosen) in claims.items():
            if counts[name, rank, chosen] > 1 or (not chosen and counts[name, rank, True]):
                fix = f"rename or ignore one with {setting('columns')}"
                self.drop(column, f"more than one column is {name}: {fix}")
        self.measured = dict(sorted(self.measured.items(), key=lambda item: item[1].rank < 0))

    def drop(self, column: int, why: str) -> None:
        what = f"column {quote(self.header.names[column])}"
        self.columns = [said for said in self.columns if f"{what} →" not in said]
        self.lose(self.measured.pop(column).name, f"{what} left out: {why}")
        self.numeric.discard(column)

    def subjects(self, cells: list[str]) -> Iterable[str]:
        return [found.name for column, found in self.measured.items() if cells[column]]

    def number_columns(self) -> Iterable[int]:
        return self.measured

    def learn(self, lines: list[Line]) -> None:
        super().learn(lines)
        for column in self.measured.keys() - self.numeric:
            said = [
                cells[column] for _, cells in lines if cells[column] not in self.numbers.no_data
            ]
            title = f"column {quote(self.header.names[column])}"
            undetected = sum(bool(NOT_DETECTED.fullmatch(cell.casefold())) for cell in said)
            results = sum(map(is_result, said))
            if 2 * (results + undetected) < len(said):
                self.wordy.add(column)
            if results or undetected:
                self.numeric.add(column)
                if not self.varies:
                    self.explain(title, self.measured[column])
                if self.roles.get(column) == "quality" and not self.hints.bad_flags:
                    self.note(f"{title} holds codes: name any bad ones with {setting('bad_flags')}")
            elif said and column not in self.roles and column not in self.flag_columns:
                self.lose(self.measured[column].name, f"{title} left out: it has no numbers")

    def add(self, line: int, cells: list[str]) -> None:
        labels, flags = self.labels(cells), self.flags(cells)
        if not self.is_field_water(line, labels, flags):
            return
        row, of_row = Row(line, labels, cells), self.verdicts(flags)
        of_column = {
            about: self.verdicts([(role, cells[column])])
            for column, (about, role) in self.flag_columns.items()
            if self.is_flag(column, cells[column])
        }
        shared = {bound: of_row[bound] for bound in ("<", ">", "U") if bound in of_row}
        if shared and sum(bool(cells[n]) for n in self.numeric) > 1:
            self.note(f"{quote(shared.popitem()[1])} is ignored where a row has several values")
            shared = {}
        own_labels = self._own_labels(cells) if self.varies else {}
        ranks: dict[str, int] = {}
        for column, found in self.measured.items():
            if column not in self.numeric:
                continue
            cell, said = cells[column], of_column.get(column, {})
            if column in self.wordy and not is_result(cell):
                if cell not in self.numbers.no_data:
                    self.lost[found.name] = f"{self.name}, line {line}: {quote(cell)} is no number"
                continue
            if self.varies and cell not in self.numbers.no_data:
                own = own_labels.get(column, {})
                fraction = fraction_in(labels | own)
                found = self._in_row(column, labels.get("unit", ""), own.get("unit", ""), fraction)
                if found.resembles and not found.name and stated_fraction(fraction) is None:
                    row.faults[found.resembles] = f"{found.resembles}: {found.remark}"
            if ranks.get(found.name, -99) > found.rank:
                continue
            bound = (bound_of(said, found) or bound_of(shared, found)) if said or shared else ""
            if self.header.limits and NOT_DETECTED.fullmatch(cell.casefold()):
                limit = "".join(self.header.limits[column : column + 1]).lstrip("<")
                cell, bound = limit or cell, "<"
            if (value := read_cell(cell, found, self.numbers, column, bound)) is None:
                self.note_if_undetected(found.name, cell)
            elif flag := said.get("bad") or of_row.get("bad"):
                row.faults[found.name] = flagged_bad(found.name, flag)
            elif found.name:
                row.put(found, value, cell if labels.get("sample_id") else "")
                ranks[found.name] = found.rank
        if self.derives:
            add_bicarbonate(row.values)
        if "amended" in of_row:
            self._amended[_identity(row)] = row
        self._rows.append(row)

    def _own_labels(self, cells: list[str]) -> dict[int, dict[str, str]]:
        """What each column's own columns of units and fractions say in this row."""
        labels: dict[int, dict[str, str]] = {}
        for column, (about, role) in self.own_columns.items():
            if column not in self.flag_columns and cells[column] not in self.numbers.no_data:
                labels.setdefault(about, {})[role] = cells[column]
        return labels

    def _find_in_row(self, column: int, shared_unit: str, unit: str, fraction: str) -> Meaning:
        """For a table such as date, flow, unit. pH beside ions keeps the unit that it has."""
        title, found = self.header.names[column], self.measured[column]
        if unit or shared_unit:
            stated = meaning(title, unit or shared_unit, self.hints)
            has_own = found.unit or found.name == "pH" or "_" in found.name
            if unit or not (stated.remark and has_own):
                found = stated
        elif (column, "unit") in self.own_columns.values() and not found.unit:
            found = self.meaning_in_table(title, "")
        found = found.in_fraction(fraction or column_fraction(self.header, column))
        self.explain(f"column {quote(title)}", found)
        self.remarks.see(title, found)
        return found

    def release(self, last: bool) -> list[Row]:
        if not self.measured:
            why = (note.removeprefix(f"{self.name}: ") for note in self.notes)
            raise UserError("; ".join([f"{self.name} has no column of measurements", *why]))
        rows, self._rows = self._rows, []
        if self._amended:
            for row in rows:
                amended = self._amended.get(_identity(row), row)
                amended.values = row.values | amended.values
            count = len(rows)
            rows = [row for row in rows if self._amended.get(_identity(row), row) is row]
            self.tally.left_out += Counter({tally.OUTRANKED: count - len(rows)})
            self._amended.clear()
        return rows


def _identity(row: Row) -> tuple[str, ...]:
    """What an amended row shares with the one that it replaces."""
    roles = (
        "sample_id",
        "station",
        "place",
        "point",
        "year",
        "month",
        "hour",
        "minute",
        "fraction",
        "filtered",
        "group",
        "issued",
        *TIME_ROLES,
    )
    return tuple(row.labels.get(role, "") for role in roles)
