"""A trained water-source model, as the daemon and `source identify` use it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.quantities import Value
from minewater.models import stored
from minewater.models.source.blend import NEIGHBOURS, PANELS, Blend, panels
from minewater.models.source.chemistry import ANALYTES, factor_table, factors_of
from minewater.models.source.library import INTRUDER_SHARES, NO_MINE, PH, TRAITS, Library, Mixing
from minewater.models.source.members import Member, MemberSpec
from minewater.models.source.mixture import Mixture, MixtureSpec, Shares
from minewater.models.source.screening import flags
from minewater.models.stored import Arrays, Floats

# Water that comes in is seldom more of the kind that is already there.
SAME_SOURCE_DISCOUNT = 0.9
_TRAIT_ANALYTES = [ANALYTES.index("EC" if trait == "salinity" else trait) for trait in TRAITS]


class SourceScore(Struct):
    """From cross-validation that keeps each sampling point in one fold, and selects inside it."""

    samples: int
    folds: int
    accuracy: float
    commonest_share: float
    coverage: float  # how often the candidates held the truth
    separable: bool  # whether it beats naming the commonest source by more than luck
    confusable: list[tuple[str, str]]  # pairs of sources that it cannot tell apart
    unscored: list[str]  # sources with one sampling point, which cannot be held out
    accuracy_without_mine: float | None = None  # if `accuracy` is with each sample's mine named


class SourceSpec(Struct):
    method: str
    sources: list[str]
    mines: list[str]
    ions: list[str]
    members: list[MemberSpec]
    blends: list[Blend]  # one for each panel; then again for a known mine, if mines matter
    mixture: MixtureSpec
    score: SourceScore
    sample_ids: list[str]  # of the library's waters


class Answers(NamedTuple):
    """One row a sample. In tables, one column a source."""

    probabilities: Floats
    candidate_probability: Floats
    unknown: NDArray[np.bool_]
    shares: Shares  # NaN for a sample with too few ions
    flags: list[tuple[str, ...]]


class SourceModel:
    def __init__(self, spec: SourceSpec, arrays: Arrays) -> None:
        self.spec = spec
        self._arrays = arrays
        count = len(spec.sources)
        self._members = {
            member.name: Member(member, stored.part(arrays, member.name), count)
            for member in spec.members
        }
        self.library = Library(stored.part(arrays, "library"), count)
        self._mixture = Mixture(stored.part(arrays, "mixture"))
        self._mines = {name.casefold(): number for number, name in enumerate(spec.mines)}
        self.uses_mine = len(spec.blends) > len(PANELS)
        self._names = {
            kind: [f"source.{kind}.{source}" for source in spec.sources]
            for kind in ("probability", "share", "share_low", "share_high", "intruder")
        }
        self.signals = (
            *self.named("probability"),
            "source.unknown",
            *(name for kind in ("share", "share_low", "share_high") for name in self.named(kind)),
            "source.flagged",
            "source.intrusion",
            *self.named("intruder"),
        )
        # Compile, and find any damage, before serving.
        trials: list[dict[str, Value]] = [{}, dict.fromkeys(spec.ions, 1.0)]
        self.identify(trials * 2, [None, None, *(spec.mines or [""])[:1] * 2])
        self.intruders([Mixing(*np.ones((3, len(TRAITS))))], [None])

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored.opened(folder, "source", SourceSpec) as (spec, arrays):
            return cls(spec, arrays)

    def save(self, folder: Path) -> None:
        stored.save(folder, "source", self.spec, self._arrays)

    def named(self, kind: str) -> list[str]:
        return self._names[kind]

    def knows_mine(self, mine: str | None) -> bool:
        return self._mine_number(mine) != NO_MINE

    def _mine_number(self, mine: str | None) -> int:
        return self._mines.get((mine or "").casefold(), NO_MINE)

    def identify(
        self, samples: Sequence[dict[str, Value]], mines: Sequence[str | None] | None = None
    ) -> Answers:
        return self.identify_factors(factor_table(samples), mines or [None] * len(samples))

    def identify_factors(self, table: Floats, mines: Sequence[str | None]) -> Answers:
        probabilities, blends = self._classify(table, mines)
        bars = np.array([(b.candidate_probability, b.unknown_distance) for b in self.spec.blends])
        candidate_probability, unknown_distance = bars[blends].T

        enough = blends % len(PANELS) >= PANELS.index("most ions")
        shares = np.full((3, *probabilities.shape), np.nan)
        shares[:, enough] = self._mixture.shares(table[enough], self.spec.mixture.margin)
        unknown = self.library.distances(table) > unknown_distance
        return Answers(
            probabilities.round(6), candidate_probability, unknown, Shares(*shares), flags(table)
        )

    def candidates(self, probabilities: Floats, bar: float) -> list[str]:
        """Sources, likeliest first, that between them hold the truth 90% of the time."""
        order = np.argsort(-probabilities, kind="stable")
        return [self.spec.sources[index] for index in order[: max((probabilities >= bar).sum(), 1)]]

    def intruders(self, mixings: Sequence[Mixing], mines: Sequence[str | None]) -> Floats:
        """Which source is mixing in. The change gives its direction, but not how far it has come.

        So each possible share is tried. It counts by how like a known water the intruder would
        then be, and the library and the classifiers each say which source that water is from.
        """
        if not mixings:
            return np.empty((0, len(self.spec.sources)))
        pairs = zip(mixings, map(self._mine_number, mines), strict=True)
        likelihood = np.array([self.library.intruders(*pair) for pair in pairs]) + 1e-300
        usual, now, _ = np.array(mixings).transpose(1, 0, 2)[:, :, None]
        waters = np.hstack([(usual + (now - usual) / INTRUDER_SHARES[:, None]).clip(0), usual])
        waters[..., PH] = waters[..., PH].clip(0, 14)
        cells = np.full((len(mixings) * waters.shape[1], len(ANALYTES)), np.nan)
        cells[:, _TRAIT_ANALYTES] = waters.reshape(len(cells), -1)
        answers, _ = self._classify(factors_of(cells), [m for m in mines for _ in waters[0]])
        answers = answers.reshape(*waters.shape[:2], -1)
        odds = (likelihood + likelihood.sum(axis=2, keepdims=True) * answers[:, :-1]).sum(axis=1)
        odds *= 1 - SAME_SOURCE_DISCOUNT * answers[:, -1]
        return np.asarray((odds / odds.sum(axis=1, keepdims=True)).round(6))

    def _classify(
        self, table: Floats, mine_names: Sequence[str | None]
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Return the probabilities, and which blend gave each row."""
        numbers = {name: self._mine_number(name) for name in set(mine_names)}
        mines = np.fromiter(map(numbers.__getitem__, mine_names), int, len(mine_names))
        if not self.uses_mine:
            mines[:] = NO_MINE
        blends = panels(table, self.spec.ions) + len(PANELS) * (mines != NO_MINE)
        probabilities = np.empty((len(table), len(self.spec.sources)))
        for number in np.unique(blends).tolist():
            blend, rows = self.spec.blends[number], blends == number
            asked = table[rows], mines[rows]
            answers = {
                name: self.library.vote(*asked)
                if name == NEIGHBOURS
                else self._members[name].probabilities(*asked)
                for name in blend.weights
            }
            probabilities[rows] = blend.combine(answers, rows.sum())
        return probabilities, blends
