"""How well the share of an intruding water is known, in the simulated steady-water trial."""

from itertools import chain

import numpy as np

from benchmarks import detectors, intrusion_trial
from benchmarks.workload import show
from minewater.core.readings import Reading
from minewater.models.source.library import Mixing

ASKED_AT = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
BANDS = {
    "10% to 30%": (0.1, 0.3),
    "40% to 60%": (0.4, 0.6),
    "70% to 90%": (0.7, 0.9),
    "all": (0, 1),
}


def run(model, one, other, random):
    """The true share, and the given one with its interval, at each moment that is asked about
    while the intrusion stands: first of the new water, and then of each source by name."""
    shares, values = zip(*intrusion_trial.stream(one, other, random), strict=True)
    found = detectors.intrusions(Reading("s", 1800.0 * n, own) for n, own in enumerate(values))
    rows = np.flatnonzero(np.isin(np.round(shares, 6), ASKED_AT) & found["away"])
    if not len(rows):
        return [], []
    said = model.intrusions([Mixing(*own) for own in found["mixing"][rows]], [None] * len(rows))
    new, sources = np.round(shares, 6)[rows, None], np.array(model.spec.sources)
    truth = new * (sources == other.source) + (1 - new) * (sources == one.source)
    by_name = np.dstack([truth, *said.shares]).reshape(-1, 4)
    return np.hstack([new, said.new_water]).tolist(), by_name.tolist()


def summary(truth, share, low, high):
    """How often it is shown; and then its median error, and how often its interval holds."""
    shown = np.isfinite(share)
    held = (low <= truth) & (truth <= high)
    return shown.mean(), np.median(abs(share - truth)[shown]), held[shown].mean()


def report(results):
    rows, by_name = (np.array([*chain(*own)]) for own in zip(*results, strict=True))
    text = "shown {:.0%}, median error {:.1%}, interval holds {:.0%}"
    for name, (least, most) in BANDS.items():
        own = rows[(least <= rows[:, 0]) & (rows[:, 0] <= most)]
        show(f"share of new water, {name}", text.format(*summary(*own.T)))
    present = by_name[(by_name[:, 0] > 0) | (by_name[:, 1] > 0)]
    show(
        "shares by name, of a source that is there or said to be", text.format(*summary(*present.T))
    )
