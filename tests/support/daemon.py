import csv
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import minewater.demo
from minewater.cli import main
from tests.support.waiting import free_port, http, until

MODELS = Path(minewater.demo.__file__).parent / "models"
MINEWATER = [sys.executable, "-m", "minewater"]

HIGH_INFLOW = """
[stations.sump]
[[rules]]
id = "high-inflow"
signal = "flow_m3s"
above = 0.05
clear = 0.04
"""


def reading(second, station="sump", **values):
    time = datetime.fromtimestamp(1_700_000_000 + second, UTC).isoformat()
    return {"station": station, "time": time, "values": values}


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def run_cli(*arguments, ok=True):
    result = subprocess.run([*MINEWATER, *map(str, arguments)], capture_output=True, text=True)
    assert (result.returncode == 0) == ok, result.stderr
    assert "Traceback" not in result.stderr
    return result


def cli(*arguments, ok=True):
    """As `run_cli`, but in this process, which is quicker."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result


def cli_json(*arguments):
    return [json.loads(line) for line in run_cli(*arguments, "--json").stdout.splitlines()]


class Usage(NamedTuple):
    cpu_s: float
    resident_mib: float


def usage(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return Usage(cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20)


class DaemonProcess:
    def __init__(
        self, folder, text, env=None, http_keys="", site_keys="", flags=(), program=MINEWATER
    ):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.site = folder / "site.toml"
        self.log = folder / "daemon.log"
        self.process = None
        self._program, self._flags = program, flags
        self._env = os.environ | (env or {})
        self._head = (
            f'[site]\nname = "Test mine"\n{site_keys}\n'
            f'[http]\nlisten = "127.0.0.1:{self.port}"\n{http_keys}\n'
        )
        self.rewrite(text)

    def rewrite(self, text):
        self.site.write_text(self._head + text)

    def start(self, healthy=True):
        with self.log.open("a") as log:
            command = [*self._program, "run", self.site, *self._flags]
            self.process = subprocess.Popen(command, stderr=log, env=self._env)

        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return http(f"{self.url}/healthz")[0] == 200 or not healthy

        until(ready, 300)  # a first start compiles

    def kill(self):
        self.process.kill()
        self.process.wait()

    def post(self, body, headers=None):
        return http(f"{self.url}/api/readings", body, headers)

    def get(self, path):
        status, body = http(self.url + path)
        assert status == 200
        return body

    def values(self, station):
        return next(s["values"] for s in self.get("/api/stations") if s["station"] == station)

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == f"minewater_{name}" and labels.items() <= sample.labels.items()
        )

    def settle(self):
        """Wait until all that was acknowledged has been applied and delivered."""
        asked = datetime.now(UTC)

        def applied():
            health = http(f"{self.url}/healthz")[1]
            if "[kafka]" not in self.site.read_text():
                return health["lag_s"] == 0
            fresh = "checked" in health and datetime.fromisoformat(health["checked"]) > asked
            return fresh and not any(
                p["readings_lag"] + p["inputs_lag"] for p in health["partitions"]
            )

        until(applied, 180)
        until(lambda: self.metric("outbox_depth") == 0, 120)
