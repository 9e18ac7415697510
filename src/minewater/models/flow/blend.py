"""The flow that the weather explains: buckets, LSTM, trees, climatology and the paper's method.

The LSTM and the trees see the rolling 60-day window of weather. They also see the buckets' snow,
soil and base flow through it, which carry what fell before the window.
"""

import numpy as np
from numpy.typing import NDArray

from minewater.models import stored
from minewater.models.flow.catchment import COLUMNS, FLOW, Run, day_of_year
from minewater.models.flow.lstm import Lstm
from minewater.models.flow.paper import PaperModel
from minewater.models.flow.window import STEP_DAYS, STEPS, WINDOW_DAYS, Windows, season_of_steps
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import Trees

MEMBERS = ("buckets", "LSTM", "trees", "climatology", "paper")
_FORCING = 4  # the first columns: temperature, precipitation, flow and water, which change daily
STEP_INPUTS = len(COLUMNS) + _FORCING + 2
TREE_INPUTS = len(COLUMNS) + 3 * _FORCING + 3


class Inputs:
    """What the members see of some days of a run."""

    def __init__(self, run: Run, days: NDArray[np.int64]) -> None:
        self.days = days
        window = run.table[(days - run.first_day)[:, None] + np.arange(1 - WINDOW_DAYS, 1)]
        self.windows = Windows(days, window[:, :, :2], np.full(len(days), WINDOW_DAYS))
        self.bucket_m3s = window[:, -1, FLOW].copy()
        window[:, :, FLOW] = np.sqrt(window[:, :, FLOW])
        by_step = window.reshape(-1, STEPS, STEP_DAYS, len(COLUMNS))
        season = season_of_steps(days)
        # A 6-day mean blurs a storm, so each step also has its last day.
        self.steps = np.concatenate(
            [by_step.mean(axis=2), by_step[:, :, -1, :_FORCING], season], axis=2
        )
        today = window[:, -1]
        means = [window[:, -length:, :_FORCING].mean(axis=1) for length in (3, 12, WINDOW_DAYS)]
        rising = today[:, FLOW] / (means[1][:, FLOW] + 1e-9)
        self.rows = np.column_stack([today, *means, season[:, -1], rising])


class Blend:
    def __init__(self, arrays: Arrays) -> None:
        self._lstms = [
            Lstm(stored.part(arrays, f"lstm{number}"), STEP_INPUTS)
            for number in range(int(arrays["lstms"]))
        ]
        self._step_mean, self._step_spread = arrays["step_scale"].reshape(2, STEP_INPUTS)
        self._error_spread = float(arrays["error_spread"])
        self._trees = Trees(arrays, TREE_INPUTS)
        self._climatology_m3s = arrays["climatology_m3s"].reshape(366)
        paper = stored.part(arrays, "paper")  # left out where it earned no weight
        self._paper = PaperModel.of_member(paper) if paper else None

    def members_m3s(self, inputs: Inputs) -> Floats:
        """One column a member."""
        steps = (inputs.steps - self._step_mean) / self._step_spread
        # The LSTM learns the buckets' error, so it follows them into floods that it never saw.
        error = sum(lstm.predict(steps) for lstm in self._lstms) / len(self._lstms)
        root = np.sqrt(inputs.bucket_m3s) + self._error_spread * error
        trees = self._trees.probabilities(inputs.rows)[:, 0]
        # Trees cannot exceed their training flows, so past those they go up with the buckets.
        trees += np.maximum(inputs.bucket_m3s - self._trees.largest, 0)
        seasonal = self._climatology_m3s[day_of_year(inputs.days)]
        paper = self._paper.predict_m3s(inputs.windows) if self._paper else np.zeros(len(trees))
        return np.column_stack([inputs.bucket_m3s, root.clip(0) ** 2, trees, seasonal, paper])
