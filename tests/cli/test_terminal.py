"""What reaches terminals, pipes and logs."""

import json
import os
import subprocess

import pytest

from minewater.core.errors import printable
from tests.support.daemon import HIGH_INFLOW, MINEWATER, run_cli
from tests.support.waiting import until

CODES = "\x1b[2J\x9b2J\x07\x08"
SPELLED = r"\x1b[2J\x9b2J\x07\x08"


def piped(*arguments):
    """As on Windows, where a pipe has the system's code page."""
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*MINEWATER, *map(str, arguments)], capture_output=True, env=env)
    return (result.stdout + result.stderr).decode()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("一号\u3000水仓\tµS/cm\r\n", "一号\u3000水仓\tµS/cm\r\n"),
        (CODES, SPELLED),
        ("raised\rcleared", r"raised\rcleared"),
        ("\u202e01", r"\u202e01"),
    ],
)
def test_only_what_a_terminal_would_obey_is_spelled_out(text, shown):
    assert printable(text) == shown


def test_chinese_goes_down_a_pipe_as_utf_8(tmp_path):
    (path := tmp_path / "水仓.csv").write_text("station,date,Ca\n一号水仓,1965-03-01,1\n", "utf-8")
    assert "1965-03-01  一号水仓  Ca=1" in piped("read", path)
    assert "没有.toml" in piped("check", tmp_path / "没有.toml")


def test_a_files_name_is_spelled_out_even_if_it_is_not_text(tmp_path):
    (path := tmp_path / f"{CODES}\udcff.csv").write_text("nothing to read")
    assert rf"{SPELLED}\udcff.csv" in piped("read", path)


def test_a_notes_escape_codes_reach_no_output_and_stay_in_the_record(daemon):
    running = daemon(HIGH_INFLOW)
    run_cli("observe", running.site, "sump", CODES)
    until(lambda: SPELLED in running.log.read_text())

    for command, *flags in (["alarms"], ["journal"], ["journal", "--csv"]):
        assert SPELLED in piped(command, running.site, *flags)
    lines = piped("journal", running.site, "--alarms", "--json")
    assert lines.isascii()
    assert CODES in json.loads(lines)["message"]


def test_a_line_break_cannot_forge_an_entry_of_the_log(daemon):
    running = daemon(HIGH_INFLOW)
    running.process.terminate()
    running.process.wait()
    running.site.write_text(running.site.read_text().replace("Test mine", r"Test\nforged"))
    running.start()
    until(lambda: "Test\n    forged is ready" in running.log.read_text())
