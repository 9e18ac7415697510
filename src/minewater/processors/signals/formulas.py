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
    HISTORY,
    RETRIED,
    UNDATED,
    WHOLE_DAY,
    Batch,
    numbered,
)
from minewater.core.formula import Amount, Formula, amount_of
from minewater.core.inputs import Input, Tick
from minewater.core.times import DAY_S, MINUTE_S
from minewater.models.catalog import Catalog
from minewater.processors.alarms.cadence import SHORTEST_INTERVAL_S
from minewater.processors.alarms.evidence import FAILED
from minewater.processors.frame import EARLY, Frame, Stage
from minewater.processors.signals.doubts import Doubts
from minewater.processors.signals.latest import LatestValues
from minewater.processors.signals.pace import Pace
from minewater.processors.signals.partners import Arrival, Due, Partners, Ticks, trail_key, windows
from minewater.processors.signals.quality import Quality
from minewater.processors.signals.results import with_results
from minewater.processors.signals.trails import Point
from minewater.processors.state import States, StationState
from minewater.processors.tracks import Ints
from minewater.site.file import Site
from minewater.site.formulas import PART, Series, Step

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook

FIRST_GAP_S = 20 * MINUTE_S  # until a series has had two values
HANDED_ON = WHOLE_DAY | HISTORY | RETRIED | UNDATED | EARLY  # the marks that a result takes
Streams = defaultdict[Series, list[Arrival]]


class Formulas(Stage):
    def __init__(self, book: Rulebook) -> None:
        super().__init__(book)
        self._formulas = book.site.formulas
        self._checks = [stage(book) for stage in (LatestValues, Pace, Quality, Doubts)]

    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[Series]:
        steps = site.formulas.at.get(station, ())
        return (own for step in steps for own in step.reads if not own[1].startswith(PART))

    def run(self, frame: Frame) -> None:
        if not self._formulas.at:
            return
        batch, states = frame.batch, frame.states
        others = [2 * (at + n) for n, (at, _) in enumerate(batch.others)]
        rows = np.arange(len(batch.rows))
        places = 2 * (rows + np.searchsorted([at for at, _ in batch.others], rows, "right")) + 1
        pairs = zip(others, batch.others, strict=True)
        ticks = [(at, own.received) for at, (_, own) in pairs if isinstance(own, Tick)]
        streams, results = self._measured(frame, places), list[tuple[Series, Arrival]]()
        for steps in self._formulas.rounds:
            for gives, arrivals in _work_out(steps, streams, ticks, frame):
                # A value that a feed sends under the formula's name stands in for its result.
                sent = {own[:2] for own in streams[gives]}
                arrivals = [own for own in arrivals if own[:2] not in sent]
                streams[gives] = sorted([*streams[gives], *arrivals], key=itemgetter(0, 1))
                results += [] if gives[1].startswith(PART) else [(gives, own) for own in arrivals]
        if results:
            results.sort(key=itemgetter(0))
            batch, inherited = with_results(batch, places, others, results)
            for station, name in dict.fromkeys(gives for gives, _ in results):
                if name not in states.look(station).tracks.names:
                    follow_site(station, states[station], self.book.site)
            frame.load(batch)
            frame.inherited = inherited

    def _measured(self, frame: Frame, places: Ints) -> Streams:
        """The values that formulas read. The checks are tried on them first, for their doubts."""
        read, stations, streams = self._formulas.read, self.book.site.stations, Streams(list)
        wanted = np.array([n in read or n in self._formulas.at for n in frame.batch.stations], bool)
        rows = np.flatnonzero(wanted[frame.stations] & ~frame.marked(FORECAST))
        if not len(rows):
            return streams
        batch = frame.batch.take(rows)
        trial = Frame(batch, States({n: frame.states.look(n) for n in batch.stations}), self.book)
        for check in self._checks:
            check.run(trial)
        batch, (names, series) = trial.batch, trial.batch.series()
        pairs, pair_of = numbered(zip(trial.stations[trial.row_of].tolist(), series.tolist()))  # noqa: B905
        own = trial.rows[trial.row_of]
        amounts = np.empty((3, len(own)))
        for number, name in enumerate(names):
            cells = series == number
            amounts[:, cells] = amount_of(name, batch.values[cells], batch.bounds[cells])
        keys = [(batch.stations[station], names[name]) for station, name in pairs]
        stated_s = np.array([stations[at].stated_gaps_s(name) for at, name in keys]).reshape(-1, 2)
        learned_s = np.maximum(trial.gaps_s, SHORTEST_INTERVAL_S * (trial.gaps_s > 0))
        gaps_s = np.where(own["marks"] & WHOLE_DAY, DAY_S, FIRST_GAP_S)
        for better_s in (stated_s[pair_of, 1], learned_s, stated_s[pair_of, 0]):
            gaps_s = np.where(better_s > 0, better_s, gaps_s)
        delays_s = np.where(own["marks"] & HISTORY, 0, np.maximum(own["received"] - own["time"], 0))
        columns = (
            *(pair_of, places[rows][trial.origins][trial.row_of]),
            *(own["received"], own["marks"] & HANDED_ON, own["time"], *amounts),
            # As they are stored, so that a restart changes nothing.
            *(gaps_s.astype(np.float32), delays_s.astype(np.float32), np.ones(len(own), int)),
            *(batch.flags * (trial.doubts == FAILED), trial.doubts, own["marks"] & WHOLE_DAY),
        )
        used = np.array([n in read.get(s, ()) or n in stations[s].formulas for s, n in keys], bool)
        cells = zip(*(column[used[pair_of]].tolist() for column in columns), strict=True)
        for pair, place, received, marks, *point in cells:
            streams[keys[pair]].append(Arrival(place, point[0], received, marks, Point(*point)))
        return streams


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
    """Give each formula's result a slot, and forget what the formulas no longer read."""
    steps, tracks = site.formulas.at.get(station, ()), state.tracks
    tracks.names = tuple(dict.fromkeys((*tracks.names, *site.stations[station].formulas)))
    keys = {trail_key(step, series) for step in steps for series in step.reads}
    state.trails = {key: own for key, own in state.trails.items() if key in keys}
    joins = {step.gives[1] for step in steps if len(step.reads) > 1}
    state.waits = {name: own for name, own in state.waits.items() if name in joins}
