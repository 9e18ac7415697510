"""Scores the `change` signal and the quality checks on real sonde records and simulated stations.

Every record goes through the engine as `minewater replay` sends it, with default settings.
Usage: python -m benchmarks.sonde_scores [DATA_FOLDER]
"""

import csv
import sys
from datetime import UTC, datetime
from pathlib import Path
from time import process_time

import numpy as np
from dateutil.parser import parse
from scipy.signal import lfilter

from benchmarks import detectors
from benchmarks.detectors import show
from minewater.core.batch import batch_of
from minewater.core.events import Alarm, Signals
from minewater.core.quantities import NO_DATA_MARKS
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S
from minewater.processors.state import encode_state

START = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
GECCO = "Tp", "Cl", "pH", "Redox", "Leit", "Trueb", "Cl_2", "Fm", "Fm_2"
LOGAN = {"temp": "water_temp_c", "cond": "EC", "ph": "pH", "turb": "turbidity_ntu"}
LOGAN |= {"do": "do", "stage": "stage"}


def load(path, time_column, names):
    """Return the rows and their readings. Only the columns in `names` are fed."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    readings = []
    for row in rows:
        time = parse(row[time_column]).replace(tzinfo=UTC)
        cells = {name: row[column] for column, name in names.items()}
        values = {name: float(cell) for name, cell in cells.items() if cell not in ("", "NA")}
        values = {name: value for name, value in values.items() if value not in NO_DATA_MARKS}
        readings.append(Reading("s", time.timestamp(), values))
    return rows, readings


def run(readings, rules=()):
    return detectors.replayed(detectors.engine_for(rules), (r for r in readings if r.values))


def raises(events):
    """When the signal came on."""
    signals = [e for e in events if isinstance(e, Signals) and "change" in e.values]
    return np.array(
        [signals[first].time for first, _ in spans([e.values["change"] for e in signals])]
    )


def standing(events):
    return np.array([e.time for e in events if isinstance(e, Signals) and e.values.get("change")])


def days(readings):
    return (readings[-1].time - readings[0].time) / DAY_S


def spans(marks):
    """The first and last index of each run of true marks."""
    edges = np.diff(np.r_[0, np.array(marks, int), 0])
    return list(zip(np.flatnonzero(edges > 0), np.flatnonzero(edges < 0) - 1, strict=True))


def gecco(folder):
    rows, readings = load(folder / "gecco.csv", "Time", {name: name for name in GECCO})
    labelled = spans([row["EVENT"] == "TRUE" for row in rows])
    first, last = np.array([(readings[a].time, readings[b].time) for a, b in labelled]).T
    events = run(readings)
    raised, stood = raises(events)[:, None], standing(events)[:, None]
    hits = (first <= raised) & (raised <= last + HOUR_S)
    false = int((~hits.any(axis=1)).sum())
    return {
        "events": len(labelled),
        "found": int(hits.any(axis=0).sum()),
        "found or standing": int(((first <= stood) & (stood <= last + HOUR_S)).any(axis=0).sum()),
        "false raises": false,
        "false a day": false / days(readings),
        "share of time standing": len(stood) / len(readings),
        "alarms": len(detectors.stands([e for e in events if isinstance(e, Alarm)], "change")),
    }


def unlabelled(readings):
    events = run(readings)
    count = len(raises(events))
    share = len(standing(events)) / len(readings)
    return {"raises": count, "a day": count / days(readings), "share of time standing": share}


def canary(folder):
    names = {f"B_{name}_VAL": name for name in ("CL2", "TURB", "TOC", "TEMP")}
    names |= {"B_PH_VAL": "pH", "B_COND_VAL": "EC", "B_PRES_OP": "pressure"}
    return load(folder / "canary_station_b.csv", "TimeStep", names)[1]


def logan_flags(rows, readings):
    """A fault is a value with any technician's qualifier; a run of them is one episode."""
    flags = {event.time: event.flags for event in run(readings) if isinstance(event, Reading)}
    flagged, faulty, found = [], [], []
    for column, name in LOGAN.items():
        kept = [(row, r) for row, r in zip(rows, readings, strict=True) if name in r.values]
        flag = [name in flags[r.time] for _, r in kept]
        fault = [row[f"{column}_qual"] != "NULL" for row, _ in kept]
        found += [any(flag[a : b + 1]) for a, b in spans(fault)]
        flagged, faulty = flagged + flag, faulty + fault
    both = int(np.logical_and(flagged, faulty).sum())
    return {
        "values": len(flagged),
        "flagged": sum(flagged),
        "labelled": sum(faulty),
        "precision": both / sum(flagged),
        "recall": both / sum(faulty),
        "episodes": len(found),
        "episodes flagged": sum(found),
    }


def sensor_faults(readings, labelled=(), signal="EC"):
    """With a rule on the signal. A raise is labelled if the record marks a value of that hour."""
    events = run(readings, [{"id": "rule", "signal": signal, "above": 1e6}])
    alarms = [e for e in events if isinstance(e, Alarm) and e.rule == "sensor-fault"]
    raised = [alarm.time for alarm in alarms if alarm.state in ("raised", "recurred")]
    outside = [time for time in raised if not any(abs(time - t) <= HOUR_S for t in labelled)]
    years = days(readings) / 365.25
    return {"years": years, "raises": len(raised), "outside labels a year": len(outside) / years}


