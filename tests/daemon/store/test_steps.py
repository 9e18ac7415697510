"""The search of alarm steps, as `minewater journal` gives it."""

import json
from contextlib import closing

import pytest

from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.core.readings import Reading
from minewater.core.times import DAY_S
from minewater.daemon.store.database import Store
from tests.support.daemon import cli

MARCH = 20_513 * DAY_S - 8 * 3600  # 2026-03-01 at the site
STEPS = [
    Alarm("a", "M", "sump", "inflow", "raised", "critical", MARCH, "100% of the limit"),
    Alarm("b", "M", "sump", "inflow", "acknowledged", "critical", MARCH + DAY_S - 1, "", by="Li"),
    Alarm(
        "c", "M", "drain", "silent", "shelved", "warning", MARCH + DAY_S, "", note="Ölpumpe 水泵"
    ),
]


@pytest.fixture
def site(tmp_path):
    with closing(Store(tmp_path / "state", {})) as store:
        for step in STEPS:
            with store._db:
                store.record.add(batch_of([Reading("sump", MARCH, {"Ca": 1.0}), step]), MARCH)
    text = '[site]\nname = "M"\ntimezone = "Asia/Shanghai"\n[stations.sump]\n'
    (tmp_path / "site.toml").write_text(text)
    return tmp_path


def test_each_option_narrows_the_search(site):
    for options, ids in {
        "--from 2026-03-02": "c",
        "--from 2026-03-01 --to 2026-03-01": "ab",
        "--to 2026-03-01T23:59:59": "a",
        "--station sump --level critical": "ab",
        "--rule silent": "c",
        "--by li": "b",
        "--text ölPUMPE": "c",
        "--text 水泵 --station sump": "",
        "--text %": "a",
        "--text ')--": "",
    }.items():
        lines = cli("journal", site, "--json", *options.split()).stdout.splitlines()
        assert "".join(json.loads(line)["id"] for line in lines) == ids, options


def test_a_time_that_is_none_names_its_option(site):
    assert "`to`: the time 'May'" in cli("journal", site, "--to", "May", ok=False).stderr


def test_a_misspelt_station_is_no_empty_journal(site):
    assert "did you mean 'sump'" in cli("journal", site, "--station", "sumpp", ok=False).stderr
