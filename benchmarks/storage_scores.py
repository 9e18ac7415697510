"""Scores `overflow` and the storage signals on simulated sumps, and on real inflows.

Usage: python -m benchmarks.storage_scores [SEED]
"""

import csv
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.sumps import CURVES, ZERO, Sump, as_batch, signal, watch

DATA = Path(__file__).parents[2] / "shared" / "data"
ONSET_H = 40  # after some ordinary cycles
SENSORS = {
    "10 s": Sump(every_s=10),
    "1 min": Sump(),
    "1 min, 3 cm noise": Sump(noise_m=0.03),
    "1 min, whole cm": Sump(noise_m=0, resolution_m=0.01, meter_noise=0),
    "1 min, spikes, gaps": Sump(spikes=0.01, dropped=0.1),
    "5 min": Sump(every_s=300),
    "10 min": Sump(every_s=600),
    "15 min": Sump(every_s=900),
    "30 min": Sump(every_s=1800),
    "1 h": Sump(every_s=3600),
    "1 min, pumps 10 min": Sump(pumping_every_s=600),
    "5 min, pumps 70 s": Sump(every_s=300, pumping_every_s=70),
    "1 min, pumps 1 h": Sump(pumping_every_s=3600),
    "1 min, pumps on change": Sump(pumping_every_s=-1, meter_noise=0),
    "1 min, no pumping": Sump(pumping_every_s=0),
    "5 min, no pumping": Sump(every_s=300, pumping_every_s=0),
    "15 min, no pumping": Sump(every_s=900, pumping_every_s=0),
    "30 min, no pumping": Sump(every_s=1800, pumping_every_s=0),
    "5 min, meter": Sump(every_s=300, has_meter=True),
    "5 min, meter, no pumping": Sump(every_s=300, has_meter=True, pumping_every_s=0),
}


def errors(events, name, true_at, start_h, end_h):
    """As shares of the truth."""
    hours, values = signal(events, f"storage.{name}")
    own = (hours >= start_h) & (hours <= end_h)
    return abs(values[own] / true_at(hours[own]) - 1)


def inrush(sump, random, step, growth):
    """Its errors of inflow and of time, its leads (any, critical, the most), and false alarms."""
    usual, onset_h = random.uniform(150, 400), ONSET_H + random.uniform(0, 8)

    def inflow(hours):
        return np.where(hours < onset_h, usual, (step or usual) + growth * (hours - onset_h))

    truth = sump.simulate(inflow, onset_h + 60)
    end_h = min(truth.spills_at_h, onset_h + 59)
    readings = sump.readings(sump.simulate(inflow, end_h + 1), random.integers(2**31))
    alarms, events = watch(sump.site(), readings)
    calls = [((a.time - ZERO) / 3600, a.level) for a in alarms if a.state != "cleared"]
    told_h = min((at for at, _ in calls if at > onset_h), default=np.inf)
    critical_h = min((at for at, level in calls if level == "critical"), default=np.inf)
    # From an hour, and three readings, after the last pump has started.
    all_on_h = truth.hours[truth.pumped < sum(sump.pumps)].max()
    start_h = max(onset_h, all_on_h * (not growth)) + max(1, 3 * sump.every_s / 3600)
    start_h = max(start_h, end_h - 8)
    name = "hours_to_spill_all_pumps" if growth else "hours_to_spill"
    events = list(events)  # unpacked once for both signals
    return (
        errors(events, "inflow_m3s", lambda _: usual / 3600, 20, onset_h),
        errors(events, name, lambda hours: end_h - hours, start_h, end_h - 0.5),
        (end_h - told_h, end_h - critical_h, end_h - onset_h),
        sum(a.state == "raised" and a.time < ZERO + 3600 * onset_h for a in alarms),
    )


def failure(sump, random):
    """Hours of warning when no pump starts, or NaN if it is not a warning."""
    usual = random.uniform(150, 350)
    truth = sump.simulate(lambda _: usual, 160, (90, 90))
    alarms, _ = watch(sump.site(), sump.readings(truth, random.integers(2**31)))
    is_right = alarms and alarms[0].level == "warning" and alarms[0].time > ZERO + 90 * 3600
    return truth.spills_at_h - (alarms[0].time - ZERO) / 3600 if is_right else np.nan


