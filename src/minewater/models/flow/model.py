"""A trained flow model, as the daemon and `flow predict` use it."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.models import stored
from minewater.models.flow.freshet import TREE_INPUTS, tree_inputs
from minewater.models.flow.lstm import Lstm
from minewater.models.flow.window import WINDOW_DAYS, Windows, months
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees


class FlowScore(Struct):
    """On whole years that a second fit did not see."""

    years: list[int]
    gaugings: int
    rmse_m3s: float
    monthly_mean_rmse_m3s: float
    freshet_accuracy: float


class FlowSpec(Struct):
    method: str
    gaugings: int
    freshet_threshold_m3s: float | None
    melt_months: list[int]
    flow_range_m3s: tuple[float, float]
    # 90% of held-out flows were within this factor of the prediction, each plus the offset.
    interval_ratio: float = 1.0
    interval_offset_m3s: float = 0.0
    score: FlowScore | None = None


class Estimate(NamedTuple):
    """One day. What the window cannot support is None, and `note` says why."""

    flow_m3s: float | None
    low: float | None
    high: float | None
    freshet: bool | None
    missing_days: int
    gap: bool  # there is no flow, though the window has had time to fill
    note: str


class FlowModel:
    signals = (
        "freshet",
        "flow.predicted",
        "flow.low",
        "flow.high",
        "flow.missing_days",
        "flow.gap",
    )

    def __init__(self, spec: FlowSpec, arrays: Arrays) -> None:
        self.spec = spec
        self._arrays = arrays
        self._tree = Trees(arrays, TREE_INPUTS)
        self._monthly_weather = arrays["monthly_weather"].reshape(12, 2)
        self._input_low, self._input_span = arrays["input_scale"]
        self._lstm = Lstm(arrays, len(self._input_low))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with stored.opened(folder, "flow", FlowSpec) as (spec, arrays):
            return cls(spec, arrays)

    def save(self, folder: Path) -> None:
        stored.save(folder, "flow", self.spec, self._arrays)

    def freshet(self, windows: Windows) -> NDArray[np.bool_]:
        shares = self._tree.probabilities(tree_inputs(windows, self._monthly_weather))
        in_season = np.isin(months(windows.days), self.spec.melt_months)
        return np.asarray((shares.argmax(axis=1) == 1) & in_season)

    def flow_m3s(self, windows: Windows) -> Floats:
        """For usable windows only."""
        steps = (windows.steps(self.freshet(windows)) - self._input_low) / self._input_span
        lowest, highest = self.spec.flow_range_m3s
        return np.maximum(lowest + (highest - lowest) * self._lstm.predict(steps), lowest)

    def estimate(self, windows: Windows) -> list[Estimate]:
        usable = windows.usable()
        flow = np.full(len(usable), np.nan)
        flow[usable] = self.flow_m3s(windows.take(usable))
        offset, ratio = self.spec.interval_offset_m3s, self.spec.interval_ratio
        low, high = ((flow + offset) * factor - offset for factor in (1 / ratio, ratio))
        bands = np.column_stack([flow, low.clip(0), high]).round(8).tolist()
        columns = (
            usable,
            windows.has_own_weather(),
            self.freshet(windows),
            windows.missing_days(),
            windows.recorded_days,
        )
        estimates = []
        for band, *row in zip(bands, *(column.tolist() for column in columns), strict=True):
            is_usable, has_weather, freshet, missing, recorded = row
            note = _note(is_usable, has_weather, missing, recorded)
            flow_m3s, low_m3s, high_m3s = band if is_usable else (None, None, None)
            freshet = freshet if has_weather else None
            gap = not is_usable and recorded >= WINDOW_DAYS
            estimates.append(Estimate(flow_m3s, low_m3s, high_m3s, freshet, missing, gap, note))
        return estimates


def _note(usable: bool, has_weather: bool, missing_days: int, recorded_days: int) -> str:
    if recorded_days < WINDOW_DAYS:
        return f"warming up: {WINDOW_DAYS - missing_days} of {WINDOW_DAYS} days of weather"
    if not has_weather:
        return "no flow: the day's weather is missing or does not cover the day"
    gap = f"weather is missing on {missing_days} of the last {WINDOW_DAYS} days"
    return f"no flow: {gap}" if not usable else gap if missing_days else ""
