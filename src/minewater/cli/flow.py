from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli import common
from minewater.core.errors import UserError

if TYPE_CHECKING:
    from minewater.models.flow.gauge import GaugeRecord
    from minewater.models.flow.weather import WeatherRecord
    from minewater.site.hints import Hints

weather_option = click.option("--weather", type=common.FILE, required=True)


@click.group("flow")
def command() -> None:
    """Train and use drainage-flow models."""


@command.command()
@weather_option
@click.option("--flow", type=common.FILE, required=True, help="Gaugings, as flow_m3s.")
@common.out_option
@click.option("--method", type=click.Choice(["auto", "paper"]), default="auto")
@click.option(
    "--freshet-threshold",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="M3S",
    help="The flow above which a day is freshet. Default: found from the gaugings.",
)
@click.option("--search", is_flag=True, help="Run the paper's five-fold grid search.")
@common.seed_option
@common.file_options
def train(
    weather: Path,
    flow: Path,
    out: Path,
    method: str,
    freshet_threshold: float | None,
    search: bool,
    seed: int,
    hints: Hints,
) -> None:
    """Fit a model on weather and gauged flow, and write a report beside it."""
    from minewater.models.flow.fitting.records import Records
    from minewater.models.flow.fitting.train import train_flow
    from minewater.models.flow.model import save_flow_model
    from minewater.models.stored import make_room

    if search and method != "paper":
        raise UserError("--search tunes the paper's method: add --method paper")
    records = Records.of(_weather(weather, hints), _gauge(flow, hints), freshet_threshold)
    make_room(out, "flow")  # fail now, and not after the fit
    trained = train_flow(records, method, seed, search)
    save_flow_model(trained.model, out)
    print("\n".join(trained.verdict), flush=True)
    (out / "report.html").write_text(trained.report(), "utf-8")
    print(f"The model is in {out}, with the evidence in report.html.")


@command.command()
@click.argument("folder", metavar="MODEL", type=common.FOLDER)
@weather_option
@click.option("--flow", type=common.FILE, help="Gauge readings, to correct the flow.")
@click.option(
    "--lead",
    type=click.IntRange(0, 365),
    default=1,
    show_default=True,
    help="Use only gauge readings at least this many days old.",
)
@common.json_option
@common.file_options
def predict(
    folder: Path, weather: Path, flow: Path | None, lead: int, as_json: bool, hints: Hints
) -> None:
    """Print the flow for each day of a weather file, forecast days included."""
    from minewater.core.times import format_day
    from minewater.models.flow.gauge import GaugeRecord
    from minewater.models.flow.inputs import days_of
    from minewater.models.flow.model import load_flow_model
    from minewater.models.flow.paper import PaperModel

    model = load_flow_model(folder)
    if flow and isinstance(model, PaperModel):
        common.warn([f"the paper's method uses weather alone, so {flow} changes nothing"])
    record, gauge = _weather(weather, hints), _gauge(flow, hints) if flow else GaugeRecord()
    days = days_of(record)
    if flow and not any(day in days for day in gauge.flow_m3s):
        common.warn([f"{flow} has no gauging on any day of {weather}"])
    estimates = model.predictor().estimate(record, gauge, days, lead)
    dated = zip(map(format_day, days), estimates, strict=True)
    if as_json:
        common.print_json({"date": date, **day._asdict()} for date, day in dated)
        return
    for date, day in dated:
        words = [date, "freshet" if day.freshet else "", day.note]
        if day.flow_m3s is not None:
            words.insert(1, f"{day.flow_m3s:.3g} m³/s ({day.low:.3g} to {day.high:.3g})")
        print("  ".join(filter(None, words)))


@command.command()
@click.argument("folder", metavar="MODEL", type=common.FOLDER)
@weather_option
@click.option("--days", type=int, required=True, help="How many, after the last observed one.")
@click.option("--flow", type=common.FILE, help="Gauge readings, to correct the flow.")
@click.option("--storm-mm", type=float, help="Add this much precipitation on one day.")
@click.option("--storm-day", type=int, help="Which of the days it falls on. Default: 1.")
@click.option("--storm-temp-c", type=float, help="Its mean temperature. Default: the date's own.")
@common.json_option
@common.file_options
def outlook(
    folder: Path,
    weather: Path,
    days: int,
    flow: Path | None,
    storm_mm: float | None,
    storm_day: int | None,
    storm_temp_c: float | None,
    as_json: bool,
    hints: Hints,
) -> None:
    """Print the volume and peak ahead, from today's snow and past years' weather."""
    from minewater.core.times import format_day
    from minewater.models.flow.gauge import GaugeRecord
    from minewater.models.flow.model import checked_outlook, load_flow_model
    from minewater.models.flow.outlook import Storm

    model, storm = load_flow_model(folder), Storm.of(storm_mm, storm_day, storm_temp_c)
    record, gauge = _weather(weather, hints), _gauge(flow, hints) if flow else GaugeRecord()
    own, notes = checked_outlook(model, record, gauge, days, storm)
    common.warn(notes)
    if as_json:
        common.print_json([own.to_json()])
        return
    print(f"{format_day(record.today() + 1)} to {format_day(record.today() + days)}")
    cases = {f" with {storm.mm:g} mm more" if storm else "": own}
    if storm:
        cases = {"": checked_outlook(model, record, gauge, days)[0], **cases}
    for case, (volume_m3, peak_m3s) in cases.items():
        for label, figures, unit in (("Volume", volume_m3, "m³"), ("Peak day", peak_m3s, "m³/s")):
            low, middle, high = (f"{float(f'{figure:.3g}'):,.15g}" for figure in figures)
            print(f"{label}{case}: {middle} {unit} ({low} to {high})")
    print("Eight years in ten fall within the brackets.")


def _weather(path: Path, hints: Hints) -> WeatherRecord:
    from minewater.models.flow.inputs import weather_of

    return weather_of(chain.from_iterable(common.read_alone(path, hints)), path, hints)


def _gauge(path: Path, hints: Hints) -> GaugeRecord:
    from minewater.models.flow.inputs import gauge_of

    return gauge_of(chain.from_iterable(common.read_alone(path, hints)), path, hints)
