"""Each real file, checked against its own cells as the standard library reads them."""

import csv
import json
import re
import shutil
from datetime import UTC, datetime

import pytest
from python_calamine import CalamineWorkbook

from minewater.core.errors import UserError
from minewater.formats.readings import is_companion, read_readings
from minewater.formats.samples import read_samples
from minewater.site.hints import Hints

ESDAT = "SITEA_Rain.ESDAT_ES2617126_0.{}2e.CSV"
LAB_NAMES = {
    "Calcium": ("Ca", 1),
    "Magnesium": ("Mg", 1),
    "Sodium": ("Na", 1),
    "Potassium": ("K", 1),
    "Chloride": ("Cl", 1),
    "Sulfate as SO4 - Turbidimetric": ("SO4", 1),
    "Bicarbonate Alkalinity as CaCO3": ("HCO3", 1.219),
    "Carbonate Alkalinity as CaCO3": ("CO3", 0.6),
    "Total Hardness as CaCO3": ("hardness", 1),
    "Total Dissolved Solids (Calc.)": ("TDS", 1),
    "Electrical Conductivity @ 25°C": ("EC", 1),
    "pH Value": ("pH", 1),
    "Ammonia as N": ("NH3_N", 1),
}


@pytest.fixture
def files(data):
    return data / "files"


def readings(path, **hints):
    whole = read_readings(path, Hints(**hints))
    assert not whole.rejected
    return whole.readings


def rows(path, encoding="utf-8-sig", skip=0):
    return list(csv.DictReader(path.read_text(encoding).splitlines()[skip:]))


