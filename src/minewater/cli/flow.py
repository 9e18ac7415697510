from __future__ import annotations

from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING

import click

from minewater.cli import common
from minewater.errors import UserError

if TYPE_CHECKING:
    from minewater.formats.readings import Hints
    from minewater.models.flow.weather import WeatherRecord
    from minewater.readings import Reading

weather_option = click.option("--weather", type=common.FILE, required=True)


@click.group("flow")
def command() -> None:
    """Train and use drainage-flow models."""


@command.command()
@weather_option
@click.option("--flow", type=common.FILE, required=True, help="Gaugings, as flow_m3s.")
@common.out_option
@click.option("--method", type=click.Choice(["auto", "paper"]), default="auto")
@common.seed_option
@common.file_options
def train(weather: Path, flow: Path, out: Path, method: str, seed: int, hints: Hints) -> None:
    """Fit a model on weather and gauged flow. `auto` is the paper's tree and LSTM."""
    from minewater.models.flow.train import daily_flows, train_flow

    record = _weather(weather, hints)
    gaugings = _of_one_station(flow, hints, lambda r: "flow_m3s" in r.values, "`flow_m3s`")
    model = train_flow(record, daily_flows(gaugings, hints.timezone or UTC), seed)
    model.save(out)

    spec, score = model.spec, model.spec.score
    assert score is not None
    print(f"Trained on {spec.gaugings} gauged days, and saved the model in {out}.")
    print(f"Out of sample, on {score.gaugings} days in {', '.join(map(str, score.years))}:")
    print(f"  RMSE {score.rmse_m3s:.3g} m³/s; monthly means give {score.monthly_mean_rmse_m3s:.3g}")
    if spec.freshet_threshold_m3s is None:
        print("  Winters here hold no snow, so `freshet` is always 0.")
    else:
        threshold = f"flow above {spec.freshet_threshold_m3s:.3g} m³/s"
        print(f"  Freshet ({threshold}) called rightly on {score.freshet_accuracy:.0%} of days")
    if score.rmse_m3s >= score.monthly_mean_rmse_m3s:
        print("This model does not beat the monthly means.")


@command.command()
@click.argument("folder", metavar="MODEL", type=common.FOLDER)
@weather_option
@click.option("--flow", type=common.FILE, help="Gauge readings, for a model that uses them.")
@click.option("--lead", type=click.IntRange(0), help="Days by which gauge readings lag.")
@common.json_option
@common.file_options
def predict(
    folder: Path, weather: Path, flow: Path | None, lead: int | None, as_json: bool, hints: Hints
) -> None:
    """Print the flow for each day of a weather file."""
    from minewater.models.flow.model import FlowModel
    from minewater.models.flow.window import Windows
    from minewater.times import format_day

    model = FlowModel.load(folder)
    if flow:
        common.warn([f"the {model.spec.method} method uses weather alone, so {flow} is not read"])
    record = _weather(weather, hints)
    days = range(record.first_day, record.newest_day + 1)
    estimates = zip(
        map(format_day, days), model.estimate(Windows.ending(record, days)), strict=True
    )
    if as_json:
        common.print_json({"date": date, **day._asdict()} for date, day in estimates)
        return
    for date, day in estimates:
        words = [date, "freshet" if day.freshet else "", day.note]
        if day.flow_m3s is not None:
            words.insert(1, f"{day.flow_m3s:.3g} m³/s ({day.low:.3g} to {day.high:.3g})")
        print("  ".join(filter(None, words)))


def _weather(path: Path, hints: Hints) -> WeatherRecord:
    from minewater.models.flow.weather import WeatherRecord, is_weather

    needs = "`temp_mean_c` (or hourly `air_temp_c`) and `precip_mm`"
    readings = _of_one_station(path, hints, is_weather, needs)
    record = WeatherRecord.of(readings, hints.timezone or UTC)
    if not any(None not in (record.settled(day) or [None]) for day in record.days):
        raise UserError(f"{path} has no whole day of weather: it needs {needs}")
    return record


def _of_one_station(
    path: Path, hints: Hints, wanted: Callable[[Reading], bool], needs: str
) -> list[Reading]:
    readings = list(filter(wanted, common.read_alone(path, hints).readings))
    if not readings:
        raise UserError(f"{path} needs {needs}")
    stations = sorted({reading.station for reading in readings})
    if len(stations) == 1:
        return readings
    if hints.station not in stations:
        raise UserError(f"{path} mixes {', '.join(stations[:5])}: choose one with --station")
    return [reading for reading in readings if reading.station == hints.station]
