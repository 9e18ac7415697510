"""One site's record, as the command, the route and the Python API give it."""

import csv
import json
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import openpyxl
import pyarrow.parquet
import pytest

import minewater
from minewater.core.events import Signals
from minewater.core.readings import Reading
from minewater.core.times import local_time
from minewater.daemon.export import files
from minewater.daemon.export import query as queries
from minewater.daemon.store.database import Store
from minewater.daemon.web import record
from minewater.site.file import load_site
from tests.support.daemon import DaemonProcess, cli
from tests.support.record import add, compact
from tests.support.waiting import http, until

VIEW, FEED = {"Authorization": "Bearer " + "v" * 16}, {"Authorization": "Bearer " + "f" * 16}
FORMULA = "=1+1, 井"
SITE = f"""
[stations.sump]
[stations.met]
[stations.outfall]
[stations."{FORMULA}"]
[[rules]]
id = "high-inflow"
stations = ["sump"]
signal = "flow_m3s"
above = 50
"""


def at(station, time, **values):
    return {"station": station, "time": time, "values": values}


# The clocks go back on 2 November, which has 25 hours.
MIDNIGHT = datetime.fromisoformat("2025-11-01T00:00-06:00")
HOURS = [(MIDNIGHT + timedelta(hours=n)).isoformat() for n in range(24 + 25 + 24)]
LAB = [
    at("outfall", "2025-10-06", Se_total="<0.001", Se_dissolved="<0.001", EC=1000.0),
    at("outfall", "2025-10-13", Se_total=0.0025, Se_dissolved="<0.003", EC=">2000"),
    at("outfall", "2025-11-03", colour=12.0, pH=7.5) | {"units": {"colour": "TCU"}},
    at("outfall", "2025-11-10", Ca=80.0) | {"sample_id": "<r>L-17</r>"},
]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    daemon = DaemonProcess(
        tmp_path_factory.mktemp("export"),
        SITE,
        env={"VIEW": "v" * 16, "FEED": "f" * 16},
        http_keys='view_token_env = "VIEW"\nfeed_token_env = "FEED"',
        site_keys='timezone = "America/Edmonton"',
    )
    daemon.start()
    try:
        readings = [at("sump", time, flow_m3s=n) for n, time in enumerate(HOURS)]
        readings += [
            at("met", time, precip_mm=0.1, temp_max_c=n % 7) for n, time in enumerate(HOURS)
        ]
        readings += [at("met", "2025-11-01", precip_mm=3), at("sump", HOURS[0], level_m=-1.5)]
        readings += [*LAB, at(FORMULA, HOURS[0], pH=0.5, **{"@x": 1})]
        assert daemon.post(readings, FEED)[1]["rejected"] == []
        assert daemon.post(at("sump", HOURS[1], flow_m3s=1.25), FEED)[0] == 200  # an amendment
        until(lambda: daemon.get("/healthz")["lag_s"] == 0)
        yield daemon
    finally:
        daemon.kill()


@pytest.fixture
def export(running):
    return lambda *options: lines(cli("export", running.site, "--json", *options))


def lines(result):
    return list(map(json.loads, result.stdout.splitlines()))


def series(readings, name):
    return {own["time"]: own["values"][name] for own in readings if name in own["values"]}


def test_readings_come_in_order_of_time_in_their_newest_form(export):
    assert export("--station", "outfall") == LAB
    assert export("--station", "sump", "--to", "2025-11-01T02:00") == [
        at("sump", HOURS[0], flow_m3s=0, level_m=-1.5),
        at("sump", HOURS[1], flow_m3s=1.25),
    ]
    times = [datetime.fromisoformat(own["time"]) for own in export() if "T" in own["time"]]
    assert times == sorted(times) and len(times) == 2 * len(HOURS) + 1


def test_a_bare_date_is_included_at_either_end(export):
    day = export("--station", "sump", "--from", "2025-11-02", "--to", "2025-11-02")
    assert [own["values"]["flow_m3s"] for own in day] == list(range(24, 49))


def test_a_quantity_may_have_any_spelling_or_be_a_signal(export):
    assert {name for own in export("--quantity", "Selenium") for name in own["values"]} == {
        "Se_total",
        "Se_dissolved",
    }
    assert export("--quantity", "涌水量") == export("--quantity", "flow_m3s") != []
    assert export("--quantity", "SO4") == export("--quantity", "colour", "--to", "2020-01-01") == []
    assert {tuple(own["values"]) for own in export("--quantity", "change")} == {("change",)}
    assert export("--signals")[0]["values"] == LAB[0]["values"] | {"change": 0}


