import pint
import pytest

from minewater.core.series import units
from minewater.core.values import parse_values
from minewater.formats.payload import Translator
from minewater.site.hints import Hints

ONE_OF = {
    "Ca": {
        **dict.fromkeys(["Ca2+", "Ca²⁺ (mg/L)", "Calcium", "CA++", "钙", "ca_mg_l", "钙 Ca"], 1),
        **dict.fromkeys(["Calcium (Ca) mg/L", "Dissolved Calcium", "Ca\uff08mg/L)"], 1),
        "Ca (µg/L)": 0.001,
        "Ca [meq/L]": 20.04,
        "Ca mmol/L": 40.08,
        "Ca as CaCO3": 0.4004,
    },
    "Mg": {"Mg mg/L": 1, "Magnesium mg/L": 1, "Mg2+(mg·L-1)": 1, "MG (MMOL/L)": 24.31},
    "Na": {"Na+": 1, "Sodium (meq/L)": 22.99},
    "K": {"K⁺ (mmol/L)": 39.1, "K (g/m3)": 1},
    "Na+K": {"K+Na": 1, "K++Na+": 1, "Na⁺+K⁺ (mg/L)": 1},
    "Cl": {"CL": 1, "Cl⁻": 1, "Chloride (g/L)": 1000, "氯离子": 1},
    "SO4": {"SO₄²⁻": 1, "SO42-": 1, "Sulphate as S (mg/L)": 2.996},
    "HCO3": {"HCO3-": 1, "Bicarbonate (mg/L as CaCO3)": 1.219, "Alkalinity (meq/L)": 61.02},
    "CO3": {"Carbonate Alkalinity as CaCO3": 0.5996},
    "TDS": {"Total Dissolved Solids @180°C": 1, "矿化度(g/L)": 1000},
    "hardness": {"Total Hardness (mg CaCO3/L)": 1, "总硬度(mmol/L)": 100.09},
    "EC": {"EC (mS/cm)": 1000, "CONDUCTIVITY (MS/M)": 10, "EC at 25°C (umhos/cm)": 1},
    "pH": {"pH (field)": 1, "pH值": 1, "PH (s.u.)": 1},
    "temp_mean_c": {"Mean Temp (°F)": -17.222, "平均气温(℃)": 1},
    "water_temp_c": {"Temperature, water (deg C)": 1, "water_temp_f": -17.222},
    "precip_mm": {"Precipitation (in)": 25.4, "Total Precip (mm)": 1},
    "rain_mm": {"Rain_mm_Tot": 1},
    "level_m": {"Stage (ft)": 0.3048, "Water Level / Niveau d'eau (m)": 1},
    "flow_m3s": {
        "Flow (L/s)": 0.001,
        "涌水量(m³/h)": 1 / 3600,
        "Discharge, cfs": 0.028317,
        "flow_gpm": 6.309e-5,
        "Q (ML/d)": 1 / 86.4,
        "Flow [m3 s-1]": 1,
    },
}


@pytest.mark.parametrize(
    ("header", "name", "value"), [(h, n, v) for n, of in ONE_OF.items() for h, v in of.items()]
)
def test_a_header_as_people_write_it(values, header, name, value):
    (row,) = values(f'date,"{header}"\n2026-03-02,1\n')
    assert row[name] == pytest.approx(value, rel=1e-3)
    assert Translator(Hints()).for_gate({header: 1})[0] == row


@pytest.mark.parametrize(
    "header", ["Ca/Mg", "Na/K", "Ca+Mg", "Cl_2", "ph_cor", "Sodium Adsorption Ratio", "Snow Flag2"]
)
def test_a_name_that_only_begins_like_a_quantity_is_kept_as_written(values, header):
    assert values(f"date,{header}\n2026-03-02,1\n") == [{header: 1}]


@pytest.mark.parametrize(
    "header",
    ["Flow", "Conductivity", "Temp (°C)", "Level (%)", "Rain (mm/h)", "Alkalinity (mg/L)"],
)
def test_a_unit_is_never_guessed(read, header):
    whole = read(f"date,{header}\n2026-03-02,1\n")
    assert whole.readings[0].values == {header: 1}
    assert "kept under its own name" in whole.notes[0]
    assert "--unit" in whole.notes[0] or "--column" in whole.notes[0]


