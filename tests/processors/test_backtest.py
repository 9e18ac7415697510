from minewater.core.events import Alarm
from minewater.processors.backtest import Backtest
from tests.support.timeline import DAY, Timeline, seconds

RULE = (
    '[builtin.change]\nenabled = false\n[[rules]]\nid = "high"\nsignal = "flow_m3s"\nabove = 50\n'
)


def backtest(line, minutes):
    alarms = [event for event in line.events if isinstance(event, Alarm)]
    return Backtest(alarms, seconds(0), seconds(minutes))


def test_months_standing_time_and_chatter_with_nobody_to_reset_a_latch():
    line = Timeline("[stations.sump]\n[stations.calm]\n" + RULE + "latch = true")
    line.flows(*[60, 1] * 6)
    line.flows(60, 60, 60, 1, start=DAY, station="calm")
    line.flows(60, start=40 * DAY, station="calm")
    test = backtest(line, 41 * DAY)
    assert test.by_month(line.engine.site.zone) == {
        "2026-06": {"warning": 7},
        "2026-07": {"warning": 1},
    }
    assert test.loads() == [
        ("sump", "high", "warning", 6, 360, 60, 6, True),
        ("calm", "high", "warning", 2, 180 + 86400, 86400, 1, False),
    ]


def test_a_flood_is_more_than_ten_in_ten_minutes():
    line = Timeline("[stations.sump]\n" + RULE)
    for start, count in ((0, 10), (100, 25)):
        for number in range(2 * count):
            line.read(start + number / 4, flow_m3s=60 * (1 - number % 2))
    assert backtest(line, 200).floods() == [(seconds(100), seconds(112), 25)]
