"""The shipped Grafana files, and what Grafana does to a query before it sends it."""

import json
import re

import yaml

from tests.support.services import DEPLOY

DASHBOARDS = {
    path.stem: json.loads(path.read_text("utf-8"))
    for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))
}
DATA_SOURCES, PROVIDERS, ALERTING = (
    yaml.safe_load((DEPLOY / "grafana/provisioning" / kind / "minewater.yml").read_text())
    for kind in ("datasources", "dashboards", "alerting")
)
RULES = [rule for group in ALERTING["groups"] for rule in group["rules"]]
PANELS = [(name, panel) for name, dashboard in DASHBOARDS.items() for panel in dashboard["panels"]]

_FORMATS = {
    "raw": str,
    "regex": lambda value: re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value),
    "doublequote": lambda value: '"' + value.replace('"', '\\"') + '"',
}


def variables(name):
    return DASHBOARDS[name].get("templating", {}).get("list", [])


def offered(variable, prometheus):
    """The values that a variable can take."""
    if labelled := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
        return {series["metric"][labelled[2]] for series in prometheus.query(labelled[1])}
    found = prometheus.query(re.fullmatch(r"query_result\((.+)\)", variable["query"])[1])
    texts = [", ".join(f'{k}="{v}"' for k, v in series["metric"].items()) for series in found]
    return {re.search(variable["regex"].strip("/"), text)[1] for text in texts}


def interpolate(query, values, since, until):
    built_in = {
        "$timeFilter": f"time >= {since:.0f}s and time <= {until:.0f}s",
        "$__interval": "6h",
        "$__rate_interval": "40s",
    }
    for name, text in built_in.items():
        query = query.replace(name, text)
    return re.sub(r"\$\{(\w+):(\w+)\}", lambda use: _FORMATS[use[2]](values[use[1]]), query)
