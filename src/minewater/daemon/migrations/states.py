"""Reads a station's state, of any format. Formats 1 to 3 held its tracks as objects."""

from math import nan
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct, field, msgpack

from minewater.core.batch import BOUND_SIGNS
from minewater.core.events import Signals
from minewater.core.quantities import THIN, Value, is_about_intrusion, model_of
from minewater.core.series.units import SAME
from minewater.core.values import converted
from minewater.daemon.migrations import detectors, names
from minewater.models.source.chemistry import ANALYTES
from minewater.processors.signals import samples
from minewater.processors.state import Refusal, StationState
from minewater.processors.tracks import APART, CADENCE, LATEST, TOGETHER, Tracks, rearranged


class _Cadence(Struct):
    watched_since: float | None = None
    heard_at: float | None = None
    newest: float | None = None
    restarted_at: float | None = None
    reading_gaps_s: tuple[float, ...] = ()
    delivery_gaps_s: tuple[float, ...] = ()


class _Hearing(Struct):
    together: tuple[str, ...] = ()
    apart: dict[str, _Cadence] = {}
    silent: tuple[str, ...] = ()
    told_at: float | None = None
    stepped_s: float = 0.0


class _Sensors(Struct):
    names: tuple[str, ...] = ()
    quality_tracks: bytearray = bytearray()
    change_tracks: bytearray = bytearray()


class _Old(Struct):
    """The fields that a state no longer has."""

    cadence: _Cadence | None = None  # every old state has one
    hearing: _Hearing = field(default_factory=_Hearing)
    sensors: _Sensors = field(default_factory=_Sensors)
    measured: dict[str, tuple[float, Value]] = {}
    samples: dict[float, dict[str, Value]] = {}
    unfinished: dict[float, dict[str, Value]] = {}
    water: bytearray = bytearray()
    standard_names: bool = False  # formats 1 and 2 knew few spellings
    rejections: int = 0  # this and the next two are of formats 1 and 2
    rejected_quantity: str = ""
    rejected_at: float = 0.0
    tracks: Raw = Raw()  # this and the next two are of format 1
    signals: dict[str, tuple[float, float]] = {}
    notes: dict[str, str] = {}


_decode, _decode_old = (msgpack.Decoder(kind).decode for kind in (StationState, _Old))


def decode_state(stored: bytes | Raw) -> StationState:
    state: Any = _decode(stored)
    old: Any = _decode_old(stored)
    if old.cadence:
        try:
            _upgrade(state, old)
        except (ValueError, TypeError) as error:
            raise msgspec.ValidationError(f"a station's state is malformed: {error}") from None
    return state  # type: ignore[no-any-return]


def decode_states(stored: bytes) -> dict[str, StationState]:
    return {n: decode_state(own) for n, own in msgpack.decode(stored, type=dict[str, Raw]).items()}


def _upgrade(state: StationState, old: _Old) -> None:
    if old.rejections:
        told_at = alarm.time if (alarm := state.standing.get("rejected")) else None
        refusal = Refusal(old.rejections, old.rejected_at, "", told_at=told_at)
        state.refusals = {old.rejected_quantity: refusal}
    learned = old.sensors.names if old.standard_names else _rename(state, old)
    sent = [*learned, *old.measured, *old.hearing.together, *old.hearing.apart]
    tracks = state.tracks = Tracks(tuple(filter(None, dict.fromkeys(sent))))
    tracks.latest = _latest(old.measured, tracks.names)
    sensors = old.sensors
    detectors.carry_sensors(state, learned, sensors.quality_tracks, sensors.change_tracks)
    detectors.carry_water(tracks, old.water, msgpack.decode(old.tracks) if old.tracks else {})
    _samples(tracks, old)
    _cadences(state, old.cadence or _Cadence(), old.hearing)
    _signals(state, old)


