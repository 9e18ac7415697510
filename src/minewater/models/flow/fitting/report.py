"""The flow report: the verdict first, then the evidence from held-out years."""

from calendar import month_name
from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

import numpy as np

from minewater.core.times import format_day
from minewater.models.flow.auto import AutoModel
from minewater.models.flow.fitting.hydrograph import hydrographs
from minewater.models.flow.fitting.paper import Choice, tree_table
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.fitting.scores import PAPER, HeldOut
from minewater.models.flow.model import FlowModel
from minewater.models.flow.paper import PaperModel
from minewater.models.flow.window import Windows
from minewater.models.report import Block, Table
from minewater.models.stored import Floats

Sections = Iterator[tuple[str, list[Block]]]


class PaperTrial(NamedTuple):
    model: PaperModel
    choice: Choice
    seen: Records
    unseen: Records
    windows: Windows  # every held-out day


def verdict(model: FlowModel, held: HeldOut) -> list[str]:
    own, seasonal = held.skill(held.band[:, 0]), held.skill(held.others["climatology"])
    first, last = map(format_day, held.days[held.scored][[0, -1]].tolist())
    gain = 1 - own.rmse_m3s / (seasonal.rmse_m3s or 1)
    lines = [
        f"This model beats climatology, the usual flow for the date, with {gain:.0%} less error."
        if gain > 0.005
        else "This model DOES NOT BEAT CLIMATOLOGY, the usual flow for the date.",
        f"It learned from {model.spec.gaugings} gauged days. On {held.scored.sum()} of them, from "
        f"{first} to {last} and each with its year held out: RMSE {own.rmse_m3s:.3g} m³/s against "
        f"climatology's {seasonal.rmse_m3s:.3g}, NSE {_shown(own.nse)}, KGE {_shown(own.kge)}.",
    ]
    if isinstance(model, AutoModel):
        lines.append(_against_paper(own.rmse_m3s, held.skill(held.others[PAPER]).rmse_m3s))
        lines.append(f"The 90% interval held {held.coverage(held.band):.0%} of those gaugings.")
    if model.spec.freshet_threshold_m3s is None:
        return [*lines, "The site has no spring freshet, so `freshet` is always 0."]
    first, *_, last = (month_name[month + 1] for month in model.spec.melt_months)
    right = (held.is_freshet == held.called_freshet)[held.scored].mean()
    return [
        *lines,
        f"Freshet is flow above {model.spec.freshet_threshold_m3s:.3g} m³/s from {first} to "
        f"{last}. It was called rightly on {right:.0%} of those days.",
    ]


def _against_paper(own_m3s: float, paper_m3s: float) -> str:
    if f"{own_m3s:.3g}" == f"{paper_m3s:.3g}":
        return "The paper's method has the same RMSE."
    if own_m3s < paper_m3s:
        return f"It beats the paper's method, whose RMSE is {paper_m3s:.3g}."
    return (
        f"The paper's method DID BETTER, with an RMSE of {paper_m3s:.3g}. `--method paper` trains "
        "it alone, with no gauge, forecast or outlook."
    )


def auto_sections(model: AutoModel, held: HeldOut) -> Sections:
    yield from _shared_sections(model, held)
    rows = []
    for lead, band in held.with_gauge.items():
        own, naive = held.skill(band[:, 0]), held.skill(held.persistence_m3s(lead))
        rows.append([lead, f"{own.rmse_m3s:.3g}", f"{naive.rmse_m3s:.3g}", held.coverage(band)])
    apart = np.median(np.diff(held.days[held.usable]))
    yield (
        "With the gauge",
        [
            "Each day is corrected by earlier gaugings, with the observed weather as the forecast. "
            f"A real forecast does worse. These gaugings are typically {apart:g} days apart.",
            Table(["Least age of a gauging, days", "RMSE", "Persistence", "In the interval"], rows),
        ],
    )
    yield "The blend", [Table(["Member", "Weight"], model.spec.weights.items())]


def paper_sections(model: PaperModel, held: HeldOut, trial: PaperTrial) -> Sections:
    yield from _shared_sections(model, held)
    if trial.model.spec.freshet_threshold_m3s is not None:
        yield "What the freshet tree relies on", _importance(trial)
    yield "Sensitivity to the weather", _sensitivity(trial)
    choice = trial.choice._asdict() | trial.choice.network._asdict()
    rows = [(key.replace("_", " "), str(v)) for key, v in choice.items() if key != "network"]
    yield "Settings", [Table(["Setting", "Value"], rows)]


