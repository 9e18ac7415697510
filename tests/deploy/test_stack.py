"""The shipped files, on the real Prometheus, Alertmanager and InfluxDB, fed by the demo's mine."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import datetime
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import yaml

from minewater.core.times import DAY_S
from minewater.demo.starter import write_starter
from tests.deploy.grafana import PANELS, RULES, interpolate, offered, variables
from tests.support.receiver import Receiver
from tests.support.services import DEPLOY, ROOT, Alertmanager, Influx, Prometheus
from tests.support.waiting import free_port, http, until

TOKENS = {f"{role}_TOKEN": f"{role}-token-of-the-test" for role in ("FEED", "VIEW")}


def shipped_alertmanager(folder, webhook):
    server = Alertmanager(folder)
    path = f"{Path(server.program).parent}{os.pathsep}{os.environ['PATH']}"
    server.program, server.arguments = DEPLOY / "alertmanager/start", server.arguments[1:]
    server.env = {"PATH": path, "TMPDIR": str(folder), "ALERT_WEBHOOK_URL": f"{webhook}?a=1&b=2"}
    return server


def shipped_prometheus(folder, daemon, alertmanager):
    """Only its addresses, its token's path and its pace are changed."""
    server = Prometheus(folder, daemon)
    (folder / "token").write_text(TOKENS["VIEW_TOKEN"] + "\n")
    (folder / "rules.yml").symlink_to(DEPLOY / "prometheus/rules.yml")
    text = (DEPLOY / "prometheus/prometheus.yml").read_text()
    text = text.replace("minewater:8750", daemon).replace("alertmanager:9093", alertmanager)
    config = yaml.safe_load(text.replace("/tmp/view-token", "token"))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    (folder / "config.yml").write_text(json.dumps(config))
    return server


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("stack"), f"127.0.0.1:{free_port()}"
    with ExitStack() as running:
        start = running.enter_context
        receiver, influx = start(Receiver()), start(Influx(folder / "influx"))
        alertmanager = start(shipped_alertmanager(folder / "alertmanager", receiver.url))
        prometheus = start(shipped_prometheus(folder / "prometheus", address, alertmanager.address))

        site = write_starter(folder)
        tokens = '\n[http]\nfeed_token_env = "FEED_TOKEN"\nview_token_env = "VIEW_TOKEN"\n'
        text = site.read_text().replace("\n[http]\n", tokens)
        site.write_text(text + influx.toml() + alertmanager.toml())
        command = [sys.executable, "-m", "tests.deploy.mine", site, address]
        options = {"cwd": ROOT, "env": os.environ | TOKENS, "stdout": subprocess.PIPE}
        daemon = start(subprocess.Popen(command, **options))
        running.callback(daemon.kill)
        span = json.loads(daemon.stdout.readline())

        played = time.time()
        fresh = f"timestamp(minewater_ready) > {played}"
        drained = "max(minewater_outbox_depth) == 0"
        # A rate needs two scrapes, and each target has its own.
        counters = "minewater_readings_total", "alertmanager_notifications_failed_total"
        ready = " and on () ".join([fresh, drained, *(f"rate({name}[40s])" for name in counters)])
        (good,) = until(lambda: prometheus.query(ready))
        prometheus.at = good["value"][0]  # a later scrape may time out, and leave nothing to show
        yield SimpleNamespace(
            receiver=receiver,
            influx=influx,
            alertmanager=alertmanager,
            prometheus=prometheus,
            daemon=daemon,
            span=span,
        )


def ask(stack, target, values=None, span=None):
    """Return the rows or series that a query gives. An error fails the test."""
    text = interpolate(target.get("expr") or target["query"], values, *(span or stack.span))
    if "query" in target:
        return [row for row in stack.influx.query(text) if len(row) > 1]
    if target.get("instant"):
        return stack.prometheus.query(text)
    window = {"query": text, "start": time.time() - 30, "end": time.time(), "step": 0.25}
    _, answer = http(f"{stack.prometheus.url}/api/v1/query_range?{urlencode(window)}")
    return answer["data"]["result"]


