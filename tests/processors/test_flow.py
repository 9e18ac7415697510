"""The daemon's flow signals, on the simulated mine."""

import json
from datetime import date
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random

import pytest

import minewater
from minewater.core.inputs import AcceptNormal
from minewater.core.times import DAY_S
from minewater.core.words.messages import untranslated
from minewater.demo import simulator
from minewater.processors.state import encode_state
from tests.support.daemon import MODELS
from tests.support.timeline import FLOW_SITE, Timeline, seconds

DAYS = list(islice(simulator.days(date(2021, 1, 1), seed=5), 1900))
MAY, SEPTEMBER = 485, 620  # of the second year
NO_FORECAST = "there is no weather forecast: the days ahead assume usual weather"
PAPER_SITE = FLOW_SITE.replace(
    "toe-drain", (Path(__file__).parents[1] / "stored/format-1/paper-flow").as_posix()
)


def met(day, **changes):
    return {"station": "met", "time": day.date.isoformat(), "values": day.weather() | changes}


def weather_days(count):
    return [met(day) for day in DAYS[:count]]


def forecast(day, **changes):
    return met(day, **changes) | {"forecast": True}


def gauging(day, factor=1.0, leak_m3s=0.0):
    values = {"flow_m3s": factor * day.flow_m3s + leak_m3s}
    return {"station": "drain", "time": day.date.isoformat(), "values": values}


def live(days, **gauge):
    return [record for day in days for record in (met(day), gauging(day, **gauge))]


@cache
def _warm_states(count, gauged):
    days = DAYS[:count]
    return streamed(
        [*map(met, days[:-40]), *(live(days[-40:]) if gauged else map(met, days[-40:]))]
    ).states


def warm(count, gauged=False):
    line = Timeline(FLOW_SITE)
    line.states = dict(_warm_states(count, gauged))
    return line


def shown(line):
    return {name: value for name, (_, value) in line.states["drain"].signals.items()}


def width(values, name="flow"):
    return values[f"{name}.high"] - values[f"{name}.low"]


def streamed(records, site=FLOW_SITE):
    line = Timeline(site)
    line.post(records)
    return line


def final_flows(line):
    return {signals.time: signals.values.get("flow.predicted") for signals in line.signals()}


def test_a_window_warms_up_for_sixty_days_and_says_so():
    signals = streamed(weather_days(61)).signals()
    assert ["flow.predicted" in day.values for day in signals] == [False] * 59 + [True] * 2
    assert signals[9].note == "warming up: 10 of 60 days of weather"
    assert "send a year or more with `minewater send --history`" in signals[-1].note
    assert warm(MAY).states["drain"].notes == {"flow": NO_FORECAST}


def test_a_late_day_corrects_every_day_since():
    days = weather_days(150)
    line = streamed(days[:120] + days[121:])
    gappy = line.signals()[-1]
    assert gappy.values["flow.missing_days"] == 1
    line.post([days[120]])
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


def test_history_sent_after_live_weather_warms_the_model_as_well():
    days = weather_days(MAY)
    line = streamed(days[-3:])
    line.post(days, history=True)
    assert shown(line) == shown(warm(MAY))


def test_snow_from_before_the_window_feeds_the_melt():
    days = weather_days(MAY - 1)
    snowy = [met(day, precip_mm=4 * day.precip_mm) for day in DAYS[350:400]]
    heavy = streamed([*days[:350], *snowy, *days[400:], met(DAYS[MAY - 1])])
    assert shown(heavy)["flow.predicted"] > 1.05 * shown(warm(MAY))["flow.predicted"]


def test_newer_forecasts_and_then_observations_replace_older_ones():
    line, week = warm(SEPTEMBER), DAYS[SEPTEMBER : SEPTEMBER + 7]
    unknown = shown(line)
    line.post([forecast(day, precip_mm=0) for day in week])
    dry = shown(line)
    assert width(dry, "flow.forecast.7d") < width(unknown, "flow.forecast.7d")

    line.post([forecast(week[2], precip_mm=60)])
    storm = shown(line)
    assert storm["flow.forecast.high"] > 2 * dry["flow.forecast.high"]
    assert storm["flow.forecast.high"] == max(
        storm[f"flow.forecast.{n}d.high"] for n in range(1, 8)
    )
    for unmoved in ("flow.predicted", "flow.forecast.2d"):
        assert storm[unmoved] == dry[unmoved]

    hours = {"air_temp_c": week[2].temp_mean_c, "precip_mm": 0}
    line.post(
        [
            forecast(week[2]) | {"time": f"{week[2].date}T{h:02}:00", "values": hours}
            for h in range(24)
        ]
    )
    assert shown(line) == pytest.approx(dry)

    observed = warm(SEPTEMBER)
    for each in (line, observed):
        each.post(map(met, week))
    assert shown(line) == shown(observed)
    assert not line.states["met"].weather.forecast.days


