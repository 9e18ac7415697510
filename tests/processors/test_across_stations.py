import math
import re
from pathlib import Path

import numpy as np
import pytest

from minewater.core.errors import UserError
from minewater.core.events import Alarm
from minewater.daemon.kafka.layout import Layout
from tests.support.timeline import DAY, Timeline, make_engine, make_site, water

DOCS = Path(__file__).parents[2] / "docs"
STATIONS = "[stations.sump]\n[stations.bore]\n"
PAIR = (
    STATIONS
    + """
[[rules]]
id = "inrush"
stations = ["sump"]
all = [{signal = "level_m", above = 3}, {station = "bore", signal = "level_m", below = 100}]
"""
)


def example(page, having):
    blocks = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    return next(block for block in blocks if having in block)


def test_one_name_at_two_stations_is_two_signals(timeline):
    site = timeline(PAIR)
    for minute, (sump, bore) in enumerate([(1, 120), (4, 120), (1, 90), (4, 90), (4, 120)]):
        site.read(minute, level_m=sump)
        site.read(minute + 0.5, station="bore", level_m=bore)
    assert site.alarms("inrush") == [("raised", 3), ("cleared", 4.5)]
    raised = next(event for event in site.events if isinstance(event, Alarm))
    assert (raised.station, raised.causes[1].station) == ("sump", "bore")
    assert raised.message == "level_m is 4 m, above 3; level_m at bore is 90 m, below 100"


def test_the_other_stations_reading_raises_it_and_its_timer_too(timeline):
    site = timeline(PAIR.replace("below = 100", 'below = 100, for = "5m"'))
    for minute in range(30):
        site.read(minute, station="bore", level_m=120 + minute / 100)
    site.read(30, level_m=4)
    site.read(31, station="bore", level_m=90)
    site.tick(40)
    assert site.alarms("inrush") == [("raised", 36)]


def test_a_failed_borehole_clears_nothing_and_is_a_fault_there():
    site = Timeline(PAIR + "[stations.bore.sensors.level_m]\nrange = [50, 150]")
    site.read(0, level_m=4)
    site.read(0, station="bore", level_m=90)
    site.read(1, station="bore", level_m=400)
    assert (site.standing(), site.standing("bore")) == ({"inrush"}, {"sensor-fault"})


def test_a_boreholes_late_upload_still_raises():
    site = Timeline(PAIR)
    site.read(0, station="bore", level_m=120)
    for minute, level_m in enumerate([1, 4, 4, 4, 1, 1]):
        site.read(minute * 10, level_m=level_m)
    for minute, level_m in [(10, 120), (20, 90), (30, 90), (40, 90), (50, 120)]:
        site.read(minute, 60, "bore", level_m=level_m)
    assert [state for state, _ in site.alarms("inrush")] == ["raised", "cleared"]


def test_a_new_rule_judges_the_other_stations_latest_value_at_once():
    site = Timeline(STATIONS)
    site.read(0, level_m=4)
    site.read(0, station="bore", level_m=90)
    site.restart(1, PAIR)
    assert site.alarms("inrush") == [("raised", 1)]


def test_a_condition_moved_to_another_station_starts_afresh():
    site = Timeline(PAIR + "[stations.well]")
    site.read(0, station="bore", level_m=90)
    site.restart(1, PAIR.replace('station = "bore"', 'station = "well"') + "[stations.well]")
    site.read(2, level_m=4)
    assert site.alarms("inrush") == []


def test_a_condition_may_read_another_stations_model():
    site = Timeline("""
        [stations.sump]
        [stations.face]
        source_model = "source"
        [[rules]]
        id = "goaf"
        all = [
          {station = "sump", signal = "flow_m3s", above = 1},
          {station = "face", signal = "source.probability.goaf", above = 0.5},
        ]
    """)
    site.read(0, flow_m3s=2)
    site.read(1, station="face", **water("sandstone"))
    site.read(2, station="face", **water("goaf"))
    assert (site.alarms("goaf"), site.standing()) == ([("raised", 2)], {"goaf"})


@pytest.mark.parametrize(("rise_h", "drawdown_m"), [(0.2, 3.0), (6, 1.0), (24, 2.0)])
@pytest.mark.parametrize("cause", ["inrush", "rain", "pumping test"])
def test_the_manuals_rule_calls_for_a_simulated_inrush_alone(cause, rise_h, drawdown_m):
    """The head falls with the log of time, as Cooper and Jacob's does, and starts an hour late."""
    site = Timeline("[stations.sump-3]\n[stations.borehole-2]\n" + example("alarms.md", "inrush"))
    rng = np.random.default_rng(4)
    for minute in range(0, 4 * DAY, 30):
        hours = max(minute - 2 * DAY, 0) / 60
        more = 4 * min(hours / rise_h, 1) * (cause != "pumping test")
        fall_m = drawdown_m * math.log1p(max(hours - 1, 0)) * (cause != "rain")
        site.read(minute, station="sump-3", flow_m3s=0.02 * (1 + more) * rng.normal(1, 0.05))
        if minute % 60 == 0:
            site.read(minute, station="borehole-2", level_m=120 - fall_m + rng.normal(0, 0.03))
    raised = [minute - 2 * DAY for state, minute in site.alarms("inrush") if state == "raised"]
    assert len(raised) == (cause == "inrush")
    assert all(0 < minute <= 4 * 60 for minute in raised)


def test_the_manuals_formulas_run():
    site = Timeline(example("formulas.md", "high-inflow").partition('"North mine"')[2])
    site.read(0, station="sump-1", level_m=0.3)
    site.read(0, station="sump-2", flow_m3s=0.05)
    assert site.message("high-inflow") == "inflow is 424.9 m³/h, above 400"


def test_joined_stations_share_a_partition_and_others_stay_where_they_were():
    alone = "".join(f"[stations.s{n}]\n" for n in range(40)) + STATIONS
    joined = (
        alone
        + PAIR.removeprefix(STATIONS)
        + """
        [stations.s1.formulas]
        a = 'at("s2").pH + mean(at("s3").pH * at("bore").pH, "1h")'
    """
    )
    before, after = (Layout(make_site(text), 16).home for text in (alone, joined))
    group = {"sump", "bore", "s1", "s2", "s3"}
    assert len({after[name] for name in group}) == 1 < len({before[name] for name in group})
    assert all(after[name] == before[name] for name in before.keys() - group)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIR.replace('station = "bore"', 'station = "boer"'), "unknown station .boer.*bore"),
        (
            PAIR.replace("bore]", "bore]\nmeasures = ['pH']"),
            "station .bore. cannot produce level_m",
        ),
        (PAIR.replace('stations = ["sump"]\nall', "any"), "say where the alarm stands"),
        (STATIONS + "[[rules]]\nid = 'a'\nstation = 'bore'\nsignal = 'pH'\nabove = 9", "`stations"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=message):
        make_engine(text)
