"""Adds the formulas' results to a batch. Later stages take them as they do measurements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from minewater.core.batch import (
    FORECAST,
    Batch,
)
from minewater.core.formula import Amount, Formula
from minewater.core.inputs import Input, Tick
from minewater.models.catalog import Catalog
from minewater.processors.frame import Frame, Stage
from minewater.processors.signals.arrivals import arrivals_in
from minewater.processors.signals.doubts import Doubts
from minewater.processors.signals.latest import LatestValues
from minewater.processors.signals.pace import Pace
from minewater.processors.signals.partners import Arrival, Due, Partners, Ticks, trail_key, windows
from minewater.processors.signals.quality import Quality
from minewater.processors.signals.results import with_results
from minewater.processors.signals.storage.stage import Storages
from minewater.processors.signals.trails import Point
from minewater.processors.state import States, StationState
from minewater.processors.tracks import CADENCE, LATEST, Ints
from minewater.site.file import Site
from minewater.site.formulas import PART, Series, Step

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook

Streams = defaultdict[Series, list[Arrival]]


class Formulas(Stage):
    """A formula needs its inputs' doubts, which come later. So those stages are tried first, on
    a copy of the rows that it reads."""

    PHASE = 0
    TRIED: tuple[type[Stage], ...] = LatestValues, Pace, Quality, Doubts

    def __init__(self, book: Rulebook) -> None:
        super().__init__(book)
        self._rounds, self._series = book.site.formulas.phases[self.PHASE]
        self._stations = {station for station, _ in self._series} | book.site.formulas.storages
        self._tried = [stage(book) for stage in self.TRIED if self._series]

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[Series]:
        steps = site.formulas.at.get(station, ())
        return (own for step in steps for own in step.reads if PART not in own[1])

    def run(self, frame: Frame) -> None:
        if not self._series:
            return
        batch, states = frame.batch, frame.states
        others = [2 * (at + n) for n, (at, _) in enumerate(batch.others)]
        rows = np.arange(len(batch.rows))
        places = 2 * (rows + np.searchsorted([at for at, _ in batch.others], rows, "right")) + 1
        pairs = zip(others, batch.others, strict=True)
        ticks = [(at, own.received) for at, (_, own) in pairs if isinstance(own, Tick)]
        streams, results = self._streams(frame, places), list[tuple[Series, Arrival]]()
        for steps in self._rounds:
            for gives, arrivals in _work_out(steps, streams, ticks, frame):
                # A value that a feed sends under the formula's name stands in for its result.
                sent = {own[:2] for own in streams[gives]}
                arrivals = [own for own in arrivals if own[:2] not in sent]
                streams[gives] = sorted([*streams[gives], *arrivals], key=itemgetter(0, 1))
                results += [] if PART in gives[1] else [(gives, own) for own in arrivals]
        if results:
            results.sort(key=itemgetter(0))
            for station, name in dict.fromkeys(gives for gives, _ in results):
                if name not in states.look(station).tracks.names:
                    follow_site(station, states[station], self.book.site)
            frame.load(*with_results(batch, frame.inherited, places, others, results))

    def _streams(self, frame: Frame, places: Ints) -> Streams:
        wanted = np.array([name in self._stations for name in frame.batch.stations], bool)
        chosen, streams = wanted[frame.stations] & ~frame.marked(FORECAST), Streams(list)
        if chosen.any():
            trial = Frame(frame.batch.take(chosen), States(frame.states.peek()), self.book)
            trial.inherited = frame.inherited and frame.inherited.of(chosen[frame.row_of])
            for stage in self._tried:
                stage.run(trial)
            for series, arrival in arrivals_in(trial, places[chosen], self._series, self.book.site):
                streams[series].append(arrival)
        return streams


class StorageFormulas(Formulas):
    """Those that read a storage's signals."""

    PHASE = 1
    TRIED = *Formulas.TRIED, Storages


def _work_out(
    steps: Sequence[Step], streams: Streams, ticks: Ticks, frame: Frame
) -> Iterator[tuple[Series, list[Arrival]]]:
    """Stations with the same formula have it worked out together."""
    dues, states = defaultdict[Formula, list[tuple[Series, Due]]](list), frame.states
    for step in steps:
        (station, name), inputs = step.gives, [streams.get(own, ()) for own in step.reads]
        if not (any(inputs) or (ticks and name in states.look(station).waits)):
            continue
        if step.formula is None:
            yield step.gives, list(windows(step, states[station], inputs[0]))
        elif len(inputs) == 1:
            dues[step.formula] += ((step.gives, (own, [own.point])) for own in inputs[0])
        else:
            before = states[station].waits.get(name)
            found = Partners(step, states[station]).dues(inputs, ticks)
            dues[step.formula] += ((step.gives, own) for own in found)
            if states[station].waits.get(name) != before:
                frame.rescheduled.append(station)
    for formula, own_dues in (pair for pair in dues.items() if pair[1]):
        given = np.array([[point[1:4] for point in points] for _, (_, points) in own_dues])
        columns = zip(formula.terms, given.transpose(1, 2, 0).copy(), strict=True)
        result = formula.evaluate({term: Amount.packed(*own) for term, own in columns})
        amounts = np.transpose(np.broadcast_arrays(*result)).tolist()
        for gives, group in groupby(zip(own_dues, amounts, strict=True), lambda own: own[0][0]):
            yield (
                gives,
                [
                    Arrival(*cause[:4], Point._make((cause.time, *amount, *cause.point[4:])))
                    for (_, (cause, _)), amount in group
                ],
            )


def waits_for(batch: Batch[Input], states: States, site: Site) -> bool:
    """Whether a tick in a batch with no readings may end a formula's wait."""
    waiting = any(states.look(station).waits for station in site.formulas.at)
    return waiting and bool(batch.each(Tick))


def follow_site(station: str, state: StationState, site: Site) -> None:
    """Give each formula's result a slot, and forget what is no longer given or read."""
    steps, tracks = site.formulas.at.get(station, ()), state.tracks
    was, state.formulas = state.formulas, tuple(site.stations[station].formulas)
    tracks.names = tuple(dict.fromkeys((*tracks.names, *state.formulas)))
    for slot in (tracks.names.index(name) for name in was if name not in state.formulas):
        tracks.table("latest", LATEST, len(tracks.names))[slot] = LATEST[0]
        tracks.table("cadence", CADENCE, 1 + len(tracks.names))[1 + slot] = CADENCE[0]
    keys = {trail_key(step, series) for step in steps for series in step.reads}
    state.trails = {key: own for key, own in state.trails.items() if key in keys}
    joins = {step.gives[1] for step in steps if len(step.reads) > 1}
    state.waits = {name: own for name, own in state.waits.items() if name in joins}
