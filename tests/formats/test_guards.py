"""What the reader uses, asks about or accounts for, whatever the file's words."""

from collections import Counter
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minewater.core.errors import UserError
from minewater.core.times import parse_zone
from minewater.formats import tally
from minewater.formats.samples import read_samples


@pytest.fixture(params=["singly", "in bulk"])
def either_way(request, blocks):
    blocks(2**20, bulk=request.param == "in bulk")


def times(whole):
    return [reading.to_json(UTC)["time"][8:16] for reading in whole.readings]


# Each kind of row, and what becomes of it.
WIDE = {
    "{t},a,1.5,7": "read",
    "{t},b,-999999,7": "read",
    "{t},a,wet,7": "read",
    "{t},a,-999999,": tally.NO_VALUE,
    "{t},Trip blank,1,7": tally.QUALITY_CONTROL,
    "{t},a,,99": "rejected",
    "{t},a,1,7,7": "rejected",
    "{t},,1,7": "rejected",
    "soon,a,1,7": "rejected",
    "Total,,3,": tally.SUMMARY,
    "Pump was serviced": tally.REMARK,
    ",,,": "",
}
LONG = {
    "{t},a,Cl,5,mg/L,": "read",
    "{t},a,Cl,5,mg/L,|{t},a,Cl,6,mg/L,": "read read",
    "{t},a,Cl,5,mg/L,|{t},a,Cl,5,mg/L,": f"read|{tally.REPEATED}",
    "{t},a,Cl,5,mg/L,|{t},a,Cl,6,mg/L,Amended": f"read|{tally.OUTRANKED}",
    "{t},a,Cl,5,mg/L,Bad|{t},a,Cl,6,mg/L,": f"read|{tally.OUTRANKED}",
    "{t},a,Alkalinity as CaCO3,5,mg/L,|{t},a,Cl,-6,mg/L,": "read rejected",
    "{t},a,Cl,5,mg/L,Bad": "rejected",
    "{t},a,Cl,,mg/L,": tally.NO_VALUE,
    "{t},a,Cl,5,furlongs,": tally.UNUSED_ANALYTE,
    "{t},Field blank,Cl,5,mg/L,": tally.QUALITY_CONTROL,
}


@pytest.mark.parametrize(
    ("head", "kinds"),
    [("time,station,level_m,pH", WIDE), ("time,station,analyte,result,unit,status", LONG)],
)
@given(st.data(), st.sampled_from([40, 300, 2**20]), st.booleans())
def test_every_data_row_is_read_rejected_or_left_out(read, blocks, head, kinds, data, chars, bulk):
    blocks(chars, bulk)
    chosen = [next(iter(kinds)), *data.draw(st.lists(st.sampled_from(list(kinds)), max_size=30))]
    rows = [kind.format(t=f"2026-03-02 06:{n:02}") for n, kind in enumerate(chosen)]
    found = read("\n".join([head, *rows, ""]).replace("|", "\n")).tally
    fates = "|".join(kinds[kind].replace("read re", "read|re") for kind in chosen)
    expected = Counter(filter(None, fates.split("|")))
    assert found.left_out + Counter(read=found.read, rejected=found.rejected) == expected


@pytest.mark.parametrize("mark", ["-99999999", "-9999.99", "999999", "-888", "-888.0", "ERR"])
def test_marks_for_no_data(values, either_way, mark):
    rows = f"2026-03-02 06:00,7999,9999\n2026-03-02 06:01,{mark},5\n"
    assert values("time,Level (cm),EC\n" + rows, no_data=[-888, "err"]) == [
        {"level_m": 79.99, "EC": 9999},
        {"EC": 5},
    ]


def test_a_site_s_marks_in_a_long_table_and_in_json(values):
    rows = "date,analyte,result\n2026-03-02,pH,-1\n2026-03-02,Cl,4\n"
    line = '{"station": "a", "time": "2026-03-02", "values": {"pH": -1, "Cl": 4}}\n'
    assert values(rows, no_data=["-1"]) == values(line, no_data=["-1"]) == [{"Cl": 4}]


