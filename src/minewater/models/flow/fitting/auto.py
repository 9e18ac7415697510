"""Fits the default model, with its weights and its interval from held-out years."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor

from minewater.models import stored
from minewater.models.flow.auto import AutoModel, AutoSpec
from minewater.models.flow.blend import MEMBERS, Blend, Inputs
from minewater.models.flow.catchment import WATER, Catchment, Run
from minewater.models.flow.correction import Z_90, band_m3s
from minewater.models.flow.fitting.calibration import Climate, calibrate
from minewater.models.flow.fitting.network import Settings, fit_network
from minewater.models.flow.fitting.paper import Choice, fit_paper
from minewater.models.flow.fitting.records import Days, Records
from minewater.models.flow.fitting.scores import PAPER, HeldOut
from minewater.models.stored import Arrays, Floats
from minewater.models.trees import export_trees

NETWORK = Settings(24, 0, 99, 0.1, 0.05, 16, 0.004, epochs=30, stop_early=False)
FINAL_NETWORKS = 3
TREES = 100
EVEN_WEIGHTS = np.array([1, 1, 1, 0]) / 3  # climatology must earn its place
PULLS = (0.5, 0.25, 0.1, 0.0)  # toward those, as a share of their error
FEW_YEARS, FEW_YEARS_PULL, EVEN_WITH_PAPER = 8, 2.0, np.array([1, 1, 1, 0, 1]) / 4
RIVALS = [MEMBERS.index("climatology"), MEMBERS.index("paper")]
LEADS = (1, 3, 7)


class Trial(NamedTuple):
    """A fit that has not seen some years."""

    seen: Records
    days: Days
    run: Run
    members_m3s: Floats  # on every day from the first gauging to the last


def fit_auto(records: Records, seed: int, done: Callable[[], object]) -> tuple[AutoModel, HeldOut]:
    climate = Climate(records)
    span = np.arange(records.days[0], records.days[-1] + 1)
    trials, parameters = [], []
    for number, (seen, days) in enumerate(records.folds()):
        parameters.append(calibrate(seen, climate, (seed, number)))
        run, arrays = _fit_blend(seen, climate, parameters[-1], 1, seed)
        arrays |= _fit_paper(seen, seed)
        trials.append(Trial(seen, days, run, Blend(arrays).members_m3s(Inputs(run, span))))
        done()
    parameters.append(calibrate(records, climate, (seed, len(trials))))
    run, arrays = _fit_blend(records, climate, np.vstack(parameters), FINAL_NETWORKS, seed)
    water_mm = float(run.table[:, WATER].mean()) or 1.0
    spec = _spec(records, trials, span[0], water_mm)
    arrays |= _fit_paper(records, seed) if spec.weights["paper"] else {}
    done()

    held = HeldOut(records)
    for trial in trials:
        # Weights and interval come from the other years' errors, and not from these.
        others = [other for other in trials if other is not trial]
        parts = AutoModel(_spec(trial.seen, others, span[0], water_mm), arrays).parts
        rows, flow_m3s = trial.days - span[0], trial.members_m3s @ parts.weights
        whole = slice(span[0] - run.first_day, None)
        course = parts.course(trial.run, whole, flow_m3s, held.gauged_m3s)
        blind = course._replace(error=np.full(len(span), np.nan))
        wanted = np.ones(len(span), bool)
        held.band[rows] = band_m3s(blind, 1, wanted, parts.offset_m3s)[rows]
        held.note_freshet(trial.seen, rows, parts.season.holds(trial.days, flow_m3s[rows]))
        for name, column in zip(MEMBERS[:3], trial.members_m3s.T, strict=False):
            held.put(f"{name} alone", rows, column[rows])
        held.put(PAPER, rows, trial.members_m3s[rows, MEMBERS.index("paper")])
        for lead in LEADS:
            held.corrected(lead)[rows] = band_m3s(course, lead, wanted, parts.offset_m3s)[rows]
    return AutoModel(spec, arrays), held


def _fit_paper(records: Records, seed: int) -> Arrays:
    return stored.join({"paper": fit_paper(records, Choice(), seed).as_member()})


def _fit_blend(
    records: Records, climate: Climate, parameters: Floats, networks: int, seed: int
) -> tuple[Run, Arrays]:
    arrays = climate.arrays(parameters, seed)
    run = Run(Catchment(arrays), int(climate.days[0]), len(climate.days))
    run.update(climate.observed)
    inputs, flow_m3s = Inputs(run, records.days[records.usable]), records.flow_m3s[records.usable]

    mean, spread = inputs.steps.mean(axis=(0, 1)), inputs.steps.std(axis=(0, 1))
    spread[spread < 1e-6] = 1
    error = np.sqrt(flow_m3s) - np.sqrt(inputs.bucket_m3s)
    error_spread = error.std() or 1.0
    scaled = (inputs.steps - mean) / spread, error / error_spread
    lstms = {f"lstm{n}": fit_network(*scaled, NETWORK, seed + n) for n in range(networks)}
    leaf = max(2, len(flow_m3s) // 400)
    trees = ExtraTreesRegressor(TREES, min_samples_leaf=leaf, max_features=0.5, random_state=seed)
    arrays |= stored.join(lstms) | export_trees(trees.fit(inputs.rows, flow_m3s).estimators_)
    return run, arrays | {
        "lstms": np.array(networks),
        "step_scale": np.array([mean, spread]),
        "error_spread": np.array(error_spread),
        "climatology_m3s": records.climatology_m3s(),
    }


def _spec(records: Records, trials: list[Trial], first_day: int, water_mm: float) -> AutoSpec:
    """Weigh the members and size the interval by each trial's errors on its held-out years."""
    scored = [records.usable & np.isin(records.days, trial.days) for trial in trials]
    gauged = np.concatenate([records.flow_m3s[which] for which in scored])
    members = np.vstack(
        [
            t.members_m3s[records.days[own] - first_day]
            for t, own in zip(trials, scored, strict=True)
        ]
    )
    weights = _weights(members, gauged, records.year_count())
    offset_m3s = float(records.flow_m3s.mean()) / 10 or 1e-9
    flow = np.log(members @ weights + offset_m3s)
    at, spread = _spread(flow, np.log(gauged + offset_m3s) - flow)
    return AutoSpec(
        int(records.usable.sum()),
        *records.season(),
        weights=dict(zip(MEMBERS, weights.tolist(), strict=True)),
        offset_m3s=offset_m3s,
        mean_water_mm=water_mm,
        spread_at_m3s=(np.exp(at) - offset_m3s).tolist(),
        spread=spread.tolist(),
    )


