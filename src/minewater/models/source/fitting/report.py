"""The report that a hydrogeologist reads: the verdict first, then the evidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from minewater.core.errors import UserError
from minewater.models.report import Block, Table
from minewater.models.source import figures
from minewater.models.source.blend import PANELS
from minewater.models.source.chemistry import MAJOR_IONS
from minewater.models.source.fitting.candidates import PAPERS, SMOOTH_FACTORS, fit_extra_trees
from minewater.models.source.fitting.clusters import cluster
from minewater.models.source.fitting.evaluation import by_source
from minewater.models.source.fitting.fisher import describe_fisher
from minewater.models.source.fitting.forest import describe_forest
from minewater.models.source.fitting.fps_dt import describe_fps_dt, fit_fps_dt
from minewater.models.source.fitting.mines import QUICK_TREES, describe_mines
from minewater.models.source.fitting.validation import named_rightly
from minewater.models.source.fitting.waters import Waters
from minewater.models.source.library import Library
from minewater.models.source.members import Member
from minewater.models.source.model import SourceSpec
from minewater.models.stored import Floats

IDENTIFIABLE_R2 = 0.5
MOST_PAIRS = 15
MOST_MISSES = 200

Section = tuple[str, Callable[[], list[Block]]]


def verdict(
    spec: SourceSpec, clustered: bool, accuracies: dict[str, float] | None = None
) -> list[str]:
    """Each line names the figure that it speaks of. `accuracies` are the single methods'."""
    score, unaided = spec.score, spec.score.accuracy_without_mine
    lines = [f"Method {spec.method}, on {score.samples} samples of {len(spec.sources)} sources."]
    if clustered:
        lines += [
            "The table has no `source` column, so its clusters became the labels.",
            f"Agreement with those clusters, out of sample: {score.accuracy:.0%}. That is not "
            "accuracy: it says nothing of where any water is really from.",
        ]
    else:
        lines.append(
            f"Accuracy on unseen sampling points ({score.folds} folds): {score.accuracy:.0%}"
            + ", when each sample's mine is named" * (unaided is not None)
        )
        if unaided is not None:
            lines.append(f"Accuracy when the mine is not named: {unaided:.0%}")
        lines.append(f"Always naming the commonest source would score {score.commonest_share:.0%}.")
        lines += _against_the_papers(spec, accuracies or {})
    if score.accuracy_by_ions is not None:
        lines.append(
            f"Accuracy by the major ions alone: {score.accuracy_by_ions:.0%}. Added to them:"
        )
    lines += (
        f"- {clue.name}: {clue.before:.0%} to {clue.after:.0%} on {clue.samples} samples, "
        + ("kept" if clue.kept else "left out, as it adds too little to the rest")
        for clue in score.clues
    )
    lines.append(f"The candidates held the true source for {score.coverage:.0%} of samples.")
    if score.unscored:
        lines.append(
            f"Each sampled at one point only, so always wrong when it is held out: "
            f"{', '.join(score.unscored)}. Sample more points before trusting this score."
        )
    if not score.separable and len(spec.sources) - len(score.unscored) > 1:
        lines.append("These sources are NOT SEPARABLE by this chemistry. Set no alarm on one.")
    if score.confusable:
        pairs = "; ".join(f"{one} and {other}" for one, other in score.confusable[:MOST_PAIRS])
        more = len(score.confusable) - MOST_PAIRS
        lines.append(f"Cannot be told apart: {pairs}" + (f"; {more} more pairs" * (more > 0)))
    if vague := [name for name, r2 in spec.mixture.explained.items() if r2 < IDENTIFIABLE_R2]:
        lines.append(f"Shares in a mixture are not identifiable for: {', '.join(vague)}")
    return lines


def _against_the_papers(spec: SourceSpec, accuracies: dict[str, float]) -> list[str]:
    """They were scored on the same folds, and are never told the mine."""
    score, papers = spec.score, {name: own for name, own in accuracies.items() if name in PAPERS}
    if spec.method in PAPERS or not papers:
        return []
    best = max(papers, key=papers.__getitem__)
    listed = ", ".join(f"{name} {accuracy:.0%}" for name, accuracy in papers.items())
    lines = [f"The papers' methods, on the same folds: {listed}."]
    cases = [("", score.accuracy), (" when the mine is not named", score.accuracy_without_mine)]
    for when, accuracy in cases:
        if accuracy is not None and (more := round((papers[best] - accuracy) * score.samples)) > 0:
            better = (
                f"The paper's method {best} DID BETTER than this model{when}, by {more} of "
                f"{score.samples} samples. A few can be luck. `--method {best}` trains it."
            )
            return [*lines, better]
    return lines


def draw_waters(waters: Waters) -> list[Block]:
    labels, factors = waters.labels.tolist(), waters.measured(SMOOTH_FACTORS)
    rows = waters.design(factors, waters.standardiser(factors))
    left, sizes, _ = np.linalg.svd(rows, full_matrices=False)
    shares = sizes**2 / max((sizes**2).sum(), 1e-300)
    axes = [f"PC{number + 1}, {share:.0%}" for number, share in enumerate(shares[:2])]
    title = "Principal components of log concentrations and ion shares"
    return [
        figures.piper(waters.design(list(MAJOR_IONS), {}), labels, waters.sources),
        figures.scatter(title, (left * sizes)[:, :2], axes, labels, waters.sources),
    ]


