"""The intervals that a station's forecasts had, so that the gauge can say if they were too narrow.

This is split conformal prediction, for each lead and each side, over the last year.
"""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from minewater.models.stored import Floats

LEADS, KEPT_DAYS = 7, 365
HALF_HEEDED_DAYS = 40  # with this many gauged, the interval moves half as far as they suggest
LEAST_STRETCH, MOST_STRETCH = 0.7, 2.0
HELD = 0.955  # by each side. Over 95%, since misses come in runs and a year has few of those
_UNSAID = np.full((LEADS, 3), np.nan, "<f4").tobytes()


class TrackRecord(Struct, frozen=True):
    last_day: int = 0
    # A stored format: day made, lead, (median, low, high) in m³/s before any stretching.
    bands: bytes = b""

    @property
    def first_day(self) -> int:
        return self.last_day + 1 - len(self.bands) // len(_UNSAID)

    def with_band(self, day: int, band_m3s: Floats) -> Self:
        """Of a day's forecasts, the last counts."""
        if day < self.last_day:
            return self
        skipped = _UNSAID * min(day - self.last_day - 1, KEPT_DAYS) if self.bands else b""
        before = self.bands[: -len(_UNSAID)] if day == self.last_day else self.bands + skipped
        bands = before + band_m3s.astype("<f4").tobytes()
        return type(self)(day, bands[-KEPT_DAYS * len(_UNSAID) :])

    def stretches(self, gauged_m3s: Floats, offset_m3s: float) -> Floats:
        """Lead, (below, above). The gaugings are of the days after `first_day`, on to a week after
        `last_day`."""
        bands = np.frombuffer(self.bands, "<f4").reshape(-1, LEADS, 3).astype(np.float64)
        logs = np.log(np.maximum(bands + offset_m3s, offset_m3s / 100))
        gauged = sliding_window_view(np.log(gauged_m3s + offset_m3s), LEADS)[..., None]
        reach = (gauged - logs[..., :1]) / (logs[..., 1:] - logs[..., :1] + (-1e-9, 1e-9))
        count = np.isfinite(reach).sum(axis=0)
        needed = np.take_along_axis(np.sort(reach, axis=0), (HELD * count[None]).astype(int), 0)[0]
        stretch = 1 + np.nan_to_num(needed - 1) * count / (count + HALF_HEEDED_DAYS)
        return np.asarray(stretch.clip(LEAST_STRETCH, MOST_STRETCH))
