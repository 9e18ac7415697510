"""The water-source figures in docs/source.md, from the real tables in ../shared/data.

Name some of SECTIONS to run only those.
"""

import csv
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import intrusion_trial, share_trial
from benchmarks.workload import show
from minewater.core.place import PLACE
from minewater.formats.samples import read_samples
from minewater.models.source.chemistry import MAJOR_IONS, factor_table
from minewater.models.source.fitting.candidates import PAPERS
from minewater.models.source.fitting.train import train_source
from minewater.models.source.fitting.waters import Waters

CHEMISTRY = Path(__file__).parents[2] / "shared" / "data" / "chemistry"
FEWEST_SAMPLES = 30
TRIALS_A_FOLD = 100
REPEAT_TABLES, REPEAT_POINTS = 8, 31
SEAWATER = {"Na": 10800, "K": 390, "Ca": 410, "Mg": 1290, "Cl": 19400, "SO4": 2700, "HCO3": 140}
ACID_DRAINAGE = {"Na": 40, "Ca": 300, "Mg": 150, "Cl": 20, "SO4": 2500, "HCO3": 0, "pH": 2.9}


@cache
def tables():
    read = {
        name: read_samples(CHEMISTRY / f"{name}.csv")[0]
        for name in ("pingdingshan", "xujiazhuang", "ohio", "ohio_wells", "gulf_coast")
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


def held_out():
    """Five models, each asked only about the points that it was not trained on."""
    samples, shares = tables()["pingdingshan"], []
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
        for pair in intrusion_trial.pairs(held, TRIALS_A_FOLD, random):
            shares.append(share_trial.run(model, *pair, random))

    for name, rows in answers.items():
        text = "right {:.0%}, sure {:.0%}, covered {:.0%} by {:.1f} candidates, unknown {:.1%}"
        show(name, text.format(*np.mean(rows, axis=0)))
    show("seawater and acid drainage", f"unknown in {sum(foreign)} of {len(foreign)}")
    for name, results in trials.items():
        text = "false raises {:.1%}, detected at {:.1%}, named {:.0%}, never detected {:.1%}"
        show(f"intrusion, {name}", text.format(*intrusion_trial.summary(results)))
    share_trial.report(shares)


def seeds():
    specs = (train_source(tables()["pingdingshan"], seed=seed).model.spec for seed in range(5))
    both = (f"{s.score.accuracy:.1%} ({s.score.accuracy_without_mine:.1%})" for s in specs)
    show("pingdingshan, seeds 0 to 4 (with no mine named)", ", ".join(both))


def accuracy(names=None):
    covered = []
    for name in names or tables():
        trained = train_source(tables()[name])
        score = trained.model.spec.score
        covered.append((score.coverage, score.samples))
        papers = ", ".join(f"{method} {trained.accuracies[method]:.1%}" for method in PAPERS)
        text = f"auto {score.accuracy:.1%}; {papers}; commonest {score.commonest_share:.0%}"
        show(f"{name} ({score.samples})", f"{text}; covered {score.coverage:.0%}")
        for clue in score.clues:
            fate = "kept" if clue.kept else "left out"
            show(
                f"  {clue.name} ({clue.samples})", f"{clue.before:.1%} to {clue.after:.1%}, {fate}"
            )
    coverage, counts = zip(*covered, strict=True)
    show("candidates, over all samples", f"{np.average(coverage, weights=counts):.1%}")


def places():
    """On every fifth point, which took no part in the design: whole, bare, and misplaced."""
    random = np.random.default_rng(0)
    for name in ("gulf_coast", "ohio_wells"):
        held = [s for s in tables()[name] if int(s.point) % 5 == 0]
        model = train_source([s for s in tables()[name] if int(s.point) % 5]).model
        truth = np.array([model.spec.sources.index(sample.source) for sample in held])
        elsewhere = [held[random.choice(np.flatnonzero(truth != own))] for own in truth]
        forms = {
            "whole": [s.values for s in held],
            "with no place": [_part(s, PLACE, False) for s in held],
            "ions alone": [_part(s, model.extras, False) for s in held],
            "at another source's place": [
                _part(s, PLACE, False) | _part(other, PLACE, True)
                for s, other in zip(held, elsewhere, strict=True)
            ],
        }
        for form, samples in forms.items():
            said = model.identify(samples)
            right = said.probabilities.argmax(axis=1) == truth
            raises = np.fmax(said.probabilities, said.rivals())[range(len(held)), truth] > 0.5
            text = "right {:.0%}, sure {:.0%}, its own rule at 0.5 raises {:.0%}"
            figures = right.mean(), said.probabilities.max(axis=1).mean(), raises.mean()
            show(f"{name}, {len(held)} set aside, {form}", text.format(*figures))


def _part(sample, names, among):
    return {name: value for name, value in sample.values.items() if (name in names) == among}


def repeats():
    """Tables of a few wells, each sampled many times."""
    ohio, scores = tables()["ohio"], []
    wells = sorted(point for point, count in Counter(s.point for s in ohio).items() if count >= 5)
    for seed in range(100, 100 + REPEAT_TABLES):  # the design saw seeds 0 to 19
        chosen = set(np.random.default_rng(seed).choice(wells, REPEAT_POINTS, replace=False))
        trained = train_source([sample for sample in ohio if sample.point in chosen])
        rivals = trained.accuracies["fisher"], trained.accuracies["extra-trees"]
        scores.append((trained.model.spec.score.accuracy, *rivals))
    text = "auto {:.1%}, fisher {:.1%}, extra trees {:.1%}".format(*np.mean(scores, axis=0))
    show(f"mean of {REPEAT_TABLES} tables of {REPEAT_POINTS} Ohio wells", text)


def groups():
    """Pingdingshan's samples of 2018, by a model of the earlier ones."""
    with (CHEMISTRY / "pingdingshan.csv").open(encoding="utf-8") as file:
        late = [row["date"] >= "2018" for row in csv.DictReader(file)]
    pairs = list(zip(tables()["pingdingshan"], late, strict=True))
    model = train_source([sample for sample, own in pairs if not own]).model
    held = [sample for sample, own in pairs if own]
    odds = model.identify([s.values for s in held], [s.mine for s in held]).probabilities
    limestones = [name for name in model.spec.sources if "limestone" in name]
    hazardous = [*limestones, "goaf"]
    truth = np.array([sample.source in hazardous for sample in held])
    for name, sets in {
        "a rule on each source": [[source] for source in hazardous],
        "limestones as one group": [limestones, ["goaf"]],
        "all as one group": [hazardous],
    }.items():
        sums = [odds[:, np.isin(model.spec.sources, own)].sum(axis=1) for own in sets]
        raised = np.max(sums, axis=0) > 0.5
        text = f"{raised[truth].sum()} of {truth.sum()} hazardous raise, and "
        show(f"2018, {name}", f"{text}{raised[~truth].sum()} of {(~truth).sum()} others")


SECTIONS = {own.__name__: own for own in (accuracy, seeds, places, repeats, groups, held_out)}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
