"""The water-source figures in docs/source.md, from the real tables in ../shared/data."""

import csv
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import detectors, intrusion_trial
from benchmarks.workload import show
from minewater.core.readings import Reading
from minewater.formats.samples import read_samples
from minewater.models.source.chemistry import MAJOR_IONS, factor_table
from minewater.models.source.fitting.candidates import PAPERS
from minewater.models.source.fitting.train import train_source
from minewater.models.source.fitting.waters import Waters

CHEMISTRY = Path(__file__).parents[2] / "shared" / "data" / "chemistry"
FEWEST_SAMPLES = 30
TRIALS_A_FOLD = 100
SEAWATER = {"Na": 10800, "K": 390, "Ca": 410, "Mg": 1290, "Cl": 19400, "SO4": 2700, "HCO3": 140}
ACID_DRAINAGE = {"Na": 40, "Ca": 300, "Mg": 150, "Cl": 20, "SO4": 2500, "HCO3": 0, "pH": 2.9}


def tables():
    read = {
        name: read_samples(CHEMISTRY / f"{name}.csv")[0]
        for name in ("pingdingshan", "xujiazhuang", "ohio")
    }
    read["ohio, one a well"] = list({sample.point: sample for sample in read["ohio"]}.values())
    for mine in sorted({sample.mine for sample in read["pingdingshan"]}):
        own = [sample for sample in read["pingdingshan"] if sample.mine == mine]
        if len(own) >= FEWEST_SAMPLES:
            read[f"pingdingshan {mine}"] = own
    return read


def thinned(sample, names):
    values = factor_table([sample.values], names)[0]
    names = ["EC" if name == "salinity" else name for name in names]
    return replace(sample, values={n: v for n, v in zip(names, values, strict=True) if v == v})


def on_held_out_points(samples):
    """Five models, each asked only about the points that it was not trained on."""
    folds, random = Waters.of(samples).folds(seed=1), np.random.default_rng(1)
    panels = {
        "whole samples": None,
        "Ca, Cl, SO4 and HCO3": ["Ca", *MAJOR_IONS[3:]],
        "SO4 alone": ["SO4"],
        "EC and pH": ["salinity", "pH"],
    }
    ramps = {
        "1% a reading": {},
        "within a named mine": {"one_mine": True},
        "over 60 days": {"step": 1 / 2880},
        "EC and pH": {"sonde": True},
    }
    answers, trials, foreign = {n: [] for n in panels}, {n: [] for n in ramps}, []
    for fold in np.unique(folds):
        held = [sample for sample, at in zip(samples, folds, strict=True) if at == fold]
        model = train_source([sample for sample in samples if sample not in held]).model
        foreign += model.identify([SEAWATER, ACID_DRAINAGE]).unknown.tolist()
        for name, panel in panels.items():
            asked = [thinned(sample, panel) if panel else sample for sample in held]
            said = model.identify([s.values for s in asked], [s.mine for s in asked])
            for sample, row, bar, unknown in zip(held, *said[:3], strict=True):
                names = model.candidates(row, bar)
                right, covered = names[0] == sample.source, sample.source in names
                answers[name].append((right, row.max(), covered, len(names), unknown))
        for name, options in ramps.items():
            pairs = list(intrusion_trial.pairs(held, TRIALS_A_FOLD, random, "one_mine" in options))
            trials[name] += [intrusion_trial.run(model, *p, random, **options) for p in pairs]

    for name, rows in answers.items():
        text = "right {:.0%}, sure {:.0%}, covered {:.0%} by {:.1f} candidates, unknown {:.1%}"
        show(name, text.format(*np.mean(rows, axis=0)))
    show("seawater and acid drainage", f"unknown in {sum(foreign)} of {len(foreign)}")
    for name, results in trials.items():
        text = "false raises {:.1%}, detected at {:.1%}, named {:.0%}, never detected {:.1%}"
        show(f"intrusion, {name}", text.format(*intrusion_trial.summary(results)))


def on_real_records(ohio):
    """These have no labelled intrusions, so a raise may or may not be a real change."""
    wells = defaultdict(list)
    for row, sample in zip(csv.DictReader((CHEMISTRY / "ohio.csv").open()), ohio, strict=True):
        wells[sample.point].append(
            (datetime.fromisoformat(row["date"] + "T00Z").timestamp(), sample.values)
        )
    long = [sorted(well, key=lambda pair: pair[0]) for well in wells.values() if len(well) > 8]
    raises = [count_raises(well) for well in long]
    text = f"{sum(raises)} raises in {sum(map(len, long))} samples"
    show("intrusion, Ohio wells", f"{text}, at {np.count_nonzero(raises)} of {len(long)} wells")


def count_raises(series):
    away = detectors.intrusions(Reading("s", *sample) for sample in series)["away"].tolist()
    return sum(now and not before for before, now in pairwise([False, *away]))


def main():
    every, covered = tables(), []
    on_real_records(every["ohio"])
    on_held_out_points(every["pingdingshan"])
    specs = (train_source(every["pingdingshan"], seed=seed).model.spec for seed in range(5))
    both = (f"{s.score.accuracy:.1%} ({s.score.accuracy_without_mine:.1%})" for s in specs)
    show("pingdingshan, seeds 0 to 4 (with no mine named)", ", ".join(both))
    for name, samples in every.items():
        trained = train_source(samples)
        score = trained.model.spec.score
        covered.append((score.coverage, score.samples))
        papers = ", ".join(f"{method} {trained.accuracies[method]:.1%}" for method in PAPERS)
        text = f"auto {score.accuracy:.1%}; {papers}; commonest {score.commonest_share:.0%}"
        show(f"{name} ({score.samples})", f"{text}; covered {score.coverage:.0%}")
    coverage, counts = zip(*covered, strict=True)
    show("candidates, over all samples", f"{np.average(coverage, weights=counts):.1%}")


if __name__ == "__main__":
    main()
