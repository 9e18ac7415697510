"""An alarm keeps the value that raised it, and the worst."""

from random import Random

from minewater.core.events import Alarm
from minewater.daemon.web import figures, live
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import Timeline

EITHER = """
[stations.sump]
[[rules]]
id = "either"
any = [{signal = "flow_m3s", above = 1}, {signal = "pH", below = 6}]
"""


def shown(line):
    """Of the one alarm: each series with its value now, its worst, and that at the raise."""
    overview = line.overview()
    ((alarm, _),) = live.listed(overview.troubled())
    (row,) = live.alarms(overview, overview.troubled(), "en")
    latest = figures.latest([figures.as_raised(alarm)], overview)[row["id"]]
    return {
        own["label"]: [value and value["text"] for value in (now, own["worst"], own["raised"])]
        for own, now in zip(row["figures"], latest, strict=True)
    }


def test_a_standing_alarm_has_three_values_and_keeps_them_when_it_clears():
    line = Timeline(HIGH_INFLOW)
    line.flows(0.01, 0.6, 7, 6)
    assert shown(line) == {"Flow": ["6", "7", "0.6"]}
    line.restart(4)
    line.flows(0.02, start=5)
    assert shown(line) == {"Flow": ["0.02", "7", "0.6"]}
    line.flows(0.1, start=6)
    assert shown(line) == {"Flow": ["0.1", "0.1", "0.1"]}


def test_a_late_value_counts_only_if_it_is_of_this_breach():
    line = Timeline(HIGH_INFLOW)
    line.flows(0.6, 0.7, start=10)
    line.read(2, received=12, flow_m3s=9)
    line.read(10.5, received=12, flow_m3s=3)
    assert shown(line) == {"Flow": ["0.7", "3", "0.6"]}


def test_a_latched_alarm_keeps_its_worst_when_it_recurs():
    line = Timeline(HIGH_INFLOW + "latch = true")
    line.flows(5, 0.01)
    assert line.states["sump"].standing["high-inflow"].returned_at
    line.flows(0.6, start=2)
    assert not line.states["sump"].standing["high-inflow"].returned_at
    assert shown(line) == {"Flow": ["0.6", "5", "0.6"]}


def test_a_condition_that_takes_over_a_group_is_shown_too():
    line = Timeline(EITHER)
    for minute, (flow, acidity) in enumerate([(2, 7), (2, 5), (0.1, 4), (0.1, 5.5)]):
        line.read(minute, flow_m3s=flow, pH=acidity)
    assert shown(line) == {"Flow": ["0.1", "2", "2"], "pH": ["5.5", "4", None]}


def test_batching_and_restarts_do_not_change_the_worst():
    def steps(sizes):
        line, rest = Timeline(EITHER), records
        while rest:
            size = sizes()
            line.post(rest[:size], received=60)
            line.restart(60)
            rest = rest[size:]
        return [e for e in line.events if isinstance(e, Alarm) and e.rule == "either"]

    random = Random(1)
    records = [
        {
            "station": "sump",
            "time": f"2026-06-01T00:{minute:02}:00Z",
            "values": {"flow_m3s": random.uniform(0, 2), "pH": random.uniform(5, 8)},
        }
        for minute in range(60)
    ]
    whole = steps(lambda: 60)
    assert any(step.worst for step in whole)
    assert steps(lambda: random.randint(1, 5)) == whole


def test_an_observation_sent_again_counts_once_but_other_words_count():
    line = Timeline(HIGH_INFLOW)
    for minute, note in enumerate(["roof drips", "roof drips", "roof pours"]):
        line.do(minute, "observe", note=note, id="one")
    line.do(3, "observe", note="roof drips", id="two")
    assert line.alarms("observation") == [("raised", 0), ("raised", 2), ("raised", 3)]