def hydrograph(river, in_steps, year=1):
    """A year of a river's daily flow, scaled so that its peak is 95% of the pumps' capacity."""
    with (DATA / "flow" / river / "flow_daily.csv").open() as file:
        flows = np.array([float(row["flow_m3s"] or 0) for row in csv.DictReader(file)])
    flows = flows[-365 * year - 1 :][:366]
    flows *= 0.95 * 900 / flows.max()
    return lambda h: (
        flows[(h // 24).astype(int)] if in_steps else np.interp(h / 24, range(366), flows)
    )


def false_alarms(sump, inflow, seed=0):
    alarms, _ = watch(sump.site(), sump.readings(sump.simulate(inflow, 365 * 24), seed))
    return [alarm for alarm in alarms if alarm.state == "raised"]


def tunnel(names, spill_level_m=8.0):
    """Blominmäki's record, with its own curve carried on to the spill level."""
    table = np.genfromtxt(DATA / "records" / "blominmaki_pumps.csv", delimiter=",", names=True)
    marks = np.linspace(table["level_m"].min(), table["level_m"].max(), 20)
    order = table["level_m"].argsort()
    volumes = np.interp(marks, table["level_m"][order], table["volume_m3"][order])
    beyond_m3 = np.diff(volumes)[-1] / np.diff(marks)[-1] * (spill_level_m - marks[-1])
    curve = [*zip(marks.tolist(), volumes.tolist(), strict=True)]
    curve.append((spill_level_m, float(volumes[-1] + beyond_m3)))
    pumps = [float(np.nanmax(table[n])) * 3600 for n in table.dtype.names if n.startswith("pump_")]
    values = np.column_stack([table[name] for name in names])
    readings = as_batch(ZERO + 900.0 * np.arange(len(table)), values, ~np.isnan(values), names)
    return watch(Sump(tuple(curve), tuple(filter(None, pumps))).site(), readings)[0]


def main(seed):
    print("Errors are the median and the 95th percentile. A lead counts if 3.5 h were to be had.")
    print(
        "Sensors | inflow | time: steady, growing | 2.5 h ahead: alarm, critical, failure | false"
    )
    for label, sensors in SENSORS.items():
        random = np.random.default_rng(seed)
        sumps = [replace(sensors, curve=curve) for curve in CURVES.values()]
        steady = [inrush(s, random, step, 0) for s, step in product(sumps, (1100, 1300, 1500))]
        growing = [inrush(s, random, 0, rate) for s, rate in product(sumps, (100, 250, 500))]
        both = steady + growing
        spreads = [
            "{:.1%}, {:.1%}".format(*np.percentile(own, [50, 95])) if len(own) else "none"
            for runs, part in ((both, 0), (steady, 1), (growing, 1))
            for own in [np.concatenate([run[part] for run in runs])]
        ]
        leads = np.array([run[2] for run in both if run[2][2] >= 3.5]) >= 2.5
        warned = [failure(sump, random) >= 2.5 for sump in sumps]
        counts = (f"{sum(own)} of {len(own)}" for own in (leads[:, 0], leads[:, 1], warned))
        print(label, *spreads, *counts, sum(run[3] for run in both), sep=" | ", flush=True)


def real(seed):
    rivers = "crowsnest_frank", "cache_creek", "ubaye", "odet"
    for label in ("5 min", "30 min", "5 min, meter", "5 min, no pumping", "30 min, no pumping"):
        counts = [
            len(false_alarms(SENSORS[label], hydrograph(river, in_steps, seed + 1), seed))
            for river, in_steps in product(rivers, (False, True))
        ]
        print(f"{label}: false alarms in 8 sump-years: {counts}", flush=True)


def storms(sump, rise_h, seed):
    """The alarms of 50 storms that rise in so long, from 150-350 m³/h to 600-855, and then hold."""
    random = np.random.default_rng(seed)
    starts = ONSET_H + np.cumsum(random.uniform(10, 14, 100))
    flows = random.uniform([600, 150], [855, 350], (50, 2)).ravel()
    hours = np.column_stack([starts, starts + rise_h]).ravel()
    corners = np.column_stack([np.roll(flows, 1), flows]).ravel()
    truth = sump.simulate(lambda at: np.interp(at, hours, corners), hours[-1])
    return sum(a.state == "raised" for a in watch(sump.site(), sump.readings(truth, seed))[0])


def sudden(seed):
    for label in ("5 min", "5 min, no pumping"):
        counts = {hours: storms(SENSORS[label], hours, seed) for hours in (0.001, 1, 2, 3)}
        print(f"{label}: alarms in 50 storms within capacity, by their hours of rise: {counts}")


def real_tunnel():
    for others in (("pumped_m3s", "flow_m3s"), ("pumped_m3s",), ("flow_m3s",), ()):
        for spill_level_m in (6.0, 8.0):
            count = sum(a.state == "raised" for a in tunnel(("level_m", *others), spill_level_m))
            print(f"Blominmäki, spilling at {spill_level_m} m, with level and {others}: {count}")


if __name__ == "__main__":
    real_tunnel()
    real(seed := int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    sudden(seed)
    main(seed)
