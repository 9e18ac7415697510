"""Several tables in one file, crosstabs, and makers' own formats."""

import pytest

from minewater.core.errors import UserError
from minewater.formats import vendors

FIRST = "time,Ca,SO4\n2026-01-01 06:00,5,400\n"


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("chars", [30, 2**20])
@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("time,SO4,Ca\n{},401,6", {"Ca": 6, "SO4": 401}),
        ("time,Ca,SO4\n,ug/L,g/L\n{},6000,0.4", {"Ca": 6, "SO4": 400}),
        ("\nPage 2\ntime,vibration,noise\n{},1,2", {"vibration": 1, "noise": 2}),
        ("pH,Cl,Mg,timestamp\n7,1,2,{}", {"pH": 7, "Cl": 1, "Mg": 2}),
        ("time,analyte,result\n{},Ca,6", {"Ca": 6}),
    ],
)
def test_each_row_is_read_under_its_own_header(read, blocks, second, expected, chars, bulk):
    blocks(chars, bulk)
    whole = read(FIRST + second.format("2026-01-02 06:00") + "\n")
    assert [r.values for r in whole.readings] == [{"Ca": 5, "SO4": 400}, expected]
    assert (whole.tally.read, whole.rejected) == (2, [])


def test_a_repeated_header_keeps_the_first_one_s_units(values):
    assert values("date,Ca\n,ug/L\n2026-01-01,5000\ndate,Ca\n2026-01-02,6000\n") == [
        {"Ca": 5},
        {"Ca": 6},
    ]


def test_tables_of_different_stations_are_not_merged(read):
    text = f"Station: A\n{FIRST}\nStation: B\n{FIRST}"
    assert [reading.station for reading in read(text).readings] == ["A", "B"]
    whole = read(text, stations=["B"])
    assert ([r.station for r in whole.readings], len(whole.rejected)) == (["B"], 1)
    with pytest.raises(UserError, match="line 3: the rows below are of 'B'"):
        read(f"{FIRST}Station: B\n2026-01-02 06:00,1,2\n")


def test_a_title_s_station_outranks_its_site(read):
    def stations(one, other):
        text = f"Well: {one}\nSite: Big mine\n{FIRST}\nWell: {other}\nSite: Big mine\n{FIRST}"
        return [reading.station for reading in read(text).readings]

    assert (stations("A", "B"), stations("A", "A")) == (["A", "B"], ["sump", "sump"])


def test_rows_above_the_only_header_are_rejected(read):
    whole = read("2025-12-31 06:00,5,900\n" + FIRST)
    assert "line 1: it stands above the header" in whole.rejected[0].reason
    assert (whole.tally.read, whole.tally.rejected) == (1, 1)


def test_a_crosstab_s_labels_are_found_to_the_right_of_other_notes(read):
    rows = [
        "Matrix:,WATER,,,Sample Type:,REG,REG,MB",
        "Site:,North pit,,,ALS Sample number:,X001,X002,Q9",
        "Order:,77,,,Sample date:,24/05/2026,25/05/2026,25/05/2026",
        ",,,,Client sample ID (Primary):,toe,weir,",
        "Location:,Shed,,,Purchase order:,7,7,7",
        "",
        ",,,,,,,",
        "Analyte grouping/Analyte,CAS Number,Units,LOR,,,,",
        "EG020F: Dissolved Metals by ICP-MS,,,,,,,",
        "Selenium,7782-49-2,µg/L,1,,41,<1,<1",
        "EG020T: Total Metals by ICP-MS,,,,,see note,,",
        "Selenium,7782-49-2,µg/L,1,,72,----,<1",
    ]
    whole = read("\n".join([*rows, ""]))
    assert [(r.station, r.sample_id, r.values) for r in whole.readings] == [
        ("toe", "X001", {"Se_dissolved": 0.041, "Se_total": 0.072}),
        ("weir", "X002", {"Se_dissolved": "<0.001"}),
    ]
    assert str(whole.tally).startswith("6 results: 3 read, 0 rejected, 3 left out")


def xle(unit="m", model="M10"):
    channel = "<Ch{0}_data_header><Identification>{1}</Identification><Unit>{2}</Unit>"
    channel += "</Ch{0}_data_header>"
    return (
        f"<Body_xle><Instrument_info><Model_number>{model}</Model_number></Instrument_info>"
        f"{channel.format(1, 'LEVEL', unit)}{channel.format(2, 'TEMPERATURE', '°C')}<Data><Log>"
        "<Date>2026/03/02</Date><Time>06:00:00</Time><ch1>9,85</ch1><ch2>4,5</ch2>"
        "</Log></Data></Body_xle>"
    )


def test_a_barologger_s_temperature_is_not_the_water_s(values):
    assert values(xle()) == [{"level_m": 9.85, "water_temp_c": 4.5}]
    assert values(xle(unit="kPa")) == [{"LEVEL": 9.85, "TEMPERATURE": 4.5}]
    assert "water_temp_c" not in values(xle(model="M1.5"))[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xle()[:-20], "damaged or unfinished"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>' + xle(), "DOCTYPE"),
        (xle() + " " * 2**20, "over 1 MiB"),
        ("Data file for DataLogger.\n[Data]\n1\n2026/03/02 06:00:00.0 9.", "unfinished"),
    ],
    ids=["cut", "entities", "large", "cut LEV"],
)
def test_an_unsound_solinst_file_is_refused(read, monkeypatch, text, message):
    monkeypatch.setattr(vendors, "MAX_CONVERTED_BYTES", 2**20)
    with pytest.raises(UserError, match=message):
        read(text)


def test_usgs_sites_with_their_own_columns_under_long_comments(read):
    def site(number, series, cells):
        return (
            "#\n# about\n" * 80
            + f"agency_cd site_no datetime {series} {series}_cd\n"
            f"5s 15s 20d 14n 10s\nUSGS {number} 2026-03-02 {cells}\n".replace(" ", "\t")
        )

    text = site("01", "7_00065_00003", "10 P") + site("02", "8_00095_00003", "2000 P:>")
    whole = read(text + site("03", "9_00060_00001", "5 A"))
    assert [(r.station, r.values) for r in whole.readings] == [
        ("01", {"level_m": 3.048}),
        ("02", {"EC": ">2000"}),
        ("03", {"9_00060_00001": 5}),  # a day's highest is not its flow
    ]
    assert not whole.rejected


def test_water_survey_of_canada_s_wide_real_time_file(read):
    head = "ID,Date,Water Level / Niveau d'eau (m),Grade,QA/QC,Discharge / Débit (cms),Grade,QA/QC"
    (reading,) = read(f"{head}\n05ZZ001,2026-03-02T06:00:00-07:00,1.5,,1,2.5,,1\n").readings
    assert (reading.station, reading.values) == ("05ZZ001", {"level_m": 1.5, "flow_m3s": 2.5})


def test_vusitu_s_serial_numbers_are_no_units(read):
    text = "Location Name = weir\nDevice Model = Aqua TROLL 500\n\nDate Time,pH (pH) (700001),"
    text += "Specific Conductivity (mS/cm) (700002),Temperature (°F) (700003)\n"
    (reading,) = read(text + "2026-03-02 06:00:00,7.1,1.2,50\n").readings
    assert reading.station == "weir"
    assert reading.values == {"pH": 7.1, "EC": 1200, "water_temp_c": 10}