def sensor_fault_scores(folder):
    """By record. `folder` holds the sondes, and the longer records lie beside it."""
    rows, logan = load(folder / "logan_river.csv", "datetime", {"cond": "EC"})
    marked = [r.time for row, r in zip(rows, logan, strict=True) if row["cond_qual"] != "NULL"]
    scores = {"Logan River": sensor_faults(logan, marked)}
    rows, gecco = load(folder / "gecco.csv", "Time", {"Leit": "EC"})
    events = [r.time for row, r in zip(rows, gecco, strict=True) if row["EVENT"].upper() == "TRUE"]
    scores["GECCO"] = sensor_faults(gecco, events)
    _, utility = load(folder / "canary_station_b.csv", "TimeStep", {"B_COND_VAL": "EC"})
    scores["CANARY"] = sensor_faults(utility)
    for stream in "LB", "LF", "MR", "RB":
        _, readings = load(folder / "mud_river_daily.csv", "date", {f"{stream}_SC": "EC"})
        scores[f"Mud River {stream}"] = sensor_faults(readings)
    rows, both = load(folder.parent / "records" / "logan_three_years.csv", "time", {"EC": "EC"})
    for station in sorted({row["station"] for row in rows}):
        own = [r for row, r in zip(rows, both, strict=True) if row["station"] == station]
        scores[f"Logan River, three years, {station}"] = sensor_faults(own)
    return scores


def simulate(kind, gap_s, count, seed, inrush_at=None):
    """A simulated station. Over an hour, an inrush adds 0.05 m³/s, -0.5 m and 1 °C."""
    random, time = np.random.default_rng(seed), gap_s * np.arange(count)
    keep = np.exp(-gap_s / DAY_S)
    wander = lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=(3, count)))
    table = (random.normal(size=(3, count)) + wander) * [[0.001], [0.01], [0.03]]
    table += [[0.05], [12.0], [14.0]]
    if kind in ("daily", "quantised"):
        table += np.sin(2 * np.pi * (time / DAY_S + random.random())) * [[0.01], [0.1], [0.5]]
    if kind == "pump":  # on for a third of a cycle that takes about 100 minutes
        cycle = (time / (100 * MINUTE_S) + 2 * wander[0].cumsum() * gap_s / DAY_S) % 1
        table[0] *= cycle < 1 / 3
        table[1] += np.interp(cycle, [0, 1 / 3, 1], [0.25, -0.25, 0.25])
    if inrush_at is not None:
        table += np.clip((time - inrush_at) / HOUR_S, 0, 1) * [[0.05], [-0.5], [1.0]]
    if kind == "quantised":
        steps = np.array([[0.005], [0.1], [0.25]])
        table = np.round(table / steps) * steps
    names = "flow_m3s", "level_m", "water_temp_c"
    rows = zip((START + time).tolist(), table.T.tolist(), strict=True)
    return [Reading("s", at, dict(zip(names, row, strict=True))) for at, row in rows]


def simulated(kind, gap_s, quiet, trials=10):
    false, delays = 0, []
    for seed in range(trials):
        onset = (quiet + 7 * seed) * gap_s
        count = int((onset + 6 * HOUR_S) / gap_s) + 3
        raised = raises(run(simulate(kind, gap_s, count, seed, onset))) - START - onset
        false += int((raised <= 0).sum())
        delays += raised[raised > 0][:1].tolist()
    return {
        "quiet days": round(trials * quiet * gap_s / DAY_S),
        "false raises": false,
        f"inrushes found of {trials}": len(delays),
        "median minutes": round(np.median(delays) / MINUTE_S),
    }


def cost():
    table = np.random.default_rng(0).normal(100, 1, (20_000, 10)).tolist()
    rows = [{f"q{n}": value for n, value in enumerate(row)} for row in table]
    readings = [Reading("s", 60.0 * n, row, 60.0 * n) for n, row in enumerate(rows)]
    engine, batch, began = detectors.engine_for(), batch_of(readings), process_time()
    state = engine.apply({}, batch).states["s"]
    micros = (process_time() - began) / len(readings) * 1e6
    return {"µs a reading": micros, "bytes of state": len(encode_state(state))}


def main(folder):
    show("change, GECCO", gecco(folder))
    rows, logan = load(folder / "logan_river.csv", "datetime", LOGAN)
    show("change, Logan River", unlabelled(logan))
    show("flags, Logan River", logan_flags(rows, logan))
    show("change, CANARY", unlabelled(canary(folder)))
    for stream in "LB", "LF", "MR", "RB":
        names = {f"{stream}_SC": "EC", f"{stream}_Q": "runoff"}
        _, readings = load(folder / "mud_river_daily.csv", "date", names)
        show(f"change, Mud River {stream}", unlabelled(readings))
    for record, figures in sensor_fault_scores(folder).items():
        show(f"sensor-fault, {record}", figures)
    for kind in "daily", "pump", "quantised":
        show(f"simulated {kind}, every 5 minutes", simulated(kind, 5 * MINUTE_S, 20 * 288))
    show("simulated steady, every 10 seconds", simulated("steady", 10, 3 * 8640))
    show("simulated steady, every 14 days", simulated("steady", 14 * DAY_S, 50))
    show("cost, 10 quantities", cost())


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data") / "sondes")
