"""The worst values that an alarm has seen since it was raised."""

from msgspec.structs import replace

from minewater.core.events import Alarm, Cause
from minewater.core.quantities import as_number
from minewater.processors.state import StationState


def note_worst(state: StationState, key: str, seen: Cause) -> None:
    """A raised condition of a standing alarm has judged a value."""
    alarm = state.standing[key]
    known = worst_like(alarm, seen)
    if known is None or _badness(seen) > _badness(known):
        others = (cause for cause in alarm.worst if not is_alike(cause, seen))
        state.standing[key] = replace(alarm, worst=(*others, seen))


def worst_like(alarm: Alarm, cause: Cause) -> Cause | None:
    """The worst value of the same series, be it the one that raised the alarm."""
    alike = (own for own in (*alarm.causes, *alarm.worst) if is_alike(own, cause))
    return max(alike, key=_badness, default=None)


def is_alike(one: Cause, other: Cause) -> bool:
    return (one.station, one.signal, one.side) == (other.station, other.signal, other.side)


def _badness(cause: Cause) -> float:
    return as_number(cause.value) * (1 if cause.side == "above" else -1)
