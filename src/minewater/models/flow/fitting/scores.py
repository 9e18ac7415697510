"""Predictions for held-out years, and how good they are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.models.flow.catchment import day_of_year
from minewater.models.flow.fitting.records import Days, Records, years_of
from minewater.models.stored import Floats

GAUGINGS_FOR_A_PEAK = 8
PAPER = "the paper's method"


class HeldOut:
    """One row a day from the first gauging to the last, with NaN where nothing was held out."""

    def __init__(self, records: Records) -> None:
        self.days = np.arange(records.days[0], records.days[-1] + 1)
        self.gauged_m3s = np.full(len(self.days), np.nan)
        self.gauged_m3s[records.days - self.days[0]] = records.flow_m3s
        self.usable = np.isin(self.days, records.days[records.usable])
        self.band = np.full((len(self.days), 3), np.nan)  # flow, low and high, by weather alone
        self.with_gauge: dict[int, Floats] = {}  # the same, by the gauge's least age in days
        self.others: dict[str, Floats] = {}
        self.is_freshet = np.zeros(len(self.days), bool)
        self.called_freshet = np.zeros(len(self.days), bool)

    def put(self, name: str, rows: Days, flow_m3s: Floats) -> None:
        self.others.setdefault(name, np.full(len(self.days), np.nan))[rows] = flow_m3s

    def corrected(self, lead: int) -> Floats:
        return self.with_gauge.setdefault(lead, np.full_like(self.band, np.nan))

    def note_freshet(self, seen: Records, rows: Days, called: NDArray[np.bool_]) -> None:
        """Record a fold's calls, and the truth and the climatology by the years that it saw."""
        self.called_freshet[rows] = called
        self.is_freshet[rows] = seen.season().holds(self.days[rows], self.gauged_m3s[rows])
        self.put("climatology", rows, seen.climatology_m3s()[day_of_year(self.days[rows])])

    @property
    def scored(self) -> NDArray[np.bool_]:
        return np.asarray(self.usable & np.isfinite(self.band[:, 0]))

    def persistence_m3s(self, lead: int) -> Floats:
        """The last gauging that is at least `lead` days old."""
        gauged = np.flatnonzero(np.isfinite(self.gauged_m3s))
        last = np.searchsorted(gauged, np.arange(len(self.days)) - lead, side="right") - 1
        return np.where(last >= 0, self.gauged_m3s[gauged[last]], np.nan)

    def skill(self, flow_m3s: Floats) -> "Skill":
        rows = self.scored & np.isfinite(flow_m3s)
        return skill(self.days[rows], flow_m3s[rows], self.gauged_m3s[rows])

    def coverage(self, band: Floats, which: NDArray[np.bool_] | bool = True) -> float:
        inside = (band[:, 1] <= self.gauged_m3s) & (self.gauged_m3s <= band[:, 2])
        return float(inside[self.scored & which].mean())


class Skill(NamedTuple):
    rmse_m3s: float
    r: float
    nse: float  # Nash and Sutcliffe 1970
    kge: float  # Gupta et al. 2009
    peak_error: float  # the median over years of predicted peak ÷ gauged peak, less 1
    peak_days: float  # the median distance between the two


def skill(days: Days, predicted: Floats, gauged: Floats) -> Skill:
    """A figure that the gaugings cannot give is NaN."""
    years = years_of(days)
    each = [years == year for year in np.unique(years)]
    longest = max((np.ptp(days[own]) for own in each), default=0)  # a stub of a year has no peak
    peaks = [
        (
            predicted[own].max() / gauged[own].max() - 1,
            _apart(days[own], predicted[own], gauged[own]),
        )
        for own in each
        if own.sum() >= GAUGINGS_FOR_A_PEAK
        and gauged[own].max() > 0
        and np.ptp(days[own]) >= longest / 2
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        square = np.mean((predicted - gauged) ** 2)
        r = np.mean((predicted - predicted.mean()) * gauged) / (predicted.std() * gauged.std())
        ratios = np.array([r, predicted.std() / gauged.std(), predicted.mean() / gauged.mean()])
        scores = np.sqrt(square), r, 1 - square / gauged.var(), 1 - np.linalg.norm(ratios - 1)
    return Skill(*map(float, (*scores, *np.median(peaks or [(np.nan, np.nan)], axis=0))))


def _apart(days: Days, one: Floats, other: Floats) -> float:
    return float(abs(days[one.argmax()] - days[other.argmax()]))
