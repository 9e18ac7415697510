"""A flow model of either method, to and from its folder."""

from pathlib import Path
from typing import TypeAlias

from minewater.core.errors import UserError
from minewater.models import stored
from minewater.models.flow.auto import AutoModel, AutoSpec
from minewater.models.flow.estimate import MOST_OUTLOOK_DAYS, Outlook
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.outlook import Storm
from minewater.models.flow.paper import PaperModel, PaperSpec
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import WINDOW_DAYS

FlowModel: TypeAlias = AutoModel | PaperModel


def load_flow_model(folder: Path) -> FlowModel:
    with stored.opened(folder, "flow", AutoSpec | PaperSpec) as (spec, arrays):
        return AutoModel(spec, arrays) if isinstance(spec, AutoSpec) else PaperModel(spec, arrays)


def save_flow_model(model: FlowModel, folder: Path) -> None:
    stored.save(folder, "flow", model.spec, model.arrays)


def checked_outlook(
    model: FlowModel,
    weather: WeatherRecord,
    gauge: GaugeRecord,
    days: int,
    storm: Storm | None = None,
) -> tuple[Outlook, list[str]]:
    """For a user's own figures: the outlook after the last observed day, and what weakens it."""
    if isinstance(model, PaperModel):
        raise UserError("the paper's method keeps no snow, so it has no outlook: train with `auto`")
    if not 1 <= days <= MOST_OUTLOOK_DAYS:
        raise UserError(f"the outlook is for {days} days: give 1 to {MOST_OUTLOOK_DAYS}")
    if storm and not 1 <= storm.in_days <= days:
        raise UserError(f"the storm is on day {storm.in_days}: give 1 to {days}")
    predictor, today = model.predictor(), weather.today()
    (now,) = predictor.estimate(weather, gauge, [today])
    if now.flow_m3s is None:
        raise UserError(f"an outlook needs {WINDOW_DAYS} days of weather, and better a year")
    notes = [now.note] if now.note else []
    if gauge.flow_m3s and not any(today - WINDOW_DAYS < day <= today for day in gauge.flow_m3s):
        notes.append(f"no gauging is from the weather's last {WINDOW_DAYS} days")
    return predictor.outlook(weather, gauge, today, days, storm), notes
