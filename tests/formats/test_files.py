import pytest

from minewater.core.errors import UserError
from minewater.core.times import parse_zone
from minewater.formats.samples import read_samples

CLEAN = "date,station,Ca,Cl,TDS\n2026-03-02,一矿,88.4,<0.5,1250.5\n2026-03-25,一矿,90,,980\n"


def dates(first, second):
    return CLEAN.replace("2026-03-02", first).replace("2026-03-25", second)


def test_a_clean_file(read):
    assert [reading.to_json(parse_zone("UTC")) for reading in read(CLEAN).readings] == [
        {
            "station": "一矿",
            "time": "2026-03-02",
            "values": {"Ca": 88.4, "Cl": "<0.5", "TDS": 1250.5},
        },
        {"station": "一矿", "time": "2026-03-25", "values": {"Ca": 90, "TDS": 980}},
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace(",,", ",N/A,"),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.replace("TDS\n", "TDS\n,,mg/L,mg/L,ppm\n"),
        CLEAN + CLEAN.splitlines()[0] + "\nChecked by the laboratory\n",
        CLEAN.replace("Ca,", "Ca (mg/L),"),
        "Sump chemistry, March\nDate,2026-04-01\n\n" + CLEAN,
        dates("02/03/2026", "25/03/2026"),
        dates("3/2/2026", "3/25/2026"),
        dates("2026/3/2", "2026/3/25"),
        dates("2 Mar 2026", "25-MAR-2026"),
        dates("2026年3月2日", "20260325"),
        dates("2026-03-02 00:00:00", "2026-03-25 00:00:00"),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(read, text):
    assert read(text).readings == read(CLEAN).readings
    assert not read(text).rejected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "gbk"])
