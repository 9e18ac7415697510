"""A unit, basis, fraction, bound or fault that a file states is used, or gets a question."""

import pytest

from minewater.core.errors import UserError
from minewater.core.series.spellings import read_name

DAY = "o,2026-05-04"
CROSSTAB = "Client Sample ID,,o\nDate Sampled,,2026-05-04\n"


def long(title, cell):
    return f"Site,Date,Analyte,{title},Result,Unit\n{DAY},Selenium,{cell},41,ug/L\n"


@pytest.mark.parametrize(
    ("name", "quantity", "scale"),
    [
        ("Nitrate as NO3-N", "NO3_N", 1),
        ("Nitrite as NO2-N", "NO2_N", 1),
        ("Ammonia as NH3-N", "NH3_N", 1),
        ("Phosphate as PO4-P", "PO4_P", 1),
        ("Nitrate as Nitrogen", "NO3_N", 1),
        ("Nitrate as nitrate-nitrogen", "NO3_N", 1),
        ("Nitrate (NO3-N)", "NO3_N", 1),
        ("Nitrate (mg/L N)", "NO3_N", 1),
        ("Nitrate (mg NO3-N/L)", "NO3_N", 1),
        ("Nitrate (mg/L NO3)", "NO3_N", 14.007 / 62.004),
        ("氟化物(以F-计)", "F", 1),
        ("硫酸盐(以SO42-计)", "SO4", 1),
        ("氯化物(以Cl-计)", "Cl", 1),
        ("Selenium non-filtered (ug/L)", "Se_total", 1e-3),
        ("Se (?g/L)", "Se", 1e-3),
        ("Se (ug/L)*", "Se", 1e-3),
        ("EC (?S/cm)", "EC", 1),
    ],
)
def test_names(name, quantity, scale):
    found = read_name(name)
    assert (found.name, found.convert.scale) == (quantity, pytest.approx(scale))


@pytest.mark.parametrize("unit", ["¦g/L", "§g/L", "*g/L", "? g/L"])
def test_a_strange_sign_is_not_dropped_from_a_unit(unit):
    assert read_name("Selenium", unit).remark
    assert read_name(f"Probe ({unit})", ours="Se").remark


@pytest.mark.parametrize(
    "table",
    [
        *(
            f"Site,Date,Analyte,Result,{title}\n{DAY},Selenium,41,ug/L\n"
            for title in ("UOM", "Units of Measure", "Reported Units", "Unit Code", "计量单位")
        ),
        f"Site,Date,Selenium,Selenium Unit\n{DAY},41,ug/L\n",
        f"Site,Date,Zn,Units,Se,Units\n{DAY},,mg/L,41,ug/L\n",
        f"{CROSSTAB}Analyte,Units,\nMetals (ug/L),,\nSelenium,,41\n",
    ],
)
def test_a_unit_is_used(values, table):
    assert values(table) == [{"Se": 0.041}]


@pytest.mark.parametrize(
    "table",
    [
        long("Fraction", "Field Filtered"),
        long("Sample Fraction", "Dissolved"),
        long("Filtered", "Y"),
        long("T/D", "D"),
        long("Basis", "Dissolved"),
        long("Analyte Group", "Dissolved Metals"),
        long("Test", "Dissolved Metals by ICPMS"),
        f"Site,Date,Fraction,Se (ug/L)\n{DAY},Dissolved,41\n",
        f"Site,Date,Filtered,Se (ug/L)\n{DAY},Yes,41\n",
        f"Dissolved metals\nSite,Date,Se (ug/L)\n{DAY},41\n",
        f",,Total Metals,Dissolved Metals\nSite,Date,Se (ug/L),Se (ug/L)\n{DAY},,41\n",
        f"{CROSSTAB}Fraction,,Dissolved\nAnalyte,Units,\nSelenium,ug/L,41\n",
        f"{CROSSTAB}Analyte,Units,\nFiltered Metals,,\nSelenium,ug/L,41\n",
        f"{CROSSTAB}Analyte,Units,\n溶解态金属,,\nSelenium,ug/L,41\n",
    ],
)
def test_a_fraction_is_used(values, table):
    assert values(table) == [{"Se_dissolved": 0.041}]


@pytest.mark.parametrize("code", ["TR", "TRC", "U", "Not Filtered", "Non-filtered", "Tot. Rec."])
def test_codes_for_a_total(values, code):
    assert values(long("Fraction", code)) == [{"Se_total": 0.041}]


@pytest.mark.parametrize(
    "table", [long("Fraction", "Leachable"), f"Site,Date,Fraction,Se\n{DAY},Leachable,1\n"]
)
def test_an_unknown_fraction_is_rejected(read, table):
    whole = read(table)
    (rejected,) = whole.rejected
    assert "'Leachable'" in rejected.reason and rejected.quantities == ("Se",)
    assert (whole.tally.read, whole.tally.rejected) == (0, 1)


