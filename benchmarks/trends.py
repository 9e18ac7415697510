"""How long the page's daemon takes to zoom through ten years of a simulated 15-minute logger."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import msgspec

from minewater.core.times import DAY_S
from minewater.daemon.trend import Period, TrendReader
from tests.support.long_record import EVERY_S, SONDE, fill

NOW, YEARS = 20_000 * DAY_S, 10
SPIKE_ROW, SPIKE_M = 222_222, 1240.0


def read(reader, period):
    """The CPU ms until the first answer, and until the whole one."""
    began, times_ms = time.process_time(), []
    while True:
        msgspec.json.encode(answer := reader.read("logger", period, NOW))
        times_ms.append(1000 * (time.process_time() - began))
        if answer["complete"]:
            assert max(answer["series"]["level_m"]["values"]) == SPIKE_M
            return times_ms[0], times_ms[-1]


def main():
    for series in (SONDE, (*SONDE, *(f"probe_{number}" for number in range(20)))):
        with TemporaryDirectory() as scratch:
            fill(Path(scratch), "logger", NOW, YEARS, series, {SPIKE_ROW: SPIKE_M})
            reader, spike_s = TrendReader(Path(scratch)), NOW - SPIKE_ROW * EVERY_S
            first_ms, whole_ms = read(reader, None)
            again_ms = read(reader, None)[1]
            halves_s = [YEARS * 365 * DAY_S / 2**step for step in range(2, 18)]
            zooms_ms = [read(reader, Period(spike_s - s, spike_s + s))[1] for s in halves_s]
        print(
            f"{len(series)} series, CPU ms: all {whole_ms:.0f} (its first part {first_ms:.0f}), "
            f"again {again_ms:.0f}; a zoom {median(zooms_ms):.0f}, at most {max(zooms_ms):.0f}"
        )


if __name__ == "__main__":
    main()
