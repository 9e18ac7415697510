"""Times the reader on a simulated logger file, beside pandas' `read_csv`.

    python -m benchmarks.reading [--rows 1000000] [--repeats 3]

Each case runs in a process of its own, so that its peak memory is its own. Needs pandas.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

HEAD = """\
"TOA5","sump","CR1000X","1","CR1000X.Std.05.01","CPU:sump.CR1X","1","Minute"
"TIMESTAMP","RECORD","Flow","Level","WaterTemp","SpCond","pH","BattV"
"TS","RN","L/s","m","Deg C","mS/cm","","Volts"
"","","Avg","Avg","Avg","Avg","Smp","Min"
"""
TIMED = "import sys, time\n{}\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
PANDAS = TIMED.format(
    "import pandas", "pandas.read_csv(sys.argv[1], skiprows=[0, 2, 3], na_values='NAN'{})"
)
READER = TIMED.format(
    "import gc, pathlib, pint, pyarrow.compute, pyarrow.csv\n"
    "from minewater.formats.readings import read_chunks\n"
    "from minewater.site.hints import Hints\n"
    "gc.set_threshold(100_000)  # as every command does",
    "chunks = read_chunks(pathlib.Path(sys.argv[1]), Hints(timezone='America/Edmonton'))\n"
    "assert sum(len(chunk.readings) for chunk in chunks) == int(sys.argv[2])",
)


def write_logger_file(path, rows):
    random, start = Random(1), datetime.fromisoformat("2024-01-01")
    with path.open("w") as file:
        file.write(HEAD)
        for row in range(rows):
            cells = [f"{random.gauss(usual, usual / 50):.2f}" for usual in (20, 3, 12, 1.2, 7, 13)]
            if row % 100 == 0:
                cells[row // 100 % 6] = '"NAN"'
            file.write(f'"{start + timedelta(minutes=row)}",{row},{",".join(cells)}\n')


def run(arguments, times_itself):
    """Seconds at work, seconds for the whole process, and its peak memory in MiB."""
    start = time.perf_counter()
    output = subprocess.PIPE if times_itself else subprocess.DEVNULL
    child = subprocess.Popen([sys.executable, *arguments], stdout=output, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    whole_s = time.perf_counter() - start
    assert status == 0, arguments
    return float(child.stdout.read()) if times_itself else whole_s, whole_s, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sump.dat"
        write_logger_file(path, options.rows)
        print(f"{options.rows:,} rows, {path.stat().st_size >> 20} MiB; best of {options.repeats}")
        read = ["read", path, "--json", "--timezone", "America/Edmonton"]
        cases = {
            "pandas.read_csv": ["-c", PANDAS.format(""), path],
            "the same, parsing times": ["-c", PANDAS.format(", parse_dates=['TIMESTAMP']"), path],
            "read_chunks": ["-c", READER, path, str(options.rows)],
            "minewater read --json": ["-m", "minewater", *read],
        }
        runs = {name: [] for name in cases}
        for _ in range(options.repeats):
            for name, arguments in cases.items():
                runs[name].append(run(arguments, times_itself=arguments[0] == "-c"))
    best = {name: [min(figure) for figure in zip(*r, strict=True)] for name, r in runs.items()}
    base_s, base_whole_s, _ = best["pandas.read_csv"]
    for name, (work_s, whole_s, memory_mib) in best.items():
        print(
            f"{name:24} {work_s:5.2f} s ({work_s / base_s:.1f} x pandas); with start-up "
            f"{whole_s:5.2f} s ({whole_s / base_whole_s:.1f} x); {memory_mib:4.0f} MiB"
        )


if __name__ == "__main__":
    main()
