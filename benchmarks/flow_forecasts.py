"""Lays the errors of real weather forecasts on other weather, as if it had been forecast.

`records/forecasts.csv` has forecasts 1, 3 and 7 days ahead at five places. Temperature takes the
errors of one place after another, day by day. Rain takes the forecast of a real day that was about
as wet, in proportion. A lead in between takes one of its two neighbours', the nearer more often.
"""

import csv
from datetime import date
from pathlib import Path

import numpy as np

FORECASTS = Path(__file__).parents[2] / "shared" / "data" / "records" / "forecasts.csv"
PLACES, LEADS = ("KBIS", "KOMA", "KPDX", "KDEN", "KLAX"), (1, 3, 7)
WET_MM, ALIKE_DAYS = 0.2, 15


def _real(places):
    """Day, lead, (the error in °C, forecast mm, observed mm)."""
    days = {}
    with FORECASTS.open() as file:
        for row in csv.DictReader(file):
            ends = "temp_max_c", "temp_min_c"
            error_c = sum(float(row[f"forecast_{end}"]) - float(row[end]) for end in ends) / 2
            own = error_c, float(row["forecast_precip_mm"]), float(row["precip_mm"])
            days.setdefault((row["station"], row["time"]), {})[int(row["lead_days"])] = own
    whole = [own for key, own in sorted(days.items()) if key[0] in places and len(own) == 3]
    return np.array([[own[lead] for lead in LEADS] for own in whole])


def with_real_errors(weather, seed=0, places=PLACES):
    """From (day, (°C, mm)), the forecast of each day at leads 1 to 7: (day, lead, (°C, mm))."""
    real, random = _real(places), np.random.default_rng(seed)
    count, mm = len(weather), np.nan_to_num(weather[:, 1])
    share = np.interp(np.arange(1, 8), LEADS, range(3))
    leads = (share + random.random((count, 7))).astype(int)
    in_turn = (random.integers(len(real)) + np.arange(count)) % len(real)

    wet, real_mm = mm >= WET_MM, real[:, 0, 2]
    dry_days, wet_days = np.split(real_mm.argsort(kind="stable"), [(real_mm < WET_MM).sum()])
    rank = np.searchsorted(np.sort(mm[wet]), mm) / wet.sum() * len(wet_days)
    rank = rank.astype(int) + random.integers(-ALIKE_DAYS, ALIKE_DAYS + 1, count)
    alike = np.where(wet, wet_days.take(rank, mode="clip"), random.choice(dry_days, count))
    usual = mm[wet].mean() / real_mm[wet_days].mean()
    scale = np.where(wet, mm / np.maximum(real_mm[alike], WET_MM), usual)
    temp_c = weather[:, :1] + real[in_turn[:, None], leads, 0]
    rain_mm = real[alike[:, None], leads, 1] * scale[:, None] + 0 * weather[:, 1:]
    return np.dstack([temp_c, rain_mm.clip(max=2 * mm.max())]).round(2)


def records_after(forecasts, row, first_day, station):
    """The week's forecast, as records to post once day `row` of the weather is over."""
    week = [
        (lead, forecasts[row + lead, lead - 1]) for lead in range(1, 8)[: len(forecasts) - row - 1]
    ]
    return [
        {
            "station": station,
            "time": str(date.fromordinal(first_day + row + lead)),
            "values": {"temp_mean_c": float(own[0]), "precip_mm": float(own[1])},
            "forecast": True,
        }
        for lead, own in week
        if np.isfinite(own).all()
    ]
