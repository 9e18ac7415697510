"""The melt season's outlook, on the simulated mine."""

import re
from datetime import UTC, date
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import minewater
from minewater.cli.flow import command
from minewater.core.readings import Reading
from minewater.core.times import DAY_S, day_start
from minewater.core.words.messages import untranslated
from minewater.demo import simulator
from minewater.models.flow.estimate import SEASON_DAYS_LEFT, SEASON_SIGNALS
from minewater.models.flow.freshet import Season
from minewater.models.flow.gauge import GaugeRecord
from minewater.models.flow.model import load_flow_model
from minewater.models.flow.outlook import Storm, days_left
from minewater.models.flow.weather import WeatherRecord
from tests.support.daemon import MODELS, cli_json, write_csv

DAYS = list(islice(simulator.days(date(2021, 1, 1), seed=5), 1000))
TODAY = date(2023, 3, 15).toordinal()
ROWS = [{"date": day.date, **day.weather()} for day in DAYS if day.date.toordinal() <= TODAY]
FOLDER, TESTS = MODELS / "toe-drain", Path(__file__).parents[2]


@pytest.fixture(scope="module")
def model():
    return load_flow_model(FOLDER)


def weather(today=TODAY, winter_share=1.0):
    readings = []
    for day in DAYS:
        if (number := day.date.toordinal()) <= today:
            mm = day.precip_mm * (winter_share if number > today - 130 else 1)
            values = {"temp_mean_c": day.temp_mean_c, "precip_mm": mm}
            readings.append(Reading("met", day_start(number, UTC), values, whole_day=True))
    return WeatherRecord.of(readings, UTC)


def test_it_holds_what_came_and_follows_the_snow(model):
    thin, usual, deep = (
        model.predictor().outlook(weather(TODAY, share), GaugeRecord(), TODAY, 120)
        for share in (0.5, 1, 2)
    )
    came = [day.flow_m3s for day in DAYS if TODAY < day.date.toordinal() <= TODAY + 120]
    assert usual.volume_m3[0] < sum(came) * DAY_S < usual.volume_m3[2]
    assert usual.peak_m3s[0] < max(came) < usual.peak_m3s[2]
    assert 1.1 * thin.volume_m3[1] < usual.volume_m3[1] < deep.volume_m3[1] / 1.1


def test_a_warm_storm_runs_off_at_once_and_a_cold_one_waits_for_the_melt(model):
    predictor, records = model.predictor(), (weather(), GaugeRecord())

    def gains(days):
        storms = None, Storm(80, 2, 10), Storm(80, 2, -15), None
        none, warm, cold, again = (predictor.outlook(*records, TODAY, days, s) for s in storms)
        assert again == none  # a storm leaves nothing behind
        return [own.volume_m3[1] / none.volume_m3[1] for own in (warm, cold)]

    (warm_soon, cold_soon), (_, cold_later) = gains(5), gains(150)
    assert warm_soon > 1.5 and cold_soon < 1.1 and cold_later > 1.1


def test_a_gauge_that_runs_high_lifts_the_first_weeks_most(model):
    flows = {d.date.toordinal(): 2 * d.flow_m3s for d in DAYS[780:] if d.date.toordinal() <= TODAY}
    week, year = (
        np.divide(
            *(
                model.predictor().outlook(weather(), gauge, TODAY, days).volume_m3[1]
                for gauge in (GaugeRecord(flows), GaugeRecord())
            )
        )
        for days in (7, 366)
    )
    assert week > 1.4 > year > 1


@pytest.mark.parametrize(
    ("melt_months", "today", "left"),
    [
        ([3, 4, 5, 6, 7], "2023-02-27", None),
        ([3, 4, 5, 6, 7], "2023-02-28", 184),
        ([3, 4, 5, 6, 7], "2023-07-31", 31),
        ([3, 4, 5, 6, 7], "2023-08-01", None),
        ([9, 10, 11, 0, 1], "2023-09-30", 152),  # in the south
    ],
)
def test_the_season_runs_from_a_month_before_the_melt_months(melt_months, today, left):
    day = date.fromisoformat(today).toordinal()
    assert days_left(Season(1.0, melt_months), day) == left
    assert days_left(Season(None, melt_months), day) is None


def test_the_command_python_and_the_daemon_agree(model, tmp_path):
    signals = model.predictor().answer(weather(), GaugeRecord(), [TODAY])[0].further
    days, file = int(signals[SEASON_DAYS_LEFT]), write_csv(tmp_path / "weather.csv", ROWS)
    (line,) = cli_json("flow", "outlook", FOLDER, "--weather", file, "--days", days)
    assert line == minewater.load_flow_model(FOLDER).outlook(ROWS, days)
    named = {f"flow.outlook.{p}.{name}": x for name in line for p, x in line[name].items()}
    assert named == {name: signals[name] for name in SEASON_SIGNALS}


def test_the_manuals_example_prints_what_it_shows(tmp_path, capsys):
    page = (TESTS.parent / "docs" / "flow.md").read_text("utf-8")
    example = re.search(r'-c "(.*?)" >.*?toe-drain --weather weather.csv(.*?)```', page, re.DOTALL)
    exec(example[1], {})
    (file := tmp_path / "weather.csv").write_text(capsys.readouterr().out)
    options = ["--weather", str(file), *example[2].replace("\\", "").split()]
    printed = CliRunner().invoke(command, ["outlook", str(FOLDER), *options]).stdout
    assert f"```text\n{printed}```" in page


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        (400, {"days": 0}, "give 1 to 366"),
        (400, {"days": 367}, "give 1 to 366"),
        (400, {"days": 9, "storm_mm": float("nan")}, "give 0 to 1000"),
        (400, {"days": 9, "storm_mm": 9, "storm_day": 10}, "day 10: give 1 to 9"),
        (400, {"days": 9, "storm_mm": 9, "storm_temp_c": 70}, "give -50 to 50"),
        (400, {"days": 9, "storm_temp_c": 5}, "needs its amount"),
        (59, {"days": 9}, "needs 60 days of weather"),
    ],
)
def test_what_it_cannot_answer_is_refused_with_the_cause(rows, options, reason):
    with pytest.raises(minewater.UserError, match=reason):
        minewater.load_flow_model(FOLDER).outlook(ROWS[-rows:], **options)


def test_a_short_record_is_warned_of_in_words_that_have_their_chinese():
    with pytest.warns(minewater.LeftOut, match="partly guessed") as caught:
        minewater.load_flow_model(FOLDER).outlook(ROWS[-100:], 30)
    assert not [*untranslated(str(caught[0].message))]


def test_the_papers_method_has_none():
    paper = minewater.load_flow_model(TESTS / "stored/format-1/paper-flow")
    with pytest.raises(minewater.UserError, match="keeps no snow"):
        paper.outlook(ROWS, 30)
