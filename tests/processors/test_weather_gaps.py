"""Weather that is guessed, left out or lapsed clears nothing, and says so."""

from datetime import UTC, datetime

import pytest

from minewater.core.inputs import HistoryEnd
from minewater.core.times import DAY_S
from tests.processors.test_flow import DAYS, SEPTEMBER, forecast, gauging, live, met
from tests.support.timeline import DAY, FLOW_SITE, ZERO, seconds

COMING = '[[rules]]\nid = "coming"\nsignal = "flow.forecast.high"\nabove = 0.5\n'
SITE = FLOW_SITE + "[builtin.silent]\nenabled = false\n" + COMING


def morning_after(number, days=0):
    """The minute at which a day's weather arrives."""
    start = datetime.combine(DAYS[number].date, datetime.min.time(), UTC).timestamp()
    return (start - ZERO) / 60 + (1.25 + days) * DAY


def warmed(timeline, text=SITE):
    line = timeline(text)
    line.post(map(met, DAYS[SEPTEMBER - 70 : SEPTEMBER]), morning_after(SEPTEMBER - 1))
    return line


def day_comes(line, number, ahead=0, **changes):
    line.tick(morning_after(number))
    week = [forecast(day, precip_mm=0) for day in DAYS[number + 1 :][:ahead]]
    line.post([*week, met(DAYS[number], **{"precip_mm": 0} | changes)], morning_after(number))


def test_a_feed_that_leaves_out_dry_days_gives_what_one_that_sends_zero_does(timeline):
    lines, leak = (timeline(FLOW_SITE), timeline(FLOW_SITE)), DAYS[SEPTEMBER].flow_m3s
    days = [*map(met, DAYS[200 : SEPTEMBER - 40]), *live(DAYS[SEPTEMBER - 40 : SEPTEMBER])]
    days += live(DAYS[SEPTEMBER:][:3], leak_m3s=leak)
    lines[0].post(days)
    lines[1].post(
        day | {"values": {n: v for n, v in day["values"].items() if v or n != "precip_mm"}}
        for day in days
    )
    assert lines[1].states["drain"].signals == lines[0].states["drain"].signals
    assert lines[1].alarms() == lines[0].alarms()
    assert lines[1].standing("drain") == {"unexplained-flow", "change", "surge"}


def test_a_feed_that_stops_raises_by_the_wall_clock_and_only_new_weather_clears_it(timeline):
    line = warmed(timeline)
    line.tick(morning_after(SEPTEMBER - 1, 2.7))
    assert not line.standing("drain")
    line.restart(morning_after(SEPTEMBER - 1, 2.7))
    line.tick(morning_after(SEPTEMBER - 1, 2.8))
    assert f"no weather for any day after {DAYS[SEPTEMBER - 1].date}" in line.message("weather-gap")
    assert not line.listed("weather-gap")[0]["resettable"]
    now = morning_after(SEPTEMBER + 20)
    line.restart(now)
    line.post(map(met, DAYS[SEPTEMBER:][:5]), now)
    assert line.told("weather-gap") == ["raised"]
    line.post(map(met, DAYS[SEPTEMBER + 5 : SEPTEMBER + 21]), now)
    assert line.told("weather-gap") == ["raised", "cleared"]


@pytest.mark.parametrize(("days_old", "told"), [(0, []), (21, ["raised"])])
def test_history_raises_only_if_it_ends_long_ago(timeline, days_old, told):
    line, now = timeline(SITE), morning_after(SEPTEMBER - 1, days_old)
    line.post(map(met, DAYS[SEPTEMBER - 70 : SEPTEMBER - 30]), now, history=True)
    line.tick(now + 0.5)
    line.post(map(met, DAYS[SEPTEMBER - 30 : SEPTEMBER]), now + 0.5, history=True)
    line.apply(HistoryEnd(seconds(now + 0.5)))
    line.tick(now + 0.51)
    assert line.told("weather-gap") == told


def storm_foreseen(timeline):
    line = warmed(timeline)
    day_comes(line, SEPTEMBER, ahead=7)
    line.post([forecast(DAYS[SEPTEMBER + 3], precip_mm=150)], morning_after(SEPTEMBER))
    assert line.standing("drain") == {"coming"}
    return line


def test_a_forecast_that_lapses_raises_and_clears_nothing_until_it_is_back(timeline):
    line = storm_foreseen(timeline)
    for number in range(SEPTEMBER + 1, SEPTEMBER + 20):
        day_comes(line, number)
    assert line.standing("drain") == {"coming", "weather-gap"}
    assert "forecast for met has lapsed" in line.message("weather-gap")
    assert "lapsed" in line.states["drain"].notes["flow"]
    day_comes(line, SEPTEMBER + 20, ahead=7)
    assert not line.standing("drain")
    assert "usual weather" not in line.message("coming")


def test_a_person_can_say_that_the_forecast_has_stopped_for_good(timeline):
    line = storm_foreseen(timeline)
    for number in range(SEPTEMBER + 1, SEPTEMBER + 10):
        day_comes(line, number)
    line.accept(morning_after(SEPTEMBER + 9), "weather-gap", "drain")
    for number in range(SEPTEMBER + 10, SEPTEMBER + 20):
        day_comes(line, number)
    assert line.told("weather-gap") == line.told("coming") == ["raised", "cleared"]


def test_with_no_forecast_an_alarm_says_so_and_outlasts_the_week_that_it_warned_of(timeline):
    line = warmed(timeline)
    day_comes(line, SEPTEMBER, precip_mm=150)
    assert line.message("coming").endswith("(it assumes usual weather)")
    for number in range(SEPTEMBER + 1, SEPTEMBER + 40):
        day_comes(line, number)
    breaches = [s.time for s in line.signals() if s.values.get("flow.forecast.high", 0) > 0.5]
    assert [notice.state for notice in line.notices] == ["raised", "cleared"]
    assert line.notices[1].time > breaches[-1] + 7 * DAY_S
    assert line.notices[1].message.endswith("(it assumes usual weather)")


def by_hour(day, factor):
    return [gauging(day, factor + h / 1000) | {"time": f"{day.date}T{h:02}:00"} for h in range(24)]


def test_a_failed_gauge_or_a_day_with_a_hole_clears_no_leak(timeline):
    quiet = "[builtin.change]\nenabled = false\n[builtin.surge]\nenabled = false"
    line = timeline(FLOW_SITE + "sensors.flow_m3s.range = [0, 5]\n" + quiet)
    line.post([*map(met, DAYS[200 : SEPTEMBER - 40]), *live(DAYS[SEPTEMBER - 40 : SEPTEMBER])])
    line.post(live(DAYS[SEPTEMBER:][:2], factor=4))
    line.post([met(DAYS[SEPTEMBER + 2]), *by_hour(DAYS[SEPTEMBER + 2], 4)])
    line.post(live(DAYS[SEPTEMBER + 3 :][:3], factor=0, leak_m3s=-1.25))
    assert line.standing("drain") == {"unexplained-flow", "sensor-fault"}
    day = DAYS[SEPTEMBER + 6]
    hours = by_hour(day, 1)
    line.post([met(day), *hours[:6], *hours[16:]])
    assert line.standing("drain") == {"unexplained-flow"}
    line.post(hours[6:16])
    assert not line.standing("drain")