def _shared_sections(model: FlowModel, held: HeldOut) -> Sections:
    yield (
        "Held-out years",
        [
            "The line is the flow from weather alone, by a fit that had not seen that year. "
            "The band is its 90% interval, and the dots are gaugings.",
            *hydrographs(held.days, held.band, held.gauged_m3s),
        ],
    )
    rivals = {"this model": held.band[:, 0], **held.others, "persistence": held.persistence_m3s(1)}
    headers = ["", "RMSE, m³/s", "R", "NSE", "KGE", "Peak error", "Peak timing, days"]
    yield (
        "Skill",
        [
            Table(headers, [[name, *_skill_cells(held, flow)] for name, flow in rivals.items()]),
            "R, NSE and KGE are 1 for a perfect fit. Persistence is the previous gauging. Peaks "
            "are the median year's, on gauged days only, so sparse gaugings blur their timing.",
        ],
    )
    if model.spec.freshet_threshold_m3s is not None:
        yield "Freshet", _confusion(held)


def _skill_cells(held: HeldOut, flow_m3s: Floats) -> list[str]:
    forms = ".3g", ".2f", ".2f", ".2f", "+.0%", ".0f"
    return [_shown(*cell) for cell in zip(held.skill(flow_m3s), forms, strict=True)]


def _shown(value: float, form: str = ".2f") -> str:
    return format(value, form) if isfinite(value) else "n/a"


def _confusion(held: HeldOut) -> list[Block]:
    truth, called = held.is_freshet[held.scored], held.called_freshet[held.scored]
    counts = [[int(((truth == t) & (called == c)).sum()) for c in (1, 0)] for t in (1, 0)]
    hits = counts[0][0]
    shares = [
        ("Accuracy", float(np.mean(truth == called))),
        ("Precision", hits / int(called.sum()) if called.any() else "n/a"),
        ("Recall", hits / int(truth.sum()) if truth.any() else "n/a"),
    ]
    if truth.any() and not np.isnan(held.band[:, 1]).all():
        shares.append(("Freshet flows in the interval", held.coverage(held.band, held.is_freshet)))
    rows = [["Gauged as freshet", *counts[0]], ["Gauged as not", *counts[1]]]
    return [Table(["", "Called freshet", "Called not"], rows), Table(["", "Share"], shares)]


def _importance(trial: PaperTrial) -> list[Block]:
    table, labels = tree_table(trial.seen, trial.seen)
    unseen, truth = tree_table(trial.unseen, trial.seen)

    def accuracy(columns: list[int]) -> float:
        tree = trial.choice.tree(0).fit(table[:, columns], labels)
        return float(tree.score(unseen[:, columns], truth))

    splits = trial.choice.tree(0).fit(table, labels).feature_importances_.tolist()
    rows = [
        (name, splits[column], accuracy([c for c in range(3) if c != column]))
        for column, name in enumerate(("month", "temperature", "precipitation"))
    ]
    return [Table(["Input", "Share of the tree's splits", "Accuracy without it"], rows)]


def _sensitivity(trial: PaperTrial) -> list[Block]:
    windows = trial.windows.take(trial.windows.usable())
    freshet, high = trial.model.freshet(windows), trial.seen.in_high_season(windows.days)

    def totals(factors: tuple[float, float]) -> Floats:
        flow = trial.model.flow_m3s(windows._replace(weather=windows.weather * factors), freshet)
        return np.array([flow[high].sum(), flow[~high].sum()])

    usual = totals((1, 1))
    cases = {
        "temperature +20%": (1.2, 1.0),
        "temperature -20%": (0.8, 1.0),
        "precipitation +20%": (1.0, 1.2),
        "precipitation -20%": (1.0, 0.8),
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        changes = {name: totals(factors) / usual - 1 for name, factors in cases.items()}
    rows = [[name, *(_shown(x, "+.1%") for x in change)] for name, change in changes.items()]
    return [
        "The change in mean flow, with the freshet call held fixed. As in the paper, temperature "
        "is scaled in °C, so +20% makes a frosty day colder.",
        Table(["", "High-flow season", "Low-flow season"], rows),
    ]
