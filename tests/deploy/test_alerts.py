import re

import pytest
import yaml

from minewater.daemon.metrics import Metrics
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import PartitionStatus, Status
from minewater.models.catalog import Catalog
from minewater.processors.alarms.rulebook import Rulebook
from minewater.site.built_in import BUILT_IN, DISK_RULE, MAINTENANCE, OBSERVATION
from minewater.site.file import parse_site
from tests.support.services import DEPLOY, ROOT, accepted

PROMETHEUS, ALERTMANAGER = DEPLOY / "prometheus", DEPLOY / "alertmanager/alertmanager.yml"
(GROUP,) = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
ALERTS = {rule["alert"] for rule in GROUP["rules"]}


def test_promtool_passes_a_test_of_every_rule():
    accepted("promtool", "check", "config", "--syntax-only", PROMETHEUS / "prometheus.yml")
    accepted("promtool", "test", "rules", PROMETHEUS / "rules.test.yml")
    tests = yaml.safe_load((PROMETHEUS / "rules.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == ALERTS


def test_amtool_accepts_the_configuration():
    accepted("amtool", "check-config", ALERTMANAGER)


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=MinewaterDown", "with-all-clear"),
        ("alertname=intrusion source=minewater", "with-all-clear"),
        ("alertname=MinewaterAlarmsUndelivered", "without-all-clear"),
        ("alertname=MinewaterHeartbeat source=minewater", "nobody"),
    ],
)
def test_an_alert_that_would_end_with_the_daemon_sends_no_all_clear(labels, receiver):
    route = ["config", "routes", "test", f"--config.file={ALERTMANAGER}", *labels.split()]
    assert accepted("amtool", *route).strip() == receiver


def test_each_metric_that_a_rule_or_panel_names_is_exported(tmp_path):
    """Those of feeds and partitions too, which the demo's mine may not have."""
    site = parse_site({"site": {"name": "m", "state_dir": "."}, "stations": {"s": {}}}, tmp_path)
    metrics = Metrics(Overview(Rulebook(site, Catalog()), dict), [], [])
    text = metrics.render(0, Status("", 0, 0, [PartitionStatus(0, "", True, 0, 0)]), {}).decode()
    files = [PROMETHEUS / "rules.yml", *DEPLOY.glob("grafana/**/*.*")]
    named = {name for path in files for name in re.findall(r"minewater_\w+", path.read_text())}
    assert "minewater_feed_up" in named
    assert named <= set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))


def test_the_manual_says_what_to_do_for_each_health_alarm_and_alert():
    health = {rule.id for rule in BUILT_IN if not rule.signal} - {OBSERVATION, MAINTENANCE}
    health = {rule for rule in health if not rule.startswith(("limit", "sample-"))}  # the permit's
    rows = re.findall(r"^\| `([\w-]+)`", (ROOT / "docs/deploying.md").read_text(), re.MULTILINE)
    assert not (health | ALERTS | {DISK_RULE}) - set(rows)