@pytest.mark.parametrize(
    "head",
    ["Cl (mV),pH", "Cl (meq%),pH", "Cl,pH\n,mV,", "Cl (mg/L),pH\n,meq/L,", "Cl (mg/kg),pH"],
)
def test_chloride_in_what_is_no_concentration_is_left_out(read, head):
    whole = read(f"date,{head}\n2026-03-02,1,7\n")
    assert [reading.values for reading in whole.readings] == [{"pH": 7}]
    assert "left out" in whole.notes[0]


def test_hints_name_columns_and_units(values):
    hints = {
        "columns": {"when": "date", "P2 (gpm)": "flow_m3s", "cl": "ClO2", "n": "ignore"},
        "units": {"Leit": "mS/cm", "level_m": "cm"},
    }
    hints["columns"]["Leit"] = "EC"
    assert values("When,P2 (gpm),Cl,n,Leit,Level\n2026-03-02,1000,1,2,1.1,150\n", **hints) == [
        {"flow_m3s": 0.0630901964, "ClO2": 1, "EC": 1100, "level_m": 1.5}
    ]


@pytest.mark.parametrize(
    ("hint", "flag"),
    [({"timezone": "Mars"}, "--timezone"), ({"encoding": "hex"}, "--encoding")],
)
def test_a_bad_hint_names_its_flag_and_key(hint, flag):
    with pytest.raises(ValueError, match=f"{flag} .*`{flag[2:]}`"):
        Hints(**hint)


def test_the_short_list_of_units_agrees_with_pints_own():
    full = pint.UnitRegistry()
    for quantity in ("TDS", "EC", "air_temp_c", "flow_m3s", "level_m", "snow_cm", "rain_mm"):
        target, spellings = units._KINDS[units.standard_unit(quantity)]
        for spelling, unit in spellings.items():
            expected = pytest.approx(full.convert(5000.0, unit, target), rel=1e-6)
            assert units.conversion(quantity, spelling)(5000.0) == expected


def test_a_payload_loses_only_what_is_missing_or_wrong():
    raw = {"Flow (L/s)": 20, "Calcium": "<0.5", "Cl (mV)": 3, "pH": "NAN", "EC (mS/cm)": -9999}
    raw |= {"vibration": 2, "Na": [1], "SO4": "1,250"}
    kept, refused, _ = parse_values(*Translator(Hints()).for_gate(raw))
    assert kept == {"flow_m3s": 0.02, "Ca": "<0.5", "vibration": 2}
    assert refused.keys() == {"Cl", "Na", "SO4"}
    assert "Cl cannot be in 'mv'" in refused["Cl"]


def test_a_row_of_units_may_hold_a_range(read):
    whole = read("date,Ca,pH\n,meq/L,0-14\n2026-01-01,4,7\n")
    assert whole.readings[0].values["Ca"] == pytest.approx(80.16, abs=0.01)
    assert not whole.rejected


@pytest.mark.parametrize("title", ["Major ions in meq/L", ",阳离子(mmol/L),", "单位:mmol/L"])
def test_a_unit_above_the_header_is_neither_ignored_nor_guessed(read, values, title):
    text = f"{title}\ndate,Ca,pH\n2026-01-01,4,7\n"
    assert values(text) == [{"pH": 7}] and "--unit" in read(text).notes[0]
    assert values(text, units={"Ca": "meq/L"})[0]["Ca"] > 80
    assert values(text.replace(title, "In mg/L and metals in µg/L")) == [{"Ca": 4, "pH": 7}]


@pytest.mark.parametrize(
    "pair", ["flow_m3s,flow_m3s_avg", "pH,pH_lab", "Ca,Ca_total", "a,a_status"]
)
def test_a_second_column_keeps_its_own_name(values, pair):
    assert values(f"date,{pair}\n2026-01-01,1,2\n") == [
        dict(zip(pair.split(","), (1, 2), strict=True))
    ]


def test_a_metal_that_is_mostly_not_detected_keeps_its_detections(values):
    rows = [f"2026-01-0{n},{fe},1" for n, fe in enumerate(["ND"] * 4 + ["45 J", "0.5 U", "≥50"], 1)]
    found = values("\n".join(["date,Fe,Ca", *rows, ""]))
    assert [row.get("Fe") for row in found[3:]] == [None, 45, "<0.5", ">50"]
