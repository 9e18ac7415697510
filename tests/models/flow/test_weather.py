from datetime import UTC, date, datetime, timedelta
from math import isnan
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from minewater.core.gate import Gate
from minewater.core.readings import Reading
from minewater.models.flow.gauge import GaugeRecord, Tally
from minewater.models.flow.weather import WeatherRecord
from minewater.models.flow.window import Windows
from tests.support.timeline import weather_days

DENVER = ZoneInfo("America/Denver")
MARCH_1 = date(2026, 3, 1).toordinal()


def record_of(records, zone=UTC):
    gate = Gate(zone)
    return WeatherRecord.of((gate.admit(record)[0] for record in records), zone)


def hourly(hours, **values):
    return [{"station": "met", "time": f"2026-03-01T{h:02}:00", "values": values} for h in hours]


def test_steps_are_six_day_means_ending_on_the_day():
    days = weather_days(70)
    record = record_of(days)
    steps = Windows.ending(record, [record.newest_day]).steps(np.array([True]))[0]
    temperatures = np.array([day["values"]["temp_mean_c"] for day in days[10:]])
    assert steps[:, 0] == pytest.approx(temperatures.reshape(10, 6).mean(axis=1))


def test_the_time_input_is_the_season_and_not_the_year():
    def season(year):
        windows = Windows(np.array([date(year, 5, 1).toordinal()]), np.ones((1, 60, 2)), None)
        return windows.steps(np.array([False]))

    assert season(1996) == pytest.approx(season(2040), abs=0.02)


@pytest.mark.parametrize(("day", "hours"), [(date(2026, 3, 8), 23), (date(2026, 11, 1), 25)])
def test_a_day_is_the_sites_own_across_a_clock_change(day, hours):
    start = datetime.combine(day - timedelta(1), datetime.min.time(), DENVER).timestamp()
    values = {"air_temp_c": 2.0, "precip_mm": 1.0}
    record = WeatherRecord.of([Reading("met", start + 3600 * h, values) for h in range(72)], DENVER)
    assert record.settled(day.toordinal()) == (2, hours)


def test_part_of_a_day_is_not_taken_for_the_whole():
    record = record_of(hourly(range(9, 16), air_temp_c=20, precip_mm=1) + weather_days(427)[-1:])
    assert all(map(isnan, record.days[MARCH_1].weather()))


def test_a_repeated_hour_is_counted_once():
    record = record_of(hourly([*range(24), 5, 23], air_temp_c=1, precip_mm=1))
    assert record.settled(MARCH_1) == (1, 24)


@pytest.mark.parametrize(
    ("time", "values"),
    [
        ("2026-03-01", {"temp_min_c": -4, "temp_max_c": 8, "rain_mm": 1, "snow_cm": 2}),
        ("2026-03-01T08:00", {"temp_mean_c": 2, "precip_mm": 3}),
    ],
)
def test_other_forms_of_a_daily_summary(time, values):
    assert record_of([{"station": "m", "time": time, "values": values}]).settled(MARCH_1) == (2, 3)


def test_hourly_means_are_not_taken_for_a_daily_summary():
    assert record_of(hourly(range(5), temp_mean_c=1, precip_mm=1)).settled(MARCH_1) is None
    assert record_of(hourly(range(24), temp_mean_c=1, precip_mm=1)).settled(MARCH_1) == (1, 24)


def gauge_of(times_and_flows):
    readings = [Reading("g", 86400 * 20000 + 3600 * h, {"flow_m3s": q}) for h, q in times_and_flows]
    return list(GaugeRecord.of(readings, UTC).flow_m3s.values())


def test_a_loggers_day_counts_once_it_is_over_and_a_spot_gauging_at_once():
    pumping = [(hour, 3.0 * (hour % 24 < 8)) for hour in range(48)]
    assert gauge_of(pumping) == [1, 1]
    assert gauge_of(pumping[:25]) == gauge_of(pumping[:40]) == [1]
    assert gauge_of([*pumping[:30], (60, 1.0)]) == [1]  # it died during the second day's pump run
    assert gauge_of([(10, 2.0), (10, 4.0), (200, 5.0), (201, 7.0)]) == [4, 6]


def gauged(hours_and_flows, record=None):
    record = record or GaugeRecord()
    for hour, flow in hours_and_flows:
        record.add(Reading("g", 86400 * 20000 + 3600 * hour, {"flow_m3s": flow}), UTC)
    return record


def test_hours_that_arrive_late_count_in_the_day_s_mean():
    hours = [(hour, 9.0 if 8 <= hour < 16 else 1.0) for hour in range(24)]
    record = gauged(hours[:8] + hours[16:])
    assert record.is_doubtful(record.newest_day)
    assert list(gauged(hours[8:16], record).flow_m3s.values()) == [pytest.approx(3.67, abs=0.01)]
    assert not record.is_doubtful(record.newest_day)


