"""The real daemon, while its wall clock is set."""

import sys

import pytest

from minewater.core.times import DAY_S
from tests.support import stepped_clock
from tests.support.daemon import cli_json, reading
from tests.support.waiting import until

SITE = """
[stations.sump]
expect_every = "10m"
[stations.quick]
expect_every = "2s"
"""


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_a_wrong_date_raises_no_silence_and_empties_no_journal(
    runtime, request, daemon, receiver, tmp_path
):
    stepped_clock.step_to(clock_file := tmp_path / "clock", 0)
    kafka = request.getfixturevalue("kafka").toml("partitions = 1") if runtime == "kafka" else ""
    program = [sys.executable, "-P", stepped_clock.__file__]
    env = {"CLOCK_FILE": str(clock_file)}
    running = daemon(SITE + receiver.toml() + kafka, env=env, program=program)
    running.post(reading(0, level_m=1))
    running.settle()
    stepped_clock.step_to(clock_file, 400 * DAY_S)

    # This station's silence is real. It shows that timers and the self-check have had their turn.
    running.post(reading(0, "quick", level_m=1))
    until(lambda: running.values("quick"))
    until(lambda: running.get("/api/alarms"))
    assert [(a["station"], a["rule"]) for a in running.get("/api/alarms")] == [("quick", "silent")]
    assert sum("type" not in event for event in cli_json("journal", running.site)) == 2
