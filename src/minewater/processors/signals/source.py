"""From chemistry readings to `source.*` signals."""

from collections.abc import Iterable
from math import nan

import numpy as np

from minewater.core.batch import FORECAST, Panel, numbered
from minewater.core.quantities import UNUSUAL
from minewater.models.catalog import Catalog
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, factors_of
from minewater.models.source.library import Mixing
from minewater.models.source.model import SourceModel
from minewater.processors.alarms.evidence import FAILED, PARTIAL
from minewater.processors.frame import Answers, Frame, Stage, Table, places
from minewater.processors.signals import intrusion
from minewater.processors.signals.rare import rare_signal
from minewater.processors.signals.samples import (
    KEEP_SAMPLES,
    KEEP_UNFINISHED,
    SAMPLE,
    Samples,
    ion_bits,
    merge,
)
from minewater.processors.tracks import LATEST, Ints, Records
from minewater.site.file import Site

_ANALYTES = frozenset(ANALYTES)


class Source(Stage):
    @staticmethod
    def reads(site: Site, catalog: Catalog, station: str) -> Iterable[tuple[str, str]]:
        return ((station, name) for name in ANALYTES if station in catalog.source)

    @staticmethod
    def writes(catalog: Catalog, station: str) -> Panel:
        model = catalog.source.get(station)
        return (*model.signals, UNUSUAL) if model else ()

    def make_plan(self, station: str, names: Panel) -> bytes:
        return np.array(places(names, ANALYTES), np.int64).tobytes()

    def run(self, frame: Frame) -> None:
        of_station = self.book.catalog.source
        models, model_of = numbered(
            None if _ANALYTES.isdisjoint(panel) else of_station.get(station)
            for station, _, panel in frame.pairs
        )
        modelled = np.array([model is not None for model in models], bool)[model_of][frame.pair_of]
        rows = np.flatnonzero(modelled & ~frame.marked(FORECAST))
        if not len(rows):
            return
        model_of = model_of[frame.pair_of[rows]]
        wanted = np.array([ion_bits(model.spec.ions) if model else 0 for model in models])
        samples = self._merge(frame, rows, wanted[model_of])
        water = intrusion.observe(frame, rows)
        frame.answers.append(rare_signal(UNUSUAL, rows, water["unusual"]))
        mines = np.array([self.book.site.stations[s].mine for s, _ in frame.kinds], object)
        for number, model in enumerate(models):
            if len(own := np.flatnonzero(model_of == number)):
                asked = Samples._make(column[own] for column in samples), water[own]
                mine = mines[frame.kind_of[frame.stations[rows[own]]]]
                frame.answers.append(_answer(model, rows[own], *asked, mine))

    def _merge(self, frame: Frame, rows: Ints, wanted: Ints) -> Samples:
        batch, room = frame.batch, np.zeros(len(frame.batch.stations), np.int64)
        partial = wanted & ~frame.by_row(lambda _, __, panel: ion_bits(panel))[rows] > 0
        room[frame.stations[rows]] = KEEP_SAMPLES
        room[frame.stations[rows[partial]]] += KEEP_UNFINISHED
        analytes = frame.by_cell(lambda _, __, panel: places(panel, ANALYTES))
        return merge(
            *(rows, wanted, frame.rows, frame.starts),
            (frame.slots, analytes, batch.values, batch.bounds, frame.doubts),
            frame.table("samples", SAMPLE, room),
            Table(frame.measured_before, frame.table("latest", LATEST, frame.slot_counts).firsts),
            frame.plans(self.plan, np.dtype(np.int64)),
        )


def _answer(
    model: SourceModel, rows: Ints, samples: Samples, water: Records, mines: Records
) -> Answers:
    said = model.identify_factors(factors_of(samples.analytes), mines.tolist())
    flagged = np.fromiter(map(bool, said.flags), bool, len(rows))
    intruders, away = np.full(said.probabilities.shape, nan), water["away"]
    mixings = [Mixing(*mixing) for mixing in water["mixing"][away]]
    intruders[away] = model.intruders(mixings, mines[away].tolist())
    values = np.column_stack(
        [said.probabilities, said.unknown, *said.shares, flagged, away, intruders]
    )
    vague = np.isfinite(said.shares.mean[:, 0]) & ~said.shares.identifiable()
    facts = samples.lacking.tolist(), water["learned"].tolist(), said.flags, vague.tolist()
    distinct, note_of = numbered(zip(*facts, strict=True))

    # Once an intrusion is over no source is intruding, which must clear a rule on one.
    for_rules, first = values.copy(), model.signals.index("source.intrusion")
    for_rules[~away, first:] = 0.0
    # A sonde beside a lab speaks for nothing else, or the two would raise and clear by turns.
    for_rules[samples.sonde_only, :first] = nan
    # An intrusion is judged quantity by quantity, so a part of a sample can speak for it.
    doubts = np.repeat(samples.doubts[:, None], len(model.signals), axis=1)
    doubts[(samples.doubts == PARTIAL) | (samples.doubts == FAILED), first:] = 0
    notes, shown = [_note(*own) for own in distinct], first * samples.sonde_only
    return Answers("source", rows, model.signals, values, notes, note_of, shown, for_rules, doubts)


def _note(lacking: int, learned: int, flags: tuple[str, ...], vague: bool) -> str:
    ions = [ion for bit, ion in enumerate(MAJOR_IONS) if lacking >> bit & 1] if lacking else ()
    parts = (
        f"the sample lacks {', '.join(ions)}" if ions else "",
        intrusion.learning_note(learned),
        *flags,
        "the shares are not identifiable" * vague,
    )
    return "; ".join(filter(None, parts))
