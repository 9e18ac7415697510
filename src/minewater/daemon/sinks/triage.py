"""The order in which waiting parcels go: worst first, and each lane in its own order."""

from minewater.core.events import LEVELS, Alarm
from minewater.daemon.store.outbox import Parcel


def worst_first(parcels: list[Parcel]) -> list[Parcel]:
    """Each lane must come in order. A parcel is as urgent as the worst that waits behind it."""
    behind: dict[str, int] = {}
    ranked = []
    for parcel in reversed(parcels):
        event = parcel.events[0]
        own = LEVELS.index(event.level) if isinstance(event, Alarm) else 0
        behind[parcel.lane] = max(own, behind.get(parcel.lane, 0))
        ranked.append((behind[parcel.lane], parcel))
    ranked.reverse()  # the sort is stable, so equals stay oldest first
    return [parcel for _, parcel in sorted(ranked, key=lambda pair: -pair[0])]
