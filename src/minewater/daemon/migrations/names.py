"""Moves what was stored under a name that the registry has since learned: Sulfate becomes SO4, and
72 of "Selenium (ug/L)" becomes 0.072 of Se."""

from msgspec.structs import replace

from minewater.core.events import Alarm, Cause
from minewater.core.quantities import Value, as_number, is_signal
from minewater.core.readings import Reading
from minewater.core.series.registry import QUANTITIES, unit_of
from minewater.core.series.spellings import Meaning
from minewater.core.series.units import SAME, Conversion, unit_label
from minewater.core.values import converted, name_changes
from minewater.processors.state import Watch


def of_reading(reading: Reading) -> Reading:
    if not (moves := name_changes(tuple(reading.values))):
        return reading
    now = {name: moves.get(name) or Meaning(name) for name in reading.values}
    return replace(
        reading,
        values={now[n].name: converted(v, now[n].convert) for n, v in reading.values.items()},
        flags={now[name].name: checks for name, checks in reading.flags.items()},
        units=(reading.units or {}) | units_of(moves) or None,
    )


def of_alarm(alarm: Alarm) -> Alarm:
    """Its message stays as people read it."""
    causes = tuple(map(_of_cause, alarm.causes))
    if not (move := move_of(alarm.signal or "")):
        return alarm if causes == alarm.causes else replace(alarm, causes=causes)
    value = None if alarm.value is None else converted(alarm.value, move.convert)
    unit = unit_of(move.name) or unit_label(move.unit)
    return replace(alarm, signal=move.name, value=value, unit=unit, causes=causes)


def move_of(name: str) -> Meaning | None:
    return name_changes((name,)).get(name) if name and not is_signal(name) else None


def units_of(moves: dict[str, Meaning]) -> dict[str, str]:
    return {
        m.name: unit_label(m.unit) for m in moves.values() if m.name not in QUANTITIES and m.unit
    }


def _of_cause(cause: Cause) -> Cause:
    if not (move := move_of(cause.signal)):
        return cause
    of_figure = _of_figure(move, {"value": "", "rate": "r"}.get(cause.kind, "b"))
    counts_values = cause.kind == "count" and not cause.span_s
    return replace(
        cause,
        signal=move.name,
        value=converted(cause.value, move.convert),
        limit=(move.convert if counts_values else of_figure)(cause.limit),
        figure=None if cause.figure is None else of_figure(cause.figure),
        shown_in=move.unit or None,
    )


def _of_figure(move: Meaning, shape: str) -> Conversion:
    """A change has no offset, and a ratio or a count no unit."""
    return {"": move.convert, "r": Conversion(move.convert.scale)}.get(shape, SAME)


def rename_watch(watch: Watch) -> None:
    if not (move := move_of(watch.signal)):
        return
    of_figure = _of_figure(move, watch.shape)

    def figure(old: Value | None) -> Value | None:
        return None if old is None else converted(old, of_figure)

    watch.signal, watch.breach_value = move.name, figure(watch.breach_value)
    if watch.witness:
        time, value, old = watch.witness
        watch.witness = time, converted(value, move.convert), figure(old)
    watch.past, watch.late_past = (
        tuple((time, as_number(converted(value, move.convert))) for time, value in samples)
        for samples in (watch.past, watch.late_past)
    )
