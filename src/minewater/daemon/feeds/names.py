"""What a feed's names stand for at this site: its keys, its tags and its devices."""

import re
from collections.abc import Iterator
from functools import lru_cache

from minewater.core.series.registry import QUANTITIES
from minewater.core.series.spellings import name_key
from minewater.formats.names import hinted
from minewater.formats.payload import Translator
from minewater.site.feeds import Telemetry
from minewater.site.file import Site
from minewater.site.hints import IGNORE

LONGEST_TEXT = 201  # of a key or unit. The gate refuses this much, and no cache holds more
NAME_KEYS = ("tag", "tagname", "quantity", "parameter", "analyte", "metric", "name", "id", "n")

# A radio goes on counting after its sensor has died.
_RADIO = re.compile(r"fcnt(?:up|down)?|framecount(?:er)?|fport|dr|adr|rssi|(?:l|lora)?snr")


class Names:
    def __init__(self, settings: Telemetry, site: Site) -> None:
        self.translator = Translator(settings, many_senders=True)
        self._settings, self._stations, self.watched = settings, site.stations, site.watched
        self._folded = {station.casefold(): station for station in site.stations}
        self._column = lru_cache(4096)(lambda name: hinted(settings.columns, name))
        self._unit = lru_cache(4096)(lambda name: hinted(settings.units, name))
        self.is_left_out = lru_cache(4096)(self._is_left_out)
        self._renamed = lru_cache(4096)(lambda name: hinted(settings.station_names, name))

    def quantity(self, name: str, unit: str = "", fraction: str = "") -> str:
        """Ours, that rules would miss if this value were lost. Empty if it has none."""
        found = self.translator.meaning(name[:LONGEST_TEXT], unit, fraction)
        return found.name or found.resembles

    def is_ignored(self, name: str) -> bool:
        return self._column(name) == IGNORE

    def is_claimed(self, name: str) -> bool:
        """Whether the site file speaks of it as a value."""
        said = name in self.watched or self._column(name) or self._unit(name)
        return bool(said) and not self.is_ignored(name)

    def is_explained(self, name: str) -> bool:
        return self.is_ignored(name) or self.is_claimed(name)

    def is_wanted(self, name: str, unit: str = "") -> bool:
        """Whether it is a standard quantity, or one that the site file speaks of."""
        ours = self.quantity(name, unit)
        return ours in QUANTITIES or ours in self.watched or self.is_claimed(name[:LONGEST_TEXT])

    def _is_left_out(self, name: str) -> bool:
        """Besides what is ignored: a radio's counters, and Kepware's tags about itself."""
        housekeeping = _RADIO.fullmatch(name_key(name)) or "._System." in f".{name}"
        return self.is_ignored(name) or (bool(housekeeping) and not self.is_claimed(name))

    def within(self, nested: object) -> tuple[str, ...]:
        """The wanted quantities that are named anywhere in an object or array."""
        wanted = (self.quantity(name) for name in _names_in(nested) if self.is_wanted(name))
        return tuple(dict.fromkeys(filter(None, wanted)))

    def tag(self, tag: str, unit: str) -> tuple[str, str, str | None]:
        """The name, unit and device of a tag such as Channel.Device.EC.

        Its last part is its name only if we know that one, as many devices have a "Running".
        """
        *path, last = tag.split(".")
        if not path or (self.quantity(tag, unit) in QUANTITIES and not self._column(tag)):
            return tag, unit, None  # the point in "Diss. Se" is no path's
        device = path[:2][-1]
        if tag in self.watched or self._column(tag) or self.is_left_out(tag):
            return tag, unit, device
        stated = self._unit(tag) or unit
        return (last, stated, device) if self.is_wanted(last, stated) else (tag, unit, device)

    def station(self, given: str | None, device: str | None = None) -> str | None:
        name = given or self._settings.station or device or ""
        name = self._renamed(name) or name
        if name == device and name not in self._stations:
            name = self._folded.get(name.casefold(), name)
        return name or None

    def known(self, station: str | None) -> str | None:
        return station if station in self._stations else None


def _names_in(nested: object) -> Iterator[str]:
    if isinstance(nested, dict):
        for key, value in nested.items():
            named = isinstance(value, str) and key.casefold() in NAME_KEYS
            yield value.rpartition(".")[2] if named else key
            yield from _names_in(value)
    elif isinstance(nested, list):
        for inner in nested:
            yield from _names_in(inner)
