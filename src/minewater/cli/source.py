from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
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
from minewater.cli.terminal import say
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.core.samples import Sample
    from minewater.models.source.fitting.train import Trained
    from minewater.models.source.model import SourceModel
    from minewater.site.hints import Hints

mine_option = click.option("--mine", help="For samples with no `mine`, if the model pools several.")


def group_options(command: Callable[..., None]) -> Callable[..., None]:
    site = click.option("--site", type=click.Path(path_type=Path), help="Use its [source_groups].")
    group = click.option("--group", multiple=True, metavar="NAME=A,B", help="Sources to sum.")
    return site(group(command))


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
@group_options
@file_options
def train(
    path: Path,
    out: Path,
    method: str,
    drop_flagged: bool,
    seed: int,
    site: Path | None,
    group: tuple[str, ...],
    hints: Hints,
) -> None:
    """Fit a model on a table of samples, and write a report beside it."""
    from minewater.models.source.fitting.train import train_source

    samples, groups = _samples(path, hints), _groups(site, group)
    try:
        trained = train_source(samples, method, seed, drop_flagged, groups)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    trained.model.save(out)
    print("\n".join(trained.verdict), flush=True)
    _report(trained, out)
    print(f"The model is in {out}, with the evidence and each flagged sample in report.html.")


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@click.option(
    "--replace", is_flag=True, help="Replace the model without asking, unless it is worse."
)
@click.option("--out", type=FOLDER, help="Put the new model here, and leave the old one.")
@click.option("--to", "table", type=FILE, help="The table that an older release's model learned.")
@mine_option
@json_option
@file_options
def add(
    folder: Path,
    path: Path,
    replace: bool,
    out: Path | None,
    table: Path | None,
    mine: str | None,
    as_json: bool,
    hints: Hints,
) -> None:
    """Train again with newly confirmed samples, and compare the old model with the new."""
    from minewater.models.source.fitting import adding
    from minewater.models.source.fitting.lesson import Lesson
    from minewater.models.source.model import SourceModel

    if out and (replace or out.resolve() == folder.resolve()):
        raise UserError("give either --replace, or --out with another folder")
    old, samples = SourceModel.load(folder), _samples(path, hints)
    lesson = Lesson(_samples(table, hints), old.spec.method) if table else Lesson.of(old)
    if lesson is None:
        raise UserError(f"{folder} keeps no samples: name the table that it learned with --to")
    for sample in samples:
        sample.mine = sample.mine or mine or ""
    try:
        trained, comparison = adding.add_samples(old, lesson, samples)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    say("\n".join(adding.describe(comparison)), err=as_json)

    refused = replace and bool(comparison["verdict"] == "worse" or comparison["lost_sources"])
    if not (out or replace or as_json) and sys.stdin.isatty():
        replace = click.confirm("Replace the model?")
    if replace and not refused:
        old.save(previous := folder / "previous")
        if (folder / "report.html").exists():
            shutil.copyfile(folder / "report.html", previous / "report.html")
        out = folder
    if out:
        trained.model.save(out)
        _report(trained, out)
    if as_json:
        print_json([comparison | {"saved_in": out and str(out)}])
    if refused:
        raise UserError(f"{folder} is not replaced: check the labels, or take it anyway with --out")
    if out == folder:
        ending = f"It is replaced, and the old one is in {previous}. Reload the site to use it."
    else:
        ending = f"The new model is in {out}." if out else "Nothing is replaced: add --replace."
    say(ending, err=as_json)


@command.command()
@click.argument("folder", metavar="MODEL", type=FOLDER)
@click.argument("path", metavar="SAMPLES", type=FILE)
@mine_option
@click.option(
    "--plot", type=click.Path(path_type=Path), help="Draw a Piper diagram in this SVG file."
)
@json_option
@group_options
@file_options
def identify(
    folder: Path,
    path: Path,
    mine: str | None,
    plot: Path | None,
    site: Path | None,
    group: tuple[str, ...],
    as_json: bool,
    hints: Hints,
) -> None:
    """Name the source of each sample."""
    from minewater.models.source import verdicts

    if plot and plot.suffix.lower() not in (".svg", ".html"):
        raise UserError(f"--plot draws in SVG: name the file {plot.stem}.svg")
    model = _model(folder, _groups(site, group))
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
@group_options
@file_options
def evaluate(
    folder: Path,
    path: Path,
    mine: str | None,
    site: Path | None,
    group: tuple[str, ...],
    as_json: bool,
    hints: Hints,
) -> None:
    """Score a model on new samples that have a `source` column."""
    from minewater.models.source.fitting import evaluation

    model = _model(folder, _groups(site, group))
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
    for name, rows in result["groups"].items():
        print("Group {}: hits of {samples}, and false calls of {others}".format(name, **rows[0]))
        print("\n".join(map("  above {above}: {hits} and {false_calls}".format_map, rows)))


def _report(trained: Trained, folder: Path) -> None:
    (folder / "report.html").write_text(trained.report(), "utf-8")


def _groups(site: Path | None, given: tuple[str, ...]) -> dict[str, list[str]]:
    from minewater.site.file import load_site

    groups = load_site(site).source_groups if site else {}
    for name, _, members in (text.partition("=") for text in given):
        if not (name.strip() and members.strip()):
            raise UserError("write --group as NAME=SOURCE,SOURCE")
        groups[name.strip()] = [member.strip() for member in members.split(",")]
    return groups


def _model(folder: Path, groups: dict[str, list[str]]) -> SourceModel:
    """With no groups given, it has those that it was trained with."""
    from minewater.models.source.groups import check_groups
    from minewater.models.source.model import SourceModel

    model = SourceModel.load(folder)
    check_groups(groups, model.spec.sources)
    model.use_groups(groups or model.spec.groups)
    return model


def _samples(path: Path, hints: Hints) -> list[Sample]:
    from minewater.formats.samples import read_samples

    samples, notes = read_samples(path, hints)
    warn(notes)
    return samples
