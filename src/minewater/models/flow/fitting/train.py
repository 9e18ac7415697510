"""Trains a flow model by either method, and scores it on years that it has not seen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from minewater.models.flow.fitting import report
from minewater.models.flow.fitting.auto import fit_auto
from minewater.models.flow.fitting.network import load_keras
from minewater.models.flow.fitting.paper import (
    NETWORK_GRID,
    SEARCH_FOLDS,
    Choice,
    fit_paper,
    search,
    size_interval,
)
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.fitting.scores import HeldOut
from minewater.models.flow.model import FlowModel
from minewater.models.flow.window import Windows
from minewater.models.report import render

HOLD_OUT_EVERY_YEARS = 3


class Trained(NamedTuple):
    model: FlowModel
    verdict: list[str]
    report: Callable[[], str]  # it may fit more, so the model can be saved first


def train_flow(records: Records, method: str, seed: int = 0, grid_search: bool = False) -> Trained:
    load_keras()  # say at once if it is missing
    with threadpool_limits(1, "blas"):  # its sums would depend on the number of cores
        if method == "paper":
            return _train_paper(records, seed, grid_search)
        with _progress("Fitting", len(records.folds()) + 1) as bar:
            model, held = fit_auto(records, seed, bar.update)
    verdict = report.verdict(model, held)
    return Trained(
        model, verdict, lambda: render("Flow model", verdict, report.auto_sections(model, held))
    )


def _train_paper(records: Records, seed: int, grid_search: bool) -> Trained:
    held = HeldOut(records)
    years = records.years(held.days)
    gauged_years = np.unique(years[held.usable])
    rows = np.flatnonzero(np.isin(years, gauged_years[1::HOLD_OUT_EVERY_YEARS]))
    seen = records.take(~np.isin(records.days, held.days[rows]))
    windows = Windows.ending(records.weather, held.days[rows].tolist())

    with _progress("Fitting", 2 + grid_search * SEARCH_FOLDS * len(NETWORK_GRID)) as bar:
        choice = search(seen, seed, bar.update) if grid_search else Choice()
        trial = fit_paper(seen, choice, seed)
        bar.update()
        model = fit_paper(records, choice, seed)
    held.band[rows, 0] = trial.predict_m3s(windows)
    held.note_freshet(seen, rows, trial.freshet(windows))
    size_interval(model, held.band[held.scored, 0], held.gauged_m3s[held.scored])
    held.band = model.band(held.band[:, 0])
    verdict = report.verdict(model, held)

    def without_freshet() -> str:
        plain = fit_paper(seen, choice, seed, use_freshet=False)
        held.put("without the freshet input", rows, plain.predict_m3s(windows))
        unseen = records.take(np.isin(records.days, windows.days))
        paper = report.PaperTrial(trial, choice, seen, unseen, windows)
        return render("Flow model", verdict, report.paper_sections(model, held, paper))

    return Trained(model, verdict, without_freshet)


_progress = partial(tqdm, None, unit=" fits", leave=False, disable=None)
