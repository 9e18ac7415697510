"""Nested cross-validation: what each classifier says of sampling points that it has not seen."""

from collections import defaultdict
from collections.abc import Callable, Container
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.models.source.blend import COMPLETE, NEIGHBOURS, PANELS, Blend
from minewater.models.source.chemistry import ANALYTES, MIN_IONS, columns, factor_table
from minewater.models.source.clues import Clue, ClueSpec
from minewater.models.source.fitting.blending import (
    Truth,
    choose_blend,
    choose_clues,
    temper,
    weigh_clue,
)
from minewater.models.source.fitting.candidates import TOLERANT, WITH_MINE, Fitter
from minewater.models.source.fitting.clues import fit_clue
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.library import NO_MINE, Library
from minewater.models.source.members import Member
from minewater.models.stored import Floats

MOST_INNER_ROWS = 1500
MOST_THINNED_ROWS = 250
UNKNOWN_MARGIN = 1.25  # over nearly every known water, so that the next ordinary one is no alarm
FAR_AT_MOST = 4.0  # times the upper quartile, or one slipped unit would make all water known


class Trial:
    """Held-out answers of the classifiers and of the clues, gathered fold by fold."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Floats]] = defaultdict(list)
        self._truths: list[Truth] = []
        self.distances: list[float] = []

    def add(self, answers: dict[str, Floats], test: Waters) -> None:
        self._truths.append(Truth(test.labels, test.points))
        for name, probabilities in answers.items():
            self._parts[name].append(probabilities)

    @property
    def answers(self) -> dict[str, Floats]:
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}

    @property
    def truth(self) -> Truth:
        return Truth(*map(np.concatenate, zip(*self._truths, strict=True)))


class Fitted(NamedTuple):
    members: dict[str, Member]
    clues: dict[str, Clue | None]
    library: Library


class HeldOut(NamedTuple):
    """What is said of each sample with no help from its own fold."""

    probabilities: Floats
    bars: Floats  # that a candidate must reach
    rivals: Floats  # the other of the answers with the place and without. NaN if it has none
    by_ions: Floats
    by_clue: dict[str, Floats]  # with that one clue added to the ions. NaN if it has none


class Validation:
    """Fold i is scored by a blend chosen without it: from fits that leave out both i and j."""

    def __init__(
        self,
        waters: Waters,
        fitters: dict[str, Fitter],
        clues: list[ClueSpec],
        ions: list[str],
        seed: int,
    ) -> None:
        self._clues, self._families = clues, {clue.name: clue.family for clue in clues}
        self._waters, self._fitters, self._ions, self._seed = waters, fitters, ions, seed
        self._by_mine = any(name.endswith(WITH_MINE) for name in fitters)
        self._fold = waters.folds(seed)
        self.folds = range(self._fold.max() + 1)
        self.steps = len(self.folds) * (len(self.folds) + 1) // 2
        # Each is kept without the mine, and then with it if that is known.
        self._inner = [[Trial() for _ in self.folds] for _ in range(1 + self._by_mine)]
        self._outer: list[list[dict[str, Floats]]] = [[] for _ in self._inner]
        self._trials = [Trial() for _ in range(len(PANELS) * (1 + self._by_mine))]

    def run(self, step_done: Callable[[], object]) -> None:
        waters, fold = self._waters, self._fold
        for one, other in combinations(self.folds, 2):
            rest = waters.take((fold != one) & (fold != other)).at_most(MOST_INNER_ROWS, self._seed)
            fitted = self._fit(rest)
            for scored, asked in ((one, other), (other, one)):
                test = waters.take(fold == asked)
                for by_mine, trials in enumerate(self._inner):
                    answers = self._ask(fitted, test, test.table, COMPLETE, bool(by_mine))
                    trials[scored].add(answers, test)
            step_done()

        for number in self.folds:
            fitted = self._fit(waters.take(fold != number))
            library = fitted.library
            whole = waters.take(fold == number)
            some = whole.at_most(MOST_THINNED_ROWS, self._seed)
            for index, trial in enumerate(self._trials):
                by_mine, panel = divmod(index, len(PANELS))
                test = whole if panel == COMPLETE else some
                table = (
                    test.table if panel == COMPLETE else self._thinned(test.table, panel, number)
                )
                answers = self._ask(fitted, test, table, panel, bool(by_mine))
                trial.add(answers, test)
                # A source that the library lacks is unknown water, and no measure of the known.
                trial.distances += library.distances(table)[
                    np.isin(test.labels, library.labels)
                ].tolist()
                if panel == COMPLETE:
                    self._outer[by_mine].append(answers)
            step_done()

    def blends(self) -> list[Blend]:
        """A clue that does not help a whole sample is used for none."""
        blends, kept = [], self._blend(self._trials[-1], self._waters, COMPLETE).clues
        for index, trial in enumerate(self._trials):
            blend = self._blend(trial, self._waters, index % len(PANELS), kept)
            usual, far = np.quantile(trial.distances or [0], [0.75, 0.99], method="higher")
            far = min(far, FAR_AT_MOST * max(usual, 0.1))
            blend.unknown_distance = max(UNKNOWN_MARGIN * float(far), 0.1)
            blends.append(blend)
        return blends

    def accuracies(self) -> dict[str, float]:
        """Each classifier's own, on whole samples."""
        answers, labels = self._trials[-1].answers, self._trials[-1].truth.labels
        return {
            name: float((own.argmax(axis=1) == labels).mean())
            for name, own in answers.items()
            if name not in self._families
        }

    def held_out(self, by_mine: bool = True) -> HeldOut:
        waters, which = self._waters, by_mine and self._by_mine
        best, rivals, by_ions, *by_clue = np.empty(
            (3 + len(self._clues), len(waters), len(waters.sources))
        )
        bars = np.empty(len(waters))
        for number, answers in enumerate(self._outer[which]):
            rows, trial = self._fold == number, self._inner[which][number]
            blend = self._blend(trial, waters.take(~rows), COMPLETE)
            by_ions[rows] = blend.combine(answers, rows.sum())
            best[rows], alone, placed = blend.with_clues(by_ions[rows], answers, self._families)
            rivals[rows] = np.where(np.isnan(placed), alone, placed)
            either = blend.candidate_probability, blend.placed_candidate_probability
            bars[rows] = np.where(np.isnan(alone[:, 0]), *either)
            inner, truth = trial.answers, trial.truth
            for name, own in zip(self._families, by_clue, strict=True):
                worth = weigh_clue(
                    blend, blend.combine(inner, len(truth.labels)), inner[name], truth
                )
                added = blend.add_clue(by_ions[rows], answers[name], worth.weights)
                own[rows] = np.where(np.isnan(answers[name]), np.nan, added)
        return HeldOut(best, bars, rivals, by_ions, dict(zip(self._families, by_clue, strict=True)))

    def _blend(
        self, trial: Trial, waters: Waters, panel: int, allowed: Container[str] | None = None
    ) -> Blend:
        answers, truth = trial.answers, trial.truth
        said = {name: answers.pop(name) for name in self._families}
        if len(self._fitters) == 1 and panel == COMPLETE:
            return temper(next(iter(self._fitters)), answers, truth)
        blend = choose_blend(answers, truth, waters.prior())
        said = {name: own for name, own in said.items() if allowed is None or name in allowed}
        choose_clues(blend, blend.combine(answers, len(truth.labels)), said, self._families, truth)
        return blend

    def _fit(self, waters: Waters) -> Fitted:
        members = {name: fit(waters, self._seed) for name, fit in self._fitters.items()}
        clues = {spec.name: fit_clue(spec, waters, self._seed) for spec in self._clues}
        return Fitted(members, clues, Library(waters.library(), len(waters.sources)))

    def _ask(
        self, fitted: Fitted, test: Waters, table: Floats, panel: int, by_mine: bool
    ) -> dict[str, Floats]:
        members, clues, library = fitted
        mines = test.mines if by_mine else np.full(len(test), NO_MINE)
        answers = {NEIGHBOURS: library.vote(table, mines)}
        for name, member in members.items():
            able = panel == COMPLETE or (panel == COMPLETE - 1 and name in TOLERANT)
            if able and (by_mine or not name.endswith(WITH_MINE)):
                answers[name] = member.probabilities(table, mines)
        for name, clue in clues.items():
            answers[name] = (
                clue.probabilities(test.extras) if clue else answers[NEIGHBOURS] * np.nan
            )
        return answers

    def _thinned(self, table: Floats, panel: int, fold: int) -> Floats:
        """The same waters as a sonde or a short lab panel would report them."""
        random = np.random.default_rng([self._seed, panel, fold])
        fewest, most = [(0, 0), (1, MIN_IONS - 1), (MIN_IONS, len(self._ions) - 1)][panel]
        samples = []
        for row in table:
            ions = random.permutation(self._ions)[: random.integers(min(fewest, most), most + 1)]
            sonde = [name for name in ("salinity", "pH") if not panel or random.random() < 0.5]
            names = [*ions.tolist(), *sonde]
            analytes = [name if name in ANALYTES else "EC" for name in names]
            samples.append(dict(zip(analytes, row[columns(names)].tolist(), strict=True)))
        return factor_table(samples)


def named_rightly(
    fit: Fitter, waters: Waters, seed: int, learn_from: NDArray[np.bool_] | bool = True
) -> NDArray[np.bool_]:
    """For each sample, whether one classifier names its source when it is held out."""
    folds, right = waters.folds(seed), np.zeros(len(waters), bool)
    for rows in (folds == fold for fold in np.unique(folds)):
        if len(part := waters.take(~rows & learn_from)):
            answers = fit(part, seed).probabilities(waters.table[rows], waters.mines[rows])
            right[rows] = answers.argmax(axis=1) == waters.labels[rows]
    return right
