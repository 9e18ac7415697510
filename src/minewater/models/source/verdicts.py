"""A model's answer for each sample of a table, as `source identify` prints it."""

from collections.abc import Sequence
from math import isnan
from typing import Any

import numpy as np

from minewater.core.errors import UserError
from minewater.core.place import PLACE
from minewater.core.samples import Sample
from minewater.core.words import say
from minewater.models.source import figures
from minewater.models.source.blend import has_leader
from minewater.models.source.chemistry import ANALYTES, MAJOR_IONS, factor_table, major_ions
from minewater.models.source.model import SourceModel
from minewater.models.stored import Floats


def cautions(
    model: SourceModel, samples: Sequence[Sample], mines: Sequence[str | None], file: str
) -> list[str]:
    """Raises UserError if the model can say nothing of these samples."""
    if all(sample.values.keys().isdisjoint(ANALYTES) for sample in samples):
        raise UserError(say("no-chemistry", file=file, ions=", ".join(ANALYTES)))
    notes = []
    placed = [s for s in samples if model.uses_place and not s.values.keys().isdisjoint(PLACE)]
    if lost := placed and sum(np.isnan(model.identify([s.values for s in placed]).chemistry[:, 0])):
        notes.append(say("place-unused", count=lost))
    if model.spec.mines and (new := {m for m in mines if m and not model.knows_mine(m)}):
        notes.append(say("mine-unseen", mines=", ".join(sorted(new))))
    return notes


def verdicts(
    model: SourceModel, samples: Sequence[Sample], mines: Sequence[str | None]
) -> list[dict[str, Any]]:
    answers, sources = (
        model.identify([sample.values for sample in samples], mines),
        model.spec.sources,
    )
    shares, identifiable = (
        np.dstack(answers.shares).tolist(),
        answers.shares.identifiable().tolist(),
    )
    leaders, grouped = has_leader(answers.probabilities), model.with_groups(answers.probabilities)
    table, lines = factor_table([sample.values for sample in samples]), []
    for row, sample in enumerate(samples):
        candidates = model.candidates(
            answers.probabilities[row], answers.candidate_probability[row]
        )
        alone, placed = (
            _other_answer(model, own[row], candidates[0])
            for own in (answers.chemistry, answers.placed)
        )
        if (other := placed or alone) and other["source"] not in candidates:
            candidates.append(other["source"])
        measured = major_ions(sample.values)
        lines.append(
            {
                "sample_id": sample.sample_id,
                "source": candidates[0],
                "probabilities": dict(
                    zip(sources, answers.probabilities[row].tolist(), strict=True)
                ),
                "groups": _groups(model, grouped[row].tolist()),
                "candidates": candidates,
                "tied": not leaders[row],
                "thin": bool(answers.thin[row]),
                "chemistry": alone,
                "placed": placed,
                "unknown": bool(answers.unknown[row]),
                "missing": [ion for ion in model.spec.ions if ion not in measured],
                "flags": list(answers.flags[row]),
                "shares": {
                    source: {"share": share, "low": low, "high": high}
                    for source, (share, low, high) in zip(sources, shares[row], strict=True)
                    if not isnan(share)
                },
                "shares_identifiable": identifiable[row],
                "nearest": _nearest(model, table[row]) if np.isfinite(table[row]).any() else [],
            }
        )
    return lines


def _groups(model: SourceModel, values: list[float]) -> dict[str, float] | None:
    """None if it has no groups: Parquet cannot hold a struct with no fields."""
    return dict(zip(model.groups, values[len(model.spec.sources) :], strict=True)) or None


def _other_answer(model: SourceModel, odds: Floats, best: str) -> dict[str, Any] | None:
    if isnan(odds[0]):
        return None
    sources, values = model.spec.sources, model.with_groups(odds[None])[0].tolist()
    return {
        "source": sources[odds.argmax()],
        "probabilities": dict(zip(sources, values, strict=False)),
        "groups": _groups(model, values),
        "differs": sources[odds.argmax()] != best,
    }


def _nearest(model: SourceModel, factors: Floats) -> list[dict[str, Any]]:
    order, distances = model.library.ranked(factors)
    return [
        {
            "sample_id": model.spec.sample_ids[water],
            "source": model.spec.sources[model.library.labels[water]],
            "distance": round(distance, 4),
        }
        for water, distance in zip(order[:3].tolist(), distances[:3].tolist(), strict=True)
    ]


def plot(model: SourceModel, samples: Sequence[Sample]) -> str:
    """The samples on a Piper diagram, over the waters that the model knows."""
    known = model.library.traits[:, : len(MAJOR_IONS)], model.library.labels.tolist()
    figure = figures.piper(*known, model.spec.sources)
    table = factor_table([sample.values for sample in samples])
    figures.mark_on_piper(figure, table, [sample.sample_id for sample in samples])
    return figure.svg()


def describe(line: dict[str, Any]) -> str:
    ranked = ", ".join(f"{name} {line['probabilities'][name]:.0%}" for name in line["candidates"])
    parts = ["UNLIKE ANY KNOWN WATER; best guess " * line["unknown"] + ranked, *line["flags"]]
    if line["thin"] or line["tied"]:
        parts[0] += (
            " (too little was measured to tell)" if line["thin"] else " (none clearly leads)"
        )
    for key, words in ("chemistry", "BY ITS CHEMISTRY ALONE"), ("placed", "ITS PLACE SUGGESTS"):
        if (other := line[key]) and other["differs"]:
            name = other["source"]
            parts.insert(1, f"{words} {name} {other['probabilities'][name]:.0%}")
    parts += (
        f"group {name} {odds:.0%}" for name, odds in (line["groups"] or {}).items() if odds >= 0.1
    )
    if line["missing"]:
        parts.append(f"lacks {', '.join(line['missing'])}")
    mixture = [
        "{} {share:.0%} ({low:.0%} to {high:.0%})".format(name, **share)
        for name, share in line["shares"].items()
        if share["share"] >= 0.1
    ]
    if line["shares_identifiable"]:
        parts.append(f"as a mixture, {', '.join(mixture)}")
    else:
        parts.append("shares in a mixture are not identifiable")
    return f"{line['sample_id']}: {'; '.join(parts)}"
