from random import Random

import pytest

from minewater.models.flow.weather import WeatherRecord
from minewater.processors import source
from minewater.processors.measurements import MAX_QUANTITIES
from minewater.readings import Reading, Rejected
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import FLOW_SITE, SOURCE_SITE, ZERO, Timeline, water, weather_days


def streamed(records):
    line = Timeline(FLOW_SITE)
    line.post(records)
    return line


def final_flows(line):
    return {signals.time: signals.values.get("flow.predicted") for signals in line.signals()}


def test_each_sample_gives_signals_but_a_repeat_does_not():
    line = Timeline(SOURCE_SITE)
    for minute in (0, 1, 1):
        line.read(minute, **water("goaf"))
    line.read(2, level_m=3)
    first, second = line.signals()
    assert first.values == second.values
    assert first.values["source.probability.goaf"] > 0.9


def test_parts_of_a_sample_merge_past_a_busy_sonde():
    whole, parts = Timeline(SOURCE_SITE), Timeline(SOURCE_SITE)
    whole.read(0, **water("goaf"))
    for number, (ion, value) in enumerate(water("goaf").items()):
        parts.read(0, received=200, **{ion: value})
        for minute in range(20):
            parts.read(1 + 20 * number + minute, EC=900)
    assert [s for s in parts.signals() if s.time == ZERO][-1].values == whole.signals()[0].values


def test_part_of_a_sample_cannot_clear_but_the_rest_of_it_can():
    line = Timeline(SOURCE_SITE)
    line.read(0, **water("goaf"))
    line.read(1, **water("sandstone") | {"Cl": -1})
    assert line.signals()[-1].note.startswith("the sample lacks Cl")
    assert line.signals()[-1].values["source.probability.goaf"] < 0.3
    assert line.standing() == {"goaf"}
    line.read(1, Cl=85)
    assert line.standing() == set()


def test_a_window_warms_up_for_sixty_days_and_says_so():
    signals = streamed(weather_days(61)).signals()
    assert ["flow.predicted" in day.values for day in signals] == [False] * 59 + [True] * 2
    assert signals[9].note == "warming up: 10 of 60 days of weather"


def test_a_long_gap_stops_the_flow_until_it_leaves_the_window():
    days = weather_days(160)
    line = streamed(days[:70] + days[80:81])
    assert line.states["drain"].notes == {
        "flow": "no flow: weather is missing on 10 of the last 60 days"
    }
    assert "flow.predicted" not in line.states["drain"].signals
    line.post(days[81:])
    assert line.signals()[-1] == streamed(days).signals()[-1]


def test_a_late_day_corrects_every_day_since():
    days = weather_days(130)
    line = streamed(days[:100] + days[101:])
    gappy = line.signals()[-1]
    assert gappy.values["flow.missing_days"] == 1
    line.post([days[100]])
    assert final_flows(line) == final_flows(streamed(days))
    assert line.states["drain"].signals["flow.predicted"][1] != gappy.values["flow.predicted"]


def test_days_in_any_order_end_on_the_same_flow():
    days = weather_days(200)
    shuffled = Random(1).sample(days, len(days))
    assert streamed(shuffled).states["drain"].signals == streamed(days).states["drain"].signals


def test_hourly_weather_gives_the_daily_flow_once_a_day():
    days = weather_days(70)
    hours = [
        {
            "station": "met",
            "time": f"{day['time']}T{hour:02}:00",
            "values": {
                "air_temp_c": day["values"]["temp_mean_c"] + (3 if hour >= 12 else -3),
                "precip_mm": day["values"]["precip_mm"] / 24,
            },
        }
        for day in days
        for hour in range(24)
    ]
    hourly = streamed(hours)
    assert len(hourly.signals()) == 70
    assert final_flows(hourly) == pytest.approx(final_flows(streamed(days)))


def test_a_forecast_does_not_enter_the_window():
    days = weather_days(62)
    line = streamed([*days[:61], days[61] | {"forecast": True}])
    assert line.signals() == streamed(days[:61]).signals()


def test_the_weather_record_stays_bounded():
    record = streamed(weather_days(400)).states["met"].weather
    assert isinstance(record, WeatherRecord)
    assert len(record.days) == 120


def test_invented_names_cannot_crowd_out_a_watched_quantity():
    line = Timeline(HIGH_INFLOW)
    for minute in range(3):
        line.read(minute, **{f"tag{minute}-{number}": 1 for number in range(250)})
    line.read(3, flow_m3s=1)
    assert len(line.states["sump"].measured) == MAX_QUANTITIES + 1
    assert [event.cause for event in line.events if isinstance(event, Rejected)] == ["size"]
    assert line.standing() == {"high-inflow"}


def test_a_reading_that_trips_a_bug_costs_only_itself(monkeypatch):
    take_in = source.take_in
    monkeypatch.setattr(
        source, "take_in", lambda s, r, *m: 1 / r.values["Ca"] and take_in(s, r, *m)
    )
    line = Timeline(SOURCE_SITE)
    inputs = [Reading("sump", ZERO, {"Ca": 0.0}), Reading("sump", ZERO + 1, water("goaf"))]
    outcome = line.engine.apply_guarded(line.states, inputs)
    assert outcome.events[0].cause == "internal"
    assert [alarm.rule for alarm in outcome.notices] == ["goaf"]


def test_an_alarm_can_clear_after_a_lab_drops_an_ion_for_good():
    line = Timeline(SOURCE_SITE)
    line.read(0, **water("goaf"))
    for minute in range(1, 6):
        line.read(minute, **water("sandstone") | {"Cl": None})
    assert line.alarms() == [("raised", 0), ("cleared", 4)]


@pytest.mark.parametrize("temperature", ["air_temp_c", "temp_mean_c"])
def test_one_hour_can_be_corrected_weeks_later(temperature):
    def hour(day, hour, precip_mm):
        values = {temperature: 5, "precip_mm": precip_mm}
        return {"station": "met", "time": f"{day['time']}T{hour:02}:00", "values": values}

    days = weather_days(65)
    line = streamed([hour(day, number, 0) for day in days for number in range(24)])
    assert len([day for day in line.signals() if "flow.predicted" in day.values]) == 6
    dry = line.signals()[-1]
    line.post([hour(days[50], 7, 120)])
    assert line.signals()[-1].time == dry.time
    assert line.signals()[-1].values["flow.predicted"] != dry.values["flow.predicted"]
