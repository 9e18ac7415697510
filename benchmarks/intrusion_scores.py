"""Scores `intrusion` on real records, with simulated mixtures laid on them.

Each record is replayed as `minewater replay --accept-after 7d` would, with default settings.
Then, from random moments, a Pingdingshan water is mixed in, rising to 30% over 1 day or 30.
Usage: python -m benchmarks.intrusion_scores [DATA_FOLDER]
"""

import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from msgspec.structs import replace

from benchmarks import detectors, intrusion_trial
from benchmarks.detectors import WEEK_S, YEAR_S, load, show, stands
from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.core.inputs import AcceptNormal
from minewater.core.quantities import as_number
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S
from minewater.demo import simulator
from minewater.formats.samples import read_samples
from minewater.models.source.chemistry import MAJOR_IONS, TDS_PER_EC
from minewater.processors.replay import replay

SHARE, RAMPS_S = 0.3, (DAY_S, 30 * DAY_S)
WARM_UP_S, WARM_UP_SAMPLES, SAMPLES_A_YEAR = 60 * DAY_S, 8, 50  # the last two are for wells
IONS = "Na", "Ca", "Mg", "Cl", "SO4"
# From each felling, liming or real change, until the water had settled.
KNOWN = {"w2": ("1965-11", "1975-01"), "w5": ("1983-10", "1989-01"), "w1": ("1999-10", "2003-01")}
KNOWN["shaft9"] = "2018-10", "2019-11"


def at(month):
    return datetime.fromisoformat(f"{month}-01").replace(tzinfo=UTC).timestamp()


@cache
def engine():
    return detectors.engine_for(only=["intrusion"], source_model="source")


class Waters:
    """Second waters. A scaled one differs from a station's as two waters of one mine do."""

    def __init__(self, samples):
        self._by_mine = defaultdict(lambda: defaultdict(list))
        for sample in samples:
            own = {name: as_number(value) for name, value in sample.values.items()}
            if own.keys() >= {*MAJOR_IONS, "pH", "TDS"}:
                own |= {"Na": own["Na+K"], "EC": own["TDS"] / TDS_PER_EC}
                self._by_mine[sample.mine][sample.source].append(own)
        self._all = [
            (sources, source, own)
            for sources in self._by_mine.values()
            for source, waters in sources.items()
            for own in waters * (len(sources) > 1)
        ]

    def pick(self, random, usual):
        sources, source, water = random.choice(self._all)
        if usual is None:
            return water
        other = medians(sources[random.choice([name for name in sources if name != source])])
        scaled = {name: water[name] * usual[name] / max(other[name], 1) for name in usual}
        return scaled | {"pH": usual.get("pH", 7) + water["pH"] - other["pH"]}


def medians(waters):
    names = dict.fromkeys(name for own in waters for name in own)
    return {n: float(np.median([as_number(own[n]) for own in waters if n in own])) for n in names}


def mixed(reading, water, share):
    pairs = ((name, as_number(value)) for name, value in reading.values.items())
    return replace(reading, values={n: v + share * (water.get(n, v) - v) for n, v in pairs})


def trial(name, readings, waters, count, scaled=True, well=False):
    """Counts for one station. A mixture is missed if the untouched record raises or stands too."""
    random, times = Random(name), np.array([reading.time for reading in readings])
    first = WARM_UP_SAMPLES if well else int(np.searchsorted(times, times[0] + WARM_UP_S))
    start, end = map(at, KNOWN.get(name, ("2100-01", "2100-01")))
    plans = defaultdict(list)  # by the first reading that is mixed
    for number in range(count):
        row, ramp_s = random.randrange(first, len(times) - 1), RAMPS_S[number % 2]
        onset = times[row] - random.random() * min(times[row] - times[row - 1], WEEK_S)
        full, late = np.searchsorted(times, [onset + ramp_s, onset + ramp_s + 2 * DAY_S])
        last = max(full + 2, late)
        if last <= len(times) and not start - ramp_s < onset < end:
            plans[row].append((onset, ramp_s, last))
    states, before = {}, {}

    def batches():
        whole, edges = batch_of(readings), sorted(plans)
        for row, until in zip([0, *edges], [*edges, len(readings)], strict=True):
            before[row] = dict(states)
            yield whole[row:until]

    steps = [a for own in replay(engine(), batches(), WEEK_S, states) for a in own.each(Alarm)]
    raised, cleared = stands(steps, "intrusion").T
    counted = (raised >= times[first]) & ~((start <= raised) & (raised < end))
    span_s = times[-1] - times[first] - max(0, min(end, times[-1]) - start)
    years = (len(times) - first) / SAMPLES_A_YEAR if well else span_s / YEAR_S
    found = Counter(raises=int(counted.sum()), years=years, span_s=span_s)
    found["stood_s"] = float((np.minimum(cleared, times[-1]) - raised)[counted].sum())
    for row, (onset, ramp_s, last) in ((n, plan) for n in plans for plan in plans[n]):
        year = readings[min(np.searchsorted(times, onset - YEAR_S), max(row - 20, 0)) : row]
        water = waters.pick(random, medians([r.values for r in year]) if scaled else None)
        found["mixtures"] += 1
        if not ((raised <= times[last - 1]) & (cleared >= times[row])).any():
            shares = SHARE * np.minimum((times[row:last] - onset) / ramp_s, 1)
            inputs = list(map(mixed, readings[row:last], [water] * len(shares), shares.tolist()))
            if "intrusion" in before[row]["s"].standing:  # it was due before the first of these
                inputs.insert(0, AcceptNormal(onset, "s", "replay"))
            told = engine().apply(before[row], inputs).events.each(Alarm)
            found["found"] += any(alarm.state == "raised" for alarm in told)
    return found


