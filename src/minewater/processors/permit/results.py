"""Holds results against a limit, one by one and as a month's mean."""

from collections.abc import Mapping
from enum import IntEnum
from math import inf, nan
from operator import add, sub
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minewater.core.batch import ABOVE, BELOW
from minewater.core.formula import amount_of
from minewater.core.series.registry import fractions_of
from minewater.models.stored import Floats
from minewater.site.permit import Limit, Threshold

NON_DETECT_SHARE = {"zero": 0.0, "half": 0.5, "limit": 1.0}
SAME_WITHIN = 1e-9  # of a limit. A figure that is on it passes, however the sums were rounded

# For each quantity, every sample's value and kind of bound. NaN where a sample has none.
Samples: TypeAlias = Mapping[str, tuple[Floats, NDArray[Any]]]


class Verdict(IntEnum):
    """Of several, the later counts."""

    NO_RESULT, MET, UNJUDGED, EXCEEDED = range(4)


class Tally(NamedTuple):
    """What a mean needs. Tallies add up, and an amended result's is taken out again."""

    results: float = 0.0
    total: float = 0.0  # with non-detects as the permit counts them
    sure_total: float = 0.0  # without those whose detection limit is above the permit's
    unsure: float = 0.0  # how many are such, or are only a lower bound, or lack their limit
    limits: float = 0.0  # how many have one
    limit_total: float = 0.0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(add, self, other))

    def minus(self, other: "Tally") -> "Tally":
        return Tally(*map(sub, self, other))

    @property
    def mean(self) -> float:
        return self.total / self.results if self.results else nan

    @property
    def limit(self) -> float:
        """If it is a formula, the mean of the samples' own limits."""
        return self.limit_total / self.limits if self.limits else nan

    @property
    def verdict(self) -> Verdict:
        if not self.results:
            return Verdict.NO_RESULT
        if is_above(self.sure_total / self.results, self.limit):
            return Verdict.EXCEEDED
        return Verdict.UNJUDGED if self.unsure else Verdict.MET

    def room(self, more: float = 1) -> float:
        """What so many more results may average, for the month to meet its limit."""
        return (self.limit * (self.results + more) - self.total) / more


class Check(NamedTuple):
    """Samples against a maximum or a minimum."""

    verdicts: NDArray[Any]
    limits: Floats
    fraction: NDArray[Any]  # of the result that was judged, as a place in `fractions_of`


class Results(NamedTuple):
    """Each array has an entry a sample."""

    fraction: NDArray[Any]  # of the result that counts, or else of another. -1 if it has none
    counted: Floats  # NaN unless the result is in the limit's own fraction
    checks: dict[str, Check]  # "maximum" and "minimum"
    mean_limits: Floats
    tallies: Floats  # a row of Tally's fields


def is_above(figure: Any, limit: Any) -> Any:
    return figure > limit + SAME_WITHIN * abs(limit)


def assess(limit: Limit, samples: Samples) -> Results:
    """`samples` has every fraction of the limit's substance, and all that its formulas read."""
    names = fractions_of(limit.signal)
    values, bounds = (np.array([samples[name][part] for name in names]) for part in (0, 1))
    given, each = ~np.isnan(values), np.arange(values.shape[1])
    own = given.argmax(axis=0)  # a limit that names no fraction takes the one that holds most
    if _names_a_fraction(limit):
        place = names.index(limit.signal)
        own, counts = np.where(given[place], place, own), given[place]
    else:
        counts = given.any(axis=0)
    value, bound = np.where(counts, values[own, each], nan), bounds[own, each]
    share = NON_DETECT_SHARE[limit.non_detects]
    counted = np.where(bound == BELOW, np.minimum(value, value * share), value)

    checks = {}
    for kind, sign in ("maximum", 1), ("minimum", -1):
        if threshold := limit.thresholds.get(kind):
            limits = _limits(threshold, samples, len(each))
            verdicts = _verdicts(sign, values, bounds, limits)
            over = (verdicts == Verdict.EXCEEDED) & _can_prove(limit, sign)[:, None]
            plain = np.where(counts, verdicts[own, each], Verdict.NO_RESULT)
            by_other = over.any(axis=0) & (plain != Verdict.EXCEEDED)
            verdict = np.where(by_other, Verdict.EXCEEDED, plain)
            checks[kind] = Check(verdict, limits[0], np.where(by_other, over.argmax(axis=0), own))

    level, least, most = _limits(limit.monthly_mean or Threshold(inf), samples, len(each))
    hidden, known = (bound == BELOW) & is_above(value, level), np.isfinite(level)
    unsure = hidden | (bound == ABOVE) | np.isnan(level) | (least != most)
    fields = counts, counted, counted * ~hidden, unsure, known, np.where(known, level, 0)
    tallies = np.where(counts[:, None], np.column_stack(fields), 0.0)
    return Results(np.where(given.any(axis=0), own, -1), counted, checks, level, tallies)


def _names_a_fraction(limit: Limit) -> bool:
    names = fractions_of(limit.signal)
    return len(names) == 1 or limit.signal != names[1]


def _can_prove(limit: Limit, sign: int) -> NDArray[np.bool_]:
    """The fractions that can show an exceedance. What is dissolved is part of the total."""
    names = fractions_of(limit.signal)
    holds_less = sign * np.arange(len(names)) >= sign * names.index(limit.signal)
    unstated = np.arange(len(names)) == 1
    return np.asarray(holds_less | unstated | (not _names_a_fraction(limit)))


def _limits(threshold: Threshold, samples: Samples, count: int) -> Floats:
    """Three rows: each sample's limit, and the least and most that it is if an input is a bound."""
    limits = np.full((3, count), threshold.number)
    if formula := threshold.formula:
        amounts = {term: amount_of(term.series, *samples[term.series]) for term in formula.terms}
        for row, numbers in zip(limits, formula.evaluate(amounts), strict=True):
            row *= numbers
        limits[:, ~np.isfinite(limits[0])] = nan
    return limits


def _verdicts(sign: int, values: Floats, bounds: NDArray[Any], limits: Floats) -> NDArray[Any]:
    """With both multiplied by `sign`, a minimum is a maximum."""
    worse, better = (ABOVE, BELOW)[::sign]
    (strictest, laxest), figures = sign * limits[1:][::sign], sign * values
    with np.errstate(invalid="ignore"):
        beyond = is_above(figures, laxest) | ((bounds == worse) & (figures >= laxest))
        met = (bounds != worse) & ~is_above(figures, strictest) & np.isfinite(strictest)
    over = beyond & (bounds != better)
    return np.where(over, Verdict.EXCEEDED, np.where(met, Verdict.MET, Verdict.UNJUDGED))