@pytest.mark.parametrize(
    "table",
    [
        "time,SO4\n{t},900\n{t},90\n",
        "time,SO4,comment\n{t},900,muddy\n{t},90,again\n",
        "time,analyte,result,method\n{t},SO4,900,IC\n{t},SO4,90,ICP\n",
    ],
)
def test_two_values_for_one_time_are_both_kept_and_named(read, either_way, table):
    whole = read(table.format(t="2026-03-02 06:00"))
    assert [reading.values["SO4"] for reading in whole.readings] == [900, 90]
    assert "lines 2 and 3 give 'sump' different values of SO4" in whole.notes[-1]


@pytest.mark.parametrize(
    "table",
    [
        "time,sample id,SO4\n{t},A1,900\n{t},A2,90\n",
        "time,SO4\n{t},900\n{t},90\n",
        "time,tag,value\n{t},SO4,900\n{t},SO4,90\n",
    ],
)
def test_two_samples_and_a_repeated_hour_are_no_conflict(read, either_way, table):
    t = "2026-03-02 06:00" if "sample" in table else "2025-11-02 01:30"
    whole = read(table.format(t=t), zone=parse_zone("America/Edmonton"))
    assert [reading.values["SO4"] for reading in whole.readings] == [900, 90]
    assert not whole.notes


@pytest.mark.parametrize(
    ("title", "one", "other", "minute"),
    [
        ("Paikka", "Ylä", "Ala", 0),
        ("ID", "101", "102", 0),
        ("Paikka", "Upper weir", "Toe seep", 1),
        ("Piezometer", "north", "south", 1),
        ("Paikka", "MW-1", "MW-2", 1),
        ("Logger ID", "17", "18", 1),
    ],
)
def test_a_column_of_places_is_asked_about(read, either_way, title, one, other, minute):
    table = f"time,{title},pH\n2026-03-02 06:00,{one},7\n2026-03-02 06:0{minute},{other},4\n"
    with pytest.raises(UserError, match=f"'{title}=station' or '{title}=ignore' with --column"):
        read(table)
    named = read(table, columns={title: "station"})
    assert [reading.station for reading in named.readings] == [one, other]
    assert len(read(table, columns={title: "ignore"}).readings) == 2


@pytest.mark.parametrize(
    ("title", "stations"), [("Borehole No", None), ("Ort", ["a", "b"]), ("point", None)]
)
def test_a_column_that_is_plainly_of_places_is_used(read, title, stations):
    whole = read(f"date,{title},pH\n2026-03-02,a,7\n2026-03-03,b,4\n", stations=stations)
    assert [reading.station for reading in whole.readings] == ["a", "b"]


def test_a_second_place_far_down_a_file_is_not_merged(read, blocks):
    blocks(3000, bulk=True)
    rows = [f"2026-03-02 {n // 60:02}:{n % 60:02},{'ab'[n >= 600]},7\n" for n in range(900)]
    with pytest.raises(UserError, match="may name several stations"):
        read("time,Gauge,pH\n" + "".join(rows))
    whole = read("time,Site,pH\n" + "".join(rows), station="sump")
    assert {reading.station for reading in whole.readings[600:]} == {"b"}


def test_words_that_name_no_place_are_no_question(values, either_way):
    rows = "2026-03-02 06:00,on,rain,J1,7\n2026-03-02 06:01,off,sun,K2,4\n"
    assert values("time,pump,sky,operator,pH\n" + rows) == [{"pH": 7}, {"pH": 4}]


def test_a_column_of_clock_times_is_used_or_asked_about(read):
    table = "date,Klokke,pH\n2026-03-02,06:00,7\n2026-03-0{},07:00,4\n"
    assert times(read(table.format(2))) == ["02T06:00", "02T07:00"]
    with pytest.raises(UserError, match=r"'Klokke' holds times of day.*Klokke=time"):
        read(table.format(3))
    assert times(read(table.format(3).replace("Klokke", "Analysis time"))) == ["02", "03"]
    assert times(read("timestamp,time,pH\n2026-03-02,06:00,7\n")) == ["02T06:00"]


def test_a_bare_date_is_midnight_only_among_times_of_the_same_thing(read, blocks):
    rows = "2026-03-02 06:00,1,\n2026-03-02 18:00,1,\n2026-03-03,1,\n2026-03-04,,9\n"
    for chars in (1, 2**20):
        blocks(chars)
        assert times(read("time,level_m,precip_mm\n" + rows))[2:] == ["03T00:00", "04"]
    assert times(read("time,pH\n2026-03-02 23:00,7\n2026-03-03,7\n"))[1] == "03T00:00"
    assert times(read("date,SO4\n2026-03-02,1\n2026-04-03 10:00,2\n")) == ["02", "03T10:00"]


