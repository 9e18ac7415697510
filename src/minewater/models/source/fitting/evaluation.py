"""Scores answers against labels, in cross-validation or on new samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from minewater.core.errors import UserError
from minewater.core.samples import Sample
from minewater.models.source.fitting.thresholds import calls
from minewater.models.source.model import SourceModel
from minewater.models.source.verdicts import verdicts


def by_source(truths: Sequence[str], guesses: Sequence[str]) -> dict[str, dict[str, Any]]:
    names = sorted({*truths, *guesses})
    scores = precision_recall_fscore_support(truths, guesses, labels=names, zero_division=0)
    counts = confusion_matrix(truths, guesses, labels=names) if names[1:] else [[len(truths)]]
    return {
        name: {
            "samples": int(support),
            "precision": float(precision),
            "recall": float(recall),
            "f1": float(f1),
            "named_as": dict(zip(names, map(int, row), strict=True)),
        }
        for name, precision, recall, f1, support, row in zip(names, *scores, counts, strict=True)
    }


def evaluate(model: SourceModel, samples: Sequence[Sample], mine: str | None) -> dict[str, Any]:
    """A source that the model has never seen counts against it."""
    if not (samples := [sample for sample in samples if sample.source]):
        raise UserError("no sample has a `source` to score against")
    spelt = {source.casefold(): source for source in model.spec.sources}
    truths = [spelt.get(sample.source.casefold(), sample.source) for sample in samples]
    lines = verdicts(model, samples, [sample.mine or mine for sample in samples])
    pairs = list(zip(truths, lines, strict=True))
    said = model.identify([s.values for s in samples], [s.mine or mine for s in samples])
    labels = [model.spec.sources.index(n) if n in model.spec.sources else -1 for n in truths]
    return {
        "samples": len(samples),
        "accuracy": float(np.mean([truth == line["source"] for truth, line in pairs])),
        "coverage": float(np.mean([truth in line["candidates"] for truth, line in pairs])),
        "unknown": float(np.mean([line["unknown"] for line in lines])),
        "seen_in_training": sum(
            not x["missing"] and not x["nearest"][0]["distance"] for x in lines
        ),
        "sources": by_source(truths, [line["source"] for line in lines]),
        "groups": {
            name: calls(said.probabilities, said.rivals(), np.isin(labels, members), members)
            for name, members in model.groups.items()
        },
    }