def describe_misses(waters: Waters, names: Sequence[str], probabilities: Floats) -> list[Block]:
    """The surest mistakes first: those are the labels worth checking."""
    wrong = np.flatnonzero(probabilities.argmax(axis=1) != waters.labels)
    wrong = wrong[np.argsort(-probabilities[wrong].max(axis=1), kind="stable")[:MOST_MISSES]]
    library, source, rows = Library(waters.library(), len(waters.sources)), waters.sources, []
    for row in wrong.tolist():
        order = library.ranked(waters.table[row])[0]
        near = order[waters.points[order] != waters.points[row]][:3]
        alike = "; ".join(f"{names[other]} ({source[waters.labels[other]]})" for other in near)
        said = source[probabilities[row].argmax()], probabilities[row].max()
        rows.append((names[row], source[waters.labels[row]], *said, alike))
    headers = ["Sample", "Labelled", "Named as", "Sureness", "Nearest samples of other points"]
    return [
        "Samples that were named wrongly when held out. Check their labels.",
        Table(headers, rows),
    ]


def describe_scores(
    spec: SourceSpec, waters: Waters, probabilities: Floats, accuracies: dict[str, float]
) -> list[Block]:
    guesses, sureness = probabilities.argmax(axis=1), probabilities.max(axis=1)
    scores = by_source(*([spec.sources[n] for n in named] for named in (waters.labels, guesses)))
    bands = np.minimum(sureness * 5, 4).astype(int)
    right = guesses == waters.labels
    uses = [
        (
            PANELS[number % len(PANELS)] + ", mine known" * (number >= len(PANELS)),
            ", ".join(f"{name} {weight:.2f}" for name, weight in blend.weights.items())
            or "nothing helps, so it gives each source's share of the samples",
            ", ".join(blend.clues) or "nothing",
        )
        for number, blend in enumerate(spec.blends)
    ]
    return [
        Table(
            ["Method", "Accuracy"],
            [("this model", spec.score.accuracy), *sorted(accuracies.items(), key=lambda x: -x[1])],
        ),
        Table(
            ["True source, named as", *scores],
            [(name, *own["named_as"].values()) for name, own in scores.items()],
        ),
        Table(
            ["Source", "Precision", "Recall", "F1", "Share in a mixture recovered, R²"],
            [
                (name, own["precision"], own["recall"], own["f1"], spec.mixture.explained[name])
                for name, own in scores.items()
            ],
        ),
        Table(
            ["When it was this sure", "Samples", "It was right"],
            [
                (sureness[bands == band].mean(), (bands == band).sum(), right[bands == band].mean())
                for band in np.unique(bands)
            ],
        ),
        Table(["A sample with", "Is answered by", "And then, if known, by"], uses[::-1]),
    ]


def describe_screening(
    waters: Waters, names: Sequence[str], flags: list[tuple[str, ...]], dropped: bool, seed: int
) -> list[Block]:
    rows = [(name, "; ".join(found)) for name, found in zip(names, flags, strict=True) if found]
    if not rows:
        return ["Every sample is within plausible ranges and a 5% charge balance."]
    fate = "dropped" if dropped else "kept"
    lines: list[Block] = [f"{len(rows)} of {len(names)} samples are flagged, and were {fate}."]
    if not dropped:
        fit = partial(fit_extra_trees, "screening", count=2 * QUICK_TREES)
        clean = np.array([not found for found in flags])
        from_all, from_clean = (named_rightly(fit, waters, seed, rows) for rows in (True, clean))
        lines.append(
            f"Extra trees score {from_all.mean():.1%} when they learn from all, and "
            f"{from_clean.mean():.1%} without these. --drop-flagged drops them."
        )
    return [*lines, Table(["Sample", "Flag"], rows)]


def method_sections(
    members: dict[str, Member], waters: Waters, accuracies: dict[str, float], seed: int
) -> Iterator[Section]:
    def fps_dt() -> list[Block]:
        plain = named_rightly(partial(fit_fps_dt, smote=False), waters, seed).mean()
        comparison = [("PCA, SMOTE and a tree", accuracies["fps-dt"]), ("PCA and a tree", plain)]
        return [
            *describe_fps_dt(members["fps-dt"], waters),
            Table(["", "Out of sample"], comparison),
        ]

    if "fps-dt" in members:
        yield "FPS-DT", fps_dt
    if "fisher" in members:
        yield "Fisher discriminant", partial(describe_fisher, members["fisher"], waters)
    if "forest" in members:
        yield "Random forest", partial(describe_forest, members["forest"], waters, seed)
    if len(waters.mine_names) > 1:
        yield "Several mines", partial(describe_mines, waters, seed)


def describe_clusters_beside_labels(waters: Waters, seed: int) -> list[Block]:
    try:
        found = cluster(waters, seed)
    except UserError as error:
        return [str(error)]
    agreement = adjusted_rand_score(waters.labels, found.labels)
    return [
        *found.report,
        f"The tree learned your labels, not these. Their adjusted Rand index: {agreement:.2f}",
    ]
