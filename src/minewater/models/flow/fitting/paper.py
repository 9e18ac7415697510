"""Fits the paper's freshet tree and the LSTM that it feeds."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier

from minewater.models.flow.fitting.network import Settings, fit_network
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.freshet import tree_inputs
from minewater.models.flow.paper import PaperModel, PaperSpec
from minewater.models.flow.window import Windows, months
from minewater.models.stored import Floats
from minewater.models.trees import export_trees

SEARCH_FOLDS = 5
TREE_GRID = {"criterion": ["gini", "entropy"], "min_weight_fraction_leaf": [0.1, 0.05, 0.2]}
NETWORK_GRID = [Settings(*values) for values in product((50, 100), (0.2, 0.3), (3, 99))]


class Choice(NamedTuple):
    criterion: str = "gini"
    min_weight_fraction_leaf: float = 0.1
    network: Settings = NETWORK_GRID[0]

    def tree(self, seed: int) -> Any:
        return DecisionTreeClassifier(
            criterion=self.criterion,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            random_state=seed,
        )


def tree_table(records: Records, fitted_on: Records) -> tuple[Floats, NDArray[np.bool_]]:
    """Every gauged day's inputs, with gaps filled by monthly means, and whether it is freshet."""
    windows = Windows.ending(records.weather, records.days.tolist())
    labels = fitted_on.season().holds(records.days, records.flow_m3s)
    return tree_inputs(windows, fitted_on.monthly_weather()), labels


def fit_paper(records: Records, choice: Choice, seed: int, use_freshet: bool = True) -> PaperModel:
    season = records.season()
    table, labels = tree_table(records, records)
    tree = choice.tree(seed).fit(table, labels & use_freshet)
    freshet = tree.predict(table) & np.isin(months(records.days), season.melt_months)

    windows = Windows.ending(records.weather, records.days[records.usable].tolist())
    steps, flows = windows.steps(freshet[records.usable]), records.flow_m3s[records.usable]
    low, span = steps.min(axis=(0, 1)), np.ptp(steps, axis=(0, 1))
    span[span == 0] = 1
    targets = (flows - flows.min()) / (np.ptp(flows) or 1)
    network = fit_network((steps - low) / span, targets, choice.network, seed)

    spec = PaperSpec(len(flows), *season, (float(flows.min()), float(flows.max())))
    scales = {"monthly_weather": records.monthly_weather(), "input_scale": np.array([low, span])}
    return PaperModel(spec, export_trees([tree]) | network | scales)


def size_interval(model: PaperModel, predicted_m3s: Floats, gauged_m3s: Floats) -> None:
    """Errors grow with flow, but do not vanish with it: hence a ratio, with an offset."""
    offset = float(gauged_m3s.mean()) / 2 or 1e-9
    ratios = (gauged_m3s + offset) / (predicted_m3s + offset)
    misses = np.maximum(ratios, 1 / ratios)
    model.spec.interval_ratio = float(np.quantile(misses, 0.9, method="weibull"))
    model.spec.interval_offset_m3s = offset


def search(records: Records, seed: int, done: Callable[[], object]) -> Choice:
    """The paper's grid search, on five random folds: the tree first, then the LSTM."""
    folds = KFold(SEARCH_FOLDS, shuffle=True, random_state=seed)
    tree = GridSearchCV(Choice().tree(seed), TREE_GRID, cv=folds).fit(*tree_table(records, records))

    def squared_error(choice: Choice) -> float:
        total, usable = 0.0, np.flatnonzero(records.usable)
        for _, rows in folds.split(usable):
            held = np.isin(np.arange(len(records.days)), usable[rows])
            model = fit_paper(records.take(~held), choice, seed)
            windows = Windows.ending(records.weather, records.days[held].tolist())
            total += float(np.sum((model.predict_m3s(windows) - records.flow_m3s[held]) ** 2))
            done()
        return total

    return min((Choice(**tree.best_params_, network=n) for n in NETWORK_GRID), key=squared_error)
