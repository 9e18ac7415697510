"""The real InfluxDB, Prometheus, Alertmanager and tinyproxy, on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.waiting import free_port, http, until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
UNPACKED = ROOT / ".services" / "usr" / "bin"
CHECKERS = ROOT / ".services" / "checkers"


def find(program):
    path = os.pathsep.join(
        map(str, [UNPACKED, UNPACKED.with_name("sbin"), CHECKERS / "bin", os.environ["PATH"]])
    )
    return shutil.which(program, path=path) or pytest.skip(
        f"{program} is not here: `make test` fetches it on Debian"
    )


def run(program, *arguments, **options):
    """Run a checker to its end."""
    command = [find(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def accepted(program, *arguments, **options):
    result = run(program, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Service:
    env = None

    def __init__(self, folder, program):
        self.program = find(program)
        folder.mkdir()
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [self.program, *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.env)

        def ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return self.answers()

        until(ready)

    def answers(self):
        return http(self.url + self.ready_path)[0] < 300

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Influx(Service):
    ready_path = "/ping"

    def __init__(self, folder, http_keys=""):
        super().__init__(folder, "influxd")
        (folder / "config").write_text(f"""
            reporting-disabled = true
            reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{folder}/meta"
            [data]
            dir = "{folder}/data"
            wal-dir = "{folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{self.address}"
            log-enabled = false
            {http_keys}
        """)
        self.arguments = ["-config", folder / "config"]

    def query(self, text, **parameters):
        parameters = urlencode({"db": "minewater", "q": text, **parameters})
        status, body = http(f"{self.url}/query?{parameters}", b"")
        assert status == 200, body
        return [
            dict(zip(series["columns"], row, strict=True))
            for series in body["results"][0].get("series", [])
            for row in series["values"]
        ]

    def count(self, measurement, field):
        return sum(
            row["count"] for row in self.query(f'SELECT count("{field}") FROM {measurement}')
        )

    def toml(self, keys=""):
        return f'\n[influxdb]\nurl = "{self.url}"\nbucket = "minewater"\n{keys}\n'


class Prometheus(Service):
    at = None  # the time that queries ask about, if not the present
    ready_path = "/-/ready"

    def __init__(self, folder, target):
        super().__init__(folder, "prometheus")
        job = {"job_name": "minewater", "static_configs": [{"targets": [target]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (folder / "config.yml").write_text(json.dumps(config))
        self.arguments = [
            f"--config.file={folder}/config.yml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={self.address}",
        ]

    def query(self, text):
        query = urlencode({"query": text} | ({"time": self.at} if self.at else {}))
        return http(f"{self.url}/api/v1/query?{query}")[1]["data"]["result"]


class Alertmanager(Service):
    ready_path = "/-/ready"

    def __init__(self, folder, webhook=None):
        super().__init__(folder, "alertmanager")
        route = {
            "receiver": "only",
            "group_by": ["..."],
            "group_wait": "0s",
            "group_interval": "1s",
        }
        receiver = {"name": "only", "webhook_configs": [{"url": webhook}] if webhook else []}
        config = {"route": route, "receivers": [receiver]}
        (folder / "config.yml").write_text(json.dumps(config))
        self.arguments = [
            f"--config.file={folder}/config.yml",
            f"--storage.path={folder}/data",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]

    def alerts(self):
        return http(f"{self.url}/api/v2/alerts")[1]

    def firing(self):
        return {(a["labels"]["alertname"], a["labels"]["severity"]) for a in self.alerts()}

    def toml(self, keys=""):
        return f'\n[[alertmanager]]\nurl = "{self.url}"\n{keys}\n'


class Proxy(Service):
    """It wants a password, and reaches only this machine."""

    PASSWORD = "pr0xy-word"

    def __init__(self, folder):
        super().__init__(folder, "tinyproxy")
        self.port = int(self.address.partition(":")[2])
        self.url = f"http://mine:{self.PASSWORD}@{self.address}"
        (folder / "hosts").write_text("^127.0.0.1$\n")
        (folder / "config").write_text(
            f"Listen 127.0.0.1\nPort {self.port}\nBasicAuth mine {self.PASSWORD}\n"
            f'LogLevel Connect\nFilter "{folder}/hosts"\nFilterDefaultDeny Yes\n'
        )
        self.arguments = ["-d", "-c", folder / "config"]

    def answers(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        return True

    def asked(self):
        """The host and port of each request."""
        log = (self.folder / "log").read_text()
        return re.findall(r"Request \(.*?\): \w+ (?:http://)?([^/ ]+)", log)
