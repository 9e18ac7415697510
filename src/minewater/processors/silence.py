"""When a station has been quiet for too long."""

from minewater.processors.state import Cadence
from minewater.site import Station
from minewater.times import DAY_S, HOUR_S, MINUTE_S, NEVER

MISSED_INTERVALS = 3
KEEP_GAPS = 10
LEARN_FROM_GAPS = 3
SHORTEST_INTERVAL_S = 20.0  # learned ones only: a hand-typed burst is not a 1 Hz sensor
SAME_DELIVERY_S = 5.0
FIRST_WORD_S = DAY_S
RESTART_GRACE_S = 15 * MINUTE_S


def hear(cadence: Cadence, time: float, received: float) -> bool:
    """Note a reading, and say if it shows the station alive. A late or repeated one does not."""
    if cadence.newest is not None and cadence.heard_at is not None:
        if time <= cadence.newest:
            return False
        cadence.reading_gaps_s = (*cadence.reading_gaps_s, time - cadence.newest)[-KEEP_GAPS:]
        waited_s = received - cadence.heard_at
        if waited_s >= min(SAME_DELIVERY_S, (time - cadence.newest) / 2):
            cadence.delivery_gaps_s = (*cadence.delivery_gaps_s, waited_s)[-KEEP_GAPS:]
    cadence.newest, cadence.heard_at, cadence.restarted_at = time, received, None
    return True


def interval_s(cadence: Cadence, station: Station) -> float:
    """How often to expect the station: a logger may read each minute and upload each hour."""
    if station.expect_every:
        return station.expect_every.seconds
    if len(cadence.reading_gaps_s) < LEARN_FROM_GAPS:
        return max([DAY_S, *cadence.reading_gaps_s])
    return max(
        _usual(cadence.reading_gaps_s),
        _usual(cadence.delivery_gaps_s) if cadence.delivery_gaps_s else HOUR_S,
        SHORTEST_INTERVAL_S,
    )


def silent_at(cadence: Cadence, station: Station) -> float:
    """The wall time from which the station counts as silent."""
    if cadence.heard_at is not None:
        return cadence.heard_at + MISSED_INTERVALS * interval_s(cadence, station)
    if cadence.watched_since is None:
        return NEVER
    if station.expect_every:
        return cadence.watched_since + MISSED_INTERVALS * station.expect_every.seconds
    # A flow station need have no gauge. Its weather station is watched in its own right.
    gaugeless = station.flow_model and not station.source_model
    return NEVER if gaugeless else cadence.watched_since + FIRST_WORD_S


def due_at(cadence: Cadence, station: Station) -> float:
    """When to say so. A daemon that was down first gives the station a turn to be heard."""
    due = silent_at(cadence, station)
    if cadence.restarted_at is None:
        return due
    return max(due, cadence.restarted_at + min(1.5 * interval_s(cadence, station), RESTART_GRACE_S))


def _usual(gaps: tuple[float, ...]) -> float:
    """The second longest: long enough for an uneven feed, and not moved by one outage."""
    return sorted(gaps)[-2 if len(gaps) >= LEARN_FROM_GAPS else -1]
