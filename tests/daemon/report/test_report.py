import ast
import json
import random
import re
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from minewater.core.readings import Reading
from minewater.daemon.report import chinese
from minewater.daemon.report.month import Month
from minewater.daemon.report.record import read_steps
from minewater.daemon.report.report import Report
from minewater.daemon.store.database import Store
from minewater.processors.permit.results import Verdict
from minewater.site.file import load_site
from tests.support.daemon import cli
from tests.support.permit import MARKUP, SITE, at, march, record, recorded
from tests.support.record import add, compact

clock = datetime.fromisoformat
HEAD = '[site]\nname = "T"\ntimezone = "America/Denver"\n[stations.outfall]\n'
LIMIT = HEAD + '[[limits]]\nstations = ["outfall"]\nsignal = "Se_total"\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("march"), SITE, march())


def lines(path, month="2026-03", *more):
    output = cli("report", path, "--month", month, "--json", *more).stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture(scope="module")
def written(site):
    lines(site, "2026-03", "--out", site.parent / "new" / "folder")
    return site.parent / "new" / "folder" / "report-2026-03"


@pytest.fixture(scope="module")
def sheets(written):
    book = openpyxl.load_workbook(written.with_suffix(".xlsx"))
    assert {cell.data_type for own in book for row in own for cell in row} <= {"s", "n", "d"}
    tables = {own.title: list(own.values) for own in book}
    return {n: [dict(zip(t[0], row, strict=True)) for row in t[1:]] for n, t in tables.items()}


def one_limit(folder, keys, samples, flows=(), month="2026-03"):
    inputs = [record("outfall", at(local), values) for local, values in samples]
    inputs += [{"station": "outfall", "time": t, "values": {"flow_m3s": q}} for t, q in flows]
    return lines(recorded(folder, LIMIT + keys, [(at("12-01"), own) for own in inputs]), month)


def test_a_month_worked_by_hand(site):
    selenium, copper, ph = lines(site)
    # Hours, m³/s and mean µg/L between the samples. The first span has lost an hour to the clocks.
    spans = (215, 0.1, 25), (240, 0.1, 35), (48, 0.15, 60), (240, 0.2, 60)
    load_kg = sum(hours * 3600 * flow * level / 1e6 for hours, flow, level in spans)
    assert load_kg == pytest.approx(16.8822)
    assert selenium == {
        "station": "outfall",
        "signal": "Se_total",
        "month": "2026-03",
        "unit": "mg/L",
        "count": 5,
        "mean": (40 + 20 / 2 + 60 + 60 + 60) / 5 / 1000,
        "maximum": 0.06,
        "minimum": 0.01,
        "load_kg": pytest.approx(load_kg),
        "load_filled_kg": pytest.approx(47 * 3600 * (0.1 + 0.1 / 48 + 0.2) / 2 * 60 / 1e6),
        "year_load_kg": pytest.approx(load_kg),
        "exceeded": False,
        "verdict": "met",
        "exceedances": 0,
        "unjudged": 0,
        "missed": 3,  # on the 6th, the 15th and the 27th
        "non_detects": "half",
    }
    assert (copper["count"], copper["exceedances"], copper["unjudged"]) == (3, 1, 1)
    assert (ph["count"], ph["maximum"], ph["load_kg"], ph["exceeded"]) == (696, 9.3, None, True)


def test_the_engine_has_the_same_month(site):
    with closing(Store(load_site(site).about.state_dir, {})) as store:
        tally = store.states()["outfall"].ledgers["Se_total"].months[2026 * 12 + 2].tally
    assert (tally.results, tally.mean) == (5, pytest.approx(0.046))


