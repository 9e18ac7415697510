"""Fits a source model, scores it on sampling points that it has not seen, and reports."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from minewater.core.errors import UserError
from minewater.core.samples import Sample
from minewater.models import stored
from minewater.models.report import render
from minewater.models.source.blend import PANELS
from minewater.models.source.chemistry import MAJOR_IONS, MIN_IONS, factor_table, major_ions
from minewater.models.source.clues import ClueSpec
from minewater.models.source.fitting import report
from minewater.models.source.fitting.candidates import fitters
from minewater.models.source.fitting.clues import clues_of, fit_clue
from minewater.models.source.fitting.clusters import cluster
from minewater.models.source.fitting.lesson import Lesson
from minewater.models.source.fitting.mixtures import fit_mixture
from minewater.models.source.fitting.scores import score
from minewater.models.source.fitting.thresholds import describe_thresholds
from minewater.models.source.fitting.validation import HeldOut, Validation
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.groups import Groups, check_groups
from minewater.models.source.model import SourceModel, SourceSpec
from minewater.models.source.screening import flags

MIN_SAMPLES = 10
MIN_POINTS = 3
MAX_SAMPLES = 100_000


class Trained(NamedTuple):
    model: SourceModel
    verdict: list[str]
    sections: list[report.Section]  # each is worked out only when it is called
    accuracies: dict[str, float]  # of each classifier by itself
    held_out: HeldOut
    lesson: Lesson

    def report(self) -> str:
        """One self-contained HTML page."""
        progress = tqdm(self.sections, "Writing the report", leave=False, disable=None)
        sections = [(title, blocks()) for title, blocks in progress]
        return render("Water-source model", self.verdict, sections)


def train_source(
    samples: Sequence[Sample],
    method: str = "auto",
    seed: int = 0,
    drop_flagged: bool = False,
    groups: Groups | None = None,
) -> Trained:
    lesson, groups = Lesson(list(samples), method, seed, drop_flagged), groups or {}
    clustered = not any(sample.source for sample in samples)
    if clustered and method not in ("auto", "fps-dt"):
        raise UserError(f"{method} needs a `source` column: add one, or use --method fps-dt")
    offered = len(samples)
    samples = [
        s for s in samples if (s.source or clustered) and len(major_ions(s.values)) >= MIN_IONS
    ]
    names, found = [s.sample_id for s in samples], flags(factor_table([s.values for s in samples]))
    unusable = offered - len(samples)
    if drop_flagged:
        samples = [sample for sample, own in zip(samples, found, strict=True) if not own]
    clues = clues_of(samples) if method == "auto" and not clustered else []
    waters, ions = _checked(samples, clues)

    sections: list[report.Section] = []
    if clustered:
        method, clusters = "fps-dt", cluster(waters, seed)
        sources = [f"cluster-{number + 1}" for number in range(clusters.labels.max() + 1)]
        waters = replace(waters, labels=clusters.labels, sources=sources)
        sections.append(("Clusters", lambda: clusters.report))
    elif len(waters.sources) < 2:
        raise UserError("`source` must name at least two sources")
    elif method == "fps-dt":
        sections.append(("Clusters", partial(report.describe_clusters_beside_labels, waters, seed)))

    check_groups(groups, waters.sources)

    fitting = fitters(method, by_mine=len(waters.mine_names) > 1)
    validation = Validation(waters, fitting, clues, ions, seed)
    with tqdm(None, "Training", validation.steps + 2, leave=False, disable=None) as bar:
        validation.run(bar.update)
        members = {name: fit(waters, seed) for name, fit in fitting.items()}
        bar.update()
        mixture, mixture_arrays = fit_mixture(waters, seed)
        bar.update()

    blends, held = validation.blends(), validation.held_out()
    probabilities, wanted = held.probabilities, {name for b in blends for name in b.clues}
    kept = [c for c in (fit_clue(own, waters, seed) for own in clues if own.name in wanted) if c]
    scored = score(waters, held, len(validation.folds), wanted)
    if len(blends) > len(PANELS):
        unaided = validation.held_out(by_mine=False).probabilities.argmax(axis=1)
        scored.accuracy_without_mine = float((unaided == waters.labels).mean())
    used = {n: member for n, member in members.items() if any(n in b.weights for b in blends)}
    spec = SourceSpec(
        method=method,
        sources=waters.sources,
        mines=waters.mine_names,
        ions=ions,
        members=[member.spec for member in used.values()],
        blends=blends,
        mixture=mixture,
        score=scored,
        sample_ids=[sample.sample_id for sample in samples],
        clues=[clue.spec for clue in kept],
        groups={name: list(members) for name, members in groups.items()},
    )
    lesson.note_guesses(samples, [waters.sources[n] for n in probabilities.argmax(axis=1)])
    parts = {name: member.arrays for name, member in used.items()}
    parts |= {clue.spec.name: clue.arrays for clue in kept}
    parts |= {"library": waters.library(), "mixture": mixture_arrays, "lesson": lesson.arrays()}
    model = SourceModel(spec, stored.join(parts))

    accuracies = validation.accuracies()
    verdict = report.verdict(spec, clustered, accuracies)
    if not any(sample.point for sample in samples):
        verdict.append("There is no `point` column. Repeat samples of one place flatter the score.")
    if unusable:
        verdict.append(f"{unusable} rows were left out for having no source or too few major ions.")
    sections += [
        ("Out of sample", partial(report.describe_scores, spec, waters, probabilities, accuracies)),
        ("Hits and false calls", partial(describe_thresholds, spec, waters, held)),
        ("The waters", partial(report.draw_waters, waters)),
        (
            "Nearest samples",
            partial(report.describe_misses, waters, spec.sample_ids, probabilities),
        ),
        *report.method_sections(members, waters, accuracies, seed),
        ("Screening", partial(report.describe_screening, waters, names, found, drop_flagged, seed)),
    ]
    return Trained(model, verdict, sections, accuracies, held, lesson)


def _checked(samples: Sequence[Sample], clues: list[ClueSpec]) -> tuple[Waters, list[str]]:
    """The samples as arrays, and the major ions that most of them have."""
    needs = f"at least {MIN_IONS} of {', '.join(MAJOR_IONS)}"
    if not MIN_SAMPLES <= len(samples) <= MAX_SAMPLES:
        raise UserError(
            f"{len(samples)} rows have a source and {needs}; "
            f"training takes {MIN_SAMPLES} to {MAX_SAMPLES}"
        )
    waters = Waters.of(samples, tuple(dict.fromkeys(n for clue in clues for n in clue.columns)))
    if len(np.unique(waters.points)) < MIN_POINTS:
        raise UserError(
            f"it needs {MIN_POINTS} different sampling points, so that some can be held out"
        )
    if len(ions := waters.measured(MAJOR_IONS)) < MIN_IONS:
        raise UserError(f"half the samples must share {needs}")
    return waters, ions
