"""From chemistry readings to `source.*` signals."""

from collections.abc import Iterable
from functools import cached_property
from math import nan

import numpy as np

from minewater.core.batch import FORECAST, Panel, numbered
from minewater.core.quantities import THIN, UNUSUAL, is_about_identity
from minewater.core.words import say
from minewater.models.catalog import Catalog
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, factors_of
from minewater.models.source.library import Mixing
from minewater.models.source.model import SourceModel
from minewater.models.stored import Floats
from minewater.processors.alarms.evidence import FAILED, PARTIAL
from minewater.processors.frame import Answers, Frame, Stage, Table, places
from minewater.processors.signals import intrusion, tracers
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
    @cached_property
    def _places(self) -> dict[str, list[float]]:
        return {}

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
            _asked(of_station.get(station), panel) for station, _, panel in frame.pairs
        )
        modelled = np.array([model is not None for model in models], bool)[model_of][frame.pair_of]
        rows = np.flatnonzero(modelled & ~frame.marked(FORECAST))
        if not len(rows):
            return
        model_of = model_of[frame.pair_of[rows]]
        wanted = np.array([ion_bits(model.spec.ions) if model else 0 for model in models])
        samples = self._merge(frame, rows, wanted[model_of])
        extras = [
            self._extras(frame, rows[model_of == n], model)[~samples.empty[model_of == n]]
            if model and model.extras
            else None
            for n, model in enumerate(models)
        ]
        if samples.empty.any():
            rows, model_of = rows[~samples.empty], model_of[~samples.empty]
            samples = Samples._make(column[~samples.empty] for column in samples)
        water = intrusion.observe(frame, rows)
        frame.answers.append(rare_signal(UNUSUAL, rows, water["unusual"]))
        mines = np.array([self.book.site.stations[s].mine for s, _ in frame.kinds], object)
        for number, model in enumerate(models):
            if len(own := np.flatnonzero(model_of == number)):
                asked = Samples._make(column[own] for column in samples), water[own]
                mine = mines[frame.kind_of[frame.stations[rows[own]]]]
                answers = _answer(model, rows[own], *asked, mine, extras[number])
                if model.uses_place:
                    self._judge_either(frame, model, answers)
                frame.answers.append(answers)

    def _extras(self, frame: Frame, rows: Ints, model: SourceModel) -> Floats:
        extras = tracers.gather(frame, rows, model.extras)
        if model.uses_place:
            numbers, which = np.unique(frame.stations[rows], return_inverse=True)
            own = [self._place(frame.batch.stations[number]) for number in numbers.tolist()]
            extras = np.fmax(extras, np.array(own).reshape(-1, len(model.extras))[which])
        return extras

    def _place(self, station: str) -> list[float]:
        if station not in self._places:
            place, model = self.book.site.stations[station].place, self.book.catalog.source[station]
            self._places[station] = [place.get(name, nan) for name in model.extras]
        return self._places[station]

    def _judge_either(self, frame: Frame, model: SourceModel, answers: Answers) -> None:
        """A rule judges the worse of the answers with the place and without it."""
        first, count = model.signals.index(model.named("chemistry")[0]), len(model.spec.sources)
        alone, placed = np.hsplit(answers.for_rules[:, first : first + 2 * count], 2)
        rival = model.with_groups(np.where(np.isnan(placed), alone, placed))
        ruled = (self.book.ruled_series[station] for station, _ in frame.kinds)
        falling = (
            {
                n
                for n, tests in zip(r.names, r.tests, strict=True)
                if all(t.own.sign < 0 for t in tests)
            }
            for r in ruled
        )
        lower = np.array([[name in own for name in model.signals[:first]] for own in falling])
        lower = lower[frame.kind_of[frame.stations[answers.rows]]]
        best = answers.for_rules[:, :first]
        best[:] = np.where(lower, np.fmin(best, rival), np.fmax(best, rival))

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


def _asked(model: SourceModel | None, panel: Panel) -> SourceModel | None:
    """The model, if it reads any of these."""
    reads = model and not (_ANALYTES.isdisjoint(panel) and set(model.extras).isdisjoint(panel))
    return model if reads else None


