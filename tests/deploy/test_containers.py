"""No engine runs here: these check the files, and that they agree with each other."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from minewater.core.events import SITE_STATION
from minewater.daemon.setup import Setup
from minewater.daemon.sinks import build_channels
from minewater.daemon.sinks.coverage import unrouted
from minewater.site.file import load_site
from tests.deploy.grafana import PROVIDERS
from tests.support.post import step
from tests.support.services import DEPLOY, ROOT, accepted, run

WEBHOOK = "http://127.0.0.1:9000/hook?key=a&b#c"
BARE = {"env": {"PATH": os.environ["PATH"]}}


@pytest.fixture
def folder(tmp_path):
    private = shutil.ignore_patterns(".env", "site", "backups", "authority")
    return Path(shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=private))


def configure(folder, *flags, url=WEBHOOK):
    command = [folder / "configure", *flags]
    return subprocess.run(command, input=url, text=True, capture_output=True)


def secrets_in(folder):
    lines = (folder / ".env").read_text().splitlines()
    return dict(line.split("=") for line in lines if re.match(r"\w+_(TOKEN|PASSWORD)=", line))


@pytest.mark.parametrize("flags", [(), ("--kafka",)])
def test_compose_accepts_the_stack_and_its_parts_agree(folder, flags, monkeypatch):
    assert configure(folder, *flags).returncode == 0
    services = composed(folder)
    assert ("worker" in services) == ("kafka" in services) == bool(flags)

    for service in services.values():
        assert re.search(r":(?!latest)", service["image"])
        for port in service.get("ports", []):
            assert (port if isinstance(port, str) else port["host_ip"]).startswith("127.0.0.1")
        for name, value in service.get("environment", {}).items():
            if name.endswith(("_TOKEN", "_PASSWORD")):
                assert value in secrets_in(folder).values()
    for source in re.findall(
        r"\./([\w/]+):/", "".join(map(Path.read_text, folder.glob("c*.yaml")))
    ):
        assert (folder / source).is_dir()
    assert not services["minewater"]["user"].startswith("0:")

    grafana = services["grafana"]
    provisioning = "".join(map(Path.read_text, folder.glob("grafana/provisioning/*/*.yml")))
    assert set(re.findall(r"\$([A-Z_]{2,})", provisioning)) <= grafana["environment"].keys()
    assert grafana["environment"]["ALERT_WEBHOOK_URL"] == WEBHOOK
    assert PROVIDERS["providers"][0]["options"]["path"] in str(grafana["volumes"])

    for name, value in services["minewater"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert bool(Setup(load_site(folder / "site")).site.kafka) == bool(flags)


def composed(folder):
    return yaml.safe_load(accepted("docker-compose", "config", cwd=folder, **BARE))["services"]


@pytest.mark.parametrize(
    ("answer", "channel"),
    [
        ("", "webhook-1"),
        ("https://hooks.mine.example/alarms", "webhook-1"),
        ("https://oapi.dingtalk.com/robot/send?access_token=a&b", "dingtalk-1"),
        ("https://a.westus.logic.azure.com:443/workflows/b", "teams-1"),
    ],
)
def test_the_daemon_itself_tells_people_of_each_alarm_once(folder, answer, channel, monkeypatch):
    assert configure(folder, url=f"{WEBHOOK}\n{answer}").returncode == 0
    for name, value in composed(folder)["minewater"]["environment"].items():
        monkeypatch.setenv(name, value)
    site = load_site(folder / "site")
    channels = build_channels(site)
    told = [(c.name, c.url) for c in channels if c.wants(step(level="critical"))]
    assert (told, unrouted(site)) == ([(channel, answer or WEBHOOK)], [])
    assert all(c.wants(step(rule="undelivered", station=SITE_STATION)) for c in channels)


def test_all_of_the_env_file_reaches_the_daemon_and_the_proxy_reaches_all_that_call_out(folder):
    configure(folder, "--kafka")
    added = {"SECOND_CHANNEL": "https://a.example/?k=v&w", "HTTPS_PROXY": "http://proxy.example:1"}
    with (folder / ".env").open("a") as file:
        file.writelines(f"{name}='{value}'\n" for name, value in added.items())
    given = {name: service.get("environment") for name, service in composed(folder).items()}
    for name in ("minewater", "worker"):
        assert added.items() <= given[name].items()
    for name in ("alertmanager", "grafana"):
        assert given[name]["HTTPS_PROXY"] == added["HTTPS_PROXY"]
        assert "SECOND_CHANNEL" not in given[name]
    assert {"prometheus", "influxdb"} <= set(given["grafana"]["NO_PROXY"].split(","))


def test_no_secret_has_a_default(folder):
    configure(folder)
    whole, secrets = (folder / ".env").read_text(), secrets_in(folder)
    assert len({value for value in secrets.values() if len(value) == 48}) == len(secrets) == 7
    for name, value in secrets.items():
        (folder / ".env").write_text(whole.replace(value, ""))
        refusal = run("docker-compose", "config", cwd=folder, **BARE)
        assert refusal.returncode, name
        assert "run ./configure" in refusal.stderr


def test_configure_keeps_its_secrets_private_and_never_replaces_them(folder):
    for url in (
        "",
        "example.org",
        "http://127.0.0.1/'x",
        "https://open.feishu.cn/x",
        f"{WEBHOOK}\nx",
    ):
        assert "URL" in configure(folder, url=url).stderr
    assert not (folder / ".env").exists()
    said = configure(folder)
    secrets = secrets_in(folder)
    assert not any(value in said.stdout + said.stderr for value in secrets.values())
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600
    assert "already exists" in configure(folder).stderr
    assert secrets_in(folder) == secrets


def test_the_dockerfile_is_valid_ends_as_a_user_and_is_given_what_the_package_needs():
    assert accepted("dockerfile-utils", "lint", DEPLOY / "Dockerfile") == ""
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert int(re.findall(r"^USER (\d+)", last_stage, re.MULTILINE)[-1]) > 0
    patterns = (ROOT / ".dockerignore").read_text().splitlines()
    allowed = {pattern[1:] for pattern in patterns if pattern.startswith("!")}
    assert "*" in patterns
    assert {"pyproject.toml", "constraints.txt", "README.md", "src"} <= allowed
    assert all((ROOT / name).exists() for name in allowed)
