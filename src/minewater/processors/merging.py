"""Joins two states of one station, which has moved from one Kafka partition to another."""

from msgspec.structs import replace

from minewater.core.times import NEVER
from minewater.processors.state import StationState


def merged(arriving: StationState, here: StationState | None) -> StationState:
    """Readings may have got here before their station's state. Keep both, and every alarm."""
    if here is None:
        return arriving
    old, new = sorted((arriving, here), key=lambda state: state.cadence.watched_since or NEVER)
    old.measured, old.answers = old.measured | new.measured, old.answers | new.answers
    for rule_id, watch in new.watches.items():
        if rule_id in new.standing or rule_id not in old.standing:
            old.watches[rule_id] = watch
    old.standing |= new.standing
    old.handling, old.shelves = old.handling | new.handling, old.shelves | new.shelves
    old.unacknowledged = {r: a for r, a in old.unacknowledged.items() if r not in old.standing}
    old.held = [rule_id for rule_id in old.held if rule_id not in new.standing] + new.held
    old.faults, old.refusals = old.faults | new.faults, old.refusals | new.refusals
    old.fault_step_at = max(old.fault_step_at, new.fault_step_at)
    old.lapse, old.lapsed = new.lapse or old.lapse, old.lapsed or new.lapsed
    old.held_until = min(old.held_until, new.held_until)
    if new.cadence.heard_at is not None:
        old.cadence = replace(new.cadence, watched_since=old.cadence.watched_since)
        old.hearing = new.hearing
    if old.weather and new.weather:
        old.weather.absorb(new.weather)
    if old.gauge and new.gauge:
        old.gauge.absorb(new.gauge)
    old.weather, old.gauge = old.weather or new.weather, old.gauge or new.gauge
    return old
