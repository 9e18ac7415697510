"""Lays out a frame's events: each reading, its detectors' signals as one, and then any others."""

from collections.abc import Iterator, Sequence
from itertools import compress
from math import nan
from typing import Any

import numpy as np

from minewater.core.batch import ROW, SIGNALS, Batch, Extra, Panel, batch_of, numbered, ranges
from minewater.core.events import Event, Signals
from minewater.core.quantities import model_of
from minewater.processors.frame import EARLY, Answers, Frame, runs
from minewater.processors.tracks import Ints

JOINED = "source", "change", "surge"  # these models share a row. Each other has one of its own


def places(frame: Frame) -> Ints:
    """Where each row's events begin, and then where the last one's end."""
    counts = np.zeros(len(frame.rows) + 1, np.int64)
    for answers in _joined(frame):
        given = answers.model == "source" or ~np.isnan(answers.values[:, 0])
        counts[answers.rows + 1] |= given
    for answers in _apart(frame):
        counts[answers.rows + 1] += 1
    counts[1:] = (counts[1:] + 1) * ~frame.marked(EARLY)
    for row, own in _following(frame).items():
        counts[row + 1] += len(own)
    return counts.cumsum()


def following(frame: Frame, row: int) -> list[Signals]:
    """A row's last events: its days of flow, and then its findings."""
    days = [day.signals for day in frame.flows[row].days] if row in frame.flows else []
    if row not in frame.findings or frame.rows["marks"][row] & EARLY:
        return days
    return days + [found.signals for found in frame.findings[row] if found.signals.values]


def _following(frame: Frame) -> dict[int, list[Signals]]:
    return {row: following(frame, row) for row in (*frame.flows, *frame.findings)}


def _joined(frame: Frame) -> list[Answers]:
    return [own for own in frame.answers if model_of(own.names[0]) in JOINED]


def _apart(frame: Frame) -> Iterator[Answers]:
    """Without the rows that have no value."""
    for own in (own for own in frame.answers if model_of(own.names[0]) not in JOINED):
        given = ~np.isnan(own.values).all(axis=1)
        yield own._replace(
            rows=own.rows[given], values=own.values[given], note_of=own.note_of[given]
        )


def events(frame: Frame, at: Ints, others: Sequence[tuple[int, Event]]) -> Batch[Event]:
    """`at` is from `places`. The others are the alarms and rejections, each with its place."""
    kept = ~frame.marked(EARLY)
    batch, stations = frame.batch, frame.batch.stations
    parts: list[tuple[Batch[Any], Ints]] = [(batch, np.where(kept, at[:-1], -1))]
    free = at[:-1] + 1  # each row's next place
    for own, of_rows in (*_signals(frame), *((_batch(frame, a), a.rows) for a in _apart(frame))):
        parts.append((own, np.where(kept[of_rows], free[of_rows], -1)))
        free[of_rows] += 1
    by_row = _following(frame)
    if last := [signals for own in by_row.values() for signals in own]:
        own, counts = batch_of(last), np.array(list(map(len, by_row.values())))
        stations, numbers = numbered([*stations, *own.stations])
        own.rows["station"] = numbers[len(batch.stations) + own.rows["station"]]
        parts.append((own, ranges(at[1:][list(by_row)] - counts, counts)))

    # One more row takes what is not kept.
    rows, firsts = np.empty(at[-1] + 1, ROW), np.empty(at[-1] + 1, np.int64)
    panels, extras, cells = list[Panel](), [Extra()], 0
    for part, place in parts:
        own_rows = part.rows.copy()
        own_rows["panel"] += len(panels)
        own_rows["extra"] += (own_rows["extra"] > 0) * (len(extras) - 1)
        rows.put(place, own_rows)
        firsts[place], cells = cells + part.starts[:-1], cells + len(part.values)
        panels += part.panels
        extras += part.extras[1:]
    rows = rows[:-1]
    widths = np.array(list(map(len, panels)), np.int64)[rows["panel"]]
    values, bounds, flags = (
        runs(np.concatenate([getattr(part, name) for part, _ in parts]), firsts[:-1], widths)
        for name in ("values", "bounds", "flags")
    )
    return Batch(stations, panels, extras, rows, values, bounds, flags, others)


def _signals(frame: Frame) -> Iterator[tuple[Batch[Event], Ints]]:
    """The detectors' signals join a source model's answer for the same reading."""
    detectors = [own for own in _joined(frame) if own.model != "source"]
    change, names = detectors[0], tuple(own.names[0] for own in detectors)
    alone, left = np.full((len(frame.rows), len(names)), nan), np.zeros(len(frame.rows), bool)
    for column, own in enumerate(detectors):
        alone[own.rows, column] = own.values[:, 0]
        left[own.rows] |= ~np.isnan(own.values[:, 0])
    for own in (own for own in frame.answers if own.model == "source"):
        values, left[own.rows] = np.column_stack([own.values, alone[own.rows]]), False
        yield _batch(frame, own._replace(names=own.names + names, values=values)), own.rows
    rows, note_of = np.flatnonzero(left), np.zeros(len(frame.rows), np.int64)
    note_of[change.rows] = change.note_of
    rest = change._replace(rows=rows, names=names, values=alone[rows], note_of=note_of[rows])
    yield _batch(frame, rest), rows


def _batch(frame: Frame, answers: Answers) -> Batch[Event]:
    given, rows = ~np.isnan(answers.values), frame.rows.take(answers.rows)
    masks, rows["panel"] = numbered(given.view(f"V{len(answers.names)}").ravel().tolist())
    panels = [tuple(compress(answers.names, mask)) for mask in masks]
    rows["marks"], rows["received"] = SIGNALS, 0.0
    rows["extra"] = (np.arange(1, len(answers.notes) + 1) * [*map(bool, answers.notes)])[
        answers.note_of
    ]
    extras = [Extra(), *map(Extra, answers.notes)]
    return Batch((), panels, extras, rows, answers.values[given])
