"""The description of the API, and what the page is told."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from minewater.core.events import Alarm, Cause
from minewater.core.words.catalogue import chinese_terms
from minewater.daemon.runtime import Status
from minewater.daemon.web import live, openapi
from minewater.daemon.web.page import FILES
from minewater.daemon.web.routes import Routes
from tests.support.daemon import reading
from tests.support.waiting import http, until

OPERATIONS = {
    (method.upper(), path): operation
    for path, methods in openapi.describe()["paths"].items()
    for method, operation in methods.items()
}


def test_the_description_is_valid_and_has_exactly_the_routes(guarded, tmp_path):
    validate(http(f"{guarded.url}/api/openapi.json", None, guarded.bearer["view"])[1])
    site = SimpleNamespace(about=SimpleNamespace(state_dir=tmp_path))
    router = Routes(SimpleNamespace(daemon=SimpleNamespace(site=site))).app.router
    served = {(r.method, r.resource.canonical) for r in router.routes() if r.method != "HEAD"}
    assert served == OPERATIONS.keys()


def test_the_manual_lists_every_route():
    manual = (Path(__file__).parents[3] / "docs" / "http.md").read_text("utf-8")
    for _, path in OPERATIONS:
        name = re.sub(r"^/api/(page/|commands/(?=reload))", "`", path).partition("{")[0]
        assert name in manual, path


def test_each_route_answers_and_guards_as_described(guarded):
    guarded.post(reading(0, flow_m3s=1, Cl="<1"), guarded.bearer["feed"])
    until(lambda: http(f"{guarded.url}/api/alarms", None, guarded.bearer["view"])[1])
    for (method, path), operation in OPERATIONS.items():
        url = (
            guarded.url + path.format(verb="acknowledge", name="main.js") + "?station=sump&span=1h"
        )
        url = url.partition("&")[0] if path in ("/api/history", "/api/alarm-steps") else url
        body = None if method == "GET" else {"station": "sump", "by": "Li", "rule": "high-inflow"}
        if not operation["security"]:
            assert method == "POST" or http(url)[0] in (200, 204)
            continue
        (role,) = operation["security"][0]["bearer"]
        others = [None, *(header for name, header in guarded.bearer.items() if name != role)]
        assert {http(url, body, header)[0] for header in others} == {401}, path
        status, answer = http(url, body, guarded.bearer[role])
        if described := operation["responses"][str(status)]["content"].get("application/json"):
            schema = described["schema"] | {"components": {"schemas": openapi.SCHEMAS}}
            Draft202012Validator(schema).validate(answer)
    listed = f"{guarded.url}/api/alarms"
    until(lambda: http(listed, None, guarded.bearer["view"])[1][0]["acknowledged_by"])


def test_the_live_poll_repeats_no_alarms_and_bad_questions_are_refused(guarded):
    def get(view):
        return http(f"{guarded.url}/api/page/{view}", None, guarded.bearer["view"])

    version = get("live")[1]["version"]
    assert "alarms" not in get(f"live?seen={version}")[1]
    assert "alarms" in get(f"live?seen={version}&lang=zh")[1]
    bad = (
        "station?station=x",
        "trends?station=sump&span=9",
        "journal?before=-1",
        "piper?station=sump",
    )
    assert [get(view)[0] for view in bad] == [404, 400, 400, 404]


def test_the_journal_comes_in_pages_and_by_station(guarded):
    def page(query):
        return http(f"{guarded.url}/api/page/journal?{query}", None, guarded.bearer["view"])[1]

    for number in range(101):
        seen = {"station": "(site)", "by": "Li", "note": str(number)}
        http(f"{guarded.url}/api/commands/observe", seen, guarded.bearer["operate"])
    until(lambda: page("station=(site)")["more"])
    newer = page("station=(site)")["steps"]
    older = page(f"station=(site)&before={newer[-1]['seq']}")
    assert [int(step["note"]) for step in newer + older["steps"]] == list(range(100, -1, -1))
    assert not older["more"]
    assert "observation" not in {step["rule"] for step in page("station=sump")["steps"]}


@pytest.mark.parametrize(
    ("status", "blinding"),
    [
        (Status("", 1.0, alarms={"stalled": ""}), []),
        (Status("", 40.0), [True]),
        (Status("stood still", 0.0, alarms={"stalled": "stood still"}), [True]),
        (Status("", 0.0, alarms={"stalled": None}), [False]),
    ],
)
def test_a_daemon_that_answers_but_does_not_watch_has_a_fault(status, blinding):
    access = SimpleNamespace(people=SimpleNamespace(fault=""))
    daemon = SimpleNamespace(status=lambda: status, warnings=list, access=access)
    faults = live.faults(SimpleNamespace(daemon=daemon, reload_fault=""), "zh")
    assert [fault.blinding for fault in faults] == blinding
    assert all(fault.text == "stood still" or not fault.text.isascii() for fault in faults)


@pytest.mark.parametrize(
    ("signal", "value", "plain"),
    [
        ("source.intrusion", 1, "other water is mixing in"),
        ("source.probability.goaf", 0.566, "the likelihood of goaf water is 56.6%, above 50%"),
    ],
)
def test_an_earlier_releases_alarm_is_shown_in_plain_words(signal, value, plain):
    stored = "", "", "sump", "own", "raised", "warning", 0, f"{signal} is {value}, above 0.5"
    alarm = Alarm(*stored, causes=(Cause(signal, 0, value, "above", 0.5),))
    assert live.worded(alarm, "en")["why"] == plain


def test_every_phrase_has_its_chinese():
    tables = "".join(path.read_text("utf-8") for path in FILES.glob("chinese/*.js"))
    own = re.findall(r'^  (?:"(.+?)"|(\w+)):\s', tables, re.M)
    known = {quoted or bare for quoted, bare in own} | chinese_terms().keys()
    scripts = "".join(path.read_text("utf-8") for path in FILES.glob("*.js"))
    asked = set(
        re.findall(
            r'\b(?:t|field|line|turn|section|part|input|choice|secretField)\("(.+?)"', scripts
        )
    )
    assert len(asked) > 60
    assert asked - known == set()