@pytest.mark.parametrize("a_day", [24, 1440])
def test_a_hole_can_be_filled_months_later_and_a_repeat_changes_nothing(a_day):
    days = 100 if a_day == 24 else 8
    every = [(24 * n / a_day, float(n % 7)) for n in range(days * a_day)]
    hole = [sample for sample in every if 8 <= sample[0] < 16]
    record = gauged([sample for sample in every if not 8 <= sample[0] < 16])
    assert len(msgpack.encode(record)) < 120_000
    assert gauged([*hole, *every[:a_day]], record).flow_m3s == pytest.approx(gauged(every).flow_m3s)


def test_a_released_tally_goes_on_counting():
    start, day = 86400 * 20000, date(1970, 1, 1).toordinal() + 20000
    stored = {"tallies": {day: [start, start + 11 * 3600, 12, 12.0]}, "newest_day": day}
    record = msgpack.decode(msgpack.encode(stored), type=GaugeRecord)
    assert record.tallies[day] == Tally(start, start + 11 * 3600, 12, 12.0)
    assert gauged([(hour, 3.0) for hour in range(6, 24)], record).flow_m3s == {day: 2.0}


@st.composite
def shuffled_readings(draw, values):
    """Some days of readings with holes, in order, and again in any order with repeats."""
    random, step_s = draw(st.randoms(use_true_random=True)), draw(st.sampled_from(STEPS_S))
    start, share = 86400 * 20000, draw(st.sampled_from([1.0, 0.9, 0.3]))
    times = [start + n * step_s for n in range(min(4 * 86400 // step_s, 700))]
    readings = [
        Reading("s", time, values(random), whole_day=step_s == 86400)
        for time in times
        if random.random() < share
    ]
    if draw(st.booleans()):
        readings.append(Reading("s", start + 86400, values(random), whole_day=step_s < 86400))
        readings = list({(r.time, r.whole_day): r for r in readings}.values())
    mixed = readings + random.sample(readings, len(readings) // 4)
    return sorted(readings, key=lambda reading: reading.time), random.sample(mixed, len(mixed))


STEPS_S = [20, 600, 3600, 6 * 3600, 12 * 3600, 86400]


@settings(max_examples=60)
@given(shuffled_readings(lambda random: {"flow_m3s": random.random()}))
def test_daily_flows_do_not_depend_on_the_order_of_readings(orders):
    records = GaugeRecord(), GaugeRecord()
    for record, readings in zip(records, orders, strict=True):
        for reading in readings:
            record.add(reading, UTC)
    assert records[0].flow_m3s == records[1].flow_m3s


@pytest.mark.parametrize("temperature", ["air_temp_c", "temp_mean_c"])
@pytest.mark.parametrize("dry", [{"precip_mm": 0.0}, {}])
@settings(max_examples=25)
@given(data=st.data())
def test_daily_weather_does_not_depend_on_the_order_of_readings(temperature, dry, data):
    def values(random):
        rain = {"precip_mm": random.random()} if random.random() < 0.3 else dry
        return {temperature: random.uniform(-5, 5)} | rain

    records = WeatherRecord(), WeatherRecord()
    for record, readings in zip(records, data.draw(shuffled_readings(values)), strict=True):
        for reading in readings:
            record.add(reading, UTC)
    in_order, mixed = ({day: record.settled(day) for day in record.days} for record in records)
    assert in_order == mixed


def daily(*values):
    return record_of(
        {"station": "m", "time": f"2026-03-{day:02}", "values": {"temp_mean_c": -3} | own}
        for day, own in enumerate(values, 1)
    )


@pytest.mark.parametrize(
    ("days", "expected_mm"),
    [
        ([{}, {"precip_mm": 4}, {}], [0, 4, 0]),
        ([{"rain_mm": 1}, {"snow_cm": 2}, {}], [1, 2, 0]),
        ([{"rain_mm": 0, "snow_cm": 2}, {"rain_mm": 0}, {}], [2, 0, None]),
        ([{"precip_mm": 0}, {"precip_mm": 4}, {}], [0, 4, None]),  # its gauge has died
        ([{}, {}], [None, None]),  # it may have no gauge at all
        ([{"precip_mm": 4}, {"precip_mm": "Err"}, {}], [4, None, 0]),
        ([{"precip_mm": 4}, {}, {"precip_mm": 0}, {}], [4, 0, 0, None]),
    ],
)
def test_a_station_that_only_reports_rain_when_there_is_some_was_dry(days, expected_mm):
    series = daily(*days).series(MARCH_1, MARCH_1 + len(days) - 1)[:, 1].tolist()
    assert [None if isnan(mm) else mm for mm in series] == expected_mm


def test_an_hourly_feed_may_leave_out_its_dry_hours():
    wet = hourly([3], air_temp_c=5, precip_mm=7) + hourly([20], air_temp_c=5, precip_mm=2)
    assert record_of(hourly(range(24), air_temp_c=5) + wet).settled(MARCH_1) == (5, 9)
