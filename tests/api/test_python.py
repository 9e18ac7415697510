import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pytest

import minewater
from tests.api.test_export import lines
from tests.support.daemon import MODELS, DaemonProcess, cli, write_csv
from tests.support.timeline import water, weather_days

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The starter site, with a little in its record and its daemon stopped."""
    cli("init", folder := tmp_path_factory.mktemp("api") / "site")
    text = (folder / "site.toml").read_text("utf-8")
    daemon = DaemonProcess(folder, text[text.index("[stations.sump-3]") : text.index("# [[web")])
    daemon.start()
    try:
        values = water("goaf") | {"flow_m3s": 0.02, "Se": 0.072}
        daemon.post([{"station": "sump-3", "time": "2026-05-04T06:00", "values": values}])
        daemon.post(weather_days(3))
        daemon.settle()
    finally:
        daemon.kill()
    return folder


@pytest.mark.filterwarnings("error::minewater.LeftOut")
def test_the_python_page_s_examples_print_what_it_says(site, monkeypatch, capsys):
    monkeypatch.chdir(site)
    names, blocks = {}, examples("python.md", "python")
    assert len(blocks) > 5
    for block in blocks:
        exec(block, names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^# (.*)", block)


def test_the_export_page_s_examples_find_readings(site, monkeypatch):
    monkeypatch.chdir(site)
    commands = "".join(examples("export.md", "sh")).splitlines()
    assert len(commands) > 5
    for command in commands:
        assert re.match(r'[1-9] readings|\{"station"', cli(*shlex.split(command)[1:]).stdout)


def test_importing_it_loads_no_library():
    code = "import sys, minewater.cli; print({'numpy', 'pyarrow'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(getattr(minewater, name).__doc__ for name in dir(minewater))


def test_a_table_that_was_read_reads_again_to_itself(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "station,time,Se (ug/L),Phenols (ug/L),sample id\n"
        "a,2026-11-01 01:30,<1,3,007\nb,2026-11-02,2,,008\n"
    )
    table = minewater.read(path, timezone="America/Denver")
    assert table.to_pydict() | {"time": None} == {
        "station": ["a", "b"],
        "time": None,
        "Se": [0.001, 0.002],
        "Se_bound": ["<", None],
        "Phenols": [3, None],
        "Phenols_unit": ["µg/L", None],
        "sample_id": ["007", "008"],
        "whole_day": [False, True],
    }
    for form in (table, table.to_pandas(), table.to_pydict(), table.to_pylist()):
        assert minewater.read(form, timezone="America/Denver") == table


def test_a_frame_may_have_its_times_in_its_index_and_bounds_among_its_numbers():
    times = pd.date_range("2026-05-04 06:00", periods=3, freq="h")
    frame = pd.DataFrame({"Cl": [1.5, "<1", None], "pH": [7, 7, float("nan")], "EC": 9}, times)
    table = minewater.read(frame, station="a")
    assert table["Cl_bound"].to_pylist() == [None, "<", None] and table["pH"].null_count == 1
    assert table["time"][0].as_py() == datetime(2026, 5, 4, 6, tzinfo=UTC)


def test_the_models_and_replay_agree_with_the_commands(site, tmp_path):
    days = [{"station": "met", "date": day["time"]} | day["values"] for day in weather_days(70)]
    weather = write_csv(tmp_path / "met.csv", days)
    samples = write_csv(tmp_path / "a.csv", [water("goaf"), water("limestone")])
    identified = minewater.load_source_model(MODELS / "source").identify(pd.read_csv(samples))
    printed = lines(cli("source", "identify", MODELS / "source", samples, "--json"))
    assert identified.to_pylist() == printed

    gaugings = [{"date": "2025-03-01", "flow_m3s": 0.2}]
    flow = "--flow", write_csv(tmp_path / "flow.csv", gaugings)
    model = minewater.load_flow_model(MODELS / "toe-drain")
    predicted = model.predict(minewater.read(weather).to_pandas(), gaugings).to_pylist()
    printed = cli("flow", "predict", MODELS / "toe-drain", "--weather", weather, *flow, "--json")
    assert [day | {"date": str(day["date"])} for day in predicted] == lines(printed)

    alarms, signals = minewater.replay(site, minewater.read(weather))
    events = lines(cli("replay", site, weather, "--json"))
    assert alarms["id"].to_pylist() == [own["id"] for own in events if own["type"] == "alarm"]
    flows = [own["values"].get("flow.predicted") for own in events if own["type"] == "signals"]
    assert signals["flow.predicted"].to_pylist() == flows and any(flows)


def test_history_takes_dates_and_lists(site):
    table = minewater.history(site, ["met"], ["Precipitation"], date(2025, 1, 2), date(2025, 1, 3))
    assert table["precip_mm"].to_pylist() == [d["values"]["precip_mm"] for d in weather_days(3)[1:]]
    assert minewater.history(site, end="2020-01-01").column_names == ["station", "time"]


def test_what_is_left_out_is_a_warning():
    with pytest.warns(minewater.LeftOut, match="^the table, line 3: Ca is -1"):
        assert len(minewater.read({"date": ["2026-05-04", "2026-05-05"], "Ca": [1, -1]})) == 1


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: minewater.read("missing.csv"), "missing.csv: No such file"),
        (lambda: minewater.read(3), "give a file's path, or a table"),
        (lambda: minewater.read({}), "^the table "),
        (lambda: minewater.read({"Ca": [1]}), "^the table"),
        (lambda: minewater.read(__file__, time_zone="UTC"), "unknown field `time_zone`"),
        (lambda: minewater.read(__file__, timezone="Mars"), "not a time zone"),
        (lambda: minewater.history("missing"), "missing"),
        (lambda: minewater.load_flow_model(MODELS / "source"), "source"),
        (lambda: minewater.load_source_model(MODELS / "source").identify({"Se": 1}), "chemistry"),
    ],
)
def test_a_mistake_is_a_user_error(call, said):
    with pytest.raises(minewater.UserError, match=said):
        call()


def test_a_damaged_parquet_file_is_named(tmp_path):
    (path := tmp_path / "a.parquet").write_bytes(b"PAR1\x15 and no more")
    assert "a.parquet cannot be read" in cli("read", path, ok=False).stderr
