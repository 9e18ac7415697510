"""Times `minewater replay` on a year of 50 hourly stations, beside an earlier commit.

    python -m benchmarks.replay [--against REVISION] [--stations 50]

Each station has a file of its own, so all must be merged. Peak memory is also taken at four years.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.workload import show
from minewater.demo import simulator
from tests.support.daemon import MODELS

ROOT = Path(__file__).parents[1]
RELEASED = "a3e428f"
RULE = '[[rules]]\nid = "inflow"\nsignal = "flow_m3s"\nabove = 0.05\nclear = 0.04\n'


def write_files(folder, stations, hours):
    """Usual water, and for one day in a hundred a high inflow."""
    random, start = Random(1), datetime.fromisoformat("2022-01-01")
    stamps = [f"{start + timedelta(hours=hour)}" for hour in range(hours)]
    for number in range(stations):
        water = simulator.water({"sandstone": 1}, random, 0.3)
        with (folder / f"sump-{number}.csv").open("w") as file:
            file.write(f"time,{','.join(water)},flow_m3s\n")
            for hour, stamp in enumerate(stamps):
                flow = 0.08 if (hour // 24 + number) % 100 == 50 else 0.01
                cells = (
                    f"{usual * random.gauss(1, 0.03):.4g}" for usual in (*water.values(), flow)
                )
                file.write(f"{stamp},{','.join(cells)}\n")


def replay(source, site):
    """CPU seconds, peak memory in MiB, and the first line that it printed."""
    command = [sys.executable, "-m", "minewater", "replay", site, *site.parent.glob("*.csv")]
    with tempfile.TemporaryFile() as output:
        env = os.environ | {"PYTHONPATH": str(source)}
        child = subprocess.Popen(command, stdout=output, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        output.seek(0)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.readline().decode()


def check_out(revision, folder):
    archive = folder / "source.tar"
    subprocess.run(["git", "archive", "-o", archive, revision, "src"], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder, filter="data")
    return folder / "src"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASED, help="A git revision.")
    parser.add_argument("--stations", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, ours = Path(name), ROOT / "src"
        theirs, sites = check_out(options.against, folder), {}
        for case, keys in (
            ("rules alone", ""),
            ("source model", f"source_model = '{MODELS}/source'"),
        ):
            tables = [f"[stations.sump-{number}]\n{keys}\n" for number in range(options.stations)]
            sites[case] = folder / f"{case}.toml"
            sites[case].write_text(f'[site]\nname = "Mine"\n{"".join(tables)}{RULE}')
        write_files(folder, options.stations, 48)
        for source in (theirs, ours):  # so that both have compiled their code
            replay(source, sites["source model"])

        write_files(folder, options.stations, 365 * 24)
        for case, site in sites.items():
            (old_s, old_mib, old), (new_s, new_mib, new) = replay(theirs, site), replay(ours, site)
            assert old == new, "they did not read the same readings"
            times = f"{new_s:.1f} s against {old_s:.1f} s: {old_s / new_s:.1f} times as fast"
            show(f"replay of a year, {case}, CPU", times)
            show("  peak memory", f"{new_mib:.0f} MiB against {old_mib:.0f} MiB")
        write_files(folder, options.stations, 4 * 365 * 24)
        new_s, new_mib, _ = replay(ours, sites["rules alone"])
        show("replay of four years, rules alone", f"{new_s:.1f} s, {new_mib:.0f} MiB")


if __name__ == "__main__":
    main()