def choices(stack, dashboard):
    """Each way in which the dashboard's variables can be set."""
    options = {each["name"]: offered(each, stack.prometheus) for each in variables(dashboard)}
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


def alerts_at(receiver, name):
    return [
        alert
        for message in receiver.alarms
        for alert in message["alerts"]
        if alert["labels"]["alertname"] == name
    ]


@pytest.mark.parametrize(
    ("dashboard", "panel"), PANELS, ids=[f"{name}: {panel['title']}" for name, panel in PANELS]
)
def test_each_query_of_a_panel_returns_data(stack, dashboard, panel):
    for target in panel["targets"]:
        rows = [row for values in choices(stack, dashboard) for row in ask(stack, target, values)]
        assert rows, target
        if "query" in target:
            filled = {column for row in rows for column, value in row.items() if value is not None}
            assert set(re.findall(r'AS "(.+?)"', target["query"])) <= filled
            for step in panel.get("transformations", []):
                assert all(re.fullmatch(step["options"]["regex"], c) for c in filled - {"time"})
        elif labels := set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))):
            assert all(labels & series["metric"].keys() for series in rows)


def test_each_of_grafanas_alert_rules_has_something_to_judge(stack):
    now = stack.span[1]
    for rule in RULES:
        query = rule["data"][0]
        assert ask(stack, query["model"], span=(now - query["relativeTimeRange"]["from"], now))
    (history,) = (rule["data"][0]["model"] for rule in RULES if "query" in rule["data"][0]["model"])
    assert not ask(stack, history, span=(now + DAY_S, now + 4 * DAY_S))


def test_the_mines_alarms_pass_through_alertmanager_and_its_heartbeat_does_not(stack):
    assert until(lambda: alerts_at(stack.receiver, "spill"))[0]["labels"]["station"] == "dam"
    until(lambda: ("MinewaterHeartbeat", "none") in stack.alertmanager.firing())
    assert not alerts_at(stack.receiver, "MinewaterHeartbeat")


def test_a_webhook_that_refuses_alertmanager_fires_an_alert_and_grafanas_rule(stack):
    stack.prometheus.at = None
    stack.receiver.answer = lambda message: (400 if "doomed" in str(message) else 200, {})
    http(f"{stack.alertmanager.url}/api/v2/alerts", [{"labels": {"alertname": "doomed"}}])
    (alert, *_) = until(lambda: alerts_at(stack.receiver, "MinewaterAlertsFailing"))
    assert alert["labels"]["integration"] == "webhook"
    (rule,) = (rule for rule in RULES if rule["uid"] == "minewater-alerts-failing")
    assert float(ask(stack, rule["data"][0]["model"])[0]["value"][1]) > 0


def test_stopping_the_daemon_reaches_the_webhook_and_no_panel_says_all_clear(stack):
    """It comes last, since the others need the daemon."""
    stack.prometheus.at = None
    until(lambda: not stack.prometheus.query('ALERTS{alertname="MinewaterDown"}'))
    stopped = time.time()
    stack.daemon.terminate()
    assert stack.daemon.wait() == 0

    def since_stop(alert):
        return datetime.fromisoformat(alert["startsAt"]).timestamp() > stopped

    def told():
        """A slow start may have brought one already."""
        alerts = alerts_at(stack.receiver, "MinewaterDown")
        return [a for a in alerts if a["status"] == "firing" and since_stop(a)]

    alert = until(told, 90)[0]
    assert alert["labels"]["severity"] == "critical"
    assert "not being watched" in alert["annotations"]["summary"]

    figures = [panel for name, panel in PANELS if name == "alarms" and panel["type"] == "stat"]
    daemon, *counts = (ask(stack, panel["targets"][0]) for panel in figures)
    words = figures[0]["fieldConfig"]["defaults"]["mappings"][0]["options"]
    assert words[daemon[0]["value"][1]]["text"] == "DOWN"
    assert not any(counts)
