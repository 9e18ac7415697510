"""The paper's model: a freshet tree that feeds an LSTM. It uses no gauge and no forecast."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from minewater.core.words import say
from minewater.models.flow.estimate import DAY_SIGNALS, Answer, Estimate, lacking, warming_up
from minewater.models.flow.freshet import TREE_INPUTS, tree_inputs
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.lstm import Lstm
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS, Windows, months
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees


class PaperSpec(Struct, tag_field="method", tag="paper"):
    gaugings: int
    freshet_threshold_m3s: float | None
    melt_months: list[int]
    flow_range_m3s: tuple[float, float]
    # 90% of held-out flows were within this factor of the prediction, each plus the offset.
    interval_ratio: float = 1.0
    interval_offset_m3s: float = 0.0


class PaperModel:
    signals: tuple[str, ...] = DAY_SIGNALS

    def __init__(self, spec: PaperSpec, arrays: Arrays) -> None:
        self.spec = spec
        self.arrays = arrays
        self._tree = Trees(arrays, TREE_INPUTS)
        self._monthly_weather = arrays["monthly_weather"].reshape(12, 2)
        self._input_low, self._input_span = arrays["input_scale"]
        self._lstm = Lstm(arrays, len(self._input_low))

    def as_member(self) -> Arrays:
        """All that the default method's blend needs of it."""
        own = {"melt_months": self.spec.melt_months, "flow_range_m3s": self.spec.flow_range_m3s}
        return self.arrays | {name: np.array(values) for name, values in own.items()}

    @classmethod
    def of_member(cls, arrays: Arrays) -> Self:
        lowest, highest = arrays["flow_range_m3s"].tolist()
        return cls(PaperSpec(0, None, arrays["melt_months"].tolist(), (lowest, highest)), arrays)

    def predictor(self) -> Self:
        return self

    def freshet(self, windows: Windows) -> NDArray[np.bool_]:
        shares = self._tree.probabilities(tree_inputs(windows, self._monthly_weather))
        in_season = np.isin(months(windows.days), self.spec.melt_months)
        return np.asarray((shares.argmax(axis=1) == 1) & in_season)

    def flow_m3s(self, windows: Windows, freshet: NDArray[np.bool_]) -> Floats:
        """NaN where a window lacks too much."""
        usable = windows.usable()
        steps = (windows.take(usable).steps(freshet[usable]) - self._input_low) / self._input_span
        lowest, highest = self.spec.flow_range_m3s
        flow = np.full(len(usable), np.nan)
        flow[usable] = np.maximum(lowest + (highest - lowest) * self._lstm.predict(steps), lowest)
        return flow

    def predict_m3s(self, windows: Windows) -> Floats:
        return self.flow_m3s(windows, self.freshet(windows))

    def band(self, flow_m3s: Floats) -> Floats:
        """Flow, low and high, one row a day."""
        offset, ratio = self.spec.interval_offset_m3s, self.spec.interval_ratio
        low, high = ((flow_m3s + offset) * factor - offset for factor in (1 / ratio, ratio))
        return np.column_stack([flow_m3s, low.clip(0), high])

    def estimate(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int], lead: int = 1
    ) -> list[Estimate]:
        windows = Windows.ending(weather, days)
        in_freshet = self.freshet(windows)
        columns = (
            self.band(self.flow_m3s(windows, in_freshet)).round(8),
            windows.usable(),
            windows.has_own_weather(),
            in_freshet,
            windows.missing_days(),
            windows.recorded_days,
        )
        estimates = []
        for row in zip(*(column.tolist() for column in columns), strict=True):
            band, usable, has_weather, freshet, missing, recorded = row
            note = _note(usable, has_weather, missing, recorded)
            flow_m3s, low, high = band if usable else (None, None, None)
            freshet = freshet if has_weather else None
            gap = not usable and recorded >= WINDOW_DAYS
            estimates.append(Estimate(flow_m3s, low, high, freshet, missing, gap, note))
        return estimates

    def answer(
        self, weather: WeatherRecord, gauge: GaugeRecord, days: Sequence[int]
    ) -> list[Answer]:
        return [Answer(estimate, {}) for estimate in self.estimate(weather, gauge, days)]


def _note(usable: bool, has_weather: bool, missing_days: int, recorded_days: int) -> str:
    if recorded_days < WINDOW_DAYS:
        return warming_up(missing_days)
    if not has_weather:
        return say("flow-none", why=say("flow-day-lacking"))
    gap = lacking(missing_days)
    return say("flow-none", why=gap) if not usable else gap if missing_days else ""
