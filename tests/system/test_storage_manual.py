"""The first example of docs/storage.md, as it is written there."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.daemon import MINEWATER

PAGE = (Path(__file__).parents[2] / "docs" / "storage.md").read_text("utf-8")


def block(kind):
    return re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_example_raises_the_alarm_that_it_quotes(tmp_path):
    (tmp_path / "site.toml").write_text(block("toml"), "utf-8")
    (tmp_path / "inrush.csv").write_text(block("csv"), "utf-8")
    command = [*MINEWATER, *block("sh").split()[1:]]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout
    (alarm,) = (own for own in map(json.loads, printed.splitlines()) if own["type"] == "alarm")
    assert (alarm["rule"], alarm["level"]) == ("overflow", "critical")
    assert f"> {alarm['message']}\n" in PAGE
