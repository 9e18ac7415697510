"""Whole models. `make scores` gives the same figures for all four rivers."""

import csv
from random import Random

import numpy as np
import pytest

from benchmarks.flow_trial import River, rmse
from minewater.models.flow.day import Day
from minewater.models.flow.fitting import auto
from minewater.models.flow.fitting.network import Settings
from minewater.models.flow.fitting.paper import Choice
from minewater.models.flow.fitting.train import train_flow
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.model import load_flow_model
from minewater.models.flow.weather import WeatherRecord
from tests.support.daemon import cli_json, run_cli, write_csv
from tests.support.simulated import simulated_records


@pytest.fixture(scope="module")
def river(data):
    return River("crowsnest_frank")


@pytest.fixture(scope="module")
def model(crowsnest_model):
    return load_flow_model(crowsnest_model)


def test_it_has_half_the_papers_error_on_later_years(river, model):
    band = river.predict(model)
    error = rmse(band[:, 0], river.gauged)
    assert error < 0.5 * river.baseline["paper"]
    assert error < 0.7 * river.baseline["paper_repaired"]
    assert 0.85 < river.coverage(band) < 0.97
    assert river.coverage(band, river.freshet(model)) > 0.8


@pytest.mark.parametrize(("lead", "share"), [(1, 1), (3, 0.65), (7, 0.65)])
def test_with_a_gauge_it_beats_persistence(river, model, lead, share):
    band = river.predict(model, lead)
    assert rmse(band[:, 0], river.gauged) < share * river.baseline[f"persistence_{lead}d"]
    assert 0.85 < river.coverage(band) < 0.95


def test_most_leaks_are_caught_with_few_false_raises(river, model):
    leaks = river.leaks(model)
    assert leaks["caught"] > 0.5
    assert leaks["false raises a year"] <= 2
    assert river.leaks(model, ramp_days=14)["caught"] > 0.5


@pytest.mark.parametrize("lead", [1, 7])
def test_later_weather_and_gaugings_change_no_earlier_prediction(river, model, lead):
    days = river.days[:600].tolist()
    cut = days[500]
    storm = Day({"temp_mean_c": 25.0, "precip_mm": 80.0})
    changed = {day: kept if day <= cut else storm for day, kept in river.weather.days.items()}
    weather = WeatherRecord(changed, river.weather.first_day, river.weather.newest_day)
    gauge = {d: flow * (1 if d <= cut - lead else 3) for d, flow in river.daily.flow_m3s.items()}
    before = model.predictor().estimate(river.weather, river.daily, days, lead)
    for records in ((weather, river.daily), (river.weather, GaugeRecord(gauge))):
        after = model.predictor().estimate(*records, days, lead)
        assert after[:501] == before[:501]
        assert after[501] != before[501]


def test_the_engine_equals_flow_predict_with_a_gauge_and_a_forecast(
    crowsnest, crowsnest_model, tmp_path
):
    def copy(name, station, last):
        rows = csv.DictReader((crowsnest / f"{name}.csv").open())
        kept = [row | {"station": station} for row in rows if "2008" < row["date"] <= last]
        return write_csv(tmp_path / f"{name}.csv", kept)

    # These years open in a 19-month gap, and run on past what the engine keeps.
    weather, flow = copy("weather", "met", "2013-06-15"), copy("flow_daily", "river", "2013-06-15")
    storm = "".join(
        f'{{"station": "met", "time": "2013-06-{day}", "forecast": true, '
        f'"values": {{"temp_mean_c": 9, "precip_mm": {day}}}}}\n'
        for day in range(16, 23)
    )
    (both := tmp_path / "both.jsonl").write_text(run_cli("read", weather, "--json").stdout + storm)
    (site := tmp_path / "site.toml").write_text(
        f'[site]\nname = "x"\n[stations.met]\n[stations.river]\n'
        f'flow_model = "{crowsnest_model}"\nweather = "met"'
    )
    events = cli_json("replay", site, both, flow)
    streamed = {e["time"][:10]: e["values"] for e in events if e["type"] == "signals"}

    def predicted(lead):
        lines = cli_json(
            "flow", "predict", crowsnest_model, "--weather", both, "--flow", flow, "--lead", lead
        )
        return {d["date"]: [d["flow_m3s"], d["low"], d["high"]] for d in lines if d["high"]}

    expected = {day: band for day, band in predicted(1).items() if day <= "2013-06-15"}
    assert len(expected) > 1900
    names = "flow.predicted", "flow.low", "flow.high"
    assert {day: [streamed[day][name] for name in names] for day in expected} == expected
    ahead = [streamed["2013-06-15"][f"flow.forecast.5d{end}"] for end in ("", ".low", ".high")]
    assert ahead == predicted(5)["2013-06-20"]


def test_the_report_is_whole_and_opens_with_its_verdict(crowsnest_model):
    report = (crowsnest_model / "report.html").read_text()
    assert report.index("beats climatology") < report.index("<svg") < report.index("Peak timing")
    for row in ("climatology", "persistence", "the paper&#39;s method"):
        assert f"<td>{row}</td>" in report
    assert "nan" not in report.split("</style>")[1]
    assert "<script" not in report and "src=" not in report


def test_the_papers_method_is_near_its_baseline_and_reports_in_full(river, crowsnest, tmp_path):
    files = "--weather", crowsnest / "weather.csv", "--flow", crowsnest / "flow_train.csv"
    run_cli(
        "flow", "train", *files, "--out", tmp_path, "--method", "paper", "--freshet-threshold", 7
    )
    model = load_flow_model(tmp_path)
    assert model.spec.freshet_threshold_m3s == 7
    assert rmse(river.predict(model)[:, 0], river.gauged) < 1.2 * river.baseline["paper_repaired"]
    report = (tmp_path / "report.html").read_text()
    for part in (
        "without the freshet input",
        "Called freshet",
        "Accuracy without",
        "temperature -20%",
    ):
        assert part in report


def test_a_seed_repeats_and_a_flow_that_ignores_the_weather_is_owned_up_to(monkeypatch):
    def pumped(day):
        return 2 + np.cos(day.date.month) + Random(day.date.toordinal()).random()

    # The paper's network, which the test above fits in full, would take most of the time.
    monkeypatch.setattr(auto, "Choice", lambda: Choice(network=Settings(batch_size=32, epochs=3)))
    records = simulated_records(years=2, flow=pumped)
    one, again = train_flow(records, "auto"), train_flow(records, "auto")
    assert "DOES NOT BEAT CLIMATOLOGY" in one.verdict[0]
    assert one.model.spec == again.model.spec
    for name, array in one.model.arrays.items():
        np.testing.assert_array_equal(array, again.model.arrays[name])