def _answer(
    model: SourceModel,
    rows: Ints,
    samples: Samples,
    water: Records,
    mines: Records,
    extras: Floats | None,
) -> Answers:
    said = model.identify_factors(factors_of(samples.analytes), mines.tolist(), extras)
    flagged, away = np.fromiter(map(bool, said.flags), bool, len(rows)), water["away"]
    identity = [
        model.with_groups(said.probabilities),
        *[said.chemistry, said.placed] * model.uses_place,
    ]
    marks = said.unknown, np.where(said.thin, 1.0, nan), flagged, away
    unknowns = np.full((len(rows), 3 + len(model.spec.sources)), nan)
    values = np.column_stack([*identity, *said.shares, *marks, unknowns])
    start = model.signals.index(model.named("share")[0])
    end, first = model.signals.index("source.unknown"), model.signals.index("source.intrusion")

    # A rule may raise on a share that is too vague to show.
    for_rules, vague = values.copy(), ~said.shares.identifiable()
    values[vague, start:end] = nan
    if away.any():
        mixings = [Mixing(*mixing) for mixing in water["mixing"][away]]
        found = model.intrusions(mixings, mines[away].tolist())
        shares, news = np.hstack(found.shares), np.hstack([found.new_water, found.intruders])
        values[away, start:end], values[away, first + 1 :] = shares, news
        for_rules[away, start:end] = np.where(np.isnan(shares), for_rules[away, start:end], shares)
        for_rules[away, first + 1 :] = np.where(found.thin[:, None], nan, news)
        vague[away] = np.isnan(found.new_water[:, 0])
    values[said.thin, start:end] = nan
    vague &= np.isfinite(said.shares.mean[:, 0])
    facts = samples.lacking.tolist(), water["learned"].tolist(), said.flags, vague.tolist()
    distinct, note_of = numbered(zip(*facts, strict=True))

    # Once an intrusion is over no source is intruding, which must clear a rule on one.
    for_rules[~away, first:] = 0.0
    # Thin evidence neither raises a rule on a source nor clears one.
    for_rules[said.thin, :end] = nan
    for_rules[:, end + 1] = said.thin
    # A sonde beside a lab speaks for nothing else, or the two would raise and clear by turns.
    for_rules[samples.sonde_only, :first] = nan
    # An intrusion is judged quantity by quantity, so a part of a sample can speak for it.
    doubts = np.repeat(samples.doubts[:, None], len(model.signals), axis=1)
    doubts[(samples.doubts == PARTIAL) | (samples.doubts == FAILED), first:] = 0
    notes, shown = [_note(*own) for own in distinct], first * samples.sonde_only
    return Answers("source", rows, model.signals, values, notes, note_of, shown, for_rules, doubts)


def as_judged(
    signals: dict[str, tuple[float, float]], model: SourceModel | None
) -> dict[str, tuple[float, float]]:
    """A station's latest signals as a new rule should see them."""
    if THIN in signals:
        return {name: own for name, own in signals.items() if not is_about_identity(name)}
    if model is None or not signals.keys() >= set(model.named("probability")):
        return signals
    odds = [
        [signals.get(name, (0.0, nan))[1] for name in model.named(kind)]
        for kind in ("probability", "chemistry", "placed")
    ]
    time, worst = (
        signals[model.signals[0]][0],
        np.fmax.reduce(model.with_groups(np.array(odds))).tolist(),
    )
    return signals | {name: (time, own) for name, own in zip(model.signals, worst, strict=False)}


def _note(lacking: int, learned: int, flags: tuple[str, ...], vague: bool) -> str:
    ions = [ion for bit, ion in enumerate(MAJOR_IONS) if lacking >> bit & 1] if lacking else ()
    parts = (
        say("sample-lacks", ions=", ".join(ions)) if ions else "",
        intrusion.learning_note(learned),
        *flags,
        say("shares-vague") * vague,
    )
    return "; ".join(filter(None, parts))