def test_encodings(read, encoding):
    assert read(CLEAN, encoding).readings == read(CLEAN).readings


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("station", ["Grube Müller", "Mîlî-Viçtîdü"])
def test_accents_are_not_taken_for_chinese(read, station, encoding):
    assert read(CLEAN.replace("一矿", station), encoding).readings[0].station == station


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dates("02/03/2026", "04/03/2026"), "line 2: the date '02/03/2026'.*--date-order"),
        ('date,TDS\n2026-03-02,"1,250"\n', "line 2: the comma in '1,250'.*--decimal"),
        ("date;EC\n2026-03-02;1.250\n", "line 2: the point in '1.250'.*--decimal"),
        ("date,Ca\n26/03/02,1\n", "more than one order"),
        ("time,tz,Ca\n2026-03-02 06:00,CST,1\n", "'CST' could be several.*--timezone"),
        ("Ca,Mg\n1,2\n", "no column for the time"),
        ("date,step,precip_mm\n2026-03-02,1,30\n2026-03-02,2,0\n", "more than one precip_mm"),
        ("\n", "is empty"),
        ("1,2\n3,4\n", "found no header"),
        ("date,Ca\n", "no rows"),
        ("PK\0\0\0", "not a text file"),
    ],
)
def test_what_cannot_be_known_is_not_guessed(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_hints_say_what_the_file_does_not(read):
    text = "Date,Time,level_m\n02/03/2026,6:30 PM,4\n"
    (reading,) = read(text, station="b", date_order="dmy", timezone="-07:00").readings
    assert reading.station == "b"
    assert reading.to_json(parse_zone("UTC"))["time"] == "2026-03-03T01:30:00+00:00"


def test_an_ambiguous_column_is_left_out_with_a_message(read):
    contents = read("date,Ca (mV),Mg,mg,remark,Cl\n2026-03-02,1,2,3,muddy,4\n")
    assert contents.readings[0].values == {"Cl": 4}
    assert [": ".join(note.split(": ")[1:3]) for note in contents.notes] == [
        "column 'Ca (mV)' left out: Ca cannot be in 'mv'",
        "column 'Mg' left out: more than one column is Mg",
        "column 'mg' left out: more than one column is Mg",
        "column 'remark' left out: it has no numbers",
    ]


def test_a_bad_row_costs_only_itself(read):
    contents = read('date,Ca\nMarch,1\n2026-03-02,1,5\n2026-03-02,"1\n2026-03-03,2\n')
    assert [reading.values for reading in contents.readings] == [{"Ca": 2}]
    assert sorted(r.reason.split(", ")[1][:6] for r in contents.rejected) == [
        f"line {n}" for n in (2, 3, 4)
    ]


def test_a_broken_json_line_costs_only_itself(read):
    good = '{"station": "s", "time": "2026-03-02", "values": {"Ca": 1, "Mg": NaN}}\n'
    contents = read(good + '\n{"station": \n' + good, name="feed.jsonl")
    assert [reading.values for reading in contents.readings] == [{"Ca": 1}] * 2
    assert "line 3: not valid JSON" in contents.rejected[1].reason


def test_samples_keep_their_order_and_labels(tmp_path):
    (tmp_path / "s.csv").write_text("Sample ID;Source;Point;Ca\n007;goaf;3;1,5\n;;;-2\n")
    samples, notes = read_samples(tmp_path / "s.csv")
    assert [(s.sample_id, s.source, s.point, s.values) for s in samples] == [
        ("007", "goaf", "3", {"Ca": 1.5}),
        ("2", "", "", {}),
    ]
    assert "line 3: Ca is -2" in notes[0]


def test_a_half_written_last_row_and_a_row_with_no_station_are_rejected(read):
    rows = ["date,time,station,flow_m3s,EC", "2026-03-02,0000,s,0.07,9", "2026-03-02,0001,,1,9"]
    contents = read("\n".join([*rows, "2026-03-02,0002,s,0.0"]))
    assert [(r.values["flow_m3s"], r.whole_day) for r in contents.readings] == [(0.07, False)]
    assert len(contents.rejected) == 2


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", "2026-03-25T18:30:00Z"),
        ("time", "1774463400"),
        ("time", "20260325123000"),
        ("time", "25.03.2026 12:30"),
        ("time", "2026/3/26 02:30 UTC+8"),
        ("Time (UTC)", "2026-03-25 18:30"),
        ('"Date Time, GMT-07:00"', "03/25/2026 11:30:00 AM"),
        ("Date/Time (LST)", "2026-03-25 11:30"),
        ("Time (MST)", "2026-03-25 11:30"),
        ("Timestamp (Asia/Shanghai)", "2026-03-26 02:30"),
        ("date,hour,minute", "2026-03-25,12,30"),
        ("date,time", "25 Mar 2026,1230"),
        ("year,month,day,hour,minute", "2026,3,25,12,30"),
        ("date,time,time zone", "2026-03-25,20:30,+02:00"),
    ],
)
def test_ways_to_write_one_moment(read, header, cells):
    (reading,) = read(f"{header},pH\n{cells},7\n", timezone="America/Edmonton").readings
    assert (reading.time, reading.values) == (1774463400, {"pH": 7})


def test_a_late_row_settles_the_order_of_dates_and_the_decimal_mark(read, blocks):
    blocks(100)
    whole = read("date;EC\n" + "02/03/2026;1.250\n" * 300 + "25/03/2026;0,5\n")
    assert whole.readings[0].to_json(parse_zone("UTC"))["time"] == "2026-03-02"
    assert whole.readings[0].values == {"EC": 1250}


def test_the_users_station_replaces_an_agencys_only_name(read):
    def stations(rows, **hints):
        whole = read("Station Name,date,pH\n" + rows, stations=["met", "sump-3"], **hints)
        return [reading.station for reading in whole.readings], len(whole.rejected)

    one, two = "KAMLOOPS A,2026-03-02,7\n", "B,2026-03-02,8\n"
    assert stations(one) == ([], 1)
    assert stations(one, station="met") == (["met"], 0)
    assert stations("sump-3,2026-03-02,7\n", station="met") == (["sump-3"], 0)
    assert stations(one + two, station="met") == ([], 2)
    assert stations(one + two, station_names={"b": "sump-3"}) == (["sump-3"], 1)


def test_a_header_and_an_encoding_can_be_given(read):
    whole = read(
        "2026-03-02,Шахта,7\n", "cp1251", header=["date", "station", "pH"], encoding="cp1251"
    )
    assert [(r.station, r.values) for r in whole.readings] == [("Шахта", {"pH": 7})]


