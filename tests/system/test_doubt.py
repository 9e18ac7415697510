"""Ordinary trouble in the data, through the running daemon and its commands, on both runtimes."""

import time
from datetime import UTC, date, datetime, timedelta
from itertools import islice

import pytest

from minewater.demo import simulator
from tests.support.daemon import MODELS, cli_json, run_cli, write_csv
from tests.support.waiting import http, until

SITE = f"""
[builtin.change]
enabled = false
[stations.loop.sensors.flow_m3s]
range = [0, 1]
[stations.fast]
[stations.back]
[stations.restored]
[stations.old]
[stations.met]
[stations.drain]
flow_model = "{MODELS / "toe-drain"}"
weather = "met"
[[rules]]
id = "inrush"
signal = "flow_m3s"
above = 0.5
level = "critical"
"""


class Mine:
    def __init__(self, running):
        self.running, self._now = running, time.time() // 60 * 60

    def stamp(self, minute):
        return datetime.fromtimestamp(self._now + 60 * minute, UTC).isoformat()

    def flows(self, station, start, *flows):
        self.running.post(
            [
                {"station": station, "time": self.stamp(start + n), "values": {"flow_m3s": flow}}
                for n, flow in enumerate(flows)
            ]
        )
        self.running.settle()

    def standing(self, station):
        return {a["rule"]: a for a in self.running.get("/api/alarms") if a["station"] == station}

    def do(self, *arguments, ok=True):
        result = run_cli(arguments[0], self.running.site, *arguments[1:], ok=ok)
        self.running.settle()
        return result.stdout + result.stderr


@pytest.fixture(params=["embedded", "kafka"])
def tail(request, receiver):
    kafka = request.getfixturevalue("kafka").toml() if request.param == "kafka" else ""
    return receiver.toml() + kafka


def test_bad_data_clears_nothing_and_hides_nothing(daemon, receiver, tail, tmp_path):
    mine = Mine(daemon(SITE + tail))
    mine.flows("loop", -3, 0.9, -0.25)
    assert mine.standing("loop").keys() == {"inrush", "sensor-fault"}

    mine.flows("fast", 7, *[0.9] * 9)
    assert "clock is wrong" in mine.standing("fast")["inrush"]["message"]
    assert mine.running.values("fast") == {}

    mine.flows("back", -60, *[0.9] * 30, *[0.1] * 30)
    mine.flows("back", -60, *[0.9] * 30, *[0.1] * 30)
    assert not mine.standing("back")
    mine.flows("back", -60, *[50] * 20)
    assert "clock is wrong" in mine.standing("back")["inrush"]["message"]

    mine.flows("restored", -1, 0.1)
    rows = [
        {"time": mine.stamp(n - 90), "flow_m3s": flow} for n, flow in enumerate([0.1, 0.8, 0.1])
    ]
    gap = write_csv(tmp_path / "restored.csv", rows)
    assert "CRITICAL inrush: found in history: flow_m3s is 0.8" in mine.do("send", gap, "--history")
    assert "now in the journal: none" in mine.do("send", gap, "--history")
    steps = cli_json("journal", mine.running.site, "--alarms")
    assert [s["state"] for s in steps if s["station"] == "restored"] == ["raised", "cleared"]
    assert all(alarm["station"] != "restored" for alarm in receiver.alarms)

    days = islice(simulator.days(date.today() - timedelta(90), 1), 69)  # noqa: DTZ011
    mine.running.post(
        [{"station": "met", "time": str(d.date), "values": d.weather()} for d in days]
    )
    gap = until(lambda: mine.standing("drain").get("weather-gap"))
    assert "met has sent no weather" in gap["message"]


def test_what_people_said_and_what_settings_left_behind_stay_in_sight(daemon, receiver, tail):
    mine = Mine(running := daemon(SITE + tail))
    mine.do("maintenance", "loop", "--for", "1h", "--level", "critical")
    mine.do("observe", "loop", "water bursting from the face", "--level", "critical")
    mine.do("observe", "loop", "lamp out")
    seen = [alarm for alarm in running.get("/api/alarms") if alarm["rule"] == "observation"]
    assert [alarm["note"] for alarm in seen] == ["water bursting from the face", "lamp out"]
    assert "give the id of one" in mine.do("reset", "loop", "observation", ok=False)
    assert f"--id {seen[1]['call_id'][:8]}" in mine.do("alarms")
    mine.do("reset", "loop", "observation", "--id", seen[1]["call_id"][:8])
    assert mine.standing("loop")["observation"] == seen[0]
    told = [(a["state"], a["raised_id"] or a["id"]) for a in receiver.alarms[1:]]
    assert sorted(told) == sorted(
        [*(("raised", a["id"]) for a in seen), ("cleared", seen[1]["id"])]
    )

    mine.flows("back", -3, 0.9)
    mine.do("shelve", "back", "inrush", "--for", "2h", "--note", "pump test", "--by", "Li")
    mine.flows("back", -2, 0.3)
    assert [(s["station"], s["rule"]) for s in running.get("/api/shelves")] == [
        ("loop", "maintenance"),
        ("back", "inrush"),
    ]
    assert "back  inrush (shelved by Li: pump test)" in mine.do("alarms")
    assert cli_json("alarms", running.site)[-1]["note"] == "pump test"
    assert running.metric("shelves") == 2 and "pump test" in running.get("/")

    mine.flows("old", -2, 0.9)
    mine.flows("fast", -2, 0.3)
    running.rewrite(SITE.replace("[stations.old]", "").replace("0.5", "0.2") + tail)
    mine.do("reload")
    until(lambda: "inrush" in mine.standing("fast"), 90)
    assert mine.standing("old")["inrush"]["resettable"]
    report = {"station": "old", "by": "Li", "note": "wet"}
    assert http(f"{running.url}/api/commands/observe", report)[0] == 404
    mine.do("reset", "old", "inrush")
    until(lambda: not mine.standing("old"))
