"""`surge`: whether a station's flow has risen beyond what it usually does, and what else moved."""

from itertools import islice
from math import inf

import numpy as np
from numba import njit

from minewater.core.batch import ABOVE, BELOW, FORECAST, HISTORY, UNDATED, Panel
from minewater.core.times import DAY_S
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.models.flow.estimate import AHEAD_SIGNALS, UNEXPLAINED
from minewater.models.stored import Floats
from minewater.processors.alarms import evidence
from minewater.processors.frame import EARLY, Frame, Stage, Table, places
from minewater.processors.signals import rises
from minewater.processors.signals.change import MOST_NAMED
from minewater.processors.signals.flow import FLOW, FlowSignals
from minewater.processors.signals.pace import LAB_GAP_S
from minewater.processors.signals.rare import ENDED, OFF, ON, rare_signal
from minewater.processors.tracks import Ints, Records, Tracks, floats

MODEL_MARGIN = 1.5  # times the top of the model's 90% band, which runs low on the highest flows
AWAITING_WEATHER = 3.0  # times more, for a day's gauging that has come before that day's weather
MODEL_LASTS_S = 3 * DAY_S  # from the start of the last day that it answered for
PAST_ACCEPTED_S = 30 * DAY_S  # nobody is there to accept a surge in history that is loaded late
NO_ANSWER = 255
# How much flow a station's model explains, from a row on.
EXPLAINED = np.dtype([("row", "i8"), ("station", "i8"), *floats("day", "flow_m3s")])


class Surge(Stage):
    """A station that gauges has a record of `rises.TRACK`, and perhaps one more for its past."""

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        return ("surge",)

    def run(self, frame: Frame) -> None:
        place = frame.by_row(lambda _, __, panel: places(FLOW, panel)[0])
        rows = np.flatnonzero((place >= 0) & ~frame.marked(FORECAST))
        cells, explained = frame.starts[rows] + place[rows], _explained(frame)
        if not len(rows) + len(explained):
            return
        counts = np.zeros(len(frame.batch.stations), np.int64)
        counts[explained["station"]] = counts[frame.stations[rows]] = 1
        counts[frame.stations[rows[frame.late[cells] & frame.marked(HISTORY)[rows]]]] = 2
        change, note_of = frame.answers[0], np.zeros(len(frame.rows), np.int64)
        others, note_of[change.rows] = list(map(_besides_flow, change.notes)), change.note_of
        batch, stirred = frame.batch, np.array(list(map(bool, others)))[note_of]
        of_cells = batch.values, batch.bounds, frame.doubts, frame.gaps_s, frame.late
        table = frame.table("surge", rises.TRACK, counts)
        steps, ratios = _observe_rows(
            rows, cells, frame.rows, frame.times, of_cells, stirred, explained, table
        )
        on, given = steps == ON, steps != NO_ANSWER
        moved = map(others.__getitem__, note_of[rows[on]].tolist())
        names = map(frame.column("names").__getitem__, frame.stations[rows[on]].tolist())
        leaning = map(_leaning, names, frame.leans[rows[on]].tolist())
        notes = list(map(_describe, ratios[on].tolist(), moved, leaning))
        answers = rare_signal("surge", rows[given], steps[given], notes)
        frame.answers.append(answers._replace(doubts=frame.doubts[cells[given], None]))


def accept(tracks: Tracks) -> None:
    """Take the flow as it now is for the usual flow."""
    for t in tracks.table("surge", rises.TRACK)[:1]:
        rises.end_surge(t, True)


def _besides_flow(note: str) -> str:
    return ", ".join(n for n in note.split(", ") if n not in ("flow_m3s up", "flow_m3s down"))


def _leaning(names: Panel, leans: list[int]) -> str:
    """A surge can be quicker than `change`, so what has only begun to move is named too."""
    ways = zip(("up", "down"), leans, strict=True)
    found = (
        say(way, name=n) for way, bits in ways for slot, n in enumerate(names) if bits >> slot & 1
    )
    return _besides_flow(", ".join(islice(found, MOST_NAMED)))


def _describe(ratio: float, moved: str, leaning: str) -> str:
    others = ", ".join(filter(None, dict.fromkeys(f"{moved}, {leaning}".split(", "))))
    size = say("surge-ratio", ratio=f"{ratio:.2f}") if ratio < 100 else say("surge-from-nothing")
    return f"{size}; " + (say("also-moved", moves=others) if others else say("nothing-else-moved"))


