from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli.common import (
    FILE,
    FOLDER,
    file_options,
    json_option,
    out_option,
    print_json,
    seed_option,
    warn,
)
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.core.samples import Sample
    from minewater.site.hints import Hints

mine_option = click.option("--mine", help="For samples with no `mine`, if the model pools several.")


@click.group("source")
def command() -> None:
    """Train and use water-source models."""


@command.command()
@click.argument("path", metavar="SAMPLES", type=FILE)
@out_option
@click.option("--method", type=click.Choice(["auto", "fps-dt", "fisher", "forest"]), default="auto")
@click.option(
    "--drop-flagged", is_flag=True, help="Learn nothing from samples that fail screening."
)
@seed_option
@file_options
def train(path: Path, out: Path, method: str, drop_flagged: bool, seed: int, hints: Hints) -> None:
    """Fit a model on a table of samples, and write a report beside it."""
    from minewater.models.source.fitting.train import train_source

    samples = _samples(path, hints)
    try:
        trained = train_source(samples, method, seed, drop_flagged)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    trained.model.save(out)
    print("\n".join(trained.verdict), flush=True)
    (out / "report.html").write_text(trained.report(), "utf-8")
    print(f"The model is in {out}, with the evidence and each flagged sample in report.html.")


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@mine_option
@click.option(
    "--plot", type=click.Path(path_type=Path), help="Draw a Piper diagram in this SVG file."
)
@json_option
@file_options
def identify(
    folder: Path, path: Path, mine: str | None, plot: Path | None, as_json: bool, hints: Hints
) -> None:
    """Name the source of each sample."""
    from minewater.models.source import verdicts
    from minewater.models.source.model import SourceModel

    if plot and plot.suffix.lower() not in (".svg", ".html"):
        raise UserError(f"--plot draws in SVG: name the file {plot.stem}.svg")
    model = SourceModel.load(folder)
    samples = _samples(path, hints)
    mines = [sample.mine or mine for sample in samples]
    warn(verdicts.cautions(model, samples, mines, str(path)))
    lines = verdicts.verdicts(model, samples, mines)
    if plot:
        plot.write_text(verdicts.plot(model, samples), "utf-8")
    if as_json:
        print_json(lines)
    else:
        print("\n".join(map(verdicts.describe, lines)))


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@mine_option
@json_option
@file_options
def evaluate(folder: Path, path: Path, mine: str | None, as_json: bool, hints: Hints) -> None:
    """Score a model on new samples that have a `source` column."""
    from minewater.models.source.fitting import evaluation
    from minewater.models.source.model import SourceModel

    model = SourceModel.load(folder)
    samples = _samples(path, hints)
    try:
        result = evaluation.evaluate(model, samples, mine)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if seen := result["seen_in_training"]:
        warn([f"{seen} of these samples were trained on, so the score is too good"])
    if as_json:
        print_json([result])
        return
    print("Right on {accuracy:.0%} of {samples} samples.".format_map(result))
    print("The candidates held {coverage:.0%}, and {unknown:.0%} were unknown.".format_map(result))
    for name, own in result["sources"].items():
        figures = "{samples} samples, precision {precision:.0%}, recall {recall:.0%}, F1 {f1:.2f}"
        print(f"  {name}: {figures.format_map(own)}")


def _samples(path: Path, hints: Hints) -> list[Sample]:
    from minewater.formats.samples import read_samples

    samples, notes = read_samples(path, hints)
    warn(notes)
    return samples