@pytest.mark.parametrize(
    ("clocks", "expected"),
    [
        ("23:30 23:45 00:00", "03T00:00"),
        ("12:00 06:00 00:00", "02T00:00"),
        ("23:30 23:45 00:00 00:15", "02T00:00"),
    ],
)
def test_midnight_under_the_date_of_the_day_that_it_ends(read, either_way, clocks, expected):
    rows = "".join(f"2026-03-02,{clock},7\n" for clock in clocks.split())
    assert times(read("date,time,pH\n" + rows))[2] == expected


def test_dates_that_belie_their_header_are_asked_about(read):
    with pytest.raises(UserError, match="--date-order"):
        read("Date (MM/DD/YYYY),pH\n04/03/2026,7\n25/03/2026,7\n")
    assert times(read("Date (dd.mm.yy),pH\n04.03.26,7\n")) == ["04"]


@pytest.mark.parametrize(
    "title", ["Level units: ft", "LEVEL\nUnit: feet", "Report 7\n,ft", "# Level unit = ft"]
)
def test_a_column_s_own_unit_above_the_header_is_used(values, title):
    assert values(f"{title}\ndate,Level\n2026-03-02,10\n") == [{"level_m": 3.048}]


@pytest.mark.parametrize(
    "table",
    [
        "Conductivity in mS/cm\ndate,EC\n2026-03-02,1.2\n",
        "# All in ppb\ndate,Se\n2026-03-02,12\n",
        "Results in ug/L\ndate,analyte,result\n2026-03-02,Selenium,12\n",
    ],
)
def test_any_other_unit_above_the_header_is_asked_about(read, table):
    with pytest.raises(UserError, match=r"a line above it mentions.*--unit"):
        read(table)


@pytest.mark.parametrize(
    "table",
    [
        "time,Cond (uS/cm),SpCond (uS/cm)\n{a},560,905\n{b},570,\n",
        "time,tag,value,unit\n{a},Cond,560,uS/cm\n{a},SpCond,905,uS/cm\n{b},Cond,570,uS/cm\n",
    ],
)
def test_raw_conductivity_never_stands_in_for_specific(values, table):
    found = values(table.format(a="2026-03-02 06:00", b="2026-03-02 07:00"))
    assert [row.get("EC") for row in found] == [905, None]


@pytest.mark.parametrize(
    ("status", "kept"),
    [("Good", 1), ("HiHi", 1), ("192", 1), ("", 1), ("Uncertain", 0), ("Calc Failed", 0)],
)
def test_a_historian_s_status_must_be_known_to_be_good(read, status, kept):
    whole = read(f"time,tag,value,status\n2026-03-02 06:00,level_m,9,{status}\n")
    assert (len(whole.readings), len(whole.rejected)) == (kept, 1 - kept)


def test_a_metal_with_a_word_for_its_result_is_never_lost_in_silence(read):
    rows = ["pH,7,", "Total Se,pending,", "Zn,1..2,", "Cu,,Above Operating Range"]
    whole = read("date,analyte,result,qualifier\n" + "".join(f"2026-03-02,{r}\n" for r in rows))
    assert {"Se", "Se_total"} <= whole.lost.keys()
    assert whole.rejected[0].quantities == ("Zn", "Cu")


def test_a_running_total_of_rain_costs_only_its_own_column(read, values):
    table = "time,Daily rain (mm),pH\n2026-03-02 09:00,2,7\n2026-03-0{}:00,5,7\n"
    whole = read(table.format("2 10"))
    assert [r.values for r in whole.readings] == [{"pH": 7}] * 2 and "rain_mm" in whole.lost
    assert [row["rain_mm"] for row in values(table.format("3 09"))] == [2, 5]


def test_samples_under_a_second_header_and_no_summary(tmp_path):
    path = tmp_path / "s.csv"
    path.write_text("sample,Ca,Mg\nA,1,2\nMean,1,2\n\nsample,Mg,Ca,Cl\nB,4,3,5\n")
    assert [(s.sample_id, s.values["Ca"]) for s in read_samples(path)[0]] == [("A", 1), ("B", 3)]