def _explained(frame: Frame) -> Records:
    """From the flow models' new answers. A station that is not in the batch is told at once."""
    found, stations = [], frame.batch.stations
    numbers = dict(zip(stations, range(len(stations)), strict=True)) if frame.flows else {}
    for row, flows in frame.flows.items():
        for station, day in {day.signals.station: day for day in flows.days}.items():
            news = day.signals.time, _most_m3s(day)
            if station in numbers:
                found.append((row, numbers[station], *news))
            else:
                _tell(frame.states[station].tracks.table("surge", rises.TRACK, 1)[0], *news)
    return np.array(found, EXPLAINED)


def _most_m3s(day: FlowSignals) -> float:
    """The band follows the gauge within a day, so it counts only while no leak is found."""
    values = day.signals.values
    if values.get("flow.gap") or values.get(UNEXPLAINED):
        return -inf if values.get(UNEXPLAINED) else 0.0
    most_m3s = max(values.get(name, 0.0) for name in ("flow.high", AHEAD_SIGNALS[0][2]))
    # Negative says that there is no verdict yet on the day, so that an earlier one still stands.
    return MODEL_MARGIN * most_m3s * (1 if UNEXPLAINED in values else -1)


@njit(cache=True, nogil=True)
def _tell(t: Records, day: float, most_m3s: float) -> None:
    if day >= t.modelled_day:
        t.leaking = most_m3s == -inf or (t.leaking and most_m3s <= 0)
        t.modelled_day, t.explained_m3s = day, 0.0 if t.leaking else abs(most_m3s)


@njit(cache=True, nogil=True, error_model="numpy")
def _observe_rows(
    chosen: Ints,
    cells: Ints,
    rows: Records,
    times: Floats,
    of_cells: tuple[Floats, Records, Records, Floats, Records],
    stirred: Records,
    explained: Records,
    table: Table,
) -> tuple[Records, Floats]:
    """Each row's step, and the ratio of its flow to that before the surge."""
    values, bounds, doubts, gaps_s, late = of_cells
    steps, ratios = np.full(len(chosen), NO_ANSWER, np.uint8), np.zeros(len(chosen))
    spare, told = np.empty_like(table.records[:1]), 0
    for at in range(len(chosen) + 1):
        while told < len(explained) and (at == len(chosen) or explained[told].row <= chosen[at]):
            news, told = explained[told], told + 1
            _tell(table.records[table.firsts[news.station]], news.day, news.flow_m3s)
        if at == len(chosen):
            break
        row, time, cell = rows[chosen[at]], times[chosen[at]], cells[at]
        first, untimed = table.firsts[row.station], row.marks & (UNDATED | EARLY) > 0
        live = t = table.records[first]
        if late[cell] and not untimed:
            if not row.marks & HISTORY:
                continue
            t = table.records[first + 1]
            if t.surging and time - t.left_at > PAST_ACCEPTED_S:
                rises.end_surge(t, True)
        elif untimed:  # it may raise by itself, and teaches nothing
            spare[0] = live
            t, time = spare[0], max(time, live.time + 1)
            t.last = values[cell]
        elif table.firsts[row.station + 1] > first + 1:
            rises.adopt(live, table.records[first + 1])

        flow_m3s, most_m3s = max(values[cell], 0.0), 0.0
        sound = not (untimed or doubts[cell] == evidence.FAILED or bounds[cell] == ABOVE)
        if bounds[cell] == BELOW:  # it proves a return only if its limit does
            flow_m3s = flow_m3s if t.surging else min(flow_m3s / 2, t.last)
        if time < t.modelled_day + MODEL_LASTS_S:
            waits = gaps_s[cell] >= LAB_GAP_S and time >= t.modelled_day + DAY_S
            most_m3s = t.explained_m3s * (AWAITING_WEATHER if waits else 1)
        if t.values and time <= t.time and not (time == t.time and flow_m3s > t.last):
            continue
        if sound or (t.values and not t.surging and flow_m3s > t.baseline[0]):
            t.gap_s = gaps_s[cell]
            rises.take(t, time, flow_m3s, sound, stirred[chosen[at]], most_m3s)
        if (untimed or not late[cell]) and (sound or t.surging):
            steps[at] = ON if t.surging else ENDED if live.shown else OFF
            ratios[at], live.shown = flow_m3s / max(t.before_m3s, 1e-12), t.surging
    return steps, ratios
