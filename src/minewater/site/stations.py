"""A station and its sensors, as the site file states them."""

from pathlib import Path

from minewater.core.place import PLACE, place_faults
from minewater.core.quantities import quantity_name
from minewater.site.settings import Duration, Table
from minewater.site.storage import Storage


def _check_interval(expect_every: Duration | None) -> None:
    if expect_every and expect_every.seconds <= 0:
        raise ValueError("`expect_every` must be longer than zero")


class Sensor(Table):
    range: tuple[float, float] | None = None  # what it can measure
    expect_every: Duration | None = None

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("write `range` as [lowest, highest]")
        _check_interval(self.expect_every)


class Station(Table):
    source_model: Path | None = None
    mine: str | None = None
    depth_m: float | None = None
    elevation_m: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    x_m: float | None = None
    y_m: float | None = None
    flow_model: Path | None = None
    weather: str | None = None
    expect_every: Duration | None = None
    measures: list[str] = []  # if given, all that it can send
    sensors: dict[str, Sensor] = {}
    formulas: dict[str, str] = {}
    storage: Storage | None = None

    def __post_init__(self) -> None:
        self.sensors = {quantity_name(name): sensor for name, sensor in self.sensors.items()}
        formulas, self.formulas = self.formulas, {}
        for name, text in formulas.items():
            if self.formulas.setdefault(quantity_name(name), text) is not text:
                raise ValueError(f"formulas.{name} is given twice")
        if self.storage:  # so a level that never comes, or is far off the curve, tells a person
            level = self.sensors.setdefault("level_m", Sensor())
            level.range = level.range or self.storage.level_range_m
        if self.measures:
            self.measures = [*map(quantity_name, self.measures), *self.sensors, *self.formulas]
        if (self.flow_model is None) != (self.weather is None):
            raise ValueError("`flow_model` and `weather` go together: give both")
        _check_interval(self.expect_every)
        for fault in place_faults(self.place).values():
            raise ValueError(fault)

    @property
    def declared(self) -> set[str]:
        """The series that the site file says that it has."""
        return {*self.measures, *self.sensors, *self.formulas}

    @property
    def feeders(self) -> list[str]:
        return self.storage.inflow_from if self.storage else []

    def stated_gaps_s(self, name: str) -> tuple[float, float]:
        """A sensor's own `expect_every`, and the station's. Zero where there is none."""
        own = self.sensors.get(name, Sensor()).expect_every
        return own.seconds if own else 0, self.expect_every.seconds if self.expect_every else 0

    @property
    def place(self) -> dict[str, float]:
        return {key: value for key in PLACE if (value := getattr(self, key)) is not None}
