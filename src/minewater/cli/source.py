from pathlib import Path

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
@click.option("--method", type=click.Choice(["auto", "fps-dt", "fisher", "forest"]), default="auto")
@click.option(
    "--drop-flagged", is_flag=True, help="Learn nothing from samples that fail screening."
)
@seed_option
def train(path: Path, out: Path, method: str, drop_flagged: bool, seed: int) -> None:
    """Fit a model on a table of samples, and write a report beside it."""
    from minewater.formats.samples import read_samples
    from minewater.models.source.fitting.train import train_source

    samples, notes = read_samples(path)
    warn(notes)
    try:
        trained = train_source(samples, method, seed, drop_flagged)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    trained.model.save(out)
    print("\n".join(trained.verdict), flush=True)
    (out / "report.txt").write_text(trained.report(), "utf-8")
    print(f"The model is in {out}, with the evidence and each flagged sample in report.txt.")


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@click.option("--mine", help="For samples with no `mine` column, if the model pools several.")
@json_option
def identify(folder: Path, path: Path, mine: str | None, as_json: bool) -> None:
    """Name the source of each sample."""
    from minewater.formats.samples import read_samples
    from minewater.models.source.chemistry import ANALYTES
    from minewater.models.source.model import SourceModel
    from minewater.models.source.verdicts import describe, verdicts

    model = SourceModel.load(folder)
    samples, notes = read_samples(path)
    warn(notes)
    if all(sample.values.keys().isdisjoint(ANALYTES) for sample in samples):
        raise UserError(f"{path} has no water chemistry: it needs some of {', '.join(ANALYTES)}")
    mines = [sample.mine or mine for sample in samples]
    if model.spec.mines and (new := {m for m in mines if m and not model.knows_mine(m)}):
        warn([f"the model has not seen the mine {', '.join(sorted(new))}: trust it less there"])

    lines = verdicts(model, samples, mines)
    if as_json:
        print_json(lines)
    else:
        print("\n".join(map(describe, lines)))
