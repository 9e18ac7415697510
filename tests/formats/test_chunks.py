"""Large and growing files."""

import tracemalloc
from datetime import UTC, datetime, timedelta
from random import Random

import msgspec
import pytest

from minewater.core.batch import batch_of
from minewater.core.errors import UserError
from minewater.core.events import Signals
from minewater.core.readings import Reading, Rejected
from minewater.core.times import parse_zone
from minewater.formats import bulk, table_readings
from minewater.formats.json_lines import json_lines
from minewater.formats.readings import Resume, read_chunks, read_readings
from minewater.site.hints import Hints

EDMONTON = parse_zone("America/Edmonton")
AUTUMN_NIGHT = datetime.fromisoformat("2026-11-01T04:00Z")
TOA5 = '"TOA5","一矿"\r\n"TIMESTAMP","RECORD","Flow"\r\n"TS","RN","L/s"\r\n"","","Avg"\r\n'


def local_times(count, minutes=20):
    moments = (AUTUMN_NIGHT + timedelta(minutes=minutes * n) for n in range(count))
    return [moment.astimezone(EDMONTON).replace(tzinfo=None) for moment in moments]


def follow(path, content, step):
    """Read a file again after every few bytes that are written, as a watched folder would."""
    stored, readings, rejected = None, [], []
    for end in range(step, len(content) + step, step):
        path.write_bytes(content[:end])
        resume = stored and msgspec.json.decode(stored, type=Resume)
        for chunk in read_chunks(path, Hints(), EDMONTON, None, resume, growing=True):
            readings += chunk.readings
            rejected += chunk.rejected
            stored = msgspec.json.encode(chunk.resume)
    return readings, rejected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    ("head", "row"),
    [
        (TOA5, '"{time}",{n},{n}000\r\n'),
        ("时间,项目,结果,单位\n", "{time},流量,{n},m3/s\n"),
        ("", '{{"station": "一矿", "time": "{time}", "values": {{"flow_m3s": {n}}}}}\n'),
    ],
)
def test_a_growing_file_gives_each_row_once_through_a_repeated_hour(tmp_path, head, row, encoding):
    rows = [row.format(time=time, n=n) for n, time in enumerate(local_times(18))]
    readings, rejected = follow(tmp_path / "a.dat", "".join([head, *rows]).encode(encoding), 23)
    assert not rejected
    assert [(r.time - AUTUMN_NIGHT.timestamp(), r.values) for r in readings] == [
        (1200 * n, {"flow_m3s": n}) for n in range(18)
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("step", [7, 50, 1000])
def test_a_growing_file_with_midnights_and_a_new_header_reads_as_a_whole_one(
    tmp_path, encoding, step
):
    text = "time,Flow\n,L/s\n2026-03-01 23:30,1\n2026-03-01 23:45,2\n2026-03-01 00:00,3\n"
    text += "2026-03-03,4\n\ntime,pH,Flow\n,,m3/s\n2026-03-03 06:00,7,5\n2026-03-03 07:00,7,6\n"
    readings, rejected = follow(tmp_path / "a.csv", text.encode(encoding), step)
    assert readings == read_readings(tmp_path / "a.csv", Hints(), EDMONTON).readings
    assert [r.values["flow_m3s"] for r in readings] == [0.001, 0.002, 0.003, 0.004, 5, 6]
    assert readings[2].time - readings[1].time == 900
    assert not rejected and not readings[3].whole_day


def test_reading_goes_on_after_any_chunk_and_starts_again_in_another_file(tmp_path, blocks):
    blocks(60)
    path = tmp_path / "a.csv"
    path.write_text(
        "date,pH\n25/01/2026,0\n" + "".join(f"0{n}/02/2026,{n}\n" for n in range(1, 10))
    )
    first, *rest = read_chunks(path, Hints())
    assert list(read_chunks(path, Hints(), resume=first.resume)) == rest != []
    assert not list(read_chunks(path, Hints(), resume=rest[-1].resume))
    path.write_text("date,pH\n" + "2026-03-02,7\n" * 20)
    assert sum(len(c.readings) for c in read_chunks(path, Hints(), resume=first.resume)) == 20


ODD_CELLS = ["", "NAN", "-9999", "<0.5", "-3", "inf", "x", "1e3", " 4 ", "1.250", "nAn", "0x10"]


@pytest.mark.parametrize("seed", range(12))
def test_bulk_reading_agrees_with_reading_row_by_row(read, blocks, monkeypatch, seed):
    random = Random(seed)
    stamp = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M-06:00", "%m/%d/%Y %I:%M %p", "%d.%m.%Y|%H%M"]
    stamp = stamp[seed % 4]
    head = "date|time" if "|" in stamp else "time"
    lines = [f"{head}|station|Flow (L/s)|Air temp (°F)|Cl|Cl flag|remark|spare"]
    for time in local_times(400):
        cells = [time.strftime(stamp), random.choices(["a", "b", "c", "blank"], [30, 9, 1, 1])[0]]
        cells += [f"{random.uniform(0, 99):.2f}" for _ in range(3)]
        cells += [random.choices(["", "E", "bad", "<"], [30, 1, 1, 1])[0], "dry", ""]
        if random.random() < 0.08:
            cells[random.randrange(len(cells))] = random.choice(ODD_CELLS)
        lines.append("|".join(cells))
    text = "\n".join([*lines, ""]).replace("|", ",;\t"[seed % 3])
    if seed % 3 == 1 and "." not in stamp:
        text = text.replace(".", ",")

    blocks(1000)
    slow = read(text, zone=EDMONTON, stations=["a", "b"])
    blocks(1000, bulk=True)
    results, read_in_bulk = [], bulk.read_in_bulk
    monkeypatch.setattr(
        bulk, "read_in_bulk", lambda *a: results.append(read_in_bulk(*a)) or results[-1]
    )
    quick = read(text, zone=EDMONTON, stations=["a", "b"])
    assert (quick.readings, quick.rejected) == (slow.readings, slow.rejected)
    assert quick.tally == slow.tally
    assert sum(len(readings) for readings, _ in filter(None, results)) > 100


def test_memory_does_not_grow_with_the_file(tmp_path, blocks):
    blocks(2**15, bulk=True)
    assert table_readings.QUICK_FROM_CHARS == 0

    def peak_bytes(rows):
        path = tmp_path / "a.csv"
        path.write_text("time,pH,level_m\n" + "2026-03-02 06:00:00,7.25,3.5\n" * rows)
        tracemalloc.start()
        try:
            assert sum(len(chunk.readings) for chunk in read_chunks(path, Hints())) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak_bytes(40_000)
    assert peak_bytes(160_000) < 1.2 * small


@pytest.mark.parametrize(("name", "mib"), [("a.csv", 1025), ("a.json", 257)])
def test_an_oversized_file_is_refused_before_it_is_read(tmp_path, name, mib):
    with (tmp_path / name).open("wb") as file:
        file.write(b"[\n" * 2**19)
        file.truncate(mib * 2**20)
    with pytest.raises(UserError, match=f"over {mib - 1} MiB"):
        read_readings(tmp_path / name, Hints())


@pytest.mark.parametrize("zone", [UTC, EDMONTON, parse_zone("Asia/Kathmandu")])
def test_json_lines_are_those_of_each_reading(zone):
    start = AUTUMN_NIGHT.timestamp()
    readings = [Reading("a", start + n * 433.5, {"Cl": "<1"}, forecast=n == 4) for n in range(99)]
    readings[5].sample_id, readings[6].units = "A1", {"Cl": "V"}
    readings += [Reading("b", start + n * 433.5, {"pH": n / 7, "x": 1.0}) for n in range(99)]
    readings += [Reading("c", -1e9 + n, {'6" pipe': 1.0} if n % 2 else {"x": 2}) for n in range(20)]
    readings[105].units, readings[106].flags = {"x": "V"}, {"pH": {"spike": 3}}
    events = [*readings, *(Signals("b", start + n, {"change": 0.0}, "a" * n) for n in range(20))]
    events.insert(150, Rejected("value", "why"))
    for with_readings in (True, False):
        lines = json_lines(batch_of(events), zone, with_readings).splitlines()
        expected = [e.to_json(zone) for e in events if with_readings or not isinstance(e, Reading)]
        assert list(map(msgspec.json.decode, lines)) == expected
