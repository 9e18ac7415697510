"""A step of the wall clock is no passing of time: it silences no station and escalates nothing."""

from msgspec.structs import replace

from minewater.core.inputs import ClockStep
from minewater.processors.state import StationState


def follow(state: StationState, step: ClockStep) -> None:
    """Some times may be by the new clock already, so each moves only in its safe direction."""

    def since(time: float) -> float:
        return min(time + max(step.by_s, 0), step.received)

    def due(time: float) -> float:
        return time + min(step.by_s, 0)

    for cadence in (state.cadence, *state.hearing.apart.values()):
        cadence.heard_at = cadence.heard_at and since(cadence.heard_at)
        cadence.restarted_at = cadence.restarted_at and since(cadence.restarted_at)
        if step.by_s < 0 and cadence.newest:  # readings may be stamped by this very clock
            cadence.newest = min(cadence.newest, step.received)
    state.hearing.stepped_s += step.by_s
    state.hearing.told_at = state.hearing.told_at and since(state.hearing.told_at)
    state.awaited_since = {key: since(time) for key, time in state.awaited_since.items()}
    for rule_id, handling in state.handling.items():
        told_at = handling.told_at and since(handling.told_at)
        state.handling[rule_id] = replace(handling, told_at=told_at)

    for name, refusal in state.refusals.items():
        told_at = refusal.told_at and min(refusal.told_at, step.received)
        state.refusals[name] = replace(
            refusal, at=since(refusal.at), due=due(refusal.due), told_at=told_at
        )

    for watch in state.watches.values():
        watch.raise_due = watch.raise_due and due(watch.raise_due)
    state.shelves = {key: replace(s, until=due(s.until)) for key, s in state.shelves.items()}
    state.held_until = due(state.held_until)
