"""The demo's story, through the engine, as the daemon would play it."""

import re
import subprocess
from typing import NamedTuple

import pytest

from minewater.core.inputs import Start, Tick
from minewater.core.times import DAY_S
from minewater.daemon.overview import Overview
from minewater.demo.narrator import Narrator
from minewater.demo.play import OPENS_AT, SECONDS_A_DAY
from minewater.demo.starter import write_demo
from minewater.demo.story import ROUNDS_A_DAY, limestone_share, script
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import load_site
from tests.support.daemon import MINEWATER
from tests.support.waiting import free_port


class Told(NamedTuple):
    raised: list  # of the second of play, and the alarm
    lines: list
    overview: Overview


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    site = load_site(write_demo(tmp_path_factory.mktemp("demo")))
    engine, states, inputs = Engine(site, Catalog.load(site)), {}, [Start(OPENS_AT)]
    told, narrator = Told([], [], Overview(engine.rulebook, lambda: states)), Narrator()
    second, steps = 0.0, script()
    while second < 190:
        now, readings = next(steps)
        inputs += readings
        if now >= OPENS_AT:
            outcome, inputs = engine.apply(states, [*inputs, Tick(now)]), []
            states |= outcome.states
            second += SECONDS_A_DAY / ROUNDS_A_DAY
            told.raised.extend((second, a) for a in outcome.notices if a.state == "raised")
            told.lines.extend(narrator.news(told.overview, now))
    return told


def test_these_alarms_raise_in_this_order_and_no_others(told):
    assert [(alarm.station, alarm.rule) for _, alarm in told.raised] == [
        ("sump-3", "intrusion"),
        ("outfall", "limit-near"),
        ("sump-3", "surge"),
        ("outfall", "limit"),
        ("sump-3", "unknown-water"),  # half and half is like neither source
        ("sump-3", "limestone-water"),
        ("sump-3", "high-inflow"),
        ("main-sump", "overflow"),
        ("toe-drain", "freshet"),
        ("pond", "draw-down"),
    ]


def test_the_first_alarm_is_true_and_early_and_the_story_takes_three_minutes(told):
    (first_s, intrusion), (last_s, _) = told.raised[0], told.raised[-1]
    (label,) = (alarm for _, alarm in told.raised if alarm.rule == "limestone-water")
    assert 15 < first_s < 45
    assert 150 < last_s < 190
    assert 0 < limestone_share(intrusion.time) < 0.1
    assert label.time - intrusion.time > 14 * DAY_S


def test_the_sump_the_pond_and_the_outfall_are_warned_of_in_time(told):
    raised = {alarm.rule: alarm for _, alarm in told.raised}
    assert raised["overflow"].level == "critical"
    assert re.search("Pumps can take 900. Full in [23] h", raised["overflow"].message)
    assert re.search(r"Draw down [\d,]+ m³ by .* all pumps must run", raised["draw-down"].message)
    assert raised["limit"].time - raised["limit-near"].time >= 7 * DAY_S


def test_the_terminal_tells_each_part_once(told):
    parts = ["quiet", "creep", "still sandstone, and the incoming water looks like limestone"]
    parts += ["time to act", "beyond its usual range", "permit is exceeded", "label change"]
    parts += ["inflow", "slows down", "going to flood", "water door", "melt", "drawn down"]
    parts += ["ends the story"]
    assert [part for part, line in zip(parts, told.lines, strict=True) if part not in line] == []


def test_the_hydrograph_has_a_gauge_a_band_and_a_forecast_with_no_caveat(told):
    drain = told.overview.state("toe-drain")
    assert drain.signals["flow.low"][1] < drain.measured["flow_m3s"][1]
    assert drain.measured["flow_m3s"][1] < drain.signals["flow.high"][1]
    assert "flow.forecast.7d.high" in drain.signals
    assert "flow" not in drain.notes


def test_a_closed_pipe_ends_the_demo_without_a_traceback():
    command, pipe = [*MINEWATER, "demo", "--port", str(free_port())], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as demo:
        assert "simulated history" in demo.stderr.readline()
        demo.stdout.close()
        assert "Traceback" not in demo.communicate(timeout=120)[1]
    assert demo.returncode == 1
