"""Which partition each station lives on, whatever key its producer used."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import Batch
from minewater.core.events import SITE_STATION
from minewater.core.inputs import Command, HistoryEnd, Input, StationInput
from minewater.core.times import zone_offsets
from minewater.daemon.kafka.messages import Envelope, encoded, pack
from minewater.daemon.selection import numbers
from minewater.models import stored
from minewater.processors.state import StationState
from minewater.site.file import Site
from minewater.site.settings import Duration

CONSOLE, EVERYWHERE = -1, -2  # in place of a partition
# In readings. One counts again for each flow station that it feeds, and for each 16 values.
ENVELOPE_WORK, STATE_WORK, OTHER_WORK = 8000, 8, 4


class Layout:
    def __init__(self, site: Site, partitions: int) -> None:
        self.partitions = partitions
        self.home = {name: self._by_name(root) for name, root in _roots(site).items()}
        self._fed = Counter(
            station.weather for station in site.stations.values() if station.weather
        )

    def home_of(self, station: str) -> int:
        """A station that has left the site file has one too, for the alarms that it left."""
        return self.home[station] if station in self.home else self._by_name(station)

    def is_home(self, partition: int, station: str) -> bool:
        return self.home_of(station) == partition

    def _by_name(self, name: str) -> int:
        return zlib.crc32(name.encode()) % self.partitions

    def stations(self, partition: int) -> list[str]:
        return [name for name, home in self.home.items() if home == partition]

    def split(self, inputs: Batch[Input], otherwise: int) -> dict[int, NDArray[np.bool_]]:
        """Which inputs go to each partition. What is of no station here goes to `otherwise`."""

        def home(given: Input) -> int:
            if isinstance(given, Command) and given.station != SITE_STATION:
                return self.home_of(given.station)
            if isinstance(given, StationInput):
                return self.home.get(given.station or "", otherwise)
            return EVERYWHERE if type(given) is HistoryEnd else otherwise

        homes = numbers(inputs, lambda name: self.home.get(name, otherwise), home)
        for_all = homes == EVERYWHERE
        masks = {n: (homes == n) | for_all for n in range(self.partitions)}
        return {n: mask for n, mask in (masks | {CONSOLE: homes == CONSOLE}).items() if mask.any()}

    def envelopes(
        self,
        inputs: Batch[Input],
        adopt: Mapping[str, StationState] | None = None,
        origin: str = "",
        sources: NDArray[np.int64] | None = None,
    ) -> list[bytes]:
        """Pack states and inputs in order, cut up so that each envelope is a fair batch.

        `sources` has the offset and time, in `origin`, of the message that each came from.
        """
        states, positions = list((adopt or {}).items()), np.empty((0, 3), "<i8")
        if sources is not None:
            parts = np.arange(len(sources)) - np.searchsorted(sources[:, 0], sources[:, 0]) + 1
            positions = np.column_stack([sources, parts]).astype("<i8")
        width = max(map(len, inputs.panels), default=0) // 16
        work = numbers(
            inputs, lambda name: 1 + self._fed.get(name, 0) + width, lambda _: OTHER_WORK
        )
        work = np.append([STATE_WORK] * len(states), work)
        firsts = np.flatnonzero(np.diff(np.cumsum(work) // ENVELOPE_WORK, prepend=-1)).tolist()
        return [
            pack(
                Envelope(
                    inputs[max(start - len(states), 0) : max(end - len(states), 0)],
                    encoded(dict(states[start:end])),
                    origin,
                    positions[start:end].tobytes(),
                )
            )
            for start, end in pairwise([*firsts, len(work)])
        ]


def _roots(site: Site) -> dict[str, str]:
    """Stations that need each other's values live with the first that needs no other's.

    So a flow station lives with its weather station.
    """
    groups, joins = {name: {name} for name in site.stations}, list(site.joins())
    for one, other in joins:
        smaller, larger = sorted((groups[one], groups[other]), key=len)
        if smaller is not larger:
            larger |= smaller
            groups |= dict.fromkeys(smaller, larger)
    needy = {one for one, other in joins if one != other}
    roots = {
        id(own): min(own - needy or own) for own in {id(g): g for g in groups.values()}.values()
    }
    return {name: roots[id(group)] for name, group in groups.items()}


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