def _weights(members: Floats, gauged: Floats, years: int) -> Floats:
    """Weights with which the blend has no more error than climatology or the paper's method.

    A few years cannot rank the members, as one odd winter at the weather station would decide it,
    so they stay near even. On a longer record the paper's method joins only where it is needed.
    """
    if years < FEW_YEARS:
        toward = EVEN_WITH_PAPER
        own = _drawn(members, gauged, toward, FEW_YEARS_PULL)
    else:
        toward = np.append(EVEN_WEIGHTS, 0)
        own = np.append(_drawn(members[:, :-1], gauged, EVEN_WEIGHTS, PULLS[0]), 0)
    rival = np.linalg.norm(members[:, RIVALS] - gauged[:, None], axis=0).min()
    for pull in PULLS:
        if np.linalg.norm(members @ own - gauged) > rival:
            own = _drawn(members, gauged, toward, pull)
    return own


def _drawn(members: Floats, gauged: Floats, toward: Floats, pull: float) -> Floats:
    """Least squares, drawn toward some weights: a few floods would otherwise decide them."""
    pull = pull * float(np.linalg.norm(members @ toward - gauged)) + 1e-12
    total = 100 * np.linalg.norm(members) + 1  # holds their sum at one
    system = np.vstack([members, pull * np.eye(len(toward)), np.full(len(toward), total)])
    weights = nnls(system, np.concatenate([gauged, pull * toward, [total]]))[0]
    return np.asarray(weights / weights.sum())


def _spread(flow: Floats, error: Floats) -> tuple[Floats, Floats]:
    """The error's size at low, middling and high flow, scaled so that the band holds 90%."""
    at = np.quantile(flow, [0.1, 0.35, 0.65, 0.9])
    near = np.exp(-(((flow - at[:, None]) / (0.6 * flow.std() + 1e-9)) ** 2) / 2) + 0.02
    size = near @ np.abs(error) / near.sum(axis=1) + 0.01
    misses = np.abs(error) / np.interp(flow, at, size)
    return at, size * max(float(np.quantile(misses, 0.9, method="weibull")), 1.0) / Z_90
