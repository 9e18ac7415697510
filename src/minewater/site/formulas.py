"""A site's formulas: which series each one reads, and the order in which they are worked out."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeAlias

from minewater.core.errors import quote
from minewater.core.formula import Formula, Term, parse
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import read_name
from minewater.core.series.units import SAME
from minewater.site.settings import suggest
from minewater.site.stations import Station

Series: TypeAlias = tuple[str, str]  # a station and a name
PART = "\n"  # begins the name of a part of a formula. No quantity's name can have it


class Step(NamedTuple):
    """A formula, or a part of one whose result only that station's formulas read."""

    gives: Series
    reads: tuple[Series, ...]  # one for each of the formula's terms, or the window's one
    formula: Formula | None = None
    window: Term | None = None


class Formulas:
    """Raises ValueError for an unknown station or series, or a cycle."""

    def __init__(self, stations: Mapping[str, Station]) -> None:
        self._stations, self._steps = stations, dict[Series, Step]()
        self.undeclared: list[str] = []  # a message for each name that only a feed could explain
        for station, own in stations.items():
            for name, text in own.formulas.items():
                place = f"stations.{station}.formulas.{name}"
                try:
                    formula = parse(text)
                except ValueError as error:
                    raise ValueError(f"{place}, {error}") from None
                self._add((station, name), formula, place)
        sorter = TopologicalSorter({gives: step.reads for gives, step in self._steps.items()})
        try:
            sorter.prepare()
        except CycleError as error:
            raise ValueError(_cycle(error.args[1][::-1])) from None
        self.rounds: list[list[Step]] = []  # each reads only measurements and earlier rounds
        while ready := sorted(sorter.get_ready()):
            self.rounds.append([self._steps[own] for own in ready if own in self._steps])
            sorter.done(*ready)
        self.read: dict[str, set[str]] = {}  # by station: measurements, and formulas' results
        self.at: dict[str, list[Step]] = {}
        for step in self._steps.values():
            self.at.setdefault(step.gives[0], []).append(step)
            for station, name in (own for own in step.reads if not own[1].startswith(PART)):
                self.read.setdefault(station, set()).add(name)

    def _add(self, gives: Series, formula: Formula, place: str) -> None:
        if not formula.terms:
            raise ValueError(f"{place}: it reads no series, so it would never be worked out")
        station, reads = gives[0], []
        for term, where in formula.places.items():
            if term.inner:
                self._add(series := (station, PART + term.series), term.inner, place)
            else:
                series = self._find(term.station or station, term.series, f"{place}, {where}")
            if term.window:
                name = PART.join(("", term.window, f"{term.span_s:.0f}", *series))
                self._steps[station, name] = Step((station, name), (series,), window=term)
                series = station, name
            reads.append(series)
        self._steps[gives] = Step(gives, tuple(reads), formula)

    def _find(self, station: str, name: str, place: str) -> Series:
        if (own := self._stations.get(station)) is None:
            fix = suggest(station, list(self._stations)) or f"add [stations.{station}]"
            raise ValueError(f"{place}: there is no station {quote(station)}: {fix}")
        declared = sorted(own.declared)
        if name in declared:
            return station, name
        found = read_name(name)
        if meant := found.resembles or (found.convert != SAME and found.name):
            unit = QUANTITIES[meant].unit
            raise ValueError(f"{place}: formulas work in standard units: write {meant} ({unit})")
        if found.name in declared or (found.name in QUANTITIES and not own.measures):
            return station, found.name
        fix = suggest(name, declared if own.measures else [*declared, *QUANTITIES])
        fix = f"{fix} " * bool(fix) + "If a feed sends it, list it in the station's `measures`"
        message = f"{place}: {station} has no series {quote(name)}: {fix}"
        if own.measures:
            raise ValueError(message)
        self.undeclared.append(message)
        return station, name


def _cycle(steps: list[Series]) -> str:
    named = [own for own in steps[:-1] if not own[1].startswith(PART)]
    first = named.index(min(named))
    path = " reads ".join(f"{s}'s {name}" for s, name in (*named[first:], *named[: first + 1]))
    return f"stations.{named[first][0]}.formulas.{named[first][1]}: this is a cycle: {path}"
