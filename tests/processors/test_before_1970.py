"""Old records, and loggers whose clocks have started again from 1970."""

import pytest

from tests.support import timeline as timelines
from tests.support.daemon import HIGH_INFLOW

GROUP = """
[[rules]]
id = "both"
all = [{ signal = "flow_m3s", above = 0.05 }, { signal = "level_m", above = 2 }]
"""


@pytest.mark.parametrize("zero_s", [1.7e9, 0.0, -60.0, -1.5e8])
def test_rules_raise_and_clear_alike_on_each_side_of_1970(timeline, monkeypatch, zero_s):
    monkeypatch.setattr(timelines, "ZERO", zero_s)
    mine = timeline(HIGH_INFLOW + GROUP)
    for minute, (flow, level) in enumerate([(1, 1), (1, 3), (0, 3), (1, 3), (0, 1)]):
        mine.read(minute, flow_m3s=flow, level_m=level)
    again = [("cleared", 2), ("raised", 3), ("cleared", 4)]
    assert mine.alarms("high-inflow") == [("raised", 0), *again]
    assert mine.alarms("both") == [("raised", 1), *again]


def test_a_replay_of_1965_dates_silence_in_1965(timeline, monkeypatch):
    monkeypatch.setattr(timelines, "ZERO", -1.5e8)
    mine = timeline('[stations.sump]\nexpect_every = "10m"')
    mine.tick(31)
    assert mine.alarms("silent") == [("raised", 30)]


@pytest.mark.parametrize("heard_before", [False, True])
@pytest.mark.parametrize("time", ["1970-01-01T00:00:00Z", "1970-01-01T00:00:00+08:00"])
def test_a_breach_from_a_logger_with_a_reset_clock_raises(timeline, time, heard_before):
    mine = timeline(HIGH_INFLOW)
    if heard_before:
        mine.read(0, flow_m3s=0)
    mine.post([{"station": "sump", "time": time, "values": {"flow_m3s": 1}}], received=1)
    assert mine.told("high-inflow") == ["raised"]
    mine.read(2, flow_m3s=0)
    mine.read(3, flow_m3s=0)
    assert mine.told("high-inflow") == ["raised", "cleared"]
