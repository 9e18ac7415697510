"""Scores `surge`, and how often the `change` alarm raises, with default settings.

Records that are "set aside" had no part in the first design. The defaults were revised after.
Usage: python -m benchmarks.surge_scores [DATA_FOLDER]
"""

import sys
from datetime import UTC, date
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks import detectors, sonde_scores
from benchmarks.detectors import WEEK_S, YEAR_S, load, show, stands
from benchmarks.intrusion_scores import hubbard_brook, same, shaft_9
from benchmarks.sonde_scores import START, simulate
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S, day_start
from minewater.demo import simulator

KINDS = "daily", "pump", "quantised"
GAP_S = 5 * MINUTE_S


@cache
def engine():
    return detectors.engine_for(only=["surge", "change"])


def rate(rule, stations):
    """Raises from each record's first reading on. A lasting surge is accepted after a week."""
    own = [stands(detectors.alarms(engine(), readings, WEEK_S), rule) for readings in stations]
    years = [(readings[-1].time - readings[0].time) / YEAR_S for readings in stations]
    first = [(s[:, 0] < r[0].time + YEAR_S).sum() for s, r in zip(own, stations, strict=True)]
    return {
        "station-years": sum(years),
        "raises": sum(map(len, own)),
        "a year": sum(map(len, own)) / sum(years),
        "most in a first year": max(first),
    }


def flows(folder):
    def rivers(*names):
        return [
            load(folder / "flow" / n / "flow_daily.csv", same("flow_m3s"), "date")[""]
            for n in names
        ]

    yield "daily rivers, designed on", rivers("crowsnest_frank", "odet")
    yield "daily rivers, set aside", rivers("cache_creek", "ubaye")
    path, streams = folder / "sondes" / "mud_river_daily.csv", ("LB", "LF", "MR", "RB")
    yield "Mud River, set aside", [load(path, {f"{n}_Q": "flow_m3s"}, "date")[""] for n in streams]
    path = folder / "records" / "hubbard_brook.csv"
    yield "weekly streams, set aside", list(load(path, {"gauge_q": "flow_m3s"}).values())
    path = folder / "records" / "blominmaki_pumps.csv"
    yield "a sewage tunnel, set aside", list(load(path, same("flow_m3s", "level_m")).values())
    # For want of long records of flow by the minute, these two stand in.
    path = folder / "sondes" / "gecco.csv"
    yield (
        "a waterworks' pumps, set aside",
        [load(path, {"Fm": "flow_m3s", "Leit": "EC"}, "Time")[""]],
    )
    names = {"stage": "flow_m3s", "cond": "EC", "turb": "turbidity_ntu"}
    logan = load(folder / "sondes" / "logan_river.csv", names, "datetime")[""]
    for values in (reading.values for reading in logan if "flow_m3s" in reading.values):
        values["flow_m3s"] = (values["flow_m3s"] / 30) ** 2
    yield "Logan River's stage, squared, set aside", [logan]


def sondes(folder):
    path = folder / "records" / "logan_three_years.csv"
    yield "hourly sondes", list(load(path, same("EC", "pH", "water_temp_c")).values())
    path = folder / "sondes" / "logan_river.csv"
    yield "Logan River", [load(path, sonde_scores.LOGAN, "datetime")[""]]
    yield "CANARY", [sonde_scores.canary(folder / "sondes")]
    path = folder / "sondes" / "mud_river_daily.csv"
    columns = ({f"{n}_SC": "EC", f"{n}_Q": "runoff"} for n in ("LB", "LF", "MR", "RB"))
    yield "Mud River", [load(path, names, "date")[""] for names in columns]
    yield "weekly ions", list(hubbard_brook(folder).values())
    yield "Shaft 9", [shaft_9(folder)]


def surges(readings):
    return stands(detectors.alarms(engine(), readings), "surge")[:, 0]


def inrushes(kind, trials=10, quiet=20 * 288):
    """The simulated stations and inrushes on which `change` is scored."""
    false, delays = 0, []
    for seed in range(trials):
        onset = (quiet + 7 * seed) * GAP_S
        readings = simulate(kind, GAP_S, int((onset + 6 * HOUR_S) / GAP_S), seed, onset)
        raised = surges(readings) - START - onset
        false += int((raised <= 0).sum())
        delays += raised[raised > 0][:1].tolist()
    return {
        "false raises": false,
        f"found of {trials}": len(delays),
        "median minutes": float(np.median(delays) / MINUTE_S),
    }


def growing(kind, gap_s, a_day, days, quiet_days=30):
    """The day on which a flow that grows by this share a day is found."""
    readings = simulate(kind, gap_s, int((quiet_days + days) * DAY_S / gap_s), 0)
    onset = START + quiet_days * DAY_S
    factors = [(1 + a_day) ** (max(r.time - onset, 0) / DAY_S) for r in readings]
    pairs = zip(readings, factors, strict=True)
    raised = surges([replace(r, values={"flow_m3s": r.values["flow_m3s"] * f}) for r, f in pairs])
    return float((raised[raised > onset].min(initial=np.inf) - onset) / DAY_S)


def drain(years, modelled, factor=lambda day: 1.0):
    """The days of each surge at the simulated drain, whose flow the weather does explain."""
    settings = {"flow_model": "toe-drain", "weather": "met"} if modelled else {}
    readings, days = [], islice(simulator.days(date(2021, 1, 1), 7), 365 * years)
    for number, day in enumerate(days):
        time = day_start(day.date.toordinal(), UTC)
        readings.append(Reading("met", time, day.weather(), whole_day=True))
        if number >= 365:
            flow = {"flow_m3s": day.flow_m3s * factor(number)}
            readings.append(Reading("s", time, flow, whole_day=True))
    steps = detectors.alarms(detectors.engine_for(only=["surge"], **settings), readings, WEEK_S)
    return ((stands(steps, "surge")[:, 0] - readings[0].time) / DAY_S).tolist()


def main(folder):
    for title, stations in flows(folder):
        show(f"surge, {title}", rate("surge", stations))
    for kind in KINDS:
        show(f"surge, simulated {kind} inrushes", inrushes(kind))
        days = {f"every {g / HOUR_S:.2g}h, day": growing(kind, g, 0.6, 5) for g in (GAP_S, HOUR_S)}
        days["by 3% a day, day"] = growing(kind, 15 * MINUTE_S, 0.03, 60)
        show(f"surge, simulated {kind} flow growing 60% a day", days)
    show(
        "surge, simulated flow growing 60% a day, daily", {"day": growing("steady", DAY_S, 0.6, 5)}
    )
    raises = {f"with{'' if own else 'out'} its model": len(drain(6, own)) for own in (False, True)}
    show("surge, five years of the simulated drain", raises)
    for title, stations in sondes(folder):
        show(f"change alarm, {title}", rate("change", stations))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