def at(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def assert_lab_results(reading, cells):
    for analyte, (name, factor) in LAB_NAMES.items():
        cell, value = cells[analyte], str(reading.values.get(name, "----"))
        assert (value == "----", value[0] == "<") == (cell == "----", cell[0] == "<")
        if cell != "----":
            assert float(value.lstrip("<")) == pytest.approx(float(cell.lstrip("<")) * factor, 1e-3)


def test_als_crosstab(files):
    path = files / "ES2600185_0_XTAB.csv"
    with pytest.raises(UserError, match=r"'05/01/2026'.*--date-order"):
        readings(path)
    grid = list(csv.reader(path.read_text().replace("25\ufffd", "25°").splitlines()))
    found = {reading.station: reading for reading in readings(path, date_order="dmy")}
    assert list(found) == grid[3][5:]
    for column, reading in enumerate(found.values(), 5):
        assert (reading.time, reading.whole_day) == (at("2026-01-05T00:00Z"), True)
        assert_lab_results(reading, {row[0]: row[column] for row in grid})


def test_esdat_pair(files, tmp_path):
    chemistry, sample = (files / ESDAT.format(half) for half in ("Chemistry", "Sample"))
    (reading,) = readings(chemistry)
    assert (reading.station, reading.time) == ("Q.E01", at("2026-05-28T15:00Z"))
    own = [row for row in rows(chemistry, "cp1252") if row["SampleCode"] == "ES2617126001"]
    assert_lab_results(reading, {r["OriginalChemName"]: r["Prefix"] + r["Result"] for r in own})
    assert len(reading.values) == len(own)
    assert len(read_samples(chemistry)[0]) == 1

    assert [is_companion(p) for p in (sample, chemistry, files / "sample.csv")] == [1, 0, 0]
    with pytest.raises(UserError, match="read the Chemistry file"):
        readings(sample)
    with pytest.raises(UserError, match=f"put {sample.name} beside it"):
        readings(tmp_path / shutil.copy(chemistry, tmp_path))


def test_bc_ems(files):
    (reading,) = readings(files / "bc_ems.csv", timezone="-08:00")
    cells = {r["PARAMETER"]: r["RESULT_LETTER"] + r["RESULT"] for r in rows(files / "bc_ems.csv")}
    assert (reading.station, reading.time) == ("0121580", at("2018-01-02T09:00-08:00"))
    names = {"pH": "pH", "EC": "Specific Conductance", "turbidity_ntu": "Turbidity"}
    assert {n: reading.values[n] for n in names} == {n: float(cells[c]) for n, c in names.items()}
    solids = "Residue: Non-filterable (TSS)"
    assert reading.values["TSS"] == cells[solids] == "<1"


def test_water_quality_portal(files):
    assert [(r.station, r.time, r.values) for r in readings(files / "wqp_results.txt")] == [
        (
            row["MonitoringLocationIdentifier"],
            at(f"{row['ActivityStartDate']}T{row['ActivityStartTime/Time']}-05:00"),  # CDT
            {"EC": float(row["ResultMeasureValue"])},
        )
        for row in rows(files / "wqp_results.txt")
    ]


@pytest.mark.parametrize("name", ["10min", "hourly_tiny"])
def test_campbell_loggers(files, name):
    path = files / f"campbell_toa5_{name}.dat"
    for reading, row in zip(readings(path), rows(path, skip=1)[2:], strict=True):
        assert reading.time == at(row.pop("TIMESTAMP") + "Z")
        assert reading.values == {
            title.replace("AirT_C(42)", "air_temp_c"): float(cell)
            for title, cell in row.items()
            if cell not in ("NAN", "") and title != "RECORD"
        }


@pytest.mark.parametrize("name", ["BC_1163781_2014_P1D", "sparwood_1990_resaved"])
def test_environment_canada_daily(files, name):
    path = files / f"eccc_daily_{name}.csv"
    names = {f"temp_{kind}_c": f"{kind.title()} Temp (°C)" for kind in ("mean", "min", "max")}
    names |= {"precip_mm": "Total Precip (mm)", "rain_mm": "Total Rain (mm)"}
    names |= {"snow_cm": "Total Snow (cm)", "snow_on_ground_cm": "Snow on Grnd (cm)"}
    found = {reading.to_json(UTC)["time"]: reading.values for reading in readings(path)}
    for row in rows(path):
        values = found.get(f"{row['Year']}-{row['Month']:0>2}-{row['Day']:0>2}", {})
        assert {n: values[n] for n in names if n in values} == {
            n: float(row[title]) for n, title in names.items() if row[title]
        }


def test_environment_canada_hourly(files):
    path = files / "eccc_hourly_BC_1163781_01-2014_P1H.csv"
    assert [
        (r.time, r.values["air_temp_c"]) for r in readings(path, timezone="Canada/Pacific")
    ] == [
        (at(row["Date/Time (LST)"] + "-08:00"), float(row["Temp (°C)"]))
        for row in rows(path)
        if row["Temp (°C)"]
    ]


def test_water_survey_of_canada(files):
    assert [reading.to_json(UTC) for reading in readings(files / "wsc_daily_04JD005.csv")] == [
        {"station": r[" ID"], "time": r["Date"].replace("/", "-"), "values": {"flow_m3s": float(q)}}
        for r in rows(files / "wsc_daily_04JD005.csv")
        if (q := r["Flow"])
    ]


@pytest.mark.parametrize("kind", ["archive", "forecast"])
def test_open_meteo(files, kind):
    path = files / f"open_meteo_{kind}_hourly.json"
    hourly = json.loads(path.read_text())["hourly"]
    cells = zip(hourly["time"], hourly["temperature_2m"], hourly["precipitation"], strict=True)
    assert [
        (r.time, r.values["air_temp_c"], r.values["precip_mm"], r.forecast) for r in readings(path)
    ] == [(at(time + "+09:30"), temp_c, mm, kind == "forecast") for time, temp_c, mm in cells]


def test_open_meteo_with_only_nulls(files):
    with pytest.raises(UserError, match=r"every value .* is null"):
        readings(files / "open_meteo_daily_with_nulls.json")


def test_solinst(files):
    logs = re.findall(
        r"<Date>(.*)<.*\s*<Time>(.*)<.*\s*.*\s*<ch1>(.*)<.*\s*<ch2>(.*)<",
        (files / "solinst.xle").read_text("cp1252"),
    )
    lines = re.findall(r"(?m)^(20\S+) (\S+) +(\S+) +(\S+)", (files / "solinst.lev").read_text())
    for name, cells, place in (("xle", logs, "SCR Landslide"), ("lev", lines, "SO#69853")):
        found = readings(files / f"solinst.{name}")
        for reading, (day, clock, feet, degrees) in zip(found, cells, strict=True):
            temp_c = (float(degrees) - 32) / 1.8 if name == "xle" else float(degrees)
            assert (reading.station, reading.time) == (
                place,
                at(f"{day.replace('/', '-')}T{clock}Z"),
            )
            assert reading.values == pytest.approx(
                {"level_m": float(feet) * 0.3048, "water_temp_c": temp_c}
            )


def test_usgs(files):
    path = files / "usgs_daily.rdb"
    cells = [line.split("\t") for line in path.read_text().splitlines() if line[:4] == "USGS"]
    assert [reading.to_json(UTC) for reading in readings(path)] == [
        {"station": site, "time": day, "values": {"flow_m3s": pytest.approx(int(cfs) * 0.3048**3)}}
        for _, site, day, cfs, _ in cells
    ]


def test_korexo_with_two_sessions_and_six_like_sensors(files):
    path, expected = files / "ysi_korexo.csv", []
    for row in csv.reader(path.read_text("utf-16").splitlines()):
        if row and row[0].startswith("Date"):
            columns = row.index("SpCond µS/cm"), row.index("Temp °C")
        elif row and row[0][:1].isdigit():
            expected.append((row[3], *(float(row[column]) for column in columns)))
    found = readings(path)
    assert [(r.station, r.values["EC"], r.values["water_temp_c"]) for r in found] == expected
    assert found[0].time == at("2016-09-14T22:03:09Z")
    other = "15F101757 SpCond µS/cm"
    assert readings(path, columns={other: "EC"})[-1].values["EC"] == found[-1].values[other]


def test_aqua_troll(files):
    path = files / "aqua_troll_600.csv"
    grid = [line.split(";") for line in path.read_text("cp1252").splitlines()]
    names = {"water_temp_c": 2, "EC": 4, "DO": 8, "DO_percent": 9, "turbidity_ntu": 10}
    cells = [row for row in grid if len(row) > 10 and row[0][:1].isdigit()]
    found = readings(path, timezone="+01:00")
    assert (found[0].station, found[0].time) == (
        "Tiefwerder_Schildhorn",
        at("2016-05-23T14:31:50Z"),
    )
    for reading, row in zip(found, cells, strict=True):
        assert {n: reading.values[n] for n in names} == {n: float(row[c]) for n, c in names.items()}
        assert reading.values["TDS"] == pytest.approx(1000 * float(row[5]))
    assert "--timezone" in "".join(read_readings(path, Hints()).notes)


def test_the_chinese_template(files, read):
    path = files / "水样数据模板.xlsx"
    with pytest.raises(UserError, match=r"no rows .*'Sheet2': found no header.*--header"):
        read_samples(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        (titles,), cells = (
            book.get_sheet_by_index(n, load_merged_cells=False).to_python() for n in (0, 1)
        )

    ions = ["Ca", "Mg", "Na+K", "CO3", "HCO3", "Cl", "SO4", "TDS"]
    header = ["sample_id", "", "mine", "date", *[""] * 3, "source", "point", "", *ions[:3], ""]
    samples, _ = read_samples(path, Hints(sheet="sheet2", header=header + ions[3:]))
    for sample, row in zip(samples, cells, strict=True):
        assert (sample.sample_id, sample.mine, sample.source) == (row[0], row[2], row[7])
        numbers = {
            i: cell for i, cell in zip(ions, row[10:13] + row[14:], strict=True) if cell != ""
        }
        assert sample.values == pytest.approx(numbers)

    # The first sheet's header, filled in as a lab would.
    filled = "H1,2,一矿,1984-11-06,,,,L2,goaf,西大巷,21,1,2,3,4,5,6,7,8,7.5,,"
    (reading,) = read(",".join(titles) + f"\n{filled}\n").readings
    assert reading.values.items() >= {*zip(ions, range(1, 9), strict=True), ("pH", 7.5)}
    assert (reading.station, reading.values["water_temp_c"]) == ("西大巷", 21)
