import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from minewater.core.times import DAY_S, MINUTE_S
from minewater.daemon.feeds import fingerprints
from minewater.daemon.feeds.folder import HALF_LINE_SCANS, QUIET_SCANS, RETRY_SCANS
from tests.support.daemon import HIGH_INFLOW, cli_json
from tests.support.timeline import ZERO, Timeline
from tests.support.waiting import until

HEADER = "time,level_m\n"


def rows(*minutes):
    return "".join(f"2026-05-01 00:{minute:02}:00,{minute}.5\n" for minute in minutes)


class Drop:
    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        self._writes = 0
        folder.mkdir()
        self.restart()

    def restart(self, more=""):
        table = f'[[feeds.folder]]\npath = "{self.folder}"\n'
        self.bench.start(f"[stations.sump]\n[stations.face]\n{table}{more}")

    def write(self, name, text, mode="w"):
        with (self.folder / name).open(mode) as file:
            file.write(text)
        self._writes += 1
        os.utime(self.folder / name, (self._writes, self._writes))

    def scan(self, times=1, quantity="level_m"):
        for _ in range(times):
            self.bench.loop.run(self.bench.feed.scan(self.bench.inlet))
        return [reading.values[quantity] for reading in self.bench.taken()]


@pytest.fixture
def drop(bench, tmp_path):
    return Drop(bench, tmp_path / "drop")


def test_a_logger_s_file_grows_breaks_off_and_rotates_and_each_row_comes_once(drop):
    drop.write("sump.csv", HEADER)
    assert drop.scan(QUIET_SCANS + 1) == [] and drop.bench.feed.fault == ""
    drop.write("sump.csv", rows(1, 2) + rows(33)[:-4], "a")
    assert drop.scan(RETRY_SCANS + 1) == [1.5, 2.5]
    drop.restart()
    drop.write("sump.csv", "3.5\n", "a")
    assert drop.scan() == [33.5]

    drop.bench.now += 40 * DAY_S  # its rows are forgotten, so only its cursor can know it
    assert drop.scan() == []
    drop.write("sump.csv", rows(34), "a")
    (drop.folder / "sump.csv").rename(drop.folder / "sump.csv.1")
    drop.write("sump.csv", HEADER + rows(35))
    assert drop.scan() == [34.5, 35.5]
    drop.restart()
    assert drop.scan(RETRY_SCANS + 1) == []


def test_a_lab_s_last_row_needs_no_line_end_and_a_copy_or_amendment_adds_only_what_is_new(drop):
    report = "station,date,Ca\nsump,2026-05-01,80\nface,2026-05-01,90"
    drop.write("report.csv", report)
    assert drop.scan(1, "Ca") == [80]
    assert drop.scan(QUIET_SCANS, "Ca") == [90]
    shutil.copy(drop.folder / "report.csv", drop.folder / "report (1).csv")
    drop.restart()
    assert drop.scan(RETRY_SCANS + 1, "Ca") == []
    drop.write("report.csv", report.replace("80", "18") + "\n")
    assert drop.scan(1, "Ca") == [18]


def test_a_refused_file_is_named_until_it_or_the_site_file_is_mended(drop):
    drop.write("lab.csv", "station,date,Ca\nsump,01/02/2026,80\n")
    drop.write("other.csv", "station,date,Ca\nSUMP 3,2026-05-01,70\n")
    drop.write("~$lab.xlsx", "an editor's lock")
    drop.write("face.csv", HEADER + rows(1) + "2027-05-01 00:00:00,9\n")
    assert drop.scan(QUIET_SCANS) == [1.5] and drop.bench.feed.fault == ""
    drop.scan()
    first, second, third = drop.bench.feed.fault.split("; ")
    assert "face.csv" in third and "in the future" in third
    assert "lab.csv" in first and "date_order" in first and "unknown station 'SUMP 3'" in second
    assert drop.bench.feed.rejected == 1  # the row of next year

    drop.restart('date_order = "dmy"\nstation_names = {"SUMP 3" = "sump"}')
    (drop.folder / "face.csv").unlink()
    assert drop.scan(QUIET_SCANS + 1, "Ca") == [80, 70]
    assert drop.bench.feed.fault == ""


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_a_drop_alarms_and_a_refused_file_or_a_missing_folder_reaches_people(
    runtime, request, daemon, receiver, tmp_path
):
    def told():
        return [alarm["message"] for alarm in receiver.alarms if alarm["rule"] == "feed"]

    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    table = '[[feeds.folder]]\npath = "drop"\nevery = "0.05s"\n'
    running = daemon(HIGH_INFLOW + table + receiver.toml() + kafka)
    assert "No such file" in until(told)[0]
    (tmp_path / "drop").mkdir()
    (tmp_path / "drop" / "sump.csv").write_text("time,Flow (L/s)\n2026-05-01 06:00,70\n")
    (tmp_path / "drop" / "report.pdf").write_bytes(b"%PDF-1.7\n\0\1\2\3")
    until(lambda: ("high-inflow", "raised") in receiver.steps(), 90)
    until(lambda: "report.pdf" in told()[-1])
    assert sum("type" not in event for event in cli_json("journal", running.site)) == 1


