"""Faults that other monitoring systems shipped, and the habits of laboratories."""

import json
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from click.testing import CliRunner

from minewater.cli import main
from minewater.core.times import parse_zone
from minewater.formats.samples import read_samples

LONG = "Location,Date,Analyte,Result,Unit,Fraction,Status,Detection limit,Limit unit\n"


def long_table(*results):
    return LONG + "".join(f"a,2026-03-02,{result}\n" for result in results)


@pytest.fixture
def alarms(tmp_path):
    def alarms(table, rule):
        site, path = tmp_path / "site.toml", tmp_path / "sump.csv"
        site.write_text(f'[site]\nname="x"\n[stations.sump]\n[[rules]]\nid="r"\n{rule}')
        path.write_text(table)
        result = CliRunner().invoke(main, ["replay", str(site), str(path), "--json"])
        assert result.exit_code == 0, result.output
        events = map(json.loads, result.stdout.splitlines())
        return [event for event in events if event.get("rule") == "r"]

    return alarms


def test_a_result_below_the_limit_survives_end_to_end(alarms):
    table = "date,Chloride (µg/L)\n2026-03-02,9000\n2026-03-03,<500\n"
    (raised,) = alarms(table, 'signal="Cl"\nbelow=1')
    assert raised["time"].startswith("2026-03-03")
    assert "<0.5" in raised["message"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(
            (cell, "<0.5")
            for cell in ("< 0.5", "\uff1c0.5", "ND<0.5", "0.5L", "0.5 U", "<500 ug/L")
        ),
        *((cell, None) for cell in ("ND", "n.d.", "----", "NAN", "-9999", "未检出")),
        (">2000", ">2000"),
        ("12 J", 12),
    ],
)
def test_results_as_labs_write_them(read, cell, value):
    whole = read(f"date,Cl,pH\n2026-03-02,{cell},7\n")
    assert (whole.readings[0].values.get("Cl"), whole.rejected) == (value, [])


def test_a_no_data_mark_is_not_converted_and_a_trace_is_zero(values):
    rows = "date,Flow (L/s),Precip (in)\n2026-03-02,-9999,T\n"
    assert values(rows) == [{"precip_mm": 0}]


def test_not_detected_takes_the_limit_from_a_row_of_limits(values):
    assert values("date,Cl\nUnits,µg/L\nLOR,500\n2026-03-02,ND\n") == [{"Cl": "<0.5"}]


def test_a_detection_limit_is_converted_from_its_own_unit(values):
    table = long_table("Chloride,ND,mg/L,,,500,ug/L", "Sulfate,3,mg/L,,,500,ug/L")
    assert values(table) == [{"Cl": "<0.5", "SO4": 3}]


def test_alkalinity_as_caco3(values):
    head = "date,Bicarbonate as CaCO3,Carbonate as CaCO3,Total Alkalinity as CaCO3,pH\n"
    both, neutral, basic = values(
        head + "2026-03-02,100,100,200,10\n2026-03-03,,,100,7\n2026-03-04,,,100,10\n"
    )
    assert (both["HCO3"], both["CO3"]) == pytest.approx((121.9, 60.0), abs=0.05)
    assert neutral["HCO3"] == both["HCO3"]
    assert "HCO3" not in basic


@pytest.mark.parametrize("order", [1, -1])
def test_dissolved_and_amended_results_win_in_any_order(values, blocks, order):
    blocks(10)
    results = ["Calcium,1,mg/L,Total", "Calcium,2,mg/L,Dissolved", "Calcium,9,mg/L,Suspended"]
    results += ["Sodium,3,mg/L,,Final", "Sodium,4,mg/L,,Amended", "Iron,500,ug/L"]
    assert values(long_table(*results[::order])) == [{"Ca": 2, "Na": 4, "Fe": 0.5}]


def test_in_a_wide_table_too(values):
    rows = "date,Ca (dissolved),Total Ca,status\n2026-03-02,9,3,\n2026-03-03,,4,\n"
    assert values(rows + "2026-03-02,2,3,amended\n") == [{"Ca": 4}, {"Ca": 2}]