@pytest.mark.parametrize("seed", range(5))
def test_the_alarms_and_the_report_fail_the_same_months_and_samples(tmp_path, seed):
    """Weekly results for most of a year, some of them non-detects, and each a few days late."""
    dice, inputs = random.Random(seed), []
    for week in range(43):
        time = at("01-02T10:00") + week * 7 * 86400
        result = dice.choice(["<0.02", "<0.3", *(round(dice.uniform(0.02, 0.11), 3),) * 8])
        inputs.append((time + 3 * 86400, record("outfall", time, {"Se_total": result})))
    text = LIMIT + MEAN + MOST + 'sample_every = "7d"'
    site = load_site(recorded(tmp_path, text, inputs))
    months = [Month(site, f"2026-{number:02}", 4e9).limits[0] for number in range(1, 11)]
    every = {step.id: step for own in months for step in read_steps(site, own.period)}.values()
    steps = [step for step in every if step.rule == "limit"]
    assert Verdict.EXCEEDED in {own.mean_verdict for own in months}
    for own in months:
        states = [step.state for step in steps if f"for {own.to_json()['month']}" in step.message]
        if own.mean_verdict == Verdict.EXCEEDED:
            assert states[-1] in ("raised", "recurred")
        else:  # it may have been over for a while
            assert states[-1:] in ([], ["cleared"]) or own.mean_verdict == Verdict.UNJUDGED
    over = [time for own in months for time in own.times[own.verdicts == Verdict.EXCEEDED]]
    assert over == sorted(step.time for step in steps if "above the permit's" in step.message)


def test_daily_flows_in_a_month_when_the_clocks_go_back(tmp_path):
    flows = [(f"2026-11-{day:02}", 2 if day == 1 else 1) for day in range(1, 31) if day != 10]
    samples = [("10-01T00:00", {"Se_total": 0.01}), ("11-30T12:00", {"Se_total": 0.01})]
    (own,) = one_limit(tmp_path, 'maximum = "10 ug/L"', samples, flows, "2026-11")
    assert own["load_kg"] == pytest.approx((25 * 2 + 29 * 24) * 3600 * 0.01 / 1000)
    assert own["load_filled_kg"] == pytest.approx(86400 * 0.01 / 1000)
    assert (own["count"], own["verdict"]) == (1, "met")


def test_a_load_is_interpolated_from_samples_of_other_months(tmp_path):
    samples = [("03-02T00:00", {"Se_total": 0.0}), ("05-31T00:00", {"Se_total": 0.09})]
    flows = [(f"2026-04-{day:02}", 1) for day in range(1, 31)]
    (own,) = one_limit(tmp_path, 'maximum = "90 ug/L"', samples, flows, "2026-04")
    assert own["load_kg"] == pytest.approx(30 * 86400 * 0.045 / 1000, rel=1e-3)
    assert (own["count"], own["mean"], own["verdict"]) == (0, None, "no result")


@pytest.mark.parametrize(
    ("limit_kg", "result", "month", "verdict"),
    [
        (27, 0.01, "2026-04", "met"),
        (27, ">0.01", "2026-04", "cannot be judged"),
        (27, 0.01, "2026-05", "cannot be judged"),  # no flow was measured in May
        (25, 0.01, "2026-05", "exceeded"),
    ],
)
def test_a_years_load_is_met_only_if_it_is_known(tmp_path, limit_kg, result, month, verdict):
    samples = [("04-01T00:00", {"Se_total": result}), ("05-10T00:00", {"Se_total": 0.01})]
    flows = [(f"2026-04-{day:02}", 1) for day in range(1, 31)]
    (own,) = one_limit(tmp_path, f'annual_load = "{limit_kg} kg"', samples, flows, month)
    assert (own["year_load_kg"], own["verdict"]) == (pytest.approx(30 * 0.864), verdict)


MEAN, MOST = 'monthly_mean = "50 ug/L"\n', 'maximum = "100 ug/L"\n'


