import json
import re
import shutil
from datetime import datetime
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from minewater.core.times import DAY_S
from minewater.daemon.metrics import Metrics
from minewater.daemon.overview import Overview
from minewater.daemon.runtime import Status
from minewater.models.catalog import Catalog
from minewater.processors.alarms.rulebook import Rulebook
from tests.deploy.grafana import (
    ALERTING,
    DASHBOARDS,
    DATA_SOURCES,
    PANELS,
    RULES,
    interpolate,
    variables,
)
from tests.support.services import CHECKERS, DEPLOY, run
from tests.support.timeline import make_site
from tests.support.waiting import http

SCHEMA = CHECKERS / "node_modules/@grafana/schema"
MISTAKES = [
    ('"drawStyle": "bars"', '"drawStyle": "columns"'),
    ('"fillOpacity"', '"fillOpasity"'),
    ('"sortBy"', '"orderBy"'),
    ('"schemaVersion": 41, ', ""),
]


def test_each_dashboard_fits_grafanas_schema_and_a_mistake_would_not(tmp_path):
    if not SCHEMA.is_dir():
        pytest.skip("Grafana's schema is not here: `make test` fetches it with npm")
    release = json.loads((SCHEMA / "package.json").read_text())["version"]
    assert f"grafana/grafana:{release}\n" in (DEPLOY / "compose.yaml").read_text()

    texts = {name: json.dumps(dashboard) for name, dashboard in DASHBOARDS.items()}
    wrong = {f"wrong{n}": texts["alarms"].replace(*pair) for n, pair in enumerate(MISTAKES)}
    (tmp_path / "node_modules").symlink_to(CHECKERS / "node_modules")
    shutil.copy(Path(__file__).with_name("schema.ts"), tmp_path)
    for name, text in (texts | wrong).items():
        source = f'import type {{ Dashboard }} from "./schema";\nconst _: Dashboard = {text};'
        (tmp_path / f"{name}.ts").write_text(source)
    options = {"strict": True, "noEmit": True, "skipLibCheck": True, "module": "preserve"}
    options |= {"lib": ["es2020"], "types": []}
    (tmp_path / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    report = run("tsc", cwd=tmp_path).stdout
    assert set(re.findall(r"^(\S+)\.ts\(", report, re.MULTILINE)) == set(wrong), report


def test_all_that_is_named_is_provisioned():
    kinds = {source["uid"]: source["type"] for source in DATA_SOURCES["datasources"]}
    users = [panel for _, panel in PANELS] + [v for name in DASHBOARDS for v in variables(name)]
    for user in users:
        assert kinds[user["datasource"]["uid"]] == user["datasource"]["type"]
        for target in user.get("targets", []):
            assert ("expr" in target) == (user["datasource"]["type"] == "prometheus")
    contacts = [contact["name"] for contact in ALERTING["contactPoints"]]
    for rule in RULES:
        query, *steps = rule["data"]
        assert ("expr" in query["model"]) == (kinds[query["datasourceUid"]] == "prometheus")
        assert rule["condition"] == steps[-1]["refId"]
        assert rule["notification_settings"]["receiver"] in contacts


@pytest.mark.parametrize("zone", ["UTC", "America/Edmonton", "Asia/Shanghai", "+05:30", "-07:00"])
def test_rain_is_summed_by_the_sites_day_also_when_the_clocks_change(zone, influx):
    site = make_site("[stations.met]", zone)
    metrics = Metrics(Overview(Rulebook(site, Catalog()), dict), [], []).render(
        0, Status("", 0, 0, []), {}
    )
    (line,) = re.findall(r"^minewater_site_time_seconds.*", metrics.decode(), re.MULTILINE)
    patterns = {v["name"]: v["regex"].strip("/") for v in variables("flow") if "regex" in v}
    values = {name: re.search(pattern, line)[1] for name, pattern in patterns.items()}

    starts = [int(datetime(2026, 3, day, tzinfo=site.zone).timestamp()) for day in range(7, 11)]
    times = [time for start, end in pairwise(starts) for time in (start, end - 1)]
    lines = "\n".join(f"readings,station=met precip_mm=1 {time}" for time in times)
    influx.query("CREATE DATABASE minewater")
    http(f"{influx.url}/write?db=minewater&precision=s", lines.encode())
    (target,) = next(panel["targets"] for _, panel in PANELS if panel["title"] == "Precipitation")
    query = interpolate(target["query"], values | {"weather": "met"}, starts[0], starts[-1])
    days = {row["time"]: row["sum_precip_mm"] for row in influx.query(query, epoch="s")}
    assert days == dict.fromkeys(starts[:-1], 2)


def test_no_alert_rule_reads_as_far_back_as_influxdb_3_core_refuses():
    assert max(rule["data"][0]["relativeTimeRange"]["from"] for rule in RULES) < 3 * DAY_S


@pytest.mark.parametrize("name", DASHBOARDS)
def test_no_two_panels_share_an_id_or_a_place(name):
    def cells(x, y, w, h):
        assert x + w <= 24
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    for one, other in combinations(DASHBOARDS[name]["panels"], 2):
        assert one["id"] != other["id"]
        assert not cells(**one["gridPos"]) & cells(**other["gridPos"])