def summed(counts):
    total = sum(counts, Counter())
    return {
        "station-years": total["years"],
        "raises a year": total["raises"] / total["years"],
        "share of time standing": total["stood_s"] / total["span_s"],
        "mixtures": total["mixtures"],
        "found": total["found"] / total["mixtures"],
    }


def same(*names):
    return dict(zip(names, names, strict=True))


def hubbard_brook(folder):
    """A hundred times as salty, which is as a mine's water is."""
    streams = load(folder / "records" / "hubbard_brook.csv", same(*IONS, "pH", "EC"))
    for reading in (reading for own in streams.values() for reading in own):
        reading.values.update({n: 100 * v for n, v in reading.values.items() if n != "pH"})
    return streams


def shaft_9(folder):
    return load(folder / "records" / "shaft9_mine_pool.csv", same("pH", "SO4", "HCO3"))["shaft9"]


def first_raise_at_shaft_9(folder):
    """From the middle of October 2018, when pH began to fall."""
    raised = stands(detectors.alarms(engine(), shaft_9(folder), WEEK_S), "intrusion")[:, 0]
    return datetime.fromtimestamp(raised[raised > at("2018-10") + 14 * DAY_S][0], UTC).date()


def records(folder, waters):
    """Yield a title and the counts of its stations."""
    streams = hubbard_brook(folder)
    for part, names in (("designed on", ("w1", "w2", "w6")), ("set aside", ("w3", "w5"))):
        yield f"weekly ions, {part}", [trial(n, streams[n], waters, 500) for n in names]
    names = same(*IONS, "HCO3", "pH", "TDS", "EC")
    wells = load(folder / "chemistry" / "ohio.csv", names, "date", "point")
    for odd, part in enumerate(("designed on", "set aside")):
        own = {n: well for n, well in wells.items() if int(n) % 2 == odd and len(well) >= 14}
        yield f"wells, {part}", [trial(*well, waters, 5, well=True) for well in own.items()]
    yield "daily groundwater, designed on", [trial("shaft9", shaft_9(folder), waters, 600)]
    sondes = load(folder / "records" / "logan_three_years.csv", same("EC", "pH"))
    yield "hourly sondes, designed on", [trial(*s, waters, 150, False) for s in sondes.items()]
    path = folder / "sondes" / "mud_river_daily.csv"
    streams = {n: load(path, {f"{n}_SC": "EC"}, "date")[""] for n in ("LB", "LF", "MR", "RB")}
    yield "daily EC of Mud River, set aside", [trial(*s, waters, 60) for s in streams.items()]


def early_ramps(gap_s, clean, ramp, trials=20):
    """How many simulated ramps to 40% limestone water are found, after so few clean values."""
    shares, found = [0] * clean + [0.4 * (n + 1) / ramp for n in range(ramp)], 0
    for random in map(Random, range(trials)):
        waters = (
            simulator.water({"sandstone": 1 - s, "limestone": s}, random, 0.03) for s in shares
        )
        away = detectors.intrusions(Reading("s", n * gap_s, own) for n, own in enumerate(waters))
        found += bool(away["away"][-1] and not away["away"][:clean].any())
    return found


def main(folder):
    samples = read_samples(folder / "chemistry" / "pingdingshan.csv")[0]
    for title, counts in records(folder, Waters(samples)):
        show(f"intrusion, {title}", summed(counts))
    show("intrusion, Shaft 9's real change", {"raised": first_raise_at_shaft_9(folder)})
    random = np.random.default_rng(0)
    for title, options in (("six ions", {}), ("EC and pH", {"sonde": True})):
        pairs = list(intrusion_trial.pairs(samples, 200, random))
        show(f"intrusion, steady water, {title}", intrusion_trial.noticed(pairs, random, **options))
    for clean, ramp in ((8, 12), (8, 52), (12, 26)):
        found = early_ramps(WEEK_S, clean, ramp)
        show(f"intrusion, {clean} weekly samples and a ramp of {ramp}", {"found of 20": found})
    for clean, ramp in ((1, 20), (2, 10), (7, 14)):
        found = early_ramps(HOUR_S, 24 * clean, 24 * ramp)
        show(f"intrusion, {clean} days hourly and a ramp of {ramp}", {"found of 20": found})


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