def test_blanks_spikes_and_controls_never_train_and_never_alarm(alarms, tmp_path):
    rows = ["S1,Normal,5", "Field Blank,,900", "S2,MS,900", "S3,Control,900", "空白,,900"]
    rows += ["LCS-1,,900", "S4,Matrix Spike,900", "Control Pond,,6"]
    table = "date,Sample ID,Sample Type,Cl\n" + "".join(f"2026-03-02,{row}\n" for row in rows)
    assert not alarms(table, 'signal="Cl"\nabove=100')
    samples, notes = read_samples(tmp_path / "sump.csv")
    assert [sample.sample_id for sample in samples] == ["S1", "Control Pond"]
    assert "6 rows or results left out as quality control" in notes[0]
    assert alarms(table.replace("Normal,5", "Normal,900"), 'signal="Cl"\nabove=100')


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("night", ["2026-03-07T22:00", "2026-10-31T22:00"])
def test_a_logger_on_standard_time_loses_and_doubles_nothing(read, blocks, night, bulk):
    blocks(200, bulk)
    start = datetime.fromisoformat(night)
    rows = "".join(f"{start + timedelta(minutes=30 * n)},{n}\n" for n in range(16))
    whole = read("time,level_m\n" + rows, zone=parse_zone("America/Edmonton"), timezone="-07:00")
    assert whole.readings[0].time == datetime.fromisoformat(f"{night}-07:00").timestamp()
    assert [b.time - a.time for a, b in pairwise(whole.readings)] == [1800] * 15


@pytest.mark.parametrize(
    "table",
    [
        "time,level_m,quality\n{},9,Good\n{},1,Bad_CommFailure\n",
        "time,level_m,level_m flag\n{},9,\n{},1,fault\n",
        "time,tag,value,quality\n{},level_m,9,good\n{},level_m,1,BAD\n",
    ],
)
def test_a_value_flagged_bad_is_not_fresh_and_clears_nothing(read, alarms, table):
    table = table.format("2026-03-02 06:00", "2026-03-02 06:01")
    assert [event["state"] for event in alarms(table, 'signal="level_m"\nabove=5')] == ["raised"]
    (rejected,) = read(table).rejected
    assert (rejected.station, rejected.quantities) == ("sump", ("level_m",))


def test_a_code_is_bad_only_if_the_user_says_so_and_a_pumps_fault_hides_nothing(values):
    table = "time,level_m,level_m_qual,status\n2026-03-02 06:00,9,0,fault\n"
    assert values(table) == [{"level_m": 9}]
    assert values(table, bad_flags=["0"]) == []


def test_a_crosstab_with_its_samples_named_in_the_header(read):
    rows = ["Parameter,Unit,MW1,MW2,Trip blank", "Date,,2026-03-02,2026-03-03,2026-03-03"]
    rows += ["Dissolved metals", "Calcium,µg/L,1500,<500,9", "Total metals", "Calcium,mg/L,7,8,9"]
    whole = read("\n".join([*rows, ""]))
    assert [(r.station, r.values["Ca"]) for r in whole.readings] == [("MW1", 1.5), ("MW2", "<0.5")]


@pytest.mark.parametrize(
    "rows", ["Ca,Dissolved,,80|Ca,Total,,300", "Calcium,,Amended,80|Ca,,Final,300"]
)
def test_an_analyte_s_spelling_outranks_nothing(values, rows):
    lines = [f"2026-01-01,{row},mg/L" for row in rows.split("|")]
    assert values("\n".join(["date,analyte,fraction,status,result,unit", *lines])) == [{"Ca": 80}]


@pytest.mark.parametrize("kind", ["FieldBlank", "Certified Reference Material", "Calibration Std"])
def test_a_lab_s_own_words_for_quality_control(values, kind):
    assert values(f"date,QC type,SO4\n2026-01-01,Normal,900\n2026-01-01,{kind},1\n") == [
        {"SO4": 900}
    ]
