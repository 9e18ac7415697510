"""Adds confirmed samples to a model's own, and compares the old model with the new."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from minewater.core.errors import UserError
from minewater.core.samples import Sample
from minewater.models.source.chemistry import MIN_IONS, major_ions
from minewater.models.source.fitting.lesson import Lesson
from minewater.models.source.fitting.train import Trained, train_source
from minewater.models.source.model import SourceModel

LUCK = 0.05


class Added(NamedTuple):
    trained: Trained
    comparison: dict[str, Any]


def add_samples(old: SourceModel, lesson: Lesson, offered: Sequence[Sample]) -> Added:
    """A sample that it has already is passed over, or replaced if its source has changed."""
    if not any(sample.source for sample in lesson.samples):
        raise UserError("the model learned clusters and not sources: use `minewater source train`")
    usable = [s for s in offered if s.source and len(major_ions(s.values)) >= MIN_IONS]
    had = {(_key(sample), sample.source.casefold()) for sample in lesson.samples}
    new = {_key(s): s for s in usable if (_key(s), s.source.casefold()) not in had}
    if not new:
        raise UserError(f"it has no new sample with a `source` and {MIN_IONS} major ions")
    stays = [_key(sample) not in new for sample in lesson.samples]
    earlier, added = (
        [s for s, own in zip(lesson.samples, stays, strict=True) if own],
        [*new.values()],
    )
    settings = lesson.method, lesson.seed, lesson.drop_flagged, old.spec.groups
    trained = train_source([*earlier, *added], *settings)

    said = old.identify([s.values for s in added], [s.mine for s in added]).probabilities
    before = [guess for guess, own in zip(lesson.guesses, stays, strict=False) if own]
    before = (before or [""] * len(earlier)) + [old.spec.sources[n] for n in said.argmax(axis=1)]
    truths = [sample.source for sample in (*earlier, *added)]
    truth, was, now = (
        np.array([name.casefold() for name in own])
        for own in (truths, before, trained.lesson.guesses)
    )

    def tally(rows: Any) -> dict[str, int]:
        rows = rows & (was != "") & (now != "")
        right = {"old": was == truth, "new": now == truth, "samples": rows}
        return {key: int((own & rows).sum()) for key, own in right.items()}

    is_new, sources = np.arange(len(truth)) >= len(earlier), trained.model.spec.sources
    gained, lost = tally(was != truth)["new"], tally(now != truth)["old"]
    clear = gained + lost and binomtest(gained, gained + lost).pvalue < LUCK
    comparison = {
        "added": len(added),
        "relabelled": stays.count(False),
        "passed_over": len(offered) - len(added),
        "accuracy": {"old": old.spec.score.accuracy, "new": trained.model.spec.score.accuracy},
        "on_earlier": tally(~is_new),
        "on_added": tally(is_new),
        "by_source": {name: tally(truth == name.casefold()) for name in sources},
        "new_sources": [name for name in sources if name not in old.spec.sources],
        "lost_sources": [name for name in old.spec.sources if name not in sources],
        "verdict": ("better" if gained > lost else "worse") if clear else "no clear difference",
    }
    return Added(trained, comparison)


def _key(sample: Sample) -> str:
    """By its results alone, since a table with no `sample_id` numbers its rows from 1."""
    return str(sorted(sample.values.items()))


def describe(comparison: dict[str, Any]) -> list[str]:
    counts = "{added} samples are added, {relabelled} in place of one with another source. "
    counts += "{passed_over} were there already, or lack a source or ions."
    rows = {"earlier samples": comparison["on_earlier"], "added samples": comparison["on_added"]}
    rows |= {f"- {name}": own for name, own in comparison["by_source"].items()}
    lines = [
        counts.format_map(comparison),
        "Accuracy on unseen sampling points: {old:.0%} before, {new:.0%} now.".format_map(
            comparison["accuracy"]
        ),
        "Named rightly when held out, by the old model and by the new:",
        *(
            "  {}: {old} and {new} of {samples}".format(name, **own)
            for name, own in rows.items()
            if own["samples"]
        ),
    ]
    if names := comparison["new_sources"]:
        lines.append(f"New sources, on which no rule or group acts yet: {', '.join(names)}")
    if names := comparison["lost_sources"]:
        lines.append(f"Sources that are gone, so that a rule on one fails: {', '.join(names)}")
    return [*lines, f"Verdict on the new model: {comparison['verdict']}."]
