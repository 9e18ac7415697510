"""A station's latest values. Order is kept for each quantity, as labs run days behind sensors."""

from collections.abc import Container

from msgspec.structs import replace

from minewater.core.errors import quote
from minewater.core.quantities import Value
from minewater.core.readings import Reading, Rejected
from minewater.core.series.registry import QUANTITIES
from minewater.processors.state import StationState

MAX_QUANTITIES = 512


def take_in(
    state: StationState, reading: Reading, watched: Container[str]
) -> tuple[Reading | None, list[str], tuple[Rejected, ...]]:
    """Record a reading. Return it unless it only repeats the latest, which of its values are
    late, and any refusal."""
    measured, time = state.measured, reading.time
    if reading.retained:
        news = {n: v for n, v in reading.values.items() if _is_news(reading, v, measured.get(n))}
        reading = replace(reading, values=news)
    repeat, late, surplus = True, [], []
    for name, value in reading.values.items():
        latest = measured.get(name)
        if latest is not None and time <= latest[0]:
            repeat = repeat and latest == (time, value)
            if time == latest[0]:
                measured[name] = time, value
            else:
                late.append(name)
        # A feed that invents names must not fill memory, nor crowd out what matters.
        elif latest or len(measured) < MAX_QUANTITIES or name in QUANTITIES or name in watched:
            measured[name], repeat = (time, value), False
        else:
            surplus.append(name)
    if not surplus:
        return (None if repeat else reading), late, ()
    reason = f"no room for {quote(surplus[0])}: a station holds {MAX_QUANTITIES} quantities"
    kept = {name: value for name, value in reading.values.items() if name not in surplus}
    return (
        None if repeat else replace(reading, values=kept, trimmed=True),
        late,
        (Rejected("size", reason, reading.station, reading.received),),
    )


def _is_news(retained: Reading, value: Value, latest: tuple[float, Value] | None) -> bool:
    """With no time of its own, only another value than the latest shows that it is newer."""
    if latest is None:
        return True
    return value != latest[1] if retained.undated else retained.time >= latest[0]