def test_a_row_typed_in_and_an_export_that_is_overwritten_need_no_line_end(drop):
    drop.write("sump.csv", HEADER + rows(1))
    assert drop.scan() == [1.5]
    drop.write("sump.csv", rows(2).strip(), "a")
    assert drop.scan(QUIET_SCANS + 1) == [2.5]
    for minute in (3, 4):
        drop.write("sump.csv", HEADER + rows(minute).strip())
        assert drop.scan(2) == [minute + 0.5]


def test_a_superseded_result_does_not_come_back(drop):
    drop.write("a.csv", "station,date,Ca,Comment\nsump,2026-05-01,1,ok\nsump,2026-05-01,2,ok\n")
    assert drop.scan(1, "Ca") == [1, 2]
    drop.write("a.csv", "date,station,Ca,Comment\n2026-05-01,sump,1,ok\n2026-05-01,sump,2,ok\n")
    assert drop.scan(1, "Ca") == []
    drop.write("b.csv", "station,date,Ca\nsump,2026-05-01,3\n")
    assert drop.scan(1, "Ca") == [3]
    drop.restart("[stations.new]")
    assert drop.scan(QUIET_SCANS + 1, "Ca") == []


def test_every_row_of_one_time_is_passed_on_once_since_any_may_be_the_breach(drop):
    report = "station,date,sample,SO4\nsump,2026-05-01,A1,900\nsump,2026-05-01,A2,90\n"
    drop.write("a.csv", report)
    assert drop.scan(1, "SO4") == [900, 90]
    drop.write("copy.csv", report)
    assert drop.scan(1, "SO4") == []
    drop.write("a.csv", report.replace("A1,900", "A1,950"))
    assert drop.scan(1, "SO4") == [950, 90]


def test_an_amendment_is_seen_whichever_other_columns_come_with_it(drop):
    for number, (names, cells) in enumerate([("Ca", "900"), ("Ca,Mg", "90,5"), ("Ca", "900")]):
        drop.write(f"{number}.csv", f"station,date,{names}\nsump,2026-05-01,{cells}\n")
        assert drop.scan(1, "Ca") == [float(cells.split(",")[0])]


def test_a_last_line_with_no_end_is_neither_read_again_nor_forgiven(drop):
    drop.write("lab.data.csv", "station,date,Ca\nsump,2026-05-01,90")
    drop.write("bad.csv", "station,date,Ca\nSump 3,2026-05-01,900")
    assert drop.scan(RETRY_SCANS + 2, "Ca") == [90]
    assert "Sump 3" in drop.bench.feed.fault
    drop.write("b.csv", "station,date,Ca\nsump,2026-05-01,18\n")
    assert drop.scan(1, "Ca") == [18]
    for more in ("", "[stations.new]"):
        drop.restart(more)
        assert drop.scan(QUIET_SCANS + 1, "Ca") == []


def test_half_a_line_that_is_never_ended_is_a_fault(drop):
    drop.write("sump.dat", HEADER + rows(1) + rows(2).strip())
    assert drop.scan(HALF_LINE_SCANS) == [1.5] and drop.bench.feed.fault == ""
    assert drop.scan(RETRY_SCANS + 1) == [] and "half a line" in drop.bench.feed.fault
    drop.write("sump.dat", "\n", "a")
    assert drop.scan() == [2.5] and drop.bench.feed.fault == ""


def test_a_file_that_is_never_still_or_has_only_left_out_rows_is_refused_too(drop):
    drop.write("lab.csv", "station,date,type,Ca\nsump,2026-05-01,Standard,80\n")
    drop.write("sump.csv", HEADER)
    for minute in range(RETRY_SCANS + 1):
        drop.write("sump.csv", f"01/05/2026 00:{minute:02},1\n", "a")
        assert drop.scan() == []
    assert "date_order" in drop.bench.feed.fault and "'Standard'" in drop.bench.feed.fault