@pytest.mark.parametrize("rows_a_table", [10**6, 5])
def test_periods_follow_the_site_s_calendar(export, monkeypatch, rows_a_table):
    def in_small_tables(*arguments, read=queries.read_history, **options):
        for table in read(*arguments, **options):
            yield from (table.slice(n, rows_a_table) for n in range(0, len(table), rows_a_table))

    monkeypatch.setattr(queries, "read_history", in_small_tables)
    days = export("--every", "1d", "--from", "2025-11-01")
    assert series(days, "flow_m3s") == {
        "2025-11-01": pytest.approx(11.5 + 0.25 / 24),
        "2025-11-02": 36,
        "2025-11-03": 60.5,
    }
    assert list(series(days, "precip_mm").values()) == [3, 2.5, 2.4]
    assert set(series(days, "temp_max_c").values()) == {6}
    hours = series(export("--every", "1h", "--station", "met"), "precip_mm")
    assert list(hours.values()) == [0.1] * len(HOURS)
    assert {"2025-11-02T01:00:00-06:00", "2025-11-02T01:00:00-07:00"} < hours.keys()
    quarters = series(export("--every", "6h"), "precip_mm")
    assert (quarters["2025-11-02T00:00:00-06:00"], quarters["2025-11-02T06:00:00-07:00"]) == (
        0.7,
        0.6,
    )
    assert series(export("--every", "1w"), "precip_mm") == {"2025-10-27": 5.5, "2025-11-03": 2.4}
    assert series(export("--every", "2d", "--from", "2025-11-02"), "precip_mm") == {
        "2025-11-02": 4.9
    }
    assert series(export("--every", "1y"), "precip_mm") == {"2025-01-01": 7.9}


def test_a_mean_of_bounds_is_a_bound_where_that_is_true(export):
    assert export("--station", "outfall", "--every", "1mo")[0] == at(
        "outfall", "2025-10-01", Se_total=0.0015, Se_dissolved="<0.002", EC=">1500"
    )


def test_flags_come_when_asked_for(export, running):
    for every in ([], ["--every", "1d"]):
        assert export("--station", FORMULA, "--flags", *every)[0]["flags"] == {"pH": {"range": 3}}
    assert minewater.history(running.site, FORMULA, flags=True)["pH_flag"].to_pylist() == [3]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--station sumpp", "no station 'sumpp': did you mean 'sump'"),
        ("--quantity color", "no quantity 'color': did you mean 'colour'"),
        ("--from 01/02/2025", "`from`: the time '01/02/2025' is not ISO 8601"),
        ("--from 2025-11-02 --to 2025-11-01", "must be before"),
        ("--every 7h", "does not fit the calendar"),
        ("--every 0s", "does not fit the calendar"),
        ("--out a.txt", ".csv, .xlsx, .parquet"),
        ("--out missing/a.csv", "no folder"),
    ],
)
def test_a_mistake_is_named(running, options, said):
    result = cli("export", running.site, *options.split(), ok=False)
    assert said in result.stderr and not result.stdout


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "options",
    [
        "--station outfall",
        "--station sump --flags",
        "",
        "--every 1d",
    ],
)
def test_a_file_reads_back_to_the_same_readings(running, export, tmp_path, suffix, options):
    cli("export", running.site, *options.split(), "--out", path := tmp_path / f"a.{suffix}")

    def instants(readings):
        return [
            (own["station"], time if "T" not in time else datetime.fromisoformat(time), *rest)
            for own in readings
            if FORMULA not in own["station"]
            for time, *rest in [map(own.get, ("time", "values", "units", "sample_id"))]
        ]

    assert instants(lines(cli("read", path, "--json"))) == instants(export(*options.split()))


def test_each_kind_of_file_has_its_own_types_and_no_formulas(running, tmp_path):
    for suffix in ("csv", "xlsx", "parquet"):
        cli("export", running.site, "--out", tmp_path / f"a.{suffix}")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["time"], rows[0]["Se_total"], rows[0]["pH"]) == ("2025-10-06", "<0.001", "")
    assert {row["station"] for row in rows} == {"sump", "met", "outfall", f"'{FORMULA}"}
    assert "'@x" in rows[0] and "-1.5" in {row["level_m"] for row in rows}

    titles, *cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    assert "f" not in {cell.data_type for row in (titles, *cells) for cell in row}
    rows = [{t.value: cell.value for t, cell in zip(titles, row, strict=True)} for row in cells]
    assert [row["Se_total"] for row in rows[:2]] == ["<0.001", 0.0025]
    assert rows[0]["time"].date() == date(2025, 10, 6) and FORMULA in str(rows)
    assert rows[-1]["sample_id"].strip() == LAB[-1]["sample_id"]

    table = pyarrow.parquet.read_table(tmp_path / "a.parquet")
    assert table == minewater.history(running.site)
    first = table.to_pylist()[0]
    assert (first["Se_total"], first["Se_total_bound"], first["whole_day"]) == (0.001, "<", True)
    assert first["time"].isoformat() == "2025-10-06T00:00:00-06:00"