def _rename(state: StationState, old: _Old) -> tuple[str, ...]:
    """Return whose each of the sensors' tracks now is. One in another unit is nobody's."""
    moves = {name: move for name in old.measured if (move := names.move_of(name))}
    # A lesser column, such as Ca_total beside Ca, keeps its own name.
    moves = {n: m for n, m in moves.items() if not (m.rank and m.name in old.measured)}

    def now(name: str) -> str:
        return moves[name].name if name in moves else name

    for name, move in moves.items():
        time, value = old.measured.pop(name)
        if time >= old.measured.get(move.name, (time,))[0]:
            old.measured[move.name] = time, converted(value, move.convert)
    state.units |= names.units_of(moves)
    hearing = old.hearing
    hearing.together = tuple(map(now, hearing.together))
    hearing.silent = tuple(dict.fromkeys(map(now, hearing.silent)))
    by_age = sorted(hearing.apart.items(), key=lambda pair: pair[1].heard_at or 0)
    hearing.apart = {now(n): own for n, own in by_age if now(n) not in hearing.together}
    state.refusals = {now(name): refusal for name, refusal in state.refusals.items()}
    for watch in state.watches.values():
        names.rename_watch(watch)
    for alarms in (state.standing, state.unacknowledged):
        alarms |= {key: names.of_alarm(alarm) for key, alarm in alarms.items()}
    lost = {n for n, m in moves.items() if m.convert != SAME or m.name in old.sensors.names}
    return tuple("" if name in lost else now(name) for name in old.sensors.names)


def _cell(value: Value) -> tuple[float, int]:
    return (float(value[1:]), BOUND_SIGNS.index(value[0])) if isinstance(value, str) else (value, 0)


def _latest(values: dict[str, Any], order: tuple[str, ...]) -> bytearray:
    table = np.array([(time, *_cell(value)) for time, value in values.values()], LATEST.dtype)
    return rearranged(bytearray(table.tobytes()), LATEST, tuple(values), order)


def _samples(tracks: Tracks, old: _Old) -> None:
    room = samples.KEEP_SAMPLES + samples.KEEP_UNFINISHED
    table = tracks.table("samples", samples.SAMPLE, room * bool(old.samples or old.unfinished))
    for first, kept in ((0, old.samples), (samples.KEEP_SAMPLES, old.unfinished)):
        for place, (time, sample) in zip(range(first, room), kept.items(), strict=False):
            values, bounds = zip(*(_cell(sample.get(name, nan)) for name in ANALYTES), strict=True)
            table[place] = time, place + 1, values, bounds


def _cadences(state: StationState, station: _Cadence, hearing: _Hearing) -> None:
    state.silent, state.silence_told_at = hearing.silent, hearing.told_at
    state.watched_since = station.watched_since
    table = state.tracks.table("cadence", CADENCE, 1 + len(state.tracks.names))
    for record, name in zip(table, ("", *state.tracks.names), strict=True):
        own = hearing.apart.get(name) if name else station
        record["comes"] = APART if name and own else TOGETHER * (name in hearing.together)
        for key, value in msgspec.structs.asdict(own).items() if own else ():
            if isinstance(value, tuple):
                record[key][len(record[key]) - len(value) :] = value
            elif value is not None:
                record[key] = value
    table["watched_since"] += hearing.stepped_s


def _signals(state: StationState, old: _Old) -> None:
    answers = state.answers
    for name, (time, value) in old.signals.items():
        part = "intrusion" if is_about_intrusion(name) else model_of(name)
        blank = Signals("", time, {}, old.notes.get(part, ""))
        answers.setdefault(part, blank).values[name] = value
    shown: dict[str, tuple[float, float]] = {}
    parts = {part: answers.pop(part, None) for part in ("source", "intrusion", "change")}
    for part, answer in parts.items():
        if answer:
            shown = {
                n: s for n, s in shown.items() if part == "change" or not is_about_intrusion(n)
            }
            shown |= {name: (answer.time, value) for name, value in answer.values.items()}
    if (answer := parts["source"]) and not any(n.startswith("source.share") for n in answer.values):
        shown[THIN] = answer.time, 1.0  # it had under three ions
    tracks = state.tracks
    tracks.signal_names, tracks.signals = tuple(shown), _latest(shown, tuple(shown))
    tracks.source_note = parts["source"].note if parts["source"] else ""
    tracks.change_note = parts["change"].note if parts["change"] else ""
