"""The known waters: how near a sample is to them, and which could be mixing into another."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from minewater.models.source.chemistry import MAJOR_IONS, columns
from minewater.models.stored import Arrays, Floats

TRAITS = (*MAJOR_IONS, "salinity", "pH")
SALINITY, PH = len(MAJOR_IONS), len(MAJOR_IONS) + 1
NO_MINE = -1

NOISE_FLOOR_MG_L = 10.0  # differences well below this are the lab's, not the water's
SAME_MINE_WEIGHT = 8.0
LIKENESS = 0.25  # a new water of a known kind differs from a known one by about this share
# Shares that an intruder might have reached. Even steps in the logarithm favour no size.
INTRUDER_SHARES = np.geomspace(0.01, 1, 24)


def _logs(traits: Floats) -> Floats:
    """Waters differ by ratios. pH is a logarithm already."""
    prints = np.log(traits + NOISE_FLOOR_MG_L)
    prints[:, PH] = traits[:, PH] / 2
    return prints


class Mixing(NamedTuple):
    """A station's water before and now, by trait, and the noise in the difference."""

    usual: Floats
    now: Floats
    noise: Floats


class Library:
    def __init__(self, arrays: Arrays, sources: int) -> None:
        self.traits = np.ascontiguousarray(arrays["traits"], np.float64)
        self.labels = np.ascontiguousarray(arrays["labels"], np.int64)
        self._mines = np.ascontiguousarray(arrays["mines"], np.int64)
        self._sources = sources
        if not (
            self.traits.shape == (len(self.labels), len(TRAITS))
            and self._mines.shape == self.labels.shape
            and 0 <= self.labels.min() <= self.labels.max() < sources
        ):
            raise ValueError("its library is malformed")
        self.known = np.isfinite(self.traits[0])  # a trait is in every water or in none
        prints = _logs(self.traits)
        self._by_trait = np.ascontiguousarray(self.traits.T)
        self._prints = np.ascontiguousarray(prints.T)
        self._spread = np.maximum(prints.std(axis=0), 0.05)

    def distances(self, table: Floats) -> Floats:
        """Root mean square difference from the nearest known water, over what was measured."""
        return _nearest(self._fingerprints(table), self._prints)

    def ranked(self, factors: Floats) -> tuple[NDArray[np.int64], Floats]:
        """For one sample: the known waters, nearest first, and their distances."""
        squares = np.empty(len(self.labels))
        sample = self._fingerprints(factors[None])[0]
        measured = _squares(sample, self._prints, np.ones(len(TRAITS)), squares)
        order = squares.argsort(kind="stable")
        return order, np.sqrt(squares[order] / max(measured, 1))

    def vote(self, table: Floats, mines: NDArray[np.int64]) -> Floats:
        """Each source's share among waters that are alike in whatever was measured."""
        known = self._prints, self._spread, self.labels, self._mines
        return _vote(self._fingerprints(table), mines, *known, self._sources)

    def intruders(self, mixing: Mixing, mine: int) -> Floats:
        """How well each source explains a change, by each share that it might have reached."""
        usual, now, noise = (np.where(self.known, part, np.nan) for part in mixing)
        weights = np.where((self._mines == mine) & (mine != NO_MINE), SAME_MINE_WEIGHT, 1.0)
        return _explain(usual, now, noise, self._by_trait, weights, self.labels, self._sources)

    def _fingerprints(self, table: Floats) -> Floats:
        """Salinity adds nothing once most ions are known."""
        prints = _logs(np.ascontiguousarray(table[:, columns(TRAITS)]))
        prints[np.isfinite(prints[:, :SALINITY]).sum(axis=1) > 4, SALINITY] = np.nan
        return np.where(self.known, prints, np.nan)


@njit(cache=True, nogil=True)
def _squares(sample: Floats, prints: Floats, scale: Floats, squares: Floats) -> int:
    """Fill in the squared distance to each water, and return over how many traits."""
    squares[:] = 0
    measured = 0
    for trait in range(len(sample)):
        value, weight = sample[trait], 1 / scale[trait] ** 2
        if not np.isnan(value):
            measured += 1
            for water in range(len(squares)):
                squares[water] += weight * (value - prints[trait, water]) ** 2
    return measured


@njit(cache=True, nogil=True)
def _nearest(samples: Floats, prints: Floats) -> Floats:
    distances, squares = np.zeros(len(samples)), np.empty(prints.shape[1])
    unscaled = np.ones(len(prints))
    for row in range(len(samples)):
        measured = _squares(samples[row], prints, unscaled, squares)
        distances[row] = np.sqrt(squares.min() / max(measured, 1))
    return distances


@njit(cache=True, nogil=True)
def _vote(
    samples: Floats,
    sample_mines: NDArray[np.int64],
    prints: Floats,
    spread: Floats,
    labels: NDArray[np.int64],
    mines: NDArray[np.int64],
    sources: int,
) -> Floats:
    votes, squares = np.zeros((len(samples), sources)), np.empty(len(labels))
    for row in range(len(samples)):
        measured = _squares(samples[row], prints, spread, squares)
        width = len(labels) ** (-2 / (measured + 4))  # Scott's rule, squared
        for water in range(len(labels)):
            weight = 1 / (1 + squares[water] / (4 * width)) ** 4
            if sample_mines[row] != NO_MINE and mines[water] == sample_mines[row]:
                weight *= SAME_MINE_WEIGHT
            votes[row, labels[water]] += weight
        votes[row] /= votes[row].sum()
    return votes


@njit(cache=True, nogil=True, error_model="numpy")
def _explain(
    usual: Floats,
    now: Floats,
    noise: Floats,
    traits: Floats,
    weights: Floats,
    labels: NDArray[np.int64],
    sources: int,
) -> Floats:
    """now = (1 - share) * usual + share * water, with heavy-tailed error, for each known water."""
    likelihood = np.zeros((len(INTRUDER_SHARES), sources))
    measured = np.flatnonzero(np.isfinite(now))
    squares, volume = np.empty(len(labels)), np.empty(len(labels))
    for step, share in enumerate(INTRUDER_SHARES):
        squares[:], volume[:] = 0.0, 1.0
        for trait in measured:  # the waters go innermost, to be worked on many at a time
            was, change, least = usual[trait], now[trait] - usual[trait], noise[trait] ** 2
            for water in range(len(labels)):
                value = traits[trait, water]
                size = 2.0 if trait == PH else value + NOISE_FLOOR_MG_L
                variance = least + (LIKENESS * share * size) ** 2
                squares[water] += (change - share * (value - was)) ** 2 / variance
                volume[water] *= variance
        for _ in range(4 + len(measured)):
            for water in range(len(labels)):
                volume[water] *= 1 + squares[water] / 4
        for water in range(len(labels)):
            likelihood[step, labels[water]] += weights[water] / np.sqrt(volume[water])
    return likelihood
