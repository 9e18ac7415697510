"""Simulated intrusions between real waters that the model has not seen.

One water is streamed every 30 minutes for 28 days, each quantity with 3% white noise and a 2%
wander that lasts about a day. A water of another source is then mixed in, more at each reading.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from benchmarks import detectors
from minewater.core.readings import Reading
from minewater.models.source.chemistry import MAJOR_IONS, factor_table
from minewater.models.source.library import Mixing

A_DAY = 48
QUIET = 28 * A_DAY
NAMED_AT = 0.3


class Result(NamedTuple):
    false_raise: bool
    share_at_detection: float
    named: bool


def pairs(samples, count, random, one_mine=False):
    whole = [s for s in samples if all(ion in s.values for ion in (*MAJOR_IONS, "pH"))]
    while count:
        one, other = (whole[index] for index in random.integers(len(whole), size=2))
        if one.source != other.source and (one.mine == other.mine or not one_mine):
            count -= 1
            yield one, other


def stream(one, other, random, step=0.01, sonde=False):
    """Yield each reading's share of the second water, and its values."""
    shares = np.concatenate([np.zeros(QUIET), np.arange(step, 1, step)])
    names = ["salinity", "pH"] if sonde else list(MAJOR_IONS)
    first, second = factor_table([one.values, other.values], names)
    keep, shape = np.exp(-1 / A_DAY), (len(shares), len(names))
    start = 0.02 * keep * random.normal(size=(1, len(names)))
    wander = lfilter(
        [0.02 * np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=shape), 0, start
    )[0]
    noise = wander + 0.03 * random.normal(size=shape)
    true = first + shares[:, None] * (second - first)
    values = true * (1 + noise)
    if sonde:
        values[:, 1] = true[:, 1] + 2 * noise[:, 1]  # a pH probe errs by hundredths, not by 3%
        names[0] = "EC"
    for share, row in zip(shares.tolist(), values.tolist(), strict=True):
        yield share, dict(zip(names, row, strict=True))


def run(model, one, other, random, one_mine=False, **options):
    shares, values = zip(*stream(one, other, random, **options), strict=True)
    found = detectors.intrusions(Reading("s", 1800.0 * n, own) for n, own in enumerate(values))
    shares, away = np.array(shares), found["away"]
    asked = found[np.argmax(shares >= NAMED_AT - 1e-9)]
    odds = asked["away"] and model.intruders(
        [Mixing(*asked["mixing"])], [one.mine] if one_mine else [None]
    )
    named = bool(asked["away"] and model.spec.sources[odds.argmax()] == other.source)
    return Result(away[:QUIET].any(), shares[QUIET:][away[QUIET:]].min(initial=1.0), named)


def noticed(pairs, random, **options):
    """The detector alone, which needs no model."""
    false, shares = 0, []
    for pair in pairs:
        own, values = zip(*stream(*pair, random, **options), strict=True)
        away = detectors.intrusions(Reading("s", 1800.0 * n, v) for n, v in enumerate(values))[
            "away"
        ]
        false += away[:QUIET].any()
        shares.append(np.array(own)[QUIET:][away[QUIET:]].min(initial=1.0))
    return {"stations raising falsely": false / len(pairs), "median share": np.median(shares)}


def summary(results):
    """Stations that raise falsely, median share at detection, intruders named, and missed."""
    false_raises, shares, named = zip(*results, strict=True)
    return (
        float(np.mean(false_raises)),
        float(np.median(shares)),
        float(np.mean(named)),
        shares.count(1.0) / len(shares),
    )
