"""What is asked of the record: stations, quantities, times and a period."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from minewater.core.batch import Batch
from minewater.core.errors import Damaged, UserError, quote
from minewater.core.quantities import is_signal
from minewater.core.readings import Reading
from minewater.core.series.registry import QUANTITIES, fractions_of
from minewater.core.series.spellings import read_name
from minewater.core.times import parse_span
from minewater.daemon.export.cells import Names
from minewater.daemon.export.periods import Periods, summed
from minewater.daemon.store.cells import Table, codes
from minewater.daemon.store.history import read_history
from minewater.site.file import Site
from minewater.site.settings import suggest


class Unknown(UserError):
    """A station or a quantity of which the site knows nothing."""


@dataclass
class Query:
    site: Site
    stations: Sequence[str] = ()
    quantities: Sequence[str] = ()
    start: str | None = None
    end: str | None = None
    every: str | None = None
    signals: bool = False  # all of them, and not only those among the quantities
    flags: bool = False

    @property
    def series(self) -> list[str]:
        return [name for asked in self.quantities for name in _meanings(asked)]

    def batches(
        self, check: Callable[[], object] = lambda: None
    ) -> Generator[Batch[Reading], None, None]:
        """A station after another. `check` is called as the work goes on, and may raise."""
        start, end = parse_span(self.start, self.end, self.site.zone)
        periods = Periods(self.every, self.site.zone, start) if self.every else None
        for station in self.stations:
            if station not in self.site.stations and not any(self._read([station], check)):
                fix = suggest(station, list(self.site.stations)) or "see the site file"
                raise Unknown(f"the site has no station {quote(station)}: {fix}")
        kinds = ["reading", *["signal"] * bool(self.signals or self.quantities)]
        tables = self._read(self.stations, check, self.series or None, start, end, kinds)
        seen: set[str] = set()
        for station, own in groupby(tables, lambda table: table["station"][0].as_py()):
            names = Names(station)
            parts = (names.cells(table, self.flags) for table in own)
            for cells in summed(parts, periods, names.series) if periods else parts:
                yield (batch := names.batch(cells))
                seen.update(*batch.panels)
        self._check_quantities(seen, check)

    def _read(
        self,
        stations: Sequence[str],
        check: Callable[[], object],
        series: Sequence[str] | None = None,
        start: float | None = None,
        end: float | None = None,
        kinds: Sequence[str] = ("reading", "signal"),
    ) -> Iterator[Table]:
        folder = self.site.about.state_dir
        for table in read_history(
            folder, stations or None, series, start, end, kinds, False, _refuse
        ):
            check()
            yield table

    def _check_quantities(self, seen: set[str], check: Callable[[], object]) -> None:
        """A standard quantity may simply have no values. Any other with none is a mistake."""

        def unknown() -> list[str]:
            known = seen | QUANTITIES.keys()
            return [asked for asked in self.quantities if known.isdisjoint(_meanings(asked))]

        tables = self._read(self.stations, check)
        while unknown() and (table := next(tables, None)):
            names, numbers = codes(table, "series")
            seen.update(names[number] for number in np.unique(numbers))
        for asked in unknown():
            fix = suggest(asked, sorted(seen)) or f"it has {_listed(seen)}"
            where = " for those stations" if self.stations else ""
            raise Unknown(f"the record has no quantity {quote(asked)}{where}: {fix}")


def _meanings(asked: str) -> list[str]:
    """A name with no unit may have been kept as written. A substance brings its fractions."""
    if is_signal(asked):
        return [asked]
    found = read_name(asked)
    names = (found.name, found.resembles)
    return [*(own for name in names if name for own in fractions_of(name)), asked]


def _listed(names: Iterable[str], most: int = 12) -> str:
    own = sorted(names, key=lambda name: (is_signal(name), name))
    return ", ".join(own[:most]) + " and more" * (len(own) > most) or "no values"


def _refuse(why: str) -> None:
    raise Damaged(f"{why}: restore a backup, or ask for other times or stations")
