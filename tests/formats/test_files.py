import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.errors import UserError
from minewater.formats.readings import Hints, read_readings
from minewater.formats.samples import read_samples
from minewater.times import parse_zone

CLEAN = "date,station,Ca,Cl,TDS\n2026-03-02,一矿,88.4,<0.5,1250.5\n2026-03-25,一矿,90,,980\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="sump.csv", **hints):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_readings(tmp_path / name, Hints(**hints))

    return read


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
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_encodings(read, encoding):
    assert read(CLEAN, encoding) == read(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("station", ["Grube Müller", "Mîlî-Viçtîdü"])
def test_accents_are_not_taken_for_chinese(read, station, encoding):
    assert read(CLEAN.replace("一矿", station), encoding).readings[0].station == station


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dates("02/03/2026", "04/03/2026"), "line 2: the date '02/03/2026'.*--date-order"),
        ('date,TDS\n2026-03-02,"1,250"\n', "line 2: the comma in TDS"),
        ("Ca,Mg\n1,2\n", "no column for the time"),
        ("date,hour,precip_mm\n2026-03-02,1,30\n2026-03-02,2,0\n", "more than one precip_mm"),
        ("1,2\n3,4\n", "found no header"),
        ("date,Ca\n", "no rows"),
        ('date,Ca\n2026-03-02,"1\n2026-03-03,2\n', "check its quotes"),
        ("PK\0\0\0", "not a text file"),
    ],
)
def test_what_cannot_be_known_is_not_guessed(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_hints_say_what_the_file_does_not(read):
    text = "Date,Time,level_m\n02/03/2026,6:30 PM,4\n"
    (reading,) = read(text, station="b", date_order="dmy", timezone=parse_zone("-07:00")).readings
    assert reading.station == "b"
    assert reading.to_json(parse_zone("UTC"))["time"] == "2026-03-03T01:30:00+00:00"


def test_an_ambiguous_column_is_left_out_with_a_message(read):
    contents = read("date,Ca (meq/L),Mg,mg,remark,Cl\n2026-03-02,1,2,3,muddy,4\n")
    assert contents.readings[0].values == {"Cl": 4}
    assert [note.split(": ", 1)[1] for note in contents.notes] == [
        "column 'Ca (meq/L)' left out: Ca must be in mg/L",
        "column 'Mg' left out: more than one column is Mg",
        "column 'mg' left out: more than one column is Mg",
        "column 'remark' left out: it has no numbers",
    ]


def test_a_bad_row_costs_only_itself(read):
    contents = read("date,Ca\nMarch,1\n2026-03-02,1,5\n2026-03-03,2\n")
    assert [reading.values for reading in contents.readings] == [{"Ca": 2}]
    assert sorted(r.reason.split(", ")[1][:6] for r in contents.rejected) == ["line 2", "line 3"]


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


PIECES = [*',,;\n\n"./-<: 0123', "date", "time", "Ca", "2026-03-02", "1/2/2026", "12:00", "{", "é"]


@settings(max_examples=600)
@given(st.sampled_from(["", "date,Ca\n", "time;Ca\n"]), st.lists(st.sampled_from(PIECES)))
def test_any_text_gives_readings_or_a_clear_error(read, header, pieces):
    try:
        contents = read(header + "".join(pieces))
    except UserError as error:
        assert "sump.csv" in str(error)
    else:
        assert contents.readings or contents.rejected


def test_a_half_written_last_row_and_a_row_with_no_station_are_rejected(read):
    rows = ["date,time,station,flow_m3s,EC", "2026-03-02,0000,s,0.07,9", "2026-03-02,0001,,1,9"]
    contents = read("\n".join([*rows, "2026-03-02,0002,s,0.0"]))
    assert [(r.values["flow_m3s"], r.whole_day) for r in contents.readings] == [(0.07, False)]
    assert len(contents.rejected) == 2
