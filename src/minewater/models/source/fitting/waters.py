"""A samples table as arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from minewater.core.errors import UserError, quote
from minewater.core.place import PLACE, POSITIONS
from minewater.core.quantities import check_name
from minewater.core.samples import Sample
from minewater.models.source.chemistry import columns, factor_table
from minewater.models.source.clues import extras_table
from minewater.models.source.library import NO_MINE, TRAITS
from minewater.models.source.members import Member, MemberSpec, design
from minewater.models.stored import Arrays, Floats

FOLDS = 5
MAX_SOURCES = 50
MAX_MINES = 200


@dataclass(frozen=True)
class Waters:
    table: Floats  # every factor
    labels: NDArray[np.int64]
    mines: NDArray[np.int64]
    points: NDArray[np.int64]
    sources: list[str]
    mine_names: list[str]
    extras: Floats  # what the clues read
    extra_names: tuple[str, ...]

    @classmethod
    def of(cls, samples: Sequence[Sample], extra_names: tuple[str, ...] = ()) -> Self:
        sources, labels = _numbered([sample.source for sample in samples])
        mine_names, mines = _numbered([sample.mine for sample in samples])
        for name in sources:
            try:
                check_name(f"source.probability.{name}")
            except ValueError as error:
                raise UserError(f"rename the source {quote(name)}: {error}") from None
        if len(sources) > MAX_SOURCES or len(mine_names) > MAX_MINES:
            raise UserError(f"a table may name {MAX_SOURCES} sources and {MAX_MINES} mines")
        table = factor_table([sample.values for sample in samples])
        extras = extras_table([sample.values for sample in samples], extra_names)
        points = _numbered(_places(samples))[1]
        return cls(table, labels, mines, points, sources, mine_names, extras, extra_names)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(
            self,
            table=self.table[rows],
            labels=self.labels[rows],
            mines=self.mines[rows],
            points=self.points[rows],
            extras=self.extras[rows],
        )

    def at_most(self, count: int, seed: int) -> Self:
        """A random part, for work that grows faster than the table. Rare sources stay in it."""
        if len(self) <= count:
            return self
        order = np.random.default_rng(seed).permutation(len(self))
        rare = np.bincount(self.labels)[self.labels[order]] <= 10
        return self.take(np.sort(order[np.argsort(~rare, kind="stable")[:count]]))

    def folds(self, seed: int) -> NDArray[np.int64]:
        """Each row's fold. A sampling point never straddles two."""
        count = min(FOLDS, len(np.unique(self.points)))
        fold = np.zeros(len(self), int)
        if count > 1:
            splitter = GroupKFold(count, shuffle=True, random_state=seed)
            for number, (_, rows) in enumerate(splitter.split(self.table, groups=self.points)):
                fold[rows] = number
        return fold

    def splits(self, seed: int) -> list[tuple[Self, Self]]:
        """For each fold, the rest and itself."""
        folds = self.folds(seed)
        return [(self.take(folds != fold), self.take(folds == fold)) for fold in np.unique(folds)]

    def prior(self) -> Floats:
        counts = np.bincount(self.labels, minlength=len(self.sources)) + 0.5
        return np.asarray(counts / counts.sum())

    def measured(self, factors: Iterable[str]) -> list[str]:
        """Those of the factors that at least half the samples have."""
        return [f for f in factors if np.isfinite(self.table[:, columns([f])]).mean() >= 0.5]

    def standardiser(self, factors: list[str]) -> Arrays:
        values = self.table[:, columns(factors)]
        scale = np.nanstd(values, axis=0)
        return {"centre": np.nanmean(values, axis=0), "scale": np.where(scale > 1e-9, scale, 1.0)}

    def design(self, factors: list[str], arrays: Arrays, mines: int = 0) -> Floats:
        return design(self.table[:, columns(factors)], self.mines, mines, arrays)

    def member(
        self, name: str, kind: Any, factors: list[str], arrays: Arrays, mines: int = 0
    ) -> Member:
        spec = MemberSpec(name, kind, factors, np.unique(self.labels).tolist(), mines)
        return Member(spec, arrays, len(self.sources))

    def library(self) -> Arrays:
        """Gaps take the median, and a trait that few samples have is left out."""
        traits, known = np.full((len(self), len(TRAITS)), np.nan), self.measured(TRAITS)
        for name in known:
            (values,) = self.table[:, columns([name])].T
            traits[:, TRAITS.index(name)] = np.where(np.isnan(values), np.nanmedian(values), values)
        return {"traits": traits, "labels": self.labels, "mines": self.mines}


def _places(samples: Sequence[Sample]) -> list[str]:
    """Points of two mines may share a name, unless one result is filed under both or neither.

    With no point, samples of one position and depth go together, and so do copies of a row.
    """
    filed_under = defaultdict(set)
    for sample in samples:
        filed_under[sample.point, str(sample.values)].add(sample.mine)
    shared = {point for (point, _), mines in filed_under.items() if len(mines) > 1 or "" in mines}
    return [
        f"{'' if s.point in shared else s.mine}/{s.point}" if s.point else _spot(s) for s in samples
    ]


def _spot(sample: Sample) -> str:
    values = sample.values
    placed = any(pair[0] in values for pair in POSITIONS)
    return str([values.get(key) for key in PLACE] if placed else values)


def _numbered(names: list[str]) -> tuple[list[str], NDArray[np.int64]]:
    """Number the names. "Goaf" and "goaf" are one, under the commoner spelling; "" is none."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(filter(None, names)).most_common():
        spellings.setdefault(name.casefold(), name)
    ordered = sorted(spellings.values())
    numbers = {name.casefold(): number for number, name in enumerate(ordered)}
    return ordered, np.array([numbers.get(name.casefold(), NO_MINE) for name in names], int)
