"""An operator's day, through the real daemon and the command line."""

import csv
import signal
import time
from datetime import UTC, datetime
from random import Random

import pytest

from tests.support.daemon import HIGH_INFLOW, cli_json, reading, run_cli
from tests.support.waiting import http, until

INRUSH = """
[stations.sump]
expect_every = "1h"
[roles.control-room]
escalate_after = "1s"
escalate_to = "mine-manager"
[roles.mine-manager]

[[rules]]
id = "inrush"
level = "critical"
role = "control-room"
action = "Withdraw from the district."
latch = true
all = [
  {signal = "flow_m3s", baseline = "4h", above = 1.5},
  {signal = "level_m", rate_over = "30m", below = -0.2},
  {signal = "water_temp_c", rate_over = "30m", above = 0.5},
]
"""


def simulated_inrush(start):
    """Five quiet hours, then inflow up, head down and water warmer for half an hour; sealed."""
    random = Random(0)
    for minute in range(420):
        grown = min(max(minute - 300, 0) / 30, 1)
        values = {
            "flow_m3s": 0.02 * (1 + 9 * grown * (minute < 360)) * random.gauss(1, 0.03),
            "level_m": 120 - 3 * grown + random.gauss(0, 0.01),
            "water_temp_c": 14 + 5 * grown + random.gauss(0, 0.03),
        }
        stamp = datetime.fromtimestamp(start + 60 * minute, UTC).isoformat()
        yield {"station": "sump", "time": stamp, "values": values}


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_an_inrush_with_no_ions_is_raised_escalated_acknowledged_and_stood_down(
    runtime, request, daemon, receiver
):
    def told():
        return [(a["state"], a["role"]) for a in receiver.alarms if a["rule"] == "inrush"]

    def listed():
        return [alarm for alarm in running.get("/api/alarms") if alarm["rule"] == "inrush"]

    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    running = daemon(INRUSH + receiver.toml() + kafka)
    readings = list(simulated_inrush(time.time() - 421 * 60))
    running.post(readings[:310])
    until(lambda: told() == [("raised", "control-room"), ("escalated", "mine-manager")], 90)
    until(lambda: {alarm["rule"] for alarm in receiver.alarms} == {"surge", "inrush"})

    run_cli("ack", running.site, "sump", "inrush", "--by", "李伟", "--note", "=everyone is out")
    until(lambda: [alarm["acknowledged_by"] for alarm in listed()] == ["李伟"])
    assert "still there" in run_cli("reset", running.site, "sump", "inrush", ok=False).stderr
    assert "CRITICAL inrush (acknowledged)" in run_cli("alarms", running.site).stdout

    running.post(readings[310:])
    until(lambda: listed()[0]["resettable"])
    run_cli("reset", running.site, "sump", "inrush")
    steps = ["raised", "escalated", "acknowledged", "returned", "cleared"]
    until(lambda: [state for state, _ in told()] == steps)
    assert not listed()

    table = run_cli("journal", running.site, "--csv").stdout.removeprefix("\ufeff")
    rows = [row for row in csv.DictReader(table.splitlines()) if row["rule"] == "inrush"]
    assert [row["state"] for row in rows] == steps
    assert rows[0]["readings"].count(" at ") == 3
    assert (rows[2]["by"], rows[2]["note"]) == ("李伟", "'=everyone is out")


def test_commands_that_cannot_be_done_say_why(daemon):
    running = daemon(HIGH_INFLOW)
    sump = {"station": "sump", "by": "Li"}
    for verb, body, status, reason in [
        ("acknowledge", sump | {"rule": "high-inflow"}, 409, "no alarm"),
        ("acknowledge", {"station": "sump"}, 400, "`by`"),
        ("acknowledge", sump | {"station": "x"}, 404, "no station"),
        ("shelve", sump | {"rule": "high-inflow"}, 400, "it must end"),
        ("shelve", sump | {"rule": "high-inflow", "for": "8d"}, 400, "at most 7d"),
        ("shelve", sump | {"rule": "freshet", "for": "1h"}, 409, "no rule"),
        ("observe", sump, 400, "what was seen"),
        ("observe", sump | {"note": "x" * 1001}, 400, "1000"),
        ("end-maintenance", sump, 409, "not in maintenance"),
        ("accept-normal", sump, 404, "source model"),
        ("explode", sump, 404, "no command"),
    ]:
        answer = http(f"{running.url}/api/commands/{verb}", body)
        assert answer[0] == status and reason in answer[1]["error"], (verb, answer)

    run_cli("maintenance", running.site, "sump", "--for", "1h")
    run_cli("observe", running.site, "sump", "roof dripping", "--level", "advisory")
    until(lambda: len(running.get("/api/alarms")) == 2)
    statuses = [alarm["status"] for alarm in cli_json("alarms", running.site)]
    assert statuses == ["acknowledged", "unacknowledged"]


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_a_reload_keeps_state_and_a_bad_file_leaves_the_old_one_running(
    runtime, request, daemon, receiver
):
    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    running = daemon(HIGH_INFLOW + kafka)
    running.post(reading(0, flow_m3s=1))
    until(lambda: running.get("/api/alarms"), 90)

    running.rewrite(HIGH_INFLOW + kafka + '[stations.new]\nsource_model = "absent"')
    assert "no model at" in run_cli("reload", running.site, ok=False).stderr
    running.rewrite("[stations")
    running.process.send_signal(signal.SIGHUP)
    until(lambda: "not valid TOML" in running.log.read_text())
    assert "not valid TOML" in running.get("/")
    assert running.post(reading(1, flow_m3s=1))[0] == 200

    running.rewrite(HIGH_INFLOW + 'level = "critical"\n[stations.new]\n' + receiver.toml() + kafka)
    running.process.send_signal(signal.SIGHUP)
    # Readings are taken all through the change.
    seconds = iter(range(2, 10**6))

    def reloaded():
        assert running.post(reading(next(seconds), flow_m3s=1))[0] == 200
        return ("high-inflow", "worsened") in receiver.steps()

    until(reloaded, 90)
    told = [(a["state"], a["level"]) for a in receiver.alarms if a["rule"] == "high-inflow"]
    assert told == [("raised", "warning"), ("worsened", "critical")]
    assert running.post(reading(0, "new", EC=1))[0] == 200
    assert "not valid TOML" not in running.get("/")
    steps = cli_json("journal", running.site, "--alarms")
    assert [
        [e["state"] for e in steps if e["rule"] == r] for r in ("high-inflow", "site-file")
    ] == [
        ["raised", "worsened"],
        ["raised", "recurred", "cleared"],
    ]