def test_a_forecast_raises_a_rule_on_the_week_ahead():
    line = Timeline(
        FLOW_SITE + '[[rules]]\nid = "coming"\nsignal = "flow.forecast.high"\nabove = 0.5'
    )
    line.states = warm(SEPTEMBER).states
    line.post([forecast(DAYS[SEPTEMBER + 4], precip_mm=150)])
    assert line.standing("drain") == {"coming"}


def test_the_freshets_onset_is_foreseen():
    line = warm(400)
    line.post(map(met, DAYS[400:620]))
    days = [signals.values for signals in line.signals()]
    onset = next(number for number, values in enumerate(days) if values["freshet"])
    assert days[onset]["flow.freshet_in_days"] == 0
    assert days[onset - 30]["flow.freshet_in_days"] == pytest.approx(30, abs=14)
    assert "flow.freshet_in_days" not in days[-1]


def test_one_gauging_corrects_the_week_ahead_but_not_its_own_day():
    line = warm(SEPTEMBER)
    before = shown(line)
    line.post([gauging(DAYS[SEPTEMBER - 1], 1.3)])
    after = shown(line)
    assert after["flow.predicted"] == before["flow.predicted"]
    gains = [after[name] / before[name] for name in ("flow.forecast.1d", "flow.forecast.7d")]
    assert gains[0] > gains[1] > 1.02


def test_a_leak_raises_at_once_and_stands_until_it_is_mended():
    line = warm(SEPTEMBER, gauged=True)
    leak_m3s = DAYS[SEPTEMBER].flow_m3s
    line.post(live(DAYS[SEPTEMBER : SEPTEMBER + 3], leak_m3s=leak_m3s))
    assert "unexplained-flow" in line.standing("drain")
    line.post(live(DAYS[SEPTEMBER + 3 : SEPTEMBER + 90], leak_m3s=leak_m3s))
    # The forecast has long since followed the gauge, but the alarm has not.
    last = DAYS[SEPTEMBER + 89].flow_m3s + leak_m3s
    assert shown(line)["flow.predicted"] == pytest.approx(last, rel=0.1)
    line.post(map(met, DAYS[SEPTEMBER + 90 : SEPTEMBER + 95]))
    assert shown(line)["flow.unexplained"] > 0
    assert [state for state, _ in line.alarms("unexplained-flow")] == ["raised"]
    line.post(live(DAYS[SEPTEMBER + 95 : SEPTEMBER + 97]))
    assert [state for state, _ in line.alarms("unexplained-flow")] == ["raised", "cleared"]


def test_a_storm_is_no_leak_even_when_the_gauge_reports_first():
    line = warm(MAY, gauged=True)
    line.post([record for day in DAYS[MAY:][:365] for record in (gauging(day), met(day))])
    assert sum("flow.unexplained" in signals.values for signals in line.signals()) == 365
    assert not line.alarms("unexplained-flow")


def test_a_first_ever_gauging_is_judged_by_the_weather_alone():
    for factor, alarms in ((1, set()), (5, {"unexplained-flow"})):
        line = warm(SEPTEMBER)
        line.post([gauging(DAYS[SEPTEMBER - 4], factor)])
        assert line.standing("drain") == alarms


def test_an_accepted_flow_is_the_new_normal_and_a_further_leak_still_raises():
    line, days = warm(SEPTEMBER, gauged=True), DAYS[SEPTEMBER:]
    line.post(live(days[:5], factor=4))
    line.apply(AcceptNormal(seconds(1), "drain", "Li"))
    assert "unexplained-flow" in line.standing("drain")
    line.apply(AcceptNormal(seconds(1), "drain", "Li", "unexplained-flow"))
    line.post(live(days[5:30], factor=4))
    assert not line.standing("drain")
    line.post(live(days[30:33], factor=12))
    assert "unexplained-flow" in line.standing("drain")


