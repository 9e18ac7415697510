"""When a station, or one of its quantities, has been quiet for too long."""

from msgspec.structs import replace

from minewater.core.readings import Reading, believed
from minewater.core.series.registry import quantity_of
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S, NEVER, format_duration
from minewater.processors.state import Cadence, Hearing, StationState
from minewater.site.file import Station
from minewater.site.settings import Duration

MISSED_INTERVALS = 3
KEEP_GAPS = 10
LEARN_FROM_GAPS = 3
SHORTEST_INTERVAL_S = 20.0  # learned ones only: a hand-typed burst is not a 1 Hz sensor
SAME_DELIVERY_S = 5.0
FIRST_WORD_S = DAY_S
RESTART_GRACE_S = 15 * MINUTE_S
WHOLE = ""  # the station, among its quantities


def hear(state: StationState, reading: Reading, station: Station) -> bool:
    """Note a reading, and say if it ends a silence. A late or repeated one is no sign of life."""
    cadence, hearing, values = state.cadence, state.hearing, reading.values
    time, received = believed(reading.time, reading.received), reading.received
    heard = []
    if not reading.history:  # an old file's columns promise nothing about the live feed
        if cadence.newest is None:
            hearing.together = tuple(values)
        elif hearing.apart or hearing.together != tuple(values):
            heard = _hear_apart(state, reading, time)
    alive = _hear(cadence, time, received)
    for name in heard if alive else ():
        own = hearing.apart[name]
        if replace(own, watched_since=cadence.watched_since) == cadence:
            del hearing.apart[name]
            hearing.together += (name,)
    if "silent" not in state.standing:
        return False
    back = {*heard, *((WHOLE, *hearing.together) if alive else ())}
    overdue = [name for _, since, name in dues(state, station) if since < received and alive]
    hearing.silent = tuple(name for name in (*hearing.silent, *overdue) if name not in back)
    return bool(back) and not hearing.silent


def _hear_apart(state: StationState, reading: Reading, time: float) -> list[str]:
    hearing, cadence = state.hearing, state.cadence
    if cadence.newest is None or time > cadence.newest:
        hearing.apart |= {n: replace(cadence) for n in hearing.together if n not in reading.values}
        hearing.together = tuple(name for name in reading.values if name in hearing.together)
    return [
        name
        for name in reading.values
        if name not in hearing.together
        and _hear(hearing.apart.setdefault(name, Cadence()), time, reading.received)
    ]


def _hear(cadence: Cadence, time: float, received: float) -> bool:
    if cadence.newest is not None and cadence.heard_at is not None:
        if time <= cadence.newest:
            return False
        cadence.reading_gaps_s = (*cadence.reading_gaps_s, time - cadence.newest)[-KEEP_GAPS:]
        waited_s = received - cadence.heard_at
        if waited_s >= min(SAME_DELIVERY_S, (time - cadence.newest) / 2):
            cadence.delivery_gaps_s = (*cadence.delivery_gaps_s, waited_s)[-KEEP_GAPS:]
    cadence.newest, cadence.heard_at, cadence.restarted_at = time, received, None
    return True


def restart(state: StationState, now: float) -> None:
    if state.cadence.watched_since is None:
        state.cadence.watched_since = now
        return
    for cadence in (state.cadence, *state.hearing.apart.values()):
        cadence.restarted_at = cadence.restarted_at or now


def forget(hearing: Hearing) -> None:
    """The silent quantities have been taken out of service."""
    hearing.apart = {n: own for n, own in hearing.apart.items() if n not in hearing.silent}
    hearing.silent = ()


def dues(state: StationState, station: Station) -> list[tuple[float, float, str]]:
    """For all that is not yet silent: when to say that it is, since when, and its name."""
    hearing, found = state.hearing, []
    for name in (WHOLE, *{**hearing.apart, **station.sensors}):
        if name in hearing.silent:
            continue
        cadence = _cadence(state, name)
        interval_s = _expected_s(name, cadence, station)
        last = watched_since(state) if cadence.heard_at is None else cadence.heard_at
        if last is not None and interval_s < NEVER:
            since = last + MISSED_INTERVALS * interval_s
            due = since
            if cadence.restarted_at:  # the feed first has a turn to be heard
                due = max(due, cadence.restarted_at + min(1.5 * interval_s, RESTART_GRACE_S))
            found.append((due, since, name))
    return found


def watched_since(state: StationState) -> float | None:
    """By the clock as it now is. On Kafka the stored time also tells one state from another."""
    first = state.cadence.watched_since
    return None if first is None else first + state.hearing.stepped_s


def describe(state: StationState, time: float) -> str:
    silent, heard_at = state.hearing.silent, state.cadence.heard_at
    if heard_at is None:
        return "no reading has ever arrived"
    if WHOLE in silent or all(_cadence(state, name).heard_at == heard_at for name in silent):
        return f"no new reading for {format_duration(time - heard_at)}"
    lasts = {name: _cadence(state, name).heard_at for name in silent}
    return "; ".join(
        f"{name} has never arrived"
        if last is None
        else f"no new {name} for {format_duration(time - last)}"
        for name, last in list(lasts.items())[:12]
    )


def _cadence(state: StationState, name: str) -> Cadence:
    if name == WHOLE or name in state.hearing.together:
        return state.cadence
    return state.hearing.apart.get(name) or Cadence(restarted_at=state.cadence.restarted_at)


def _expected_s(name: str, cadence: Cadence, station: Station) -> float:
    """How often to expect it: a logger may read each minute and upload each hour."""
    sensor, gaps = station.sensors.get(name), cadence.reading_gaps_s
    stated: Duration | None = station.expect_every
    if sensor and sensor.expect_every:
        return sensor.expect_every.seconds
    if stated and (name == WHOLE or (sensor and not gaps)):
        return stated.seconds
    if cadence.heard_at is None:
        # A flow station need have no gauge. Its weather station is watched in its own right.
        gaugeless = name == WHOLE and station.flow_model and not station.source_model
        return NEVER if gaugeless else FIRST_WORD_S / MISSED_INTERVALS
    # Weather services leave these out when there is none. `weather-gap` watches what a model needs.
    if quantity_of(name).showery and not sensor:
        return NEVER
    if stated and (sensor or len(gaps) >= LEARN_FROM_GAPS) and max(gaps) <= 1.5 * stated.seconds:
        return stated.seconds
    if len(gaps) < LEARN_FROM_GAPS:  # a quantity that came once or twice may never come again
        return max([DAY_S, *gaps]) if name == WHOLE or sensor else NEVER
    delivered_s = _usual(cadence.delivery_gaps_s) if cadence.delivery_gaps_s else HOUR_S
    return max(_usual(gaps), delivered_s, stated.seconds if stated else SHORTEST_INTERVAL_S)


def _usual(gaps: tuple[float, ...]) -> float:
    """The second longest: long enough for an uneven feed, and not moved by one outage."""
    return sorted(gaps)[-2 if len(gaps) >= LEARN_FROM_GAPS else -1]