@pytest.mark.parametrize(
    ("table", "value"),
    [
        (long("Sign", ">"), ">0.041"),
        *((long(title, "<"), "<0.041") for title in ("Operator", "Remark Code", "")),
        *((long(title, "U"), "<0.041") for title in ("Qual", "Flag")),
        (long("Detected", "N"), "<0.041"),
        (long("Quality", "U"), 0.041),
        (f"Site,Date,Se (ug/L),Se Q\n{DAY},41,U\n", "<0.041"),
        (f"{CROSSTAB}Analyte,Units,,Qual\nSelenium,ug/L,41,U\n", "<0.041"),
    ],
)
def test_a_bound_is_used(values, table, value):
    assert values(table) == [{"Se": value}]


def test_a_fault_flag_is_used(read):
    whole = read(f"监测点,监测时间,COD(mg/L),数据标记\n{DAY} 11:00,3,故障\n")
    assert not whole.readings and "故障" in whole.rejected[0].reason


@pytest.mark.parametrize(
    ("table", "hints", "value"),
    [
        (
            f"Site,Date,Analyte,Result,Dim\n{DAY},Se,41,ug/L\n",
            {"columns": {"Dim": "unit"}},
            {"Se": 0.041},
        ),
        (
            f"Site,Date,Se\n{DAY},41\nAll metals results in ug/L,,\n",
            {"units": {"Se": "ug/L"}},
            {"Se": 0.041},
        ),
        (
            f"Site,Date,Se (mg/L)\n{DAY},1\nMetals are dissolved,,\n",
            {"columns": {"Se (mg/L)": "Se_dissolved"}},
            {"Se_dissolved": 1},
        ),
        (
            f"Site,Date,Zn,,Se\n{DAY},2,>,1\n",
            {"columns": {"#4": "Se qualifier"}},
            {"Zn": 2, "Se": ">1"},
        ),
        (long("Code", "U"), {"columns": {"Code": "qualifier"}}, {"Se": "<0.041"}),
        (f"Site,Date,pH,Check\n{DAY},7,invalid\n", {"columns": {"Check": "ignore"}}, {"pH": 7}),
    ],
)
def test_what_is_in_doubt_gets_a_question_that_can_be_answered(values, table, hints, value):
    with pytest.raises(UserError, match=r"--column|--unit"):
        values(table)
    assert values(table, **hints) == [value]


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("title", ["", "Sign"])
def test_a_mark_far_down_a_file_gets_its_question(read, blocks, bulk, title):
    blocks(2000, bulk)
    rows = "".join(f"2026-05-04 {n // 60:02}:{n % 60:02},,900\n" for n in range(400))
    with pytest.raises(UserError, match="marks of bounds"):
        read(f"time,{title},EC\n{rows}2026-05-04 12:00,>,900\n")


@pytest.mark.parametrize(
    ("title", "cell"),
    [("Phenols", "ND"), ("Pump", "fault"), ("FT2", "Comm Fail"), ("Wind", "N"), ("Fraction", 0.3)],
)
def test_an_ordinary_column_gets_no_question(values, title, cell):
    assert values(f"Site,Date,Se,{title}\n{DAY},1,{cell}\n")[0]["Se"] == 1


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("name", "kept"), [("Ammonia as N", {"NH3_N": 5}), ("Ca", {"Ca": 0.5})])
def test_only_a_major_ion_prefers_its_dissolved_result(values, order, name, kept):
    results = [("Total", 5), ("Dissolved", 0.5)][::order]
    rows = "".join(f"{DAY},{name},{fraction},{value}\n" for fraction, value in results)
    assert values(f"Site,Date,Analyte,Fraction,Result\n{rows}") == [kept]
    (a, x), (b, y) = results
    assert values(f"Site,Date,{a} {name},{b} {name}\n{DAY},{x},{y}\n") == [kept]


@pytest.mark.parametrize(
    "table",
    [
        f"Site,Date,Analyte,Result,Unit\n{DAY},Phenols,70,ug/L\n",
        f"Site,Date,Phenols (ug/L)\n{DAY},70\n",
        f"Site,Date,Phenols,Phenols Unit\n{DAY},70,ug/L\n",
        f"{CROSSTAB}Analyte,Units,\nPhenols,ug/L,70\n",
    ],
)
def test_an_unregistered_concentration_keeps_its_unit_in_every_layout(read, table):
    (reading,) = read(table).readings
    assert (reading.values, reading.units) == ({"Phenols": 70}, {"Phenols": "µg/L"})