def test_a_failed_export_leaves_the_old_file(running, tmp_path, monkeypatch):
    (path := tmp_path / "a.xlsx").write_text("old")
    monkeypatch.setattr(files, "SHEET_ROWS", 100)
    assert "at most 99 readings" in cli("export", running.site, "--out", path, ok=False).stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
    for suffix in ("csv", "xlsx", "parquet"):
        empty = cli("export", running.site, "--to", "2020-01-01", "--out", f"{path}.{suffix}")
        assert empty.stdout.startswith("0 readings")


def test_the_route_gives_the_same_readings_to_a_viewer(running, export):
    def get(query, headers=VIEW):
        return http(f"{running.url}/api/history?{query}", headers=headers)

    assert get("station=&quantity=&from=&to=&every=") == (200, export())
    assert get("station=met&station=sump&every=1d&from=2025-11-02T07:00+01:00") == (
        200,
        export("--station", "met", "--station", "sump", "--every", "1d", "--from", HOURS[24]),
    )
    assert get("to=2020-01-01") == (200, [])
    assert get("", {})[0] == get("", FEED)[0] == 401
    faults = "station=x", "quantity=x", "every=x", "from=x", "stations=sump", "flags=1"
    assert [get(query)[0] for query in faults] == [404, 404, 400, 400, 400, 400]


def test_alarm_steps_can_be_searched(running):
    def rules(query):
        status, page = http(f"{running.url}/api/alarm-steps?{query}", headers=VIEW)
        return [step["rule"] for step in page["steps"]] if status == 200 else status

    assert rules("station=sump&level=warning&to=2025-11-03&text=above+50") == ["high-inflow"]
    for query in (
        "to=2025-11-02",
        "station=met",
        "level=critical",
        "by=Li",
        "text=%25",
        "before=1",
    ):
        assert rules(f"rule=high-inflow&{query}") == []
    assert rules("level=high") == rules("from=x") == rules("person=Li") == 400


def test_the_route_refuses_too_many_values(running, monkeypatch):
    monkeypatch.setattr(record, "MAX_VALUES", 100)
    query = queries.Query(load_site(running.site))
    with pytest.raises(minewater.UserError, match="over 100 values"):
        next(record._json_parts(query, lambda: None))


def test_a_compacted_record_is_exported_and_a_damaged_one_is_not(tmp_path):
    (tmp_path / "site.toml").write_text('[site]\nname = "Test"\n[stations.sump]')
    with closing(Store(tmp_path / "state", {})) as store:
        add(store, Reading("sump", 0, {"EC": ">2000"}, flags={"EC": {"range": 4}}))
        add(store, Reading("retired", 60, {"EC": 1e-7, "station": 1.0}))
        compact(store, tmp_path / "state")
    assert minewater.history(tmp_path, "retired").to_pylist() == [
        {"station": "retired", "time": local_time(60, UTC), "EC": 1e-7, "station value": 1}
    ]
    cli("export", tmp_path, "--quantity", "EC", "--flags", "--out", path := tmp_path / "a.csv")
    assert path.read_text().splitlines()[:2] == [
        "station,time,EC,EC_flag",
        "sump,1970-01-01T00:00:00+00:00,>2000,4",
    ]
    assert [own["values"] for own in lines(cli("read", path, "--json"))] == [
        {"EC": ">2000"},
        {"EC": 1e-7},
    ]
    for part in (tmp_path / "state").rglob("*.parquet"):
        part.write_bytes(b"x")
    failed = cli("export", tmp_path, "--json", ok=False)
    assert "restore a backup" in failed.stderr and not failed.stdout


def test_a_quantity_whose_unit_has_changed_is_given_in_one_unit(tmp_path):
    (path := tmp_path / "site.toml").write_text('[site]\nname = "T"\n[stations.sump]\n')
    given = (1000.0, "ug/L"), (3.0, "mg/L"), (7.0, "m")
    with closing(Store(load_site(path).about.state_dir, {})) as store:
        for hour, (value, unit) in enumerate(given):
            add(store, Reading("sump", hour * 3600.0, {"dye": value}, units={"dye": unit}))
    (day,) = minewater.history(path, every="1d").to_pylist()
    assert (day["dye"], day["dye_unit"], day["dye in m"]) == (2000, "ug/L", 7)


def test_signals_join_their_sample_unless_their_time_has_two(tmp_path):
    (path := tmp_path / "site.toml").write_text('[site]\nname = "T"\n[stations.sump]\n')
    with closing(Store(load_site(path).about.state_dir, {})) as store:
        for time, name in (0.0, "A"), (60.0, "B"), (60.0, "C"):
            sample = Reading("sump", time, {"Se": 1.0}, sample_id=name)
            add(store, sample, Signals("sump", time, {"change": 0.0}))
    rows = minewater.history(path, signals=True).to_pylist()
    found = [(row["sample_id"], row["change"]) for row in rows]
    assert found == [("A", 0), (None, 0), ("B", None), ("C", None)]
