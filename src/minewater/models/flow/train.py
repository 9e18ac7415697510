"""Fits the freshet tree and the LSTM that it feeds, and scores them on held-out years."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, tzinfo
from statistics import fmean

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from minewater.errors import UserError
from minewater.models.flow.freshet import freshet_threshold, melt_months, monthly_means, tree_inputs
from minewater.models.flow.lstm import WEIGHTS
from minewater.models.flow.model import FlowModel, FlowScore, FlowSpec
from minewater.models.flow.network import fit_network
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS, Windows, months
from minewater.models.stored import Floats
from minewater.models.trees import export_trees
from minewater.quantities import as_number
from minewater.readings import Reading
from minewater.times import site_day

MIN_GAUGINGS = 40
MIN_LEAF_FRACTION = 0.1
HOLD_OUT_EVERY_YEARS = 3


def daily_flows(readings: Iterable[Reading], zone: tzinfo) -> dict[int, float]:
    """The mean gauged flow of each day, in m³/s."""
    gauged = defaultdict(list)
    for reading in readings:
        if "flow_m3s" in reading.values and not reading.forecast:
            gauged[site_day(reading.time, zone)].append(as_number(reading.values["flow_m3s"]))
    return {day: fmean(gauged[day]) for day in sorted(gauged)}


def train_flow(weather: WeatherRecord, gauged: dict[int, float], seed: int = 0) -> FlowModel:
    windows = Windows.ending(weather, list(gauged))
    usable = windows.usable()
    windows, flows = windows.take(usable), np.array(list(gauged.values()))[usable]
    years = np.array([date.fromordinal(day).year for day in windows.days.tolist()])
    held_years = np.unique(years)[1::HOLD_OUT_EVERY_YEARS]
    held = np.isin(years, held_years)
    if len(flows) < MIN_GAUGINGS or min(held.sum(), (~held).sum()) < MIN_GAUGINGS / 4:
        raise UserError(
            f"{len(flows)} of {len(gauged)} gauged days have {WINDOW_DAYS} days of temperature "
            f"and precipitation before them; training needs {MIN_GAUGINGS}, spread over at "
            "least two years"
        )
    if np.ptp(flows) == 0:
        raise UserError(f"every gauged flow is {flows[0]:g}, so there is nothing to learn")

    trial = _fit(windows.take(~held), flows[~held], seed, "Fitting with years held out")
    model = _fit(windows, flows, seed, "Fitting on all years")

    unseen, observed = windows.take(held), flows[held]
    predicted = trial.flow_m3s(unseen)
    seasonal = monthly_means(windows.days[~held], flows[~held])[months(unseen.days)]
    in_freshet = _in_freshet(observed, trial.spec.freshet_threshold_m3s)
    model.spec.score = FlowScore(
        years=held_years.tolist(),
        gaugings=len(observed),
        rmse_m3s=float(np.sqrt(np.mean((predicted - observed) ** 2))),
        monthly_mean_rmse_m3s=float(np.sqrt(np.mean((seasonal - observed) ** 2))),
        freshet_accuracy=float(np.mean(trial.freshet(unseen) == in_freshet)),
    )
    # Errors grow with flow, but do not vanish with it: hence a ratio, with an offset.
    offset = float(np.abs(flows).mean()) / 2
    ratios = (observed + offset) / (predicted.clip(0) + offset)
    misses = np.maximum(ratios, 1 / ratios.clip(1e-3))
    model.spec.interval_ratio = float(np.quantile(misses, 0.9, method="weibull"))
    model.spec.interval_offset_m3s = offset
    return model


def _in_freshet(flows: Floats, threshold_m3s: float | None) -> np.ndarray:
    return flows > (np.inf if threshold_m3s is None else threshold_m3s)


def _fit(windows: Windows, flows: Floats, seed: int, title: str) -> FlowModel:
    window_days = (windows.days[:, None] - np.arange(WINDOW_DAYS)[::-1]).ravel()
    monthly_weather = np.column_stack(
        [monthly_means(window_days, column) for column in windows.weather.reshape(-1, 2).T]
    )
    monthly_flow = monthly_means(windows.days, flows)
    threshold = freshet_threshold(monthly_flow, monthly_weather[:, 0])
    season = melt_months(monthly_flow)
    days = tree_inputs(windows, monthly_weather)
    tree = DecisionTreeClassifier(min_weight_fraction_leaf=MIN_LEAF_FRACTION, random_state=seed)
    tree.fit(days, _in_freshet(flows, threshold))

    steps = windows.steps(tree.predict(days) & np.isin(months(windows.days), season))
    low, span = steps.min(axis=(0, 1)), np.ptp(steps, axis=(0, 1))
    span[span == 0] = 1
    targets = (flows - flows.min()) / (np.ptp(flows) or 1)
    network = fit_network((steps - low) / span, targets, seed, title)

    spec = FlowSpec(
        "paper", len(flows), threshold, season, (float(flows.min()), float(flows.max()))
    )
    arrays = export_trees([tree]) | dict(zip(WEIGHTS, network.get_weights(), strict=True))
    scales = {"monthly_weather": monthly_weather, "input_scale": np.array([low, span])}
    return FlowModel(spec, arrays | scales)
