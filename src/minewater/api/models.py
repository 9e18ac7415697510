"""Loading and using the two kinds of model."""

from collections.abc import Mapping
from datetime import UTC, date
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa

from minewater.api.sources import FileOptions, PathName, Source, as_file, hints_of, warn
from minewater.core.errors import UserError
from minewater.formats.arrow import Table
from minewater.formats.readings import read_readings
from minewater.formats.samples import read_samples
from minewater.models.flow import model as flow_models
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.inputs import days_of, gauge_of, weather_of
from minewater.models.flow.outlook import Storm
from minewater.models.flow.weather import WeatherRecord
from minewater.models.source import model as source_models
from minewater.models.source import verdicts
from minewater.models.source.groups import Groups, check_groups

MOST_LEAD_DAYS = 365
_DAY = pa.schema(
    [
        ("date", pa.date32()),
        *((name, pa.float64()) for name in ("flow_m3s", "low", "high")),
        ("freshet", pa.bool_()),
        ("missing_days", pa.int64()),
        ("gap", pa.bool_()),
        ("note", pa.string()),
    ]
)


class SourceModel:
    """Names the source of water from its chemistry. Get one from `load_source_model`."""

    def __init__(self, model: source_models.SourceModel) -> None:
        self._model = model

    @property
    def sources(self) -> list[str]:
        """The kinds of water that it knows."""
        return list(self._model.spec.sources)

    def identify(
        self, samples: Source, mine: str | None = None, **options: Unpack[FileOptions]
    ) -> Table:
        """Identify each sample of a file or a table, or one sample that is given as a dict.

        Return a `pyarrow.Table` with the fields of `minewater source identify --json`. `mine` is
        for samples that name none, if the model pools several.
        """
        if isinstance(samples, Mapping) and all(map(np.isscalar, samples.values())):
            samples = [samples]
        with as_file(samples) as file:
            found, notes = read_samples(file, hints_of(options))
            mines = [sample.mine or mine for sample in found]
            notes += verdicts.cautions(self._model, found, mines, str(file))
        warn(notes)
        return pa.Table.from_pylist(verdicts.verdicts(self._model, found, mines))


class FlowModel:
    """Gives daily drainage flow from the weather. Get one from `load_flow_model`."""

    def __init__(self, model: flow_models.FlowModel) -> None:
        self._model = model

    def predict(
        self,
        weather: Source,
        flow: Source | None = None,
        lead: int = 1,
        **options: Unpack[FileOptions],
    ) -> Table:
        """Predict each day of a weather file or table, forecast days included.

        Return a `pyarrow.Table` with the fields of `minewater flow predict --json`. Gaugings in
        `flow` correct a day's flow if they are at least `lead` days older.
        """
        if not 0 <= lead <= MOST_LEAD_DAYS:
            raise UserError(f"`lead` is {lead}: give 0 to {MOST_LEAD_DAYS} days")
        record, gauge = _records(weather, flow, options)
        estimates = self._model.predictor().estimate(record, gauge, days := days_of(record), lead)
        dated = zip(map(date.fromordinal, days), estimates, strict=True)
        return pa.Table.from_pylist([{"date": day, **own._asdict()} for day, own in dated], _DAY)

    def outlook(
        self,
        weather: Source,
        days: int,
        flow: Source | None = None,
        *,
        storm_mm: float | None = None,
        storm_day: int | None = None,
        storm_temp_c: float | None = None,
        **options: Unpack[FileOptions],
    ) -> dict[str, dict[str, float]]:
        """The volume and peak of the days after the weather, as `minewater flow outlook --json`."""
        storm, records = (
            Storm.of(storm_mm, storm_day, storm_temp_c),
            _records(weather, flow, options),
        )
        outlook, notes = flow_models.checked_outlook(self._model, *records, days, storm)
        warn(notes)
        return outlook.to_json()


def _records(
    weather: Source, flow: Source | None, options: FileOptions
) -> tuple[WeatherRecord, GaugeRecord]:
    hints, gauge, chunks = hints_of(options), GaugeRecord(), []
    with as_file(weather) as file:
        chunks.append(read_readings(file, hints, hints.zone or UTC))
        record = weather_of(chunks[-1].readings, file, hints)
    if flow is not None:
        with as_file(flow) as file:
            chunks.append(read_readings(file, hints, hints.zone or UTC))
            gauge = gauge_of(chunks[-1].readings, file, hints)
    warn([why for own in chunks for why in (*(r.reason for r in own.rejected), *own.notes)])
    return record, gauge


def load_source_model(folder: PathName, groups: Groups | None = None) -> SourceModel:
    """Load what `minewater source train` wrote. A model is data, so this runs no code of its.

    `groups` names sources to sum, as `[source_groups]` does.
    """
    model = source_models.SourceModel.load(Path(folder))
    if groups:
        check_groups(groups, model.spec.sources)
        model.use_groups(groups)
    return SourceModel(model)


def load_flow_model(folder: PathName) -> FlowModel:
    """Load what `minewater flow train` wrote. A model is data, so this runs no code of its."""
    return FlowModel(flow_models.load_flow_model(Path(folder)))
