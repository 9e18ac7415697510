"""A site's formulas: which series each one reads, and the order in which they are worked out."""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from minewater.core.errors import quote
from minewater.core.quantities import is_signal
from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import read_name
from minewater.core.series.units import SAME
from minewater.site.settings import suggest
from minewater.site.stations import Station

if TYPE_CHECKING:
    from minewater.core.formula import Formula, Term

Series: TypeAlias = tuple[str, str]  # a station and a name
PART = "\n"  # follows a formula's name in those of its parts. No quantity's name can have it
STORAGE_SIGNALS = "storage.inflow_m3s", "storage.pumped_m3s", "storage.volume_m3"


class Step(NamedTuple):
    """A formula, or a part of one whose result only that formula reads."""

    gives: Series
    reads: tuple[Series, ...]  # one for each of the formula's terms, or the window's one
    formula: "Formula | None" = None
    window: "Term | None" = None


class Phase(NamedTuple):
    rounds: list[list[Step]]  # each reads only what the batch has, and earlier rounds
    series: set[Series]  # that they read or give


class Formulas:
    """Raises ValueError for an unknown station or series, or a cycle."""

    def __init__(self, stations: Mapping[str, Station]) -> None:
        self._stations, self._steps = stations, dict[Series, Step]()
        self.undeclared: list[str] = []  # a message for each name that only a feed could explain
        for station, own in stations.items():
            for name, text in own.formulas.items():
                try:
                    formula = parsed(text)
                except ValueError as error:
                    raise ValueError(f"{_place(station, name)}, {error}") from None
                self._add((station, name), formula)
        sorter = TopologicalSorter({gives: step.reads for gives, step in self._steps.items()})
        try:
            sorter.prepare()
        except CycleError as error:
            raise ValueError(_cycle(error.args[1][::-1])) from None
        rounds, second = [], set[Series]()
        while ready := sorted(sorter.get_ready()):
            rounds.append([self._steps[own] for own in ready if own in self._steps])
            sorter.done(*ready)
            second |= {
                _whole(step.gives)
                for step in rounds[-1]
                if any(own in second or own[1] in STORAGE_SIGNALS for own in step.reads)
            }
        # The second phase has those that rest on a storage's signals, which may rest on the first.
        self.phases = [
            Phase(own, {n for steps in own for step in steps for n in (step.gives, *step.reads)})
            for is_second in (False, True)
            for own in [
                [[s for s in steps if (_whole(s.gives) in second) == is_second] for steps in rounds]
            ]
        ]
        self.storages = {at for at, name in self.phases[1].series if name in STORAGE_SIGNALS}
        self.storages |= {n for at in self.storages for n in stations[at].feeders}
        for station, name in sorted(own for own in second if own[0] in self.storages):
            if name in ("level_m", "pumped_m3s", "flow_m3s"):
                raise ValueError(
                    f"{_place(station, name)}: it rests on a storage's signals, so it cannot "
                    "also feed a storage whose signals a formula reads"
                )
        self.at: dict[str, list[Step]] = {}
        for step in self._steps.values():
            self.at.setdefault(step.gives[0], []).append(step)

    def _add(self, gives: Series, formula: "Formula") -> None:
        (station, whole), reads = _whole(gives), []
        if not formula.terms:
            raise ValueError(
                f"{_place(*gives)}: it reads no series, so it would never have a value"
            )
        for term, where in formula.places.items():
            if term.inner:
                self._add(series := (station, whole + PART + term.series), term.inner)
            else:
                place = f"{_place(station, whole)}, {where}"
                series = self._find(term.station or station, term.series, place)
            if term.window:
                name = PART.join((whole, term.window, f"{term.span_s:.0f}", *series))
                self._steps[station, name] = Step((station, name), (series,), window=term)
                series = station, name
            reads.append(series)
        self._steps[gives] = Step(gives, tuple(reads), formula)

    def _find(self, station: str, name: str, place: str) -> Series:
        if (own := self._stations.get(station)) is None:
            fix = suggest(station, list(self._stations)) or f"add [stations.{station}]"
            raise ValueError(f"{place}: there is no station {quote(station)}: {fix}")
        declared = sorted(own.declared)
        if name in declared or (own.storage and name in STORAGE_SIGNALS):
            return station, name
        if is_signal(name):
            signals = ", ".join(STORAGE_SIGNALS)
            raise ValueError(f"{place}: of signals, a formula reads only a storage's {signals}")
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


def _whole(series: Series) -> Series:
    return series[0], series[1].partition(PART)[0]


def _place(station: str, name: str) -> str:
    return f"stations.{station}.formulas.{name}"


def _cycle(steps: list[Series]) -> str:
    named = [own for own in steps[:-1] if PART not in own[1]]
    first = named.index(min(named))
    path = " reads ".join(f"{s}'s {name}" for s, name in (*named[first:], *named[: first + 1]))
    return f"{_place(*named[first])}: this is a cycle: {path}"


@lru_cache(maxsize=4096)
def parsed(text: str) -> "Formula":
    from minewater.core.formula import parse  # it loads NumPy, which `--help` does without

    return parse(text)
