"""Keeps each station's latest signals. What the newest answer lacks is not left showing.

A sonde's answer replaces only the intrusion signals, so the last lab sample's others stay up.
A lab's answer replaces a thinner one, even though its sample is older.
A gauging's verdict likewise stays up though the weather moves on.
"""

from functools import cache
from math import isnan, nan

import numpy as np
from msgspec.structs import replace
from numba import njit

from minewater.core.batch import Panel
from minewater.core.events import Signals
from minewater.core.quantities import THIN, is_about_intrusion, model_of
from minewater.models.flow.estimate import UNEXPLAINED
from minewater.models.stored import Floats
from minewater.processors.frame import EARLY, Frame, Stage, Table
from minewater.processors.state import StationState
from minewater.processors.tracks import LATEST, Ints, Records, Tracks, rearranged
from minewater.site.storage import OUTLOOK_SIGNALS

INTRUSION = "source.intrusion"
VERDICT = "verdict"  # its key in a state's `answers`, beside "flow"


class LatestSignals(Stage):
    def run(self, frame: Frame) -> None:
        offered = [_tabled(self.book.signals[station]) for station, _ in frame.kinds]
        names = [offered[kind] for kind in frame.kind_of.tolist()]
        known, tables = frame.column("signal_names"), frame.column("signals")
        for station in range(len(names)) if known != names else ():
            if known[station] != names[station]:
                tables[station] = rearranged(
                    tables[station], LATEST, known[station], names[station]
                )
        known[:] = names
        table = frame.table("signals", LATEST, np.array(list(map(len, offered)))[frame.kind_of])
        for own in frame.answers:
            offsets = np.array([(*n, own.names[0]).index(own.names[0]) for n in offered])
            place = Table(table.records, table.firsts[:-1] + offsets[frame.kind_of])
            marks = (*own.names, THIN).index(THIN), (*own.names, INTRUSION).index(INTRUSION)
            newest = _show(frame.rows, own.rows, own.values, own.first_shown, place, *marks)
            if f"{own.model}_note" not in Tracks.__struct_fields__:
                continue
            notes, shown = frame.column(f"{own.model}_note"), np.flatnonzero(newest >= 0)
            for station, note in zip(
                shown.tolist(), own.note_of[newest[shown]].tolist(), strict=True
            ):
                notes[station] = own.notes[note]


@cache
def _tabled(signals: Panel) -> Panel:
    """Flow's days and a stage's findings are kept as events."""
    apart = "flow", "limit"
    return tuple(n for n in signals if model_of(n) not in apart and n not in OUTLOOK_SIGNALS)


@njit(cache=True, nogil=True)
def _show(
    rows: Records, chosen: Ints, values: Floats, firsts: Ints, table: Table, thin: int, rest: int
) -> Ints:
    """Return which answer each station now shows whole, or -1.

    `thin` is that signal's column, and `rest` the first that a thin answer may always replace.
    """
    newest = np.full(len(table.firsts), -1)
    for n in range(len(chosen)):
        row, first, better = rows[chosen[n]], firsts[n], False
        own = table.records[table.firsts[row.station] :]
        if thin < values.shape[1] and not isnan(own[0].value):
            is_thin, was_thin = values[n, thin] == 1, own[thin].value == 1
            first, better = rest if is_thin and not was_thin else first, was_thin and not is_thin
        if (better or row.time >= max(own[0].time, own[first].time)) and not row.marks & EARLY:
            for column in range(first, values.shape[1]):
                own[column].time, own[column].value = row.time, values[n, column]
            newest[row.station] = newest[row.station] if first else n
    return newest


def show_flow(answers: dict[str, Signals], signals: Signals) -> None:
    parts = {"flow": signals}
    if UNEXPLAINED in signals.values:
        verdict = {UNEXPLAINED: signals.values[UNEXPLAINED]}
        parts[VERDICT] = Signals(signals.station, signals.time, verdict)
    answers |= {part: own for part, own in parts.items() if own.time >= answers.get(part, own).time}


def show_accepted(state: StationState, rule_id: str) -> None:
    """An operator has called normal what a model found."""
    if rule_id == "unexplained-flow" and (shown := state.answers.get(VERDICT)):
        state.answers[VERDICT] = replace(shown, values={UNEXPLAINED: 0.0})
    for name, own in zip(
        state.tracks.signal_names, state.tracks.table("signals", LATEST), strict=True
    ):
        if name == "surge" and rule_id in ("surge", "unexplained-flow"):
            own["value"] = nan
        if rule_id == "intrusion" and is_about_intrusion(name) and own["time"] > LATEST["time"]:
            own["value"] = 0.0 if name == "source.intrusion" else nan


def keep_only(state: StationState, offered: Panel) -> None:
    """Keep those signals that the station's models still give, with their notes."""
    tracks, names = state.tracks, _tabled(offered)
    tracks.signals = rearranged(tracks.signals, LATEST, tracks.signal_names, names)
    tracks.signal_names = names
    tracks.source_note *= any(model_of(name) == "source" for name in state.signals)
    tracks.storage_note *= any(model_of(name) == "storage" for name in offered)
    state.answers = {
        part: replace(answer, values=values)
        for part, answer in state.answers.items()
        if (values := {name: value for name, value in answer.values.items() if name in offered})
    }