@pytest.mark.parametrize(
    ("keys", "results", "mean", "verdict"),
    [
        (MEAN + 'non_detects = "zero"', ["<0.04", 0.07], 0.035, "met"),
        (MEAN, ["<0.04", 0.07], 0.045, "met"),
        (MEAN + 'non_detects = "limit"', ["<0.04", 0.07], 0.055, "exceeded"),
        (MEAN, ["<0.06", 0.01], 0.02, "cannot be judged"),
        (MEAN, ["<0.4", 0.01], 0.105, "cannot be judged"),
        (MEAN, ["<0.4", 0.11], 0.155, "exceeded"),
        (MEAN, [0.1, 0.02, 0.03], 0.05, "met"),
        (MOST + 'non_detects = "zero"', ["<0.2"], 0, "cannot be judged"),
        (MOST, ["<0.1", 0.1], 0.075, "met"),
        (MOST, [">0.05"], 0.05, "cannot be judged"),
        (MOST, [">0.1"], 0.1, "exceeded"),
        ('minimum = "10 ug/L"', ["<0.01"], 0.005, "exceeded"),
        ('minimum = "10 ug/L"', ["<0.05", 0.025], 0.025, "cannot be judged"),
        (MOST, [{"Se_dissolved": 0.01}], None, "cannot be judged"),
        (MOST, [{"Se_dissolved": 0.11}, 0.02], 0.02, "exceeded"),
        (MOST + 'season = ["03-02", "09-30"]', [0.5, 0.02], 0.02, "met"),
        (
            'monthly_mean = "hardness / 4 ug/L"',
            [{"Se_total": 0.03, "hardness": 100}],
            0.03,
            "exceeded",
        ),
    ],
)
def test_verdicts(tmp_path, keys, results, mean, verdict):
    values = (own if isinstance(own, dict) else {"Se_total": own} for own in results)
    (own,) = one_limit(tmp_path, keys, [(f"03-0{n}", own) for n, own in enumerate(values, 1)])
    assert (own["mean"], own["verdict"], own["exceeded"]) == (mean, verdict, verdict == "exceeded")


def test_shaft_9s_sulphate_has_the_monthly_means_that_pandas_gives(data, tmp_path):
    frame = pd.read_csv(data / "records" / "shaft9_mine_pool.csv", parse_dates=["time"])
    frame = frame.dropna(subset="SO4")
    text = LIMIT.replace("Se_total", "Sulphate").replace("America/Denver", "UTC")
    (path := tmp_path / "site.toml").write_text(text + "monthly_mean = 2500")
    with closing(Store(tmp_path / "state", {})) as store:
        pairs = zip(frame.time, frame.SO4, strict=True)
        add(store, *(Reading("outfall", t.timestamp(), {"SO4": v}, 0, True) for t, v in pairs))
        compact(store, tmp_path / "state")
    months = frame.groupby(frame.time.dt.strftime("%Y-%m")).SO4.agg(["count", "mean", "max"])
    assert len(months) > 50
    for month, (count, mean, most) in months.iterrows():
        (own,) = (own.to_json() for own in Month(load_site(path), month, 4e9).limits)
        assert [own["count"], own["mean"], own["maximum"]] == pytest.approx(
            [count, mean, most], 1e-11
        )
        assert own["exceeded"] == (mean > 2500)


def test_each_figure_leads_to_its_samples(sheets):
    limit = sheets["Limits"][0]
    assert (limit["Unit"], limit["Mean"], limit["Mean limit"]) == ("µg/L", 46, 50)
    assert limit["Flow filled (h)"] == pytest.approx(47) and "half" in limit["Notes"]
    rows = [row for row in sheets["Sample list"] if row["Quantity"] == limit["Quantity"]]
    assert [(row["Sample id"], row["Result"], row["Counted as"]) for row in rows] == [
        ("L-1", 40, 40),
        (MARKUP, "<20", 10),
        ("L-3", 30, None),
        ("L-4", 60, 60),
        ("L-5", 60, 60),
        ("L-6", 60, 60),
    ]
    assert (rows[4]["Reported as"], rows[2]["Verdict"]) == ("60.0 ug/L", "not counted")
    assert [(row["Time"], row["UTC offset"]) for row in rows[::5]] == [
        (clock("2026-03-01"), "-07:00"),
        (clock("2026-03-31T23:30"), "-06:00"),
    ]
    assert [row["Amended from"] for row in rows] == [None, None, None, "900", None, None]
    (odd,) = (row for row in sheets["Sample list"] if row["Quantity"] == "pH")
    assert (odd["Time"], odd["Result"]) == (clock("2026-03-25T06:00"), 9.3)
    assert sum(row["Samples"] for row in sheets["Daily results"]) == 696