@pytest.mark.parametrize("gap_days", [1, 10, 365])
def test_a_weather_gap_widens_the_interval_says_so_and_heals(gap_days):
    gappy, whole = warm(MAY), warm(MAY)
    after = MAY + gap_days
    whole.post(map(met, DAYS[MAY : after + 1]))
    gappy.post([met(DAYS[after])])
    assert f"weather is missing on {min(gap_days, 364)} of" in gappy.signals()[-1].note
    relative = [width(shown(line)) / shown(line)["flow.predicted"] for line in (gappy, whole)]
    assert relative[0] > relative[1]
    assert ("weather-gap" in gappy.standing("drain")) == (gap_days > 2)

    for line in (gappy, whole):
        line.post(map(met, DAYS[after + 1 : after + 400]))
    assert shown(gappy)["flow.predicted"] == pytest.approx(shown(whole)["flow.predicted"], rel=0.03)
    assert gappy.signals()[-1].note == NO_FORECAST
    assert "weather-gap" not in gappy.standing("drain")


def test_with_the_weather_dead_the_gauge_still_drives_the_forecast_but_clears_nothing():
    line = warm(SEPTEMBER, gauged=True)
    line.post(live(DAYS[SEPTEMBER:][:1], factor=4))
    line.post(map(gauging, DAYS[SEPTEMBER + 1 :][:10]))
    assert shown(line)["flow.missing_days"] == 10
    assert line.standing("drain") == {"unexplained-flow", "weather-gap"}


def test_the_papers_model_gives_no_flow_across_a_gap():
    days = weather_days(160)
    line = streamed(days[:70] + days[80:81], PAPER_SITE)
    assert line.states["drain"].notes == {
        "flow": "no flow: weather is missing on 10 of the last 60 days"
    }
    assert "flow.predicted" not in shown(line)
    line.post(days[81:])
    assert line.signals()[-1] == streamed(days, PAPER_SITE).signals()[-1]


def test_the_records_stay_bounded_and_a_restart_changes_no_answer():
    line, sizes = Timeline(FLOW_SITE), []
    for days in (DAYS[:1300], DAYS[1300:-1]):
        line.post([*map(met, days), *map(gauging, days[-5:])])
        sizes.append(len(encode_state(line.states["met"])))
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)
    restarted = Timeline(FLOW_SITE)
    restarted.states = line.states
    restarted.restart(0)
    assert restarted.post(live(DAYS[-1:])) == line.post(live(DAYS[-1:]))


def test_a_rain_gauge_alone_is_enough_while_it_is_too_warm_to_snow():
    line, day = warm(SEPTEMBER), DAYS[SEPTEMBER]
    for date_, temp_c, missing in ((day.date, 9, 0), (DAYS[SEPTEMBER + 1].date, -5, 1)):
        values = {"temp_mean_c": temp_c, "rain_mm": 3}
        line.post([{"station": "met", "time": str(date_), "values": values}])
        assert line.states["met"].weather.is_whole(date_.toordinal()) == (not missing)


def test_a_rule_on_the_freshet_s_onset_clears_once_it_is_over():
    rule = '[[rules]]\nid = "soon"\nsignal = "flow.freshet_in_days"\nbelow = 14\n'
    line = streamed(weather_days(SEPTEMBER), FLOW_SITE + rule)
    assert line.told("soon")[-2:] == ["raised", "cleared"]


def test_a_rule_on_the_melt_season_s_volume_raises_before_the_freshet_and_clears():
    rule = '[[rules]]\nid = "much"\nsignal = "flow.outlook.p50.volume_m3"\nabove = 1\n'
    line = Timeline(FLOW_SITE + rule)
    line.states = warm(400).states
    line.post(map(met, DAYS[400:SEPTEMBER]))
    assert line.told("much") == ["raised", "cleared"]
    onset = next(signals.time for signals in line.signals() if signals.values["freshet"])
    assert seconds(line.alarms("much")[0][1]) < onset - 30 * DAY_S
    assert "flow.outlook.days" not in line.signals()[-1].values
    assert not [*untranslated(line.signals()[-1].note)]


def test_replay_takes_a_forecast_in_when_it_was_issued(tmp_path):
    day = DAYS[SEPTEMBER]
    issued = f"{day.date}T06:00:00+00:00"
    storm = forecast(DAYS[SEPTEMBER + 3], precip_mm=300) | {"issued": issued}
    rule = '[[rules]]\nid = "coming"\nsignal = "flow.forecast.high"\nabove = 0.5\n'
    stations = FLOW_SITE.replace("toe-drain", (MODELS / "toe-drain").as_posix())
    (site := tmp_path / "site.toml").write_text(f'[site]\nname = "x"\n{stations}{rule}')
    records = [*map(met, DAYS[SEPTEMBER - 70 : SEPTEMBER + 5]), storm]
    (file := tmp_path / "met.json").write_text(json.dumps(records))
    steps = minewater.replay(site, file).alarms.to_pylist()
    raised = [s["time"].date() for s in steps if (s["rule"], s["state"]) == ("coming", "raised")]
    assert raised == [day.date]
