"""The flow figures in docs/flow.md.

Usage: python -m benchmarks.flow_scores [FOLDER], which keeps the models for the next run.
"""

import sys
import tempfile
from collections import defaultdict
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.flow_forecasts import with_real_errors
from benchmarks.flow_trial import River, rmse
from minewater.models.flow.fitting.records import Records
from minewater.models.flow.fitting.train import train_flow
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.model import load_flow_model, save_flow_model

RIVERS = ("crowsnest_frank", "cache_creek", "ubaye", "odet")
SHORT_RECORD = range(date(2009, 1, 1).toordinal(), date(2015, 1, 1).toordinal())


def trained(folder, river, gauge, method="auto"):
    if not folder.exists():
        own = train_flow(Records.of(river.weather, gauge, None), method)
        save_flow_model(own.model, folder)
        print(folder.name, *own.verdict, sep="\n  ", flush=True)
    return load_flow_model(folder)


def weeks(river, model):
    forecasts = with_real_errors(river.forecast_weather())
    real, blind = river.forecast(model, forecasts), river.forecast(model)
    cases = {
        "real forecast errors": dict(enumerate(real, 1)),
        "no forecast": {lead: blind[lead - 1] for lead in (1, 3, 7)},
        "observed weather": {lead: river.predict(model, lead) for lead in (1, 3, 7)},
    }
    freshet = river.freshet(model)
    for name, bands in cases.items():
        for lead, band in bands.items():
            error, naive = (
                rmse(own, river.gauged) for own in (band[:, 0], river.persistence(lead))
            )
            yield f"{name}, day {lead}: ÷ persistence", error / naive
        for lead, band in bands.items():
            yield f"{name}, day {lead}: in the interval", river.coverage(band)
    for lead in (1, 3, 7):
        inside = river.coverage(real[lead - 1], freshet) if freshet.any() else np.nan
        yield f"real forecast errors, day {lead}: in it, in freshet", inside


def scores(river, model):
    yield from weeks(river, model)
    band, freshet = river.predict(model), river.freshet(model)
    error = rmse(band[:, 0], river.gauged)
    yield "no gauge: RMSE", error
    for method in ("paper", "paper_repaired", "climatology"):
        yield f"no gauge: ÷ {method}", error / river.baseline[method]
    yield "no gauge: in the interval", river.coverage(band)
    yield "no gauge: in it, in freshet", river.coverage(band, freshet) if freshet.any() else np.nan
    trials = {"leak": {}, "leak over 14 days": {"ramp_days": 14}, "weekly gauge": {"every_days": 7}}
    for name, options in trials.items():
        yield from ((f"{name}: {key}", x) for key, x in river.leaks(model, **options).items())
    misses = np.abs(river.onset_errors_days(model, 14) or [np.nan])
    yield "onset 14 days ahead: median error, days", np.median(misses)


def show(table):
    print(" " * 48, *(f"{name[:9]:>9}" for name in (*RIVERS, "mean")))
    for label, row in table.items():
        print(f"{label:48}", *(f"{value:9.3f}" for value in (*row, np.nanmean(row))))


def show_outlooks(label, by_river):
    """Errors are mean absolute ones. Rivers are pooled in shares of their usual figure."""
    shares = {name: own / own[..., 4:] for name, own in by_river.items() if len(own)}
    print(f"April to July from 31 March, {label}:")
    for name, own in (shares | {"all": np.concatenate([*shares.values()])}).items():
        low, middle, high, gauged, usual = own.T
        ratios = np.abs(middle - gauged).mean(axis=1) / np.abs(usual - gauged).mean(axis=1)
        held = ((low <= gauged) & (gauged <= high)).sum(axis=1)
        each = zip(("volume", "peak"), ratios, held, strict=True)
        said = (f"{what} ÷ climatology {r:.2f}, held {n} of {len(own)}" for what, r, n in each)
        print(f"  {name:16}", "; ".join(said))


def show_short_record(folder):
    river = River("crowsnest_frank")
    gauge = GaugeRecord({d: flow for d, flow in river.daily.flow_m3s.items() if d in SHORT_RECORD})
    print("The Crowsnest, trained on its daily gauge of 2009-2014. RMSE on the later years:")
    for method in ("auto", "paper"):
        band = river.predict(trained(folder / f"short-{method}", river, gauge, method))
        print(f"  {method} {rmse(band[:, 0], river.gauged):.3f}, held {river.coverage(band):.0%}")


def main(folder):
    table, snowy = defaultdict(list), {}
    for name in RIVERS:
        river = River(name)
        model = trained(folder / name, river, river.train)
        for label, value in scores(river, model):
            table[label].append(value)
        paper = river.predict(trained(folder / f"{name}-paper", river, river.train, "paper"))
        table["--method paper: RMSE"].append(rmse(paper[:, 0], river.gauged))
        table["--method paper: in the interval"].append(river.coverage(paper))
        if model.spec.freshet_threshold_m3s is not None:
            snowy[name] = river, model
    show(table)
    for label, options in {
        "five later years": {},
        "the same, with the gauge": {"gauged": True},
        "years before training": {"earlier": True},
    }.items():
        show_outlooks(label, {n: r.outlooks(model, **options) for n, (r, model) in snowy.items()})
    show_short_record(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
