"""A station's flow over a month, its rain, and what a storage's pumps and room amount to."""

from math import nan
from typing import NamedTuple

import numpy as np

from minewater.core.times import DAY_S, HOUR_S
from minewater.daemon.export.periods import Periods, summed
from minewater.daemon.report.record import Period, Series
from minewater.models.stored import Floats
from minewater.processors.permit import loads
from minewater.site.permit import StorageStandard
from minewater.site.storage import Storage

RAIN = "precip_mm", "rain_mm"
DUTY = "duty", "工作"  # how the name of a duty pump begins


class FlowMonth(NamedTuple):
    daily_m3s: Floats  # NaN for a day with no data
    daily_share: Floats  # of each day that had data
    mean_m3s: float  # with gaps filled, as is the volume
    volume_m3: float
    peak_m3s: float  # the highest reading
    share: float

    @property
    def normal_m3s(self) -> float:
        return float(np.nanmedian(self.daily_m3s))

    @property
    def greatest_m3s(self) -> float:
        return float(np.nanmax(self.daily_m3s))


class StorageHours(NamedTuple):
    """NaN where the site file or the record does not say."""

    normal_m3s: float
    greatest_m3s: float
    duty_m3s: float
    all_m3s: float
    capacity_m3: float

    @property
    def duty_hours(self) -> float:
        return self.normal_m3s * DAY_S / (self.duty_m3s or nan) / HOUR_S

    @property
    def all_pumps_hours(self) -> float:
        return self.greatest_m3s * DAY_S / (self.all_m3s or nan) / HOUR_S

    @property
    def holding_hours(self) -> float:
        return self.capacity_m3 / self.normal_m3s / HOUR_S if self.normal_m3s > 0 else nan


def flow_month(series: Series, name: str, period: Period) -> FlowMonth | None:
    if (flow := series.line(name, period.start, period.end)) is None:
        return None
    totals, lengths_s = loads.totals(flow, period.edges), np.diff(period.edges)
    shares, cells = (1 - totals.filled_s / lengths_s).round(6), series.flow(name)
    own = cells[period.holds(cells["time"])]
    has_data = np.isin(np.arange(len(shares)), period.day_of(own["time"]))
    volume_m3 = float(totals.volume_m3.sum())
    return FlowMonth(
        np.where(has_data, totals.volume_m3 / lengths_s, nan),
        shares,
        volume_m3 / float(lengths_s.sum()),
        volume_m3,
        float(own["value"].max()),
        float(np.average(shares, weights=lengths_s)),
    )


def daily_rain(series: Series, period: Period) -> Floats | None:
    """In mm, and NaN for a day with no reading."""
    for name in RAIN:
        if len(cells := (own := series.of(name))[period.holds(own["time"])]):
            days, rain = Periods("1d", period.zone, None), np.full(len(period.days), nan)
            for totals in summed([cells], days, series.names.series):
                rain[period.day_of(totals["time"])] = totals["value"]
            return rain
    return None


def storage_hours(
    storage: Storage, standard: StorageStandard, inflow: FlowMonth | None
) -> StorageHours:
    """The site's own normal and greatest inflow come before the month's."""
    pumps = storage.capacities_m3s
    duty = standard.duty_pumps or [n for n in pumps if n.casefold().startswith(DUTY)]
    return StorageHours(
        standard.normal_inflow_m3s or (inflow.normal_m3s if inflow else nan),
        standard.greatest_inflow_m3s or (inflow.greatest_m3s if inflow else nan),
        sum(capacity for name, capacity in pumps.items() if name in duty) or nan,
        sum(pumps.values()) or nan,
        storage.capacity_m3,
    )