def test_flows_and_storage_hours(sheets):
    outfall, sump = sheets["Flow"]
    assert outfall["Volume (m³)"] == pytest.approx(455 * 360 + 48 * 540 + 240 * 720)
    assert outfall["With data"] == pytest.approx(1 - 47 / 743)
    assert (sump["Normal"], sump["Greatest"]) == pytest.approx((360, 800))
    assert (sump["Greatest on"], sump["Rain (mm)"]) == (clock("2026-03-08"), 25)
    assert sump["Volume (m³)"] == pytest.approx(720 * 360 + 23 * 800)
    assert [row["Mean"] for row in sheets["Daily flow"]][20:22] == [None, 720]
    assert [(row["Hours"], row["Verdict"]) for row in sheets["Storage hours"]] == [
        (pytest.approx(24 * 360 / 500), "met"),
        (pytest.approx(24 * 800 / 900), "not met"),
        (pytest.approx(3200 / 360), "met"),
    ]


def test_analyses_observations_and_alarms(sheets):
    sources = [(row["Sample id"], row["Source"]) for row in sheets["Analyses"] if row["Source"]]
    assert sources == [("sandstone", "sandstone"), ("limestone", "limestone")]
    (seen,) = sheets["Observations"]
    assert (seen["By"], seen["Observation"]) == ("李", MARKUP)
    warnings = sheets["Alarms"][1]
    assert (warnings["Acknowledged"], warnings["Median wait (min)"]) == (1, 30)
    assert [(row["Station"], row["Hours"]) for row in sheets["Shelves"]] == [("met", 48)]
    assert {("met", "shelved"), ("outfall", "silent")} <= {
        (row["Station"], row["Cause"]) for row in sheets["Blind"]
    }


def test_an_alarm_from_long_before_still_stands_and_is_not_counted_again(site):
    test = Month(load_site(site), "2026-08", 4e9).alarms
    assert not test.raises and "observation" in {spell.step.rule for spell in test.stale()}


def test_the_html_needs_nothing_else_and_text_stays_text(written):
    page = written.with_suffix(".html").read_text("utf-8")
    assert not re.search(r"<script|<b>|src=|url\(|href=\"[^#]|\bnan\b", page)
    assert "&lt;script&gt;" in page and page.count("<svg") == 5


def test_every_phrase_has_its_chinese(site, tmp_path):
    calls = (
        node
        for path in Path(chinese.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "t"
    )
    assert {own.args[0].value for own in calls if isinstance(own.args[0], ast.Constant)} <= set(
        chinese.WORDS
    )
    for month in "2026-03", "2026-08":
        cli("report", site, "--month", month, "--out", tmp_path, "--language", "zh")
    assert "未检出按检出限的一半计" in (tmp_path / "report-2026-03.html").read_text("utf-8")
    assert "限值" in openpyxl.load_workbook(tmp_path / "report-2026-03.xlsx").sheetnames


def test_a_month_under_way_is_reported_so_far(site):
    month = Month(load_site(site), "2026-03", at("03-10T00:00"))
    assert month.limits[0].load.kg == pytest.approx(215 * 3600 * 0.1 * 25 / 1e6)
    assert len(month.limits[0].missed) == 1
    assert "not over" in Report(month).opening[1].text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--month", "May", "--json"], "write one like 2026-05"),
        (["--month", "2199-01", "--json"], "has not begun"),
        (["--month", "2026-03"], "give --out"),
    ],
)
def test_mistakes(site, arguments, message):
    assert message in cli("report", site, *arguments, ok=False).output
