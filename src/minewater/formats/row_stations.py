"""Which station each row of a table is from."""

from collections.abc import Iterable

from minewater.core.errors import UserError
from minewater.formats import title
from minewater.formats.chunks import Intake
from minewater.formats.names import hinted
from minewater.formats.table import Table
from minewater.site.hints import setting


class RowStations:
    def __init__(self, table: Table, intake: Intake, own_name: str) -> None:
        """`own_name` is the file's or the sheet's, which may be a station's."""
        layout, hints, stations = table.layout, intake.hints, intake.stations
        self._layout, self._hints, self.known = layout, hints, stations
        self._chosen = bool(hints.station) or own_name in (stations or ())
        place = hinted(hints.station_names, table.header.place) or table.header.place
        trusted = place in stations if stations is not None else table.header.names_its_place
        self._default = intake.default_station(place if place and trusted else own_name)
        if place and _has_several_places(table):
            self._default, self._chosen = place, False

        self._names: dict[str, set[str]] = {"place": set(), "point": set()}
        for each in (table.first, table):
            self.learn(each.layout.labels(cells) for _, cells in each.opening.rows)
        first = (layout.labels(cells) for _, cells in table.opening.rows)
        unnamed = self._default is None and not layout.has("station", "place")
        if unnamed and not table.is_empty and not any(map(self.of, first)):
            raise UserError(
                f"{layout.name} has no `station` column: name its station with {setting('station')}"
            )

    def learn(self, rows: Iterable[dict[str, str]]) -> None:
        """All that matters is whether the table names more than one place."""
        for labels in rows:
            for role, names in self._names.items():
                if len(names) < 2 and labels.get(role):
                    names.add(labels[role])

    def of(self, labels: dict[str, str]) -> str | None:
        hints, stations = self._hints, self.known or ()
        for role in ("station", "place", "point", "sample_id"):
            if not (name := labels.get(role)):
                continue
            if hints.station_names and (renamed := hinted(hints.station_names, name)):
                return renamed
            if role == "station" or (name in stations and (role == "place" or not self._chosen)):
                return name
            several = len(self._names.get(role, ())) > 1
            if role == "place":
                # An agency's name for the file's only station gives way to the user's.
                return self._default if self._chosen and not several else name
            if several and not self._chosen:
                return name
        return hints.station if self._layout.has("station") else self._default


def _has_several_places(table: Table) -> bool:
    """Whether the titles of a file's tables name different stations."""
    first = table.first
    if table is not first or not first.opening.next_header:
        return table.header.place != first.header.place
    lines = enumerate(first.text.head().split("\n"), 1)
    rows = ((n, [cell.strip('" ') for cell in t.split(first.header.separator)]) for n, t in lines)
    named = [(n, title.entry([(n, cells)], *title.PLACE_ROLES)) for n, cells in rows if any(cells)]
    own = {name for n, name in named if n < first.header.last_line}
    return any(name and name not in own for n, name in named if n > first.header.last_line)
