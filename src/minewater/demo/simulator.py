"""Simulated water, weather and drainage. The same seed gives the same mine."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from minewater.core.quantities import Value
from minewater.models.source.chemistry import CATIONS, MG_PER_MEQ

IONS = ("Na+K", "Ca", "Mg", "Cl", "SO4", "HCO3")
# Textbook water types, in mg/L.
WATERS = {
    "sandstone": (310, 14, 7, 85, 70, 650),  # soft, sodium bicarbonate
    "limestone": (38, 135, 42, 32, 250, 350),  # hard, calcium bicarbonate and sulphate
    "goaf": (210, 290, 115, 70, 1250, 190),  # old workings: oxidised pyrite
    "surface": (16, 52, 11, 18, 45, 170),
}


class SimulatedDay(NamedTuple):
    date: date
    temp_mean_c: float
    precip_mm: float
    flow_m3s: float

    def weather(self) -> dict[str, Value]:
        return {"temp_mean_c": self.temp_mean_c, "precip_mm": self.precip_mm}


def water(shares: dict[str, float], random: Random, scatter: float) -> dict[str, Value]:
    """A mixture of sources, each ion scattered by a log-normal, with its charges balanced."""
    mg_l = {
        ion: sum(share * WATERS[source][index] for source, share in shares.items())
        * random.lognormvariate(0, scatter)
        for index, ion in enumerate(IONS)
    }
    cations = sum(mg_l[ion] / MG_PER_MEQ[ion] for ion in IONS if ion in CATIONS)
    anions = sum(mg_l[ion] / MG_PER_MEQ[ion] for ion in IONS if ion not in CATIONS)
    return {ion: round(mg_l[ion] * (anions / cations if ion in CATIONS else 1), 1) for ion in IONS}


def days(first: date, seed: int) -> Iterator[SimulatedDay]:
    """A mountain climate over a waste-rock pile: a degree-day snowpack and two linear stores."""
    random = Random(seed)
    anomaly_c, snow_mm, quick_mm, slow_mm = 0.0, 0.0, 0.0, 60.0
    day = first
    while True:
        season = math.cos(2 * math.pi * (day.timetuple().tm_yday - 200) / 365.25)
        anomaly_c = 0.7 * anomaly_c + random.gauss(0, 1.8)
        temp_c = 2.5 + 12 * season + anomaly_c
        precip_mm = random.expovariate(1 / 5) if random.random() < 0.4 else 0.0

        melt_mm = min(snow_mm, 2.0 * max(temp_c, 0))
        snow_mm += (precip_mm if temp_c < 0 else 0) - melt_mm
        rain_mm = 0 if temp_c < 0 else 0.3 * precip_mm  # the rest evaporates
        quick_mm = 0.9 * quick_mm + 0.7 * (melt_mm + rain_mm)
        slow_mm = 0.99 * slow_mm + 0.3 * (melt_mm + rain_mm)
        flow_m3s = (0.1 * quick_mm + 0.01 * slow_mm) * 12 / 86.4  # from 12 km²

        yield SimulatedDay(day, round(temp_c, 1), round(precip_mm, 1), round(flow_m3s, 4))
        day += timedelta(days=1)
