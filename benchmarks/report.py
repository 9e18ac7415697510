"""Times the report on one month of 100 simulated stations, in records of one year and of ten.

    python -m benchmarks.report

Each station logs flow, level and pH every hour, and has a weekly sample and three limits. The site
raises 24 alarms a day. Times are CPU seconds of the whole command.
"""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from minewater.core.batch import ROW, Batch, batch_of, join
from minewater.core.events import Alarm, clear_of
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, HOUR_S, parse_zone
from minewater.daemon.store.compaction import Compactor, settle
from minewater.daemon.store.database import Store
from minewater.daemon.store.schema import opened
from minewater.processors.engine import Outcome
from minewater.processors.permit.calendar import month_span

STATIONS = [f"s{number}" for number in range(100)]
LOGGED = {"flow_m3s": 0.2, "level_m": 2.0, "pH": 7.5}
LAST_MONTH = 2026 * 12 + 5  # June, so that May has samples after it
LIMITS = {
    "Se_total": 'maximum = "100 ug/L"\nmonthly_mean = "50 ug/L"\nsample_every = "7d"',
    "Cu_total": 'maximum = "exp(0.9422 * ln(hardness) - 1.7) ug/L"',
    "pH": "minimum = 6.5\nmaximum = 9",
}


def events(start: float, end: float, random: np.random.Generator) -> Batch:
    hours = np.arange(start, end, HOUR_S)
    rows = np.zeros(len(hours) * len(STATIONS), ROW)
    rows["time"], rows["station"] = hours.repeat(len(STATIONS)), np.arange(len(rows)) % 100
    values = ([*LOGGED.values()] * random.normal(1, 0.02, (len(rows), len(LOGGED)))).round(3)
    others: list[Reading | Alarm] = []
    for time in hours.tolist():
        for station in STATIONS if time % (7 * DAY_S) == 0 else ():
            results = {"Se_total": 0.04, "Cu_total": 0.01, "hardness": 150}
            results = {name: round(own * random.normal(1, 0.2), 4) for name, own in results.items()}
            others.append(Reading(station, time + 60, results, sample_id=f"{station}-{time:.0f}"))
        station = STATIONS[random.integers(len(STATIONS))]
        alarm = Alarm(f"{time:032.0f}", "Mine", station, "high", "raised", "warning", time, "high")
        others += [alarm, clear_of(alarm, time + 600, "low")]
    return join([Batch(STATIONS, [tuple(LOGGED)], (), rows, values.ravel()), batch_of(others)])


def fill(folder: Path, years: int) -> None:
    text = '[site]\nname = "Mine"\n' + "".join(f"[stations.{name}]\n" for name in STATIONS)
    for signal, keys in LIMITS.items():
        text += f'[[limits]]\nstations = {STATIONS}\nsignal = "{signal}"\n{keys}\n'
    (folder / "site.toml").write_text(text)
    random, state = np.random.default_rng(0), folder / "state"
    with closing(Store(state, {})) as store:
        for month in range(LAST_MONTH + 1 - 12 * years, LAST_MONTH + 1):
            start, end = month_span(month, parse_zone("UTC"))
            store.checkpoint(Outcome(events=events(start, end, random)), end)
            while True:
                store.record.forget(settle(state))
                with opened(state) as db:
                    if not (change := Compactor(state, db).turn(end + DAY_S)):
                        break
                store.record.apply(change)


def main() -> None:
    for years in 1, 10:
        with TemporaryDirectory() as name:
            fill(folder := Path(name), years)
            command = [sys.executable, "-m", "minewater", "report", name, "--month", "2026-05"]
            before = os.times()
            subprocess.run([*command, "--out", folder / "out"], check=True, capture_output=True)
            print(f"{years} years: {sum(os.times()[2:4]) - sum(before[2:4]):.1f} s")


if __name__ == "__main__":
    main()
