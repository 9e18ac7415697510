"""Which partition each station lives on, whatever key its producer used."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from minewater.core.events import SITE_STATION
from minewater.core.inputs import Command, HistoryEnd, Input, StationInput
from minewater.core.times import zone_offsets
from minewater.daemon.kafka.messages import Envelope, Item, pack
from minewater.models import stored
from minewater.site.file import Site
from minewater.site.settings import Duration

ENVELOPE_WORK = 2000  # readings, counting one more for each flow station that a reading feeds


class Layout:
    def __init__(self, site: Site, partitions: int) -> None:
        self.partitions = partitions
        self.home = {name: self._by_name(_weather_root(site, name)) for name in site.stations}
        self._fed = Counter(
            station.weather for station in site.stations.values() if station.weather
        )

    def home_of(self, station: str) -> int:
        """A station that has left the site file has one too, for the alarms that it left."""
        return self.home[station] if station in self.home else self._by_name(station)

    def _by_name(self, name: str) -> int:
        return zlib.crc32(name.encode()) % self.partitions

    def stations(self, partition: int) -> list[str]:
        return [name for name, home in self.home.items() if home == partition]

    def split(self, inputs: Iterable[Input], otherwise: int) -> dict[int, list[Input]]:
        """Inputs by partition. What belongs to none of the site's stations goes to `otherwise`."""
        shares: dict[int, list[Input]] = defaultdict(list)
        for given in inputs:
            if isinstance(given, Command) and given.station != SITE_STATION:
                shares[self.home_of(given.station)].append(given)
            elif isinstance(given, StationInput):
                shares[self.home.get(given.station or "", otherwise)].append(given)
            else:
                for_all = type(given) is HistoryEnd
                for partition in range(self.partitions) if for_all else [otherwise]:
                    shares[partition].append(given)
        return shares

    def envelopes(self, items: Iterable[Item], origin: str = "") -> list[bytes]:
        """Pack items in order, cut up so that each envelope is a fair batch for the engine."""
        batches: list[list[Item]] = [[]]
        room = ENVELOPE_WORK
        for item in items:
            start, room = 0, room - len(item.adopt)
            for end, given in enumerate(item.inputs, 1):
                room -= 1 + self._fed.get(getattr(given, "station", ""), 0)
                if room <= 0 and end < len(item.inputs):
                    at = item.position and replace(item.position, part=end)
                    batches[-1].append(
                        Item(item.inputs[start:end], at, {} if start else item.adopt)
                    )
                    batches.append([])
                    start, room = end, ENVELOPE_WORK
            batches[-1].append(Item(item.inputs[start:], item.position) if start else item)
            if room <= 0:
                batches.append([])
                room = ENVELOPE_WORK
        return [pack(Envelope(batch, origin)) for batch in batches if batch]


def _weather_root(site: Site, name: str) -> str:
    """A flow station lives with its weather station, and that with its own."""
    chain = [name]
    while (weather := site.stations[chain[-1]].weather) and weather not in chain:
        chain.append(weather)
    return min(chain[chain.index(weather) :]) if weather else chain[-1]


def fingerprint(site: Site) -> str:
    """Equal for two processes that would give the same events. Where models lie does not count."""

    model_digest = cache(stored.version)

    def plain(value: Duration | Path) -> object:
        return value.seconds if isinstance(value, Duration) else model_digest(value)

    parts = (
        version("minewater"),
        site.about.name,
        zone_offsets(site.zone),
        site.about.units,
        site.stations,
        site.roles,
    )
    text = msgspec.json.encode([parts, site.all_rules()], enc_hook=plain, order="deterministic")
    return hashlib.sha256(text).hexdigest()[:12]
