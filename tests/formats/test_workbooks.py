import zipfile
from datetime import UTC, date, datetime, time

import pytest
from openpyxl import Workbook

from minewater.core.errors import UserError
from minewater.formats.readings import read_chunks, read_readings
from minewater.site.hints import Hints


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lab.xlsx"


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_sheets_of_a_workbook(path):
    six, midnight = (datetime.fromisoformat(f"2026-03-02T{hour}:00") for hour in ("06", "00"))
    book = workbook(
        cover=[["Report 17"]],
        sump=[["Sump"], [], ["Time", "Cl", "EC"], [midnight, "<0,5", 1.234], [six, 2, None]],
        lab=[["Well", "Date", "Time", "pH"], ["sump", date(2026, 3, 3), time(6), 7], [None] * 2],
        QC=[["date", "Cl"], [date(2026, 3, 2), 900]],
    )
    book["lab"]["C3"], book["lab"]["D3"] = time(7), 8
    book["lab"].merge_cells("A2:A3")
    book["lab"].merge_cells("B2:B3")
    book.save(path)
    (chunk,) = read_chunks(path, Hints(), UTC, ["sump", "met"])
    assert {reading.station for reading in chunk.readings} == {"sump"}
    assert [(r.to_json(UTC)["time"][8:16], r.values) for r in chunk.readings] == [
        ("02T00:00", {"Cl": "<0.5", "EC": 1.234}),
        ("02T06:00", {"Cl": 2}),
        ("03T06:00", {"pH": 7}),
        ("03T07:00", {"pH": 8}),
    ]
    assert "'cover': found no header" in chunk.notes[0]
    assert "'QC' left out as quality control" in chunk.notes[1]
    assert not list(read_chunks(path, Hints(), resume=chunk.resume))
    with pytest.raises(UserError, match=r"no sheet 'x': it has .*'sump'"):
        read_readings(path, Hints(sheet="x"))


def test_a_zip_bomb_is_refused_before_it_is_unpacked(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(257):
            member.write(bytes(2**20))
    with pytest.raises(UserError, match="unpacks to over 256 MiB"):
        read_readings(path, Hints())


@pytest.mark.parametrize("cell", ["XFD1048576", "Z300000"])
def test_a_far_cell_does_not_take_the_process_down(path, cell):
    book = workbook(a=[["date", "pH"]])
    book["a"][cell] = 1
    book.save(path)
    with pytest.raises(UserError, match="save the sheet that you need as CSV"):
        read_readings(path, Hints())


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"])
def test_a_damaged_workbook(path, start):
    path.write_bytes(start + bytes(range(256)) * 9)
    with pytest.raises(UserError, match=r"lab\.xlsx is (not a workbook|damaged)"):
        read_readings(path, Hints())