def test_a_time_with_a_point_is_not_guessed(read):
    whole = read("date,time,pH\n2026-01-01,10.30,7\n2026-01-01,11:30,7\n")
    assert len(whole.readings) == 1 and "hh:mm" in whole.rejected[0].reason


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("date,time,EC\n2027-03-01,1899-12-30 06:00:00,1\n", ["06:00"]),
        ("date,hour,EC\n2027-03-01 00:00:00,6,1\n", ["06:00"]),
        ("date,time,EC\n2027-03-01,0,1\n2027-03-01,15,1\n", ["00:00", "15:00"]),
        (
            "date,time,EC\n2027-03-01,0,1\n2027-03-01,15,1\n2027-03-01,100,1\n",
            ["00:00", "00:15", "01:00"],
        ),
        ("date,hour,EC\n2027-03-01,6,1\n2027-03-01,9999,1\n", ["06:00"]),
        ("date,hour,EC\n2027-03-01 00:00,24,1\n2027-03-01 01:00,1,1\n", ["00:00", "01:00"]),
        ("time (est.),AM/PM,EC\n2027-03-01T15:00:00Z,PM,1\n", ["15:00"]),
        ("date,time,AM/PM,EC\n2027-03-01,1:00,PM,1\n2027-03-01,12:30,AM,1\n", ["13:00", "00:30"]),
    ],
)
@pytest.mark.parametrize("bulk", [False, True])
def test_times_of_day_as_exports_write_them(read, blocks, text, times, bulk):
    blocks(2**20, bulk)
    found = [reading.to_json(parse_zone("UTC"))["time"] for reading in read(text).readings]
    assert found == [f"2027-03-01T{time}:00+00:00" for time in times]


def test_a_zone_in_the_header_is_the_site_s_own_or_must_be_given(read):
    def utc(name, **hints):
        text = f"time ({name}),EC\n2025-01-10 06:00,1\n"
        (reading,) = read(text, zone=parse_zone("America/Edmonton"), **hints).readings
        return reading.to_json(parse_zone("UTC"))["time"][11:16]

    assert (utc("MST"), utc("MDT"), utc("PST", timezone="-08:00")) == ("13:00", "12:00", "14:00")
    with pytest.raises(UserError, match="in PST, not America/Edmonton"):
        utc("PST")


def test_dates_with_an_added_midnight_are_days_in_a_large_file_too(read, blocks):
    blocks(2**20, bulk=True)
    assert read("date,precip_mm\n1990-01-01 00:00:00,2\n").readings[0].whole_day


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("date,level_m,\n2026-05-02,9,pump tripped\n", {"level_m": 9}),
        ("date,matrix,SO4\n2026-05-02,Waste rock seepage,900\n", {"SO4": 900}),
        ("time,quality,level_m\n2026-05-02 06:00,spike,9\n", {"level_m": 9}),
        ("date,QC,SO4\n2026-05-02,spike,900\n2026-05-02,,9\n", {"SO4": 9}),
        ("date,Iron,SO4\n,ug/L,mg/L\n2026-05-02,500,9\n", {"Fe": 0.5, "SO4": 9}),
        ("date,SO4,qualifier\n2026-05-02,5,<\n", {"SO4": "<5"}),
        ("date,Ca (mg/L),Ca dissolved (mg/L)\n2026-05-02,9,8\n", {"Ca": 8}),
        ("date,pH,pH (field)\n2026-05-02,8,7\n", {"pH": 7}),
        ("SampleCode,Date,Analyte,Result,Unit\nA,2026-05-02,Ca,8,mg/L\n", {"Ca": 8}),
        ("date,analyte,result,qualifier,LOR\n2026-05-02,Ca,0.0,U,0.5\n", {"Ca": "<0.5"}),
    ],
)
def test_a_row_keeps_its_meaning_whatever_stands_beside_it(values, text, expected):
    assert values(text) == [expected]


def test_a_row_whose_cells_have_slipped_is_rejected(read):
    chunk = read("date,level_m,comment\n2026-05-01,2,ok\n2026-05-02,1,5,ok\n")
    assert len(chunk.readings) == 1 and "4 cells" in chunk.rejected[0].reason
