"""The first examples of some manual pages, as they are written there."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def block(page, kind):
    return re.search(f"```{kind}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def printed(page, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-ec", block(page, "sh")], cwd=folder, env=env).decode()


def test_the_sump_raises_the_alarm_that_its_page_quotes(tmp_path):
    (tmp_path / "site.toml").write_text(block("storage.md", "toml"), "utf-8")
    (tmp_path / "inrush.csv").write_text(block("storage.md", "csv"), "utf-8")
    events = map(json.loads, printed("storage.md", tmp_path).splitlines())
    (alarm,) = (own for own in events if own["type"] == "alarm")
    assert (alarm["rule"], alarm["level"]) == ("overflow", "critical")
    assert f"> {alarm['message']}\n" in (DOCS / "storage.md").read_text("utf-8")


def test_the_sample_gets_the_answer_that_its_page_quotes(tmp_path):
    assert printed("source.md", tmp_path).endswith(block("source.md", "text"))


def test_the_jump_in_flow_is_one_surge(tmp_path):
    assert re.search(r"sump-3 +surge +warning +1 ", printed("intrusion.md", tmp_path))