def test_a_total_that_is_added_later_does_not_replace_the_dissolved(drop):
    drop.write("sump.csv", "date,analyte,fraction,result\n2026-05-01,Ca,Dissolved,5\n")
    assert drop.scan(1, "Ca") == [5]
    drop.write("sump.csv", "2026-05-01,Ca,Total,50\n2026-05-02,Ca,Total,60\n", "a")
    assert drop.scan(1, "Ca") == [60]


def test_two_stations_files_that_are_alike_are_not_one_file(drop):
    drop.write("sump.csv", HEADER + rows(1))
    drop.scan()
    drop.write("sump.csv", rows(2), "a")
    drop.scan()
    drop.write("face.csv", HEADER + rows(1, 2))
    assert drop.scan() == [1.5, 2.5]


def test_a_result_added_to_a_report_does_not_bring_back_its_superseded_ones(drop):
    drop.write("sump.csv", "date,analyte,result\n2026-05-01,Ca,80\n")
    drop.scan(1, "Ca")
    drop.write("b.csv", "station,date,Ca\nsump,2026-05-01,8\n")
    assert drop.scan(1, "Ca") == [8]
    drop.write("sump.csv", "2026-05-01,Mg,5\n", "a")
    drop.bench.loop.run(drop.bench.feed.scan(drop.bench.inlet))
    assert [reading.values for reading in drop.bench.taken()] == [{"Mg": 5}]


def test_a_blank_or_a_dry_gauge_at_the_head_of_a_file_is_no_fault(drop):
    drop.write("sump.csv", "sample,date,Ca\nField Blank,2026-05-01,0\nS1,2026-05-01,900")
    drop.write("face.csv", "time,level_m,comment\n2026-05-01 00:00,,dry\n")
    assert drop.scan(QUIET_SCANS + 1, "Ca") == [900] and drop.bench.feed.fault == ""


ESDAT = "mine.lab{}.{}2e.csv"


def esdat_pair(*samples):
    chemistry = "".join(f"S{day},Sulfate,{so4},mg/L\n" for day, so4 in samples)
    described = "".join(f"S{day},2026-05-0{day},sump\n" for day, _ in samples)
    return (
        "SampleCode,OriginalChemName,Result,Result_Unit\n" + chemistry,
        "SampleCode,Sampled_Date_Time,Location_Code\n" + described,
    )


@pytest.mark.parametrize("scans_between", [3, RETRY_SCANS + 5])
@pytest.mark.parametrize("samples", [[(1, 80), (2, 900)], [(2, 900)]])
def test_results_that_come_before_their_sample_file_are_read_when_it_comes(
    drop, samples, scans_between
):
    names = ESDAT.format(1, "Chemistry"), ESDAT.format(1, "Sample")
    for name, text in zip(names, esdat_pair((1, 80)), strict=True):
        drop.write(name, text)
    assert drop.scan(QUIET_SCANS + 1, "SO4") == [80]
    drop.write(names[0], esdat_pair(*samples)[0])
    assert drop.scan(scans_between, "SO4") == []
    assert ("lacks 'S2'" in drop.bench.feed.fault) == (scans_between > QUIET_SCANS)
    drop.write(names[1], esdat_pair(*samples)[1])
    assert drop.scan(RETRY_SCANS, "SO4") == [900]
    assert drop.bench.feed.fault == ""


@pytest.mark.parametrize("form", ["alone", "with others", "unended", "grown"])
def test_a_row_from_the_future_raises_at_once_and_is_kept_when_its_time_comes(drop, form):
    line, early = Timeline(HIGH_INFLOW), "2026-06-01 00:05:15,0.9\n"
    text = "time,flow_m3s\n" + "2026-05-31 23:59:00,0.01\n" * (form != "alone")
    if form == "grown":
        drop.write("sump.csv", text)
        drop.scan(1, "flow_m3s")
    drop.write("sump.csv", text + (early.strip() if form == "unended" else early))
    for _ in range(QUIET_SCANS + 2):
        drop.bench.loop.run(drop.bench.feed.scan(drop.bench.inlet))
    line.apply(*drop.bench.inputs)
    assert line.standing() == {"high-inflow"} and "in the future" in drop.bench.feed.fault

    drop.bench.taken()
    drop.restart()
    drop.bench.now = ZERO + MINUTE_S
    assert drop.scan(RETRY_SCANS + 1, "flow_m3s") == [0.9]
    assert drop.bench.feed.fault == ""


