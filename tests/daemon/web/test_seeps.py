from xml.etree import ElementTree

import pytest

from tests.support.daemon import MODELS
from tests.support.timeline import water
from tests.support.waiting import http

SITE = f"""
[stations.met]
[stations.sump]
source_model = '{MODELS / "source"}'
[source_groups]
hazardous = ["goaf", "limestone"]
[[rules]]
id = "hazardous"
signal = "source.group.hazardous"
above = 0.5
level = "critical"
action = "Stop work."
"""
SEEP = {"name": "2103 工作面", "by": "Li", "values": water("goaf"), "depth_m": 420}


def test_a_seep_is_answered_and_kept_through_a_kill_and_a_slip_is_refused(daemon):
    running = daemon(SITE)

    def identify(**changes):
        return http(f"{running.url}/api/commands/identify", SEEP | changes)

    as_written = water("goaf") | {"SO4": None, "Sulfate": 1.25}
    status, answer = identify(values=as_written, units={"Sulfate": "g/L"})
    assert (status, answer["candidates"], answer["nearest"][0]["source"]) == (200, ["goaf"], "goaf")
    assert answer["groups"]["hazardous"] == pytest.approx(1, abs=0.01)
    assert answer["rules"] == [{"rule": "hazardous", "level": "critical", "action": "Stop work."}]
    assert answer["values"] == water("goaf") | {"depth_m": 420}
    assert SEEP["name"] in "".join(ElementTree.fromstring(answer.pop("piper_svg")).itertext())
    thin = identify(values={"EC": 2700, "pH": 7})[1]
    assert (thin["thin"], thin["rules"], thin["piper"]) == (True, [], [])

    for changes, status, words in (
        ({"values": water("goaf") | {"Ca": -1}}, 400, "Ca is -1"),
        ({"values": {"Se": 1}}, 400, "no water chemistry"),
        ({"latitude": 33.7}, 400, "go together"),
        ({"name": " "}, 400, "not a usable name"),
        ({"dpeth_m": 1}, 400, "dpeth_m"),
        ({"station": "met"}, 404, "no station 'met' with a source model"),
    ):
        given, refusal = identify(**changes)
        assert (given, words in refusal["error"]) == (status, True), refusal

    running.kill()
    running.start()
    newer, older = running.get("/api/seeps")["seeps"]
    assert (older, newer["seq"]) == (answer, thin["seq"])
    assert running.get(f"/api/seeps?before={newer['seq']}") == {"seeps": [answer], "more": False}
    assert running.get("/api/alarms") == []
