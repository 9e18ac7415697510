"""A step of the wall clock is no passing of time: it silences no station and escalates nothing.

Some times may be by the new clock already, so each moves only in its safe direction. A field of the
state says which that is by its type: `Since`, `Due` or `NotAhead`.
"""

from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from minewater.core.inputs import ClockStep
from minewater.processors.state import StationState, WallClock
from minewater.processors.tracks import CADENCE


def follow(state: StationState, step: ClockStep) -> None:
    for name, value in _moved_fields(state, step).items():
        setattr(state, name, value)
    table = state.tracks.table("cadence", CADENCE)
    for name in ("heard_at", "restarted_at"):
        table[name] = _move(table[name], WallClock.SINCE, step)
    if step.by_s < 0:  # readings may be stamped by this very clock
        table["newest"] = _move(table["newest"], WallClock.NOT_AHEAD, step)
    table["watched_since"] += step.by_s


def _move(time: Any, kind: WallClock, step: ClockStep) -> Any:
    if kind is WallClock.DUE:
        return time + min(step.by_s, 0)
    return np.minimum(time + max(step.by_s, 0) * (kind is WallClock.SINCE), step.received)


def _moved_fields(struct: Struct, step: ClockStep) -> dict[str, Any]:
    return {n: _moved(getattr(struct, n), kind, step) for n, kind in _timed(type(struct)).items()}


def _moved(value: Any, kind: WallClock | None, step: ClockStep) -> Any:
    if isinstance(value, dict):
        return {key: _moved(own, kind, step) for key, own in value.items()}
    if isinstance(value, Struct):
        return replace(value, **_moved_fields(value, step))
    return float(_move(value, kind, step)) if value and kind else value


@cache
def _timed(struct: type[Struct]) -> dict[str, WallClock | None]:
    """The fields that hold such times, with their kind, or with None if they lie deeper."""
    found: dict[str, WallClock | None] = {}
    for name, hint in get_type_hints(struct, include_extras=True).items():
        parts = [hint]
        for part in parts:
            parts += get_args(part)
            if isinstance(part, WallClock):
                found[name] = part
            elif (
                isinstance(part, type)
                and part.__module__ == StationState.__module__
                and _timed(part)
            ):
                found[name] = None
    return found