def test_a_fast_logger_s_rows_are_judged_once_though_they_are_kept_hours_later(drop):
    line = Timeline(HIGH_INFLOW)
    drop.write("sump.csv", "time,flow_m3s\n")
    for minute in range(200):
        stamp = datetime.fromtimestamp(ZERO + (minute + 120 * (minute < 120)) * MINUTE_S + 1, UTC)
        flow_m3s = 0.9 if minute == 10 else 0.01 + minute % 7 / 1000
        drop.write("sump.csv", f"{stamp:%F %T},{flow_m3s}\n", "a")
        drop.bench.now = ZERO + minute * MINUTE_S
        for _ in range(2):
            drop.bench.loop.run(drop.bench.feed.scan(drop.bench.inlet))
        line.apply(*drop.bench.inputs)
        drop.bench.taken()
    assert [state for state, _ in line.alarms("high-inflow")] == ["raised", "cleared"]


@pytest.mark.parametrize("grown", [False, True])
def test_one_misspelt_station_among_good_rows_is_named_and_read_once_it_is_known(drop, grown):
    good, bad = "station,time,Ca\nsump,2026-05-01 06:00,80\n", "smup,2026-05-01 07:00,900\n"
    if grown:
        drop.write("lab.csv", good)
        drop.scan(1, "Ca")
    drop.write("lab.csv", good + bad)
    drop.scan(1, "Ca")
    drop.restart()
    assert drop.scan(QUIET_SCANS + 1, "Ca") == []
    assert "lab.csv, line 3: unknown station 'smup'" in drop.bench.feed.fault
    drop.restart('station_names = {smup = "sump"}')
    assert drop.scan(QUIET_SCANS + 1, "Ca") == [900]
    assert drop.bench.feed.fault == ""


def test_a_logger_s_bad_row_is_named_for_a_day_as_nobody_can_correct_it(drop):
    drop.write("sump.csv", HEADER + rows(1))
    drop.scan()
    drop.write("sump.csv", "2026-05-01 00:02:00,1,2,3\n" + rows(3), "a")
    assert drop.scan(QUIET_SCANS + 1) == [3.5] and "line 3" in drop.bench.feed.fault
    drop.bench.now += 1.1 * DAY_S
    drop.write("sump.csv", rows(4), "a")
    assert drop.scan() == [4.5] and drop.bench.feed.fault == ""


@pytest.mark.parametrize(
    ("signal", "table"),
    [
        ("float_switch", "time,EC,float_switch\n2026-05-01 06:00,900,HIGH\n"),
        ("SO4", "time,EC,SO4 (furlongs)\n2026-05-01 06:00,900,5\n"),
        ("Se", "date,analyte,result\n2026-05-01,EC,900\n2026-05-01,Se,see note\n"),
    ],
)
@pytest.mark.parametrize("watched", [False, True])
def test_a_column_that_is_left_out_is_a_fault_if_a_rule_watches_it(drop, signal, table, watched):
    drop.restart(f'[[rules]]\nid = "r"\nsignal = "{signal}"\nabove = 0' * watched)
    drop.write("sump.csv", table)
    assert drop.scan(QUIET_SCANS + 1, "EC") == [900]
    assert ("sump.csv" in drop.bench.feed.fault) == watched


@pytest.mark.parametrize("also_grown", [False, True])
def test_a_row_that_is_amended_in_the_middle_of_a_large_file_is_read(drop, also_grown):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    lines = [f"{start + timedelta(minutes=n):%Y-%m-%d %H:%M:%S},1.250\n" for n in range(60_000)]
    drop.write("sump.csv", HEADER + "".join(lines))
    assert len(drop.scan(2)) == 60_000 and (drop.folder / "sump.csv").stat().st_size > 1.5e6
    lines[30_000] = lines[30_000].replace("1.250", "9.750")
    drop.restart()
    drop.write("sump.csv", HEADER + "".join(lines) + rows(1) * also_grown)
    assert drop.scan(RETRY_SCANS) == [9.75, *[1.5] * also_grown]


def test_a_very_large_file_is_checked_whole_only_now_and_then(drop, monkeypatch):
    monkeypatch.setattr(fingerprints, "ENDS_BYTES", 20)
    monkeypatch.setattr(fingerprints, "CHECKED_AT_ONCE_BYTES", 0)
    monkeypatch.setattr(fingerprints, "CHECKED_BYTES_A_SECOND", 1)
    monkeypatch.setattr("minewater.formats.readings.OPENING_BYTES", 20)
    drop.write("sump.csv", HEADER + rows(1, 2, 3, 4))
    drop.scan()
    drop.write("sump.csv", (HEADER + rows(1, 2, 3, 4, 5)).replace("2.5", "7.5"))
    assert drop.scan(RETRY_SCANS + 1) == [5.5]
    drop.bench.now += 10 * MINUTE_S
    assert drop.scan() == [7.5]
