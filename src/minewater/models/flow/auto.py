"""The default flow model: a blend that carries snow and soil, corrected by the gauge."""

from itertools import chain

import numpy as np
from msgspec import Struct

from minewater.models.flow.blend import MEMBERS, Blend
from minewater.models.flow.catchment import Catchment
from minewater.models.flow.estimate import (
    AHEAD_SIGNALS,
    DAY_SIGNALS,
    FORESEEN,
    HIGHEST,
    ONSET,
    SEASON_DAYS_LEFT,
    SEASON_SIGNALS,
    UNEXPLAINED,
)
from minewater.models.flow.forecaster import Forecaster
from minewater.models.flow.freshet import Season
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.simulation import Parts
from minewater.models.flow.weather import WeatherRecord
from minewater.models.stored import Arrays


class AutoSpec(Struct, tag_field="method", tag="auto"):
    gaugings: int
    freshet_threshold_m3s: float | None
    melt_months: list[int]
    weights: dict[str, float]
    offset_m3s: float  # errors are measured in log(flow + offset)
    mean_water_mm: float  # rain and melt in a day
    # The standard deviation of held-out errors at each of a few flows.
    spread_at_m3s: list[float]
    spread: list[float]


class AutoModel:
    def __init__(self, spec: AutoSpec, arrays: Arrays) -> None:
        self.spec = spec
        self.arrays = arrays
        self.signals: tuple[str, ...] = (*DAY_SIGNALS, UNEXPLAINED, HIGHEST, *chain(*AHEAD_SIGNALS))
        self.signals += (FORESEEN,)
        if spec.freshet_threshold_m3s is not None:
            self.signals += (ONSET, SEASON_DAYS_LEFT, *SEASON_SIGNALS)
        self.parts = Parts(
            Catchment(arrays),
            Blend(arrays),
            np.array([spec.weights.get(member, 0.0) for member in MEMBERS]),
            Season(spec.freshet_threshold_m3s, spec.melt_months),
            spec.offset_m3s,
            spec.mean_water_mm,
            np.array([spec.spread_at_m3s, spec.spread]),
        )
        trial = WeatherRecord(first_day=1), GaugeRecord({1000: 0.0})  # compile before serving
        self.predictor().answer(*trial, [1000])

    def predictor(self) -> Forecaster:
        return Forecaster(self.parts)
