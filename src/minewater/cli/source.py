from pathlib import Path
from typing import Any

import click

from minewater.cli.common import (
    FILE,
    FOLDER,
    json_option,
    out_option,
    print_json,
    seed_option,
    warn,
)
from minewater.errors import UserError


@click.group("source")
def command() -> None:
    """Train and use water-source models."""


@command.command()
@click.argument("path", metavar="SAMPLES", type=FILE)
@out_option
@click.option("--method", type=click.Choice(["auto", "forest"]), default="auto")
@seed_option
def train(path: Path, out: Path, method: str, seed: int) -> None:
    """Fit a model on a table of samples with a `source` column. `auto` is the forest."""
    from minewater.formats.samples import read_samples
    from minewater.models.source.train import train_source

    samples, notes = read_samples(path)
    warn(notes)
    try:
        model = train_source(samples, seed)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    model.save(out)

    score = model.spec.score
    if left_out := len(samples) - score.samples:
        warn([f"{left_out} rows were left out for having no source or too few major ions"])
    print(f"Trained a {model.spec.method} on {score.samples} samples, and saved it in {out}.")
    print(f"Accuracy out of sample ({score.folds} folds, by sampling point): {score.accuracy:.0%}")
    print(f"Always naming the commonest source would score {score.commonest_share:.0%}.")
    if score.accuracy <= score.commonest_share + 0.05:
        print("This model cannot tell these sources apart. Do not set alarms on it.")
    for source, recall in score.recall.items():
        print(f"  {recall:4.0%} of {source} samples were named rightly")


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@json_option
def identify(folder: Path, path: Path, as_json: bool) -> None:
    """Name the source of each sample."""
    from minewater.formats.samples import read_samples
    from minewater.models.source.chemistry import major_ions
    from minewater.models.source.model import SourceModel

    model = SourceModel.load(folder)
    samples, notes = read_samples(path)
    warn(notes)
    if not any(sample.values.keys() & {*model.spec.factors, "Na"} for sample in samples):
        raise UserError(f"{path} has none of the model's ions: {', '.join(model.spec.ions)}")
    answers = model.identify([sample.values for sample in samples])

    lines: list[dict[str, Any]] = []
    for sample, probabilities, unknown in zip(samples, *answers, strict=True):
        missing = [ion for ion in model.spec.ions if ion not in major_ions(sample.values)]
        candidates = model.candidates(probabilities, complete=not missing)
        lines.append(
            {
                "sample_id": sample.sample_id,
                "source": candidates[0],
                "probabilities": dict(zip(model.spec.sources, probabilities.tolist(), strict=True)),
                "candidates": candidates,
                "unknown": bool(unknown),
                "missing": missing,
            }
        )
    if as_json:
        print_json(lines)
        return
    for line in lines:
        ranked = ", ".join(f"{n} {line['probabilities'][n]:.0%}" for n in line["candidates"])
        lacks = f" (lacks {', '.join(line['missing'])})" if line["missing"] else ""
        unlike = "UNLIKE ANY KNOWN WATER; best guess " if line["unknown"] else ""
        print(f"{line['sample_id']}: {unlike}{ranked}{lacks}")
