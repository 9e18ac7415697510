"""A lab report with a row for each analyte and a column for each sample, as ALS writes it."""

import re
from collections import Counter
from collections.abc import Container, Iterable

from minewater.core.series.fractions import mentioned_fraction
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import name_key
from minewater.core.series.units import conversion, is_unmistakable
from minewater.formats import tally
from minewater.formats.cells import NOT_DETECTED, is_result
from minewater.formats.header import REPEATABLE_ROLES, TIME_ROLES, Header, Line, role_of
from minewater.formats.long import Long
from minewater.formats.names import meaning
from minewater.formats.vocabulary import PLACES
from minewater.site.hints import Hints

_OF_SAMPLE = (*TIME_ROLES, "sample_id", "station", "place", "point", "source", "mine", "matrix")
_OF_SAMPLE_OR_FLAG = (*_OF_SAMPLE, "sample_type", "status", "fraction", "filtered")
_OF_ANALYTE = ("analyte", "unit", "limit", "limit_unit", "fraction", "group")
_NOT_A_SAMPLE = re.compile(r"\b(?:cas|method|guideline|criteri\w+|standard|limit)\b", re.IGNORECASE)
_QUALIFIER = re.compile(r"(?:lab )?(?:q|qual(?:ifier)?s?\.?|flags?)", re.IGNORECASE)


class Crosstab(Long):
    has_spare_columns = False

    def __init__(self, name: str, header: Header, hints: Hints, stations: Container[str]) -> None:
        super().__init__(name, header, hints, stations)
        self.columns.clear()
        self._of_analyte = {n: role for n, role in self.roles.items() if role in _OF_ANALYTE}
        self._first = max(*self._of_analyte, self._label_column()) + 1
        self.tally.of, self._strict = "result", False
        width = len(header.names)
        self._by_column: dict[int, dict[str, str]] = {}
        self._qualified: set[int] = set()  # results whose qualifiers are in the next column
        for column, title in list(enumerate(header.names))[self._first :]:
            if _QUALIFIER.fullmatch(title) and column - 1 in self._by_column:
                self._qualified.add(column - 1)
            elif not _NOT_A_SAMPLE.search(title):
                role = "date" if re.match(r"\d+[-/. ]\w+[-/. ]\d", title) else "place"
                self._by_column[column] = {role: title} if title else {}
        self._place_rank = len(PLACES)
        self._heading = self._heading_unit = ""
        self.roles = {}
        self._offer(role for labels in self._by_column.values() for role in labels)
        for _, cells in header.above:
            self._take_labels(cells + [""] * (width - len(cells)))

    def _label_column(self) -> int:
        """The column with the most labels of samples. Other notes may stand to its left."""
        counts = Counter(
            column
            for _, cells in self.header.above
            for column, cell in enumerate(cells)
            if cell and any(cells[column + 1 :]) and role_of(cell, self.hints) in _OF_SAMPLE_OR_FLAG
        )
        return max(counts, key=lambda column: (counts[column], -column), default=0)

    def number_columns(self) -> Iterable[int]:
        return self._by_column

    def learn(self, lines: list[Line]) -> None:
        super().learn(lines)
        self._offer(self._label(cells)[1] for _, cells in lines)

    def labels(self, cells: list[str]) -> dict[str, str]:
        return {}

    def _offer(self, roles: Iterable[str]) -> None:
        """The samples' labels lie in rows here, so their roles have no column."""
        for role in set(roles) - {"", *self.roles.values()}:
            self.roles[-1 - len(self.roles)] = role

    def _label(self, cells: list[str]) -> tuple[str, str]:
        nearest = next(filter(None, reversed(cells[: self._first])), "")
        for title in (nearest,) if nearest.endswith(":") else (nearest, cells[0]):
            if (role := role_of(title, self.hints)) in _OF_SAMPLE_OR_FLAG:
                return title, role
        return "", ""

    def _take_labels(self, cells: list[str]) -> bool:
        title, role = self._label(cells)
        if role and any(cells[self._first :]):
            if role == "place":  # the client's sample name outranks the site
                rank = list(PLACES).index(name_key(title)) if name_key(title) in PLACES else -1
                if rank > self._place_rank:
                    return True
                self._place_rank = rank
            if role == "fraction":  # each sample's own, and no title
                self.header.fraction = ""
            self._offer([role])
            for column, labels in self._by_column.items():
                labels[role] = cells[column]
        return bool(role)

    def _is_heading(self, cells: list[str], analyte: dict[str, str]) -> bool:
        """As "Dissolved Major Cations" is: words alone, with no unit, limit or result."""
        results = (cells[column] for column in self._by_column if cells[column])
        measured = any(
            cell in self.numbers.no_data
            or is_result(cell)
            or NOT_DETECTED.fullmatch(cell.casefold())
            for cell in results
        )
        alone = [*filter(None, analyte.values())] == [analyte["analyte"]] and not measured
        return alone or sum(map(bool, cells)) == 1

    def _take_heading(self, line: int, text: str) -> None:
        """A unit in its brackets is for the analytes under it. Any other may be for any."""
        units = [*filter(is_unmistakable, re.findall(r"[(\[\uff08](.*?)[)\]\uff09]", text))]
        self._heading, self._heading_unit = text, units[0] if len(units) == 1 else ""
        if not self._heading_unit or re.match(r"(?i)\W*(?:all|notes?|results|注)", text):
            self.remarks.hear(line, text)

    def _fits(self, analyte: str) -> bool:
        """Whether the heading's unit is for this analyte too, as it is not for pH."""
        own = meaning(analyte, "", self.hints)
        quantity = own.resembles or own.name
        fits = quantity not in QUANTITIES or conversion(quantity, self._heading_unit)
        return bool(fits) and not own.unit

    def add(self, line: int, cells: list[str]) -> None:
        if self._take_labels(cells):
            return
        analyte = {role: cells[column] for column, role in self._of_analyte.items()}
        if self._is_heading(cells, analyte):
            self._take_heading(line, " ".join(filter(None, cells)))
        elif analyte["analyte"]:
            if self._heading_unit and not analyte.get("unit") and self._fits(analyte["analyte"]):
                analyte["unit"] = self._heading_unit
            if not mentioned_fraction(analyte.get("group", "")):
                analyte["group"] = self._heading
            for column, labels in self._by_column.items():
                flags = [(role, labels[role]) for role in REPEATABLE_ROLES if labels.get(role)]
                if column in self._qualified and cells[column + 1]:
                    flags.append(("qualifier", cells[column + 1]))
                if cells[column] and labels:
                    result = labels | analyte | {"result": cells[column]}
                    result["fraction"] = analyte.get("fraction") or labels.get("fraction", "")
                    self.add_result(line, cells, result, flags)
        else:
            self.leave_out(line, tally.REMARK)
