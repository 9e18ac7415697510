"""The shared files that were once misread, each with its right values."""

import json
from datetime import UTC

import pytest
from click.testing import CliRunner

from minewater.cli import main
from minewater.formats.readings import read_readings
from minewater.formats.samples import read_samples
from minewater.site.hints import Hints


@pytest.fixture
def faults(data):
    return data.parent / "faults"


@pytest.fixture
def run(faults):
    def run(command):
        name, *flags = command.split()
        return CliRunner().invoke(main, ["read", str(faults / name), "--json", *flags])

    return run


def column(result, key):
    assert result.exit_code == 0, result.output
    records = map(json.loads, result.stdout.splitlines())
    return [(record | record["values"]).get(key) for record in records]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("nodata-999999.csv", {"level_m": [0.704, 0.707]}),
        ("nodata-888.csv --no-data=-888", {"level_m": [2.31, 2.32]}),
        ("toa5-overrange.dat", {"level_m": [1.2]}),
        ("selenium-fractions.csv", {"Se_total": [0.072], "Se_dissolved": [0.041]}),
        ("selenium-spellings.csv", {"Se_total": [0.072] * 3, "Se_dissolved": [0.041] * 3}),
        ("selenium-wide.csv", {"Se": [0.072]}),
        ("speciation.csv", {"NO3_N": [3, 3, None]}),
        ("solinst-feet.csv", {"level_m": [3.048, 3.078], "water_temp_c": [10, 10.11]}),
        ("solinst-feet.csv --column TEMPERATURE=water_temp_c", {"water_temp_c": [10, 10.11]}),
        ("usgs.rdb", {"flow_m3s": [2.832, 2.86]}),
        ("usgs.rdb --column 70001_00060=flow_m3s", {"flow_m3s": [2.832, 2.86]}),
        ("noaa.csv --column PRCP=precip_mm --unit PRCP=in", {"precip_mm": [12.7]}),
        ("hobo.csv", {"level_m": [3.048, 3.078], "water_temp_c": [10, 10.1]}),
        ("insitu-units.csv", {"EC": [905], "TDS": [588]}),
        ("wqx3-ph.csv", {"pH": [4.2], "flow_m3s": [0.4]}),
        ("exo-cond.csv", {"EC": [905]}),
        ("second-table.csv", {"flow_m3s": [0.09, 0.09, 0.02], "level_m": [None, None, 1.2]}),
        ("kor-sessions.csv", {"EC": [905, 910], "pH": [7.4, 7.3]}),
        ("wsc-realtime.csv", {"station": ["08XX001", "08XX002"], "level_m": [1.204, None]}),
        ("wsc-realtime.csv", {"flow_m3s": [3.51, 0.22]}),
        ("equis-detect-flag.csv", {"station": ["MW-1", "MW-2"], "SO4": [410, 380]}),
        ("equis-detect-flag.csv", {"Cl": ["<5", None], "Se_dissolved": ["<0.01", None]}),
        ("bom-rain.csv", {"station": ["099001"] * 4, "rain_mm": [2, 30, 30, 30]}),
        ("pi-historian.csv --column FT101.PV=flow_m3s", {"flow_m3s": [0.0205]}),
        ("ymd-total-row.csv", {"rain_mm": [0.1, 0]}),
        ("analysis-date.csv --column #7=date", {"time": ["2026-06-25"]}),
    ],
)
def test_values(run, command, expected):
    result = run(command)
    for key, values in expected.items():
        near = [pytest.approx(v, rel=1e-3) if isinstance(v, float | int) else v for v in values]
        assert column(result, key) == near


@pytest.mark.parametrize(
    ("command", "index", "time"),
    [
        ("hobo.csv", 0, "2026-03-14T20:00:00+00:00"),
        ("midnight-bare-date.csv", 2, "2026-03-02T00:00:00+00:00"),
        ("midnight-same-day.csv", 1, "2026-03-02T00:00:00+00:00"),
        ("unknown-time-column.csv", 1, "2026-03-14T10:10:00+00:00"),
        ("mmw-utc-offset.csv --timezone America/Los_Angeles", 0, "2026-05-07T12:00:00-07:00"),
        ("kor-date-order.csv", 0, "2026-03-04T10:00:00+00:00"),
        ("silo.csv", 0, "2026-06-01"),
        ("day-of-year.csv", 0, "2026-04-10T08:00:00+00:00"),
        ("usgs.rdb", 1, "2025-11-02T08:30:00+00:00"),
    ],
)
def test_times(run, command, index, time):
    assert column(run(command), "time")[index] == time


@pytest.mark.parametrize(
    ("command", "cause", "flag"),
    [
        ("noaa.csv --column PRCP=precip_mm --column TMAX=temp_max_c", "has no unit", "--unit"),
        ("analysis-date.csv", "several columns are dates", "--column"),
        ("rain-daily-counter.csv", "running total", "--column"),
    ],
)
def test_questions(run, command, cause, flag):
    result = run(command)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr and flag in result.stderr


def test_a_result_over_the_range_is_a_bound_and_keeps_what_was_reported(run):
    result = run("wqp-conditions.csv")
    assert column(result, "SO4")[-4:] == [">2000", "<2", "<2", ">2000"]
    assert column(result, "reported")[-4] == {"SO4": {"result": ">2000", "unit": "mg/L"}}


def test_read_ends_with_the_tally(run):
    last = run("equis-detect-flag.csv").stderr.splitlines()[-1]
    assert last.endswith(
        "7 data rows: 4 read, 0 rejected, 3 left out "
        "(2 as quality control or not water, 1 as not reportable)"
    )


def test_a_bare_midnight_loses_no_rain(faults):
    bare, full = (
        read_readings(faults / f"midnight-rain-{kind}.csv", Hints(station="met"), UTC).readings
        for kind in ("bare", "full")
    )
    assert bare == full and sum(reading.values["precip_mm"] for reading in bare) >= 60


@pytest.mark.parametrize("kind", ["total", "units"])
def test_rows_that_are_no_sample(faults, kind):
    samples, _ = read_samples(faults / f"identify-{kind}-row.csv")
    assert [sample.sample_id for sample in samples] == ["A1", "A2"]
