"""Joins two states of one station, which has moved from one Kafka partition to another."""

from typing import Any

from msgspec.structs import asdict

from minewater.core.times import NEVER
from minewater.processors.alarms.uneventful import catch_up
from minewater.processors.state import StationState, copy_of
from minewater.processors.tracks import CADENCE, LATEST, Tracks, by_name, rearranged


def merged(arriving: StationState, here: StationState | None) -> StationState:
    """Readings may have got here before their station's state. Keep both, and every alarm."""
    if here is None:
        return arriving
    old, new = sorted(map(copy_of, (arriving, here)), key=lambda own: own.watched_since or NEVER)
    for state in (old, new):
        catch_up(state)
    new.watches = {
        k: w for k, w in new.watches.items() if k in new.standing or k not in old.standing
    }
    old.held = [key for key in old.held if key not in new.standing]
    _take_latest(old.tracks, new.tracks, new.heard_at is not None)
    new.tracks, new.watched_since, unset = old.tracks, old.watched_since, asdict(StationState())
    for name, value in asdict(new).items():
        if value != unset[name]:
            setattr(old, name, _joined(getattr(old, name), value))
    old.unacknowledged = {k: a for k, a in old.unacknowledged.items() if k not in old.standing}
    old.attended = True
    return old


def _joined(old: Any, new: Any) -> Any:
    if hasattr(old, "absorb"):
        old.absorb(new)
        return old
    return old | new if isinstance(old, dict) else old + new if isinstance(old, list) else new


def _take_latest(old: Tracks, new: Tracks, heard: bool) -> None:
    """What the detectors have learned stays that of the older state."""
    names = tuple(dict.fromkeys(old.names + new.names))
    old.latest = rearranged(
        rearranged(old.latest, LATEST, old.names, old.names) + new.latest,
        *(LATEST, old.names + new.names, names),
    )
    if heard:
        (watched_since, *_) = old.table("cadence", CADENCE, 1)["watched_since"]
        old.cadence = rearranged(new.cadence, CADENCE, ("", *new.names), ("", *names))
        old.table("cadence", CADENCE)["watched_since"][0] = watched_since
    if (
        by_name(new.signal_names, new.signals).keys()
        >= by_name(old.signal_names, old.signals).keys()
    ):
        old.signal_names, old.signals = new.signal_names, new.signals
        old.source_note, old.change_note = new.source_note, new.change_note
    old.names, old.ruled, old.judged_at = names, (), bytearray()
