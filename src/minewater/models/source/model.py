"""A trained water-source model, as the daemon and `source identify` use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.place import PLACE
from minewater.core.quantities import Value
from minewater.models import stored
from minewater.models.source.blend import COMPLETE, ENOUGH, NEIGHBOURS, PANELS, SURE, Blend, panels
from minewater.models.source.chemistry import ANALYTES, factor_table, factors_of
from minewater.models.source.clues import Clue, ClueSpec, extras_table
from minewater.models.source.groups import Groups, members_of
from minewater.models.source.library import INTRUDER_SHARES, NO_MINE, PH, TRAITS, Library, Mixing
from minewater.models.source.members import Member, MemberSpec
from minewater.models.source.mixture import (
    Mixture,
    MixtureSpec,
    Shares,
    new_water_share,
    shares_in_intrusion,
)
from minewater.models.source.screening import flags
from minewater.models.stored import Arrays, Floats

# Water that comes in is seldom more of the kind that is already there.
SAME_SOURCE_DISCOUNT = 0.9
_TRAIT_ANALYTES = [ANALYTES.index("EC" if trait == "salinity" else trait) for trait in TRAITS]


class ClueScore(Struct):
    """On the samples that have a clue: accuracy by the ions, and with that clue alone added."""

    name: str
    samples: int
    before: float
    after: float
    kept: bool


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
    accuracy_by_ions: float | None = None  # if `accuracy` is with clues
    clues: list[ClueScore] = []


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
    clues: list[ClueSpec] = []
    groups: dict[str, list[str]] = {}  # those that it was trained with


class Answers(NamedTuple):
    """One row a sample. In tables, one column a source."""

    probabilities: Floats
    candidate_probability: Floats
    unknown: NDArray[np.bool_]
    shares: Shares  # NaN for a sample with too few ions
    flags: list[tuple[str, ...]]
    thin: NDArray[np.bool_]  # no ions, or one or two that leave it unsure
    chemistry: Floats  # the probabilities without the place. NaN if no place was used
    placed: Floats  # those with it. NaN unless the chemistry overruled them

    def rivals(self) -> Floats:
        """Whichever of those two does not lead."""
        return np.where(np.isnan(self.placed), self.chemistry, self.placed)


class Intrusions(NamedTuple):
    """One row for each water that has changed. NaN is what is not identifiable."""

    intruders: Floats  # the probability that each source is the one mixing in
    new_water: Floats  # its share, and the two ends of a 90% interval
    shares: Shares
    thin: NDArray[np.bool_]


class SourceModel:
    def __init__(self, spec: SourceSpec, arrays: Arrays) -> None:
        self.spec = spec
        self.arrays = arrays
        count = len(spec.sources)
        self._members = {
            member.name: Member(member, stored.part(arrays, member.name), count)
            for member in spec.members
        }
        self.library = Library(stored.part(arrays, "library"), count)
        self._mixture = Mixture(stored.part(arrays, "mixture"))
        self._mines = {name.casefold(): number for number, name in enumerate(spec.mines)}
        self.uses_mine = len(spec.blends) > len(PANELS)
        self.extras = tuple(dict.fromkeys(name for clue in spec.clues for name in clue.columns))
        self.uses_place = not set(PLACE).isdisjoint(self.extras)
        self._clues = {
            clue.name: Clue(clue, stored.part(arrays, clue.name), self.extras)
            for clue in spec.clues
        }
        self._families = {clue.name: clue.family for clue in spec.clues}
        self.use_groups(spec.groups)
        # Compile, and find any damage, before serving.
        trials: list[dict[str, Value]] = [{}, dict.fromkeys((*spec.ions, *self.extras), 1.0)]
        self.identify(trials * 2, [None, None, *(spec.mines or [""])[:1] * 2])
        self.intruders([Mixing(*np.ones((3, len(TRAITS))))], [None])

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored.opened(folder, "source", SourceSpec) as (spec, arrays):
            return cls(spec, arrays)

    def save(self, folder: Path) -> None:
        stored.save(folder, "source", self.spec, self.arrays)

    def use_groups(self, groups: Groups) -> None:
        self.groups = members_of(groups, self.spec.sources)
        self.signals = (
            *self.named("probability"),
            *(f"source.group.{name}" for name in self.groups),
            *(self.named("chemistry") + self.named("placed")) * self.uses_place,
            *(name for kind in ("share", "share_low", "share_high") for name in self.named(kind)),
            *("source.unknown", "source.thin", "source.flagged", "source.intrusion"),
            *("source.intruder_share", "source.intruder_share_low", "source.intruder_share_high"),
            *self.named("intruder"),
        )

    def named(self, kind: str) -> list[str]:
        return [f"source.{kind}.{source}" for source in self.spec.sources]

    def with_groups(self, probabilities: Floats) -> Floats:
        """The sources' columns, and then one for each group."""
        sums = (sum(probabilities[:, place] for place in own) for own in self.groups.values())
        return np.column_stack([probabilities, *(np.minimum(own, 1).round(6) for own in sums)])

    def knows_mine(self, mine: str | None) -> bool:
        return self._mine_number(mine) != NO_MINE

    def knows_place(self, place: Mapping[str, Value]) -> bool:
        extras = extras_table([place], self.extras)
        return any(np.isfinite(own.probabilities(extras)).any() for own in self._clues.values())

    def _mine_number(self, mine: str | None) -> int:
        return self._mines.get((mine or "").casefold(), NO_MINE)

    def identify(
        self, samples: Sequence[dict[str, Value]], mines: Sequence[str | None] | None = None
    ) -> Answers:
        extras = extras_table(samples, self.extras)
        return self.identify_factors(factor_table(samples), mines or [None] * len(samples), extras)

    def identify_factors(
        self, table: Floats, mines: Sequence[str | None], extras: Floats | None = None
    ) -> Answers:
        """`extras` has a column for each of `self.extras`."""
        probabilities, blends = self._classify(table, mines)
        by_ions, both = probabilities.max(axis=1), np.full((2, *probabilities.shape), np.nan)
        chemistry, placed = both
        if self._clues and extras is not None:
            said = {name: clue.probabilities(extras) for name, clue in self._clues.items()}
            for number in np.unique(blends).tolist():
                rows = blends == number
                blend = self.spec.blends[number]
                probabilities[rows], chemistry[rows], placed[rows] = blend.with_clues(
                    probabilities[rows], {n: own[rows] for n, own in said.items()}, self._families
                )
            both.round(6, out=both)
        bars = np.array([(b.candidate_probability, b.unknown_distance) for b in self.spec.blends])
        bar, unknown_distance = bars[blends].T
        if self._clues:
            own = np.array([b.placed_candidate_probability for b in self.spec.blends])[blends]
            bar = np.where(np.isnan(chemistry[:, 0]), bar, own)

        panel = blends % len(PANELS)
        enough, shares = panel >= ENOUGH, np.full((3, *probabilities.shape), np.nan)
        shares[:, enough] = self._mixture.shares(table[enough], self.spec.mixture.margin)
        thin = ~enough & ((panel == 0) | (by_ions < SURE))
        unknown = self.library.distances(table) > unknown_distance
        facts = bar, unknown, Shares(*shares), flags(table), thin, chemistry, placed
        return Answers(probabilities.round(6), *facts)

    def candidates(self, probabilities: Floats, bar: float) -> list[str]:
        """Sources, likeliest first, that between them hold the truth 90% of the time."""
        order = np.argsort(-probabilities, kind="stable")
        return [self.spec.sources[index] for index in order[: max((probabilities >= bar).sum(), 1)]]

    def intruders(self, mixings: Sequence[Mixing], mines: Sequence[str | None]) -> Floats:
        return self.intrusions(mixings, mines).intruders

    def intrusions(self, mixings: Sequence[Mixing], mines: Sequence[str | None]) -> Intrusions:
        """What is mixing in. The change gives its direction, but not how far it has come.

        So each possible share is tried. It counts by how like a known water the intruder would
        then be, and the library and the classifiers each say which source that water is from.
        No clue is used: the intruder comes from another place.
        """
        pairs = zip(mixings, map(self._mine_number, mines), strict=True)
        likelihood = np.array([self.library.intruders(*pair) for pair in pairs]) + 1e-300
        usual, now, _ = np.array(mixings).transpose(1, 0, 2)[:, :, None]
        waters = np.hstack([(usual + (now - usual) / INTRUDER_SHARES[:, None]).clip(0), usual])
        waters[..., PH] = waters[..., PH].clip(0, 14)
        cells = np.full((len(mixings) * waters.shape[1], len(ANALYTES)), np.nan)
        cells[:, _TRAIT_ANALYTES] = waters.reshape(len(cells), -1)
        table = factors_of(cells)
        answers, blends = self._classify(table, [m for m in mines for _ in waters[0]])
        answers = answers.reshape(*waters.shape[:2], -1)
        by_share = likelihood.sum(axis=2)
        odds = (likelihood + by_share[..., None] * answers[:, :-1]).sum(axis=1)
        odds *= 1 - SAME_SOURCE_DISCOUNT * answers[:, -1]
        intruders = (odds / odds.sum(axis=1, keepdims=True)).round(6)

        # A water that is like none in the library could be of any strength.
        firsts, new = np.arange(len(mixings)) * waters.shape[1], new_water_share(by_share)
        furthest = self.spec.blends[COMPLETE].unknown_distance
        unknown = self.library.distances(table[firsts + by_share.argmax(axis=1)]) > furthest
        thin = blends[firsts] % len(PANELS) < ENOUGH
        new[thin | unknown] = np.nan
        before = table[firsts + len(INTRUDER_SHARES)]
        in_usual = self._mixture.shares(before, self.spec.mixture.margin)
        shares = shares_in_intrusion(new, intruders, answers[:, -1], in_usual)
        return Intrusions(intruders, new, shares, thin)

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
