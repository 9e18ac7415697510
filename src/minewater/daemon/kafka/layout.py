"""Which partition each station lives on, whatever key its producer used."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec

from minewater.daemon.kafka.messages import Envelope, Item, pack
from minewater.inputs import HistoryEnd, Input
from minewater.readings import Reading, Rejected
from minewater.rules import Duration
from minewater.site import Site

ENVELOPE_INPUTS = 2000


class Layout:
    def __init__(self, site: Site, partitions: int) -> None:
        self.partitions = partitions
        self.home = {
            name: zlib.crc32(_weather_root(site, name).encode()) % partitions
            for name in site.stations
        }

    def stations(self, partition: int) -> list[str]:
        return [name for name, home in self.home.items() if home == partition]

    def split(self, inputs: Iterable[Input], otherwise: int) -> dict[int, list[Input]]:
        """Inputs by partition. What belongs to none of the site's stations goes to `otherwise`."""
        shares: dict[int, list[Input]] = defaultdict(list)
        for given in inputs:
            if isinstance(given, Reading | Rejected):
                shares[self.home.get(given.station or "", otherwise)].append(given)
            else:
                for partition in (
                    range(self.partitions) if type(given) is HistoryEnd else [otherwise]
                ):
                    shares[partition].append(given)
        return shares


def envelopes(items: list[Item], origin: str = "") -> list[bytes]:
    """Pack items in order, into envelopes that each make a fair batch for the engine."""
    batches: list[list[Item]] = []
    room = 0
    for item in items:
        if room <= 0:
            batches.append([])
            room = ENVELOPE_INPUTS
        batches[-1].append(item)
        room -= len(item.inputs) + len(item.adopt)
    return [pack(Envelope(batch, origin)) for batch in batches]


def items_of(inputs: list[Input]) -> list[Item]:
    return [
        Item(inputs[at : at + ENVELOPE_INPUTS]) for at in range(0, len(inputs), ENVELOPE_INPUTS)
    ]


def _weather_root(site: Site, name: str) -> str:
    """A flow station lives with its weather station, and that with its own."""
    chain = [name]
    while (weather := site.stations[chain[-1]].weather) and weather not in chain:
        chain.append(weather)
    return min(chain[chain.index(weather) :]) if weather else chain[-1]


def fingerprint(site: Site) -> str:
    """Equal for two processes that would give the same events. Where models lie does not count."""

    @cache
    def model_digest(folder: Path) -> str:
        return hashlib.sha256((folder / "model.json").read_bytes()).hexdigest()

    def plain(value: Duration | Path) -> object:
        return value.seconds if isinstance(value, Duration) else model_digest(value)

    parts = version("minewater"), site.about.name, site.about.timezone, site.stations
    text = msgspec.json.encode([parts, site.all_rules()], enc_hook=plain, order="deterministic")
    return hashlib.sha256(text).hexdigest()[:12]
