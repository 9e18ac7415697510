"""A damaged state folder or site file leaves no mine unwatched, and people hear of it."""

import signal
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from minewater.core.readings import Reading
from minewater.daemon.store import damage
from minewater.daemon.store.database import Store
from minewater.daemon.store.journal import read_journal
from minewater.daemon.store.schema import DATABASE
from minewater.processors.engine import Outcome
from tests.support.daemon import HIGH_INFLOW, cli, cli_json, reading
from tests.support.waiting import http, until

PAGE = 16384
LATCHED = HIGH_INFLOW + 'latch = true\nlevel = "critical"\n'
TOKENS = "".join(f'{role}_token_file = "{role}"\n' for role in ("feed", "view", "operate"))


def standing(running):
    return {alarm["rule"]: alarm for alarm in running.get("/api/alarms")}


def zero(path, at, size=4096):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(bytes(size))


def zero_table(path, table):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", [table]
        ).fetchone()
    zero(path, (page - 1) * PAGE)


def stop(running):
    running.process.terminate()
    assert running.process.wait() == 0


HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "removed": lambda path: path.unlink(),
    "one byte": lambda path: path.write_bytes(b"S"),
    "schema": lambda path: path.write_bytes(
        path.read_bytes().replace(b"(name TEXT", b"(nave TEXT")
    ),
    "rows": lambda path: zero(path, 4 * PAGE - 4096),
    "header": lambda path: zero(path, 0),
    "stations": lambda path: zero_table(path, "stations"),
    "journal": lambda path: zero_table(path, "recent"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_daemon_sets_a_damaged_file_aside_keeps_its_critical_and_goes_on(
    daemon, receiver, tmp_path, harm
):
    running = daemon(LATCHED + receiver.toml())
    running.post([reading(0, flow_m3s=1), reading(1, flow_m3s=0.01)])
    running.settle()
    stop(running)
    HARMS[harm](tmp_path / "state" / DATABASE)
    assert "is damaged" in cli("check", running.site, ok=False).stderr

    running.start()
    until(lambda: ("damaged", "raised") in receiver.steps())
    assert {rule: a["level"] for rule, a in standing(running).items()} == {
        "damaged": "critical",
        "high-inflow": "critical",
    }
    assert len(list((tmp_path / "state").glob("damaged-*"))) == 1
    running.post(reading(2, flow_m3s=2))
    until(lambda: ("high-inflow", "recurred") in receiver.steps())
    cli("reset", running.site, "(site)", "damaged")
    until(lambda: "damaged" not in standing(running))
    assert "is valid" in cli("check", running.site).stdout


def test_a_database_that_is_removed_under_the_daemon_is_noticed(daemon, receiver, tmp_path):
    running = daemon(LATCHED + receiver.toml())
    running.post(reading(0, flow_m3s=1))
    until((tmp_path / "state" / damage.SPARE).exists)
    (tmp_path / "state" / DATABASE).unlink()
    until(lambda: ("damaged", "raised") in receiver.steps())
    assert standing(running).keys() == {"damaged", "high-inflow"}


def test_whichever_block_is_zeroed_nearly_all_of_the_journal_is_kept(tmp_path):
    with closing(Store(tmp_path / "whole", {})) as store:
        for row in range(400):
            readings = [Reading("sump", row, {"EC": n + 0.5}) for n in range(10)]
            store.checkpoint(Outcome(events=readings), row)
    whole, found = (tmp_path / "whole" / DATABASE).read_bytes(), 0
    for at in range(len(whole) - 12 * PAGE, len(whole), 4096):
        (folder := tmp_path / str(at)).mkdir()
        (folder / DATABASE).write_bytes(whole)
        zero(folder / DATABASE, at)
        found += damage.salvage(folder, 0)
        assert damage.examine(folder) == ""
        assert len(list(read_journal(folder, alarms_only=False))) > 3500
    assert found > 40


def test_a_file_that_was_cut_short_gives_up_its_beginning(tmp_path):
    with closing(Store(tmp_path, {})) as store:
        for row in range(100):
            store.checkpoint(Outcome(events=[Reading("sump", row, {"EC": 0.5})] * 50), row)
    path = tmp_path / DATABASE
    path.write_bytes(path.read_bytes()[: -2 * PAGE])
    assert damage.salvage(tmp_path, 0)
    assert 4000 < len(list(read_journal(tmp_path, alarms_only=False))) < 5000


@pytest.mark.parametrize(
    "typo", ["[[rules]\n", "abvoe = 3\n", '[stations.new]\nsource_model = "x"']
)
def test_a_typo_raises_site_file_and_the_next_start_runs_the_last_good_settings(
    daemon, receiver, typo
):
    good = receiver.toml() + HIGH_INFLOW
    running = daemon(good, site_keys='state_dir = "elsewhere"')
    running.rewrite(good + typo)
    running.process.send_signal(signal.SIGHUP)
    until(lambda: ("site-file", "raised") in receiver.steps())

    running.kill()
    running.start()
    running.post(reading(0, flow_m3s=1))
    until(lambda: ("high-inflow", "raised") in receiver.steps())
    assert "site-file" in {alarm["rule"] for alarm in cli_json("alarms", running.site)}
    assert "not reloaded" in cli("reload", running.site, ok=False).stderr

    running.rewrite(good)
    cli("reload", running.site)
    until(lambda: ("site-file", "cleared") in receiver.steps())


def test_a_lost_site_file_or_a_port_that_is_taken_leaves_no_mine_unwatched(daemon, receiver):
    running = daemon(HIGH_INFLOW, site_keys='state_dir = "elsewhere"')
    taken = str(urlsplit(receiver.url).port)
    for text in (running.site.read_text().replace(str(running.port), taken), ""):
        running.kill()
        running.site.write_text(text)
        running.start()
        until(lambda: "site-file" in standing(running))


def test_a_site_that_has_never_run_is_not_started_on_a_typo(tmp_path):
    (tmp_path / "site.toml").write_text("[site\n")
    assert "not valid TOML" in cli("run", tmp_path, ok=False).stderr


def test_a_reload_can_change_the_operate_token(daemon, tmp_path):
    def reload(token):
        headers = {"Authorization": f"Bearer {token * 9}"}
        return http(f"{running.url}/api/commands/reload", {}, headers)[0]

    for role in ("feed", "view", "operate"):
        (tmp_path / role).write_text(role * 9)
    running = daemon(HIGH_INFLOW, http_keys=TOKENS)
    (tmp_path / "operate").write_text("new" * 9)
    assert reload("view") == reload("guess") == 401
    cli("reload", running.site)
    assert (reload("operate"), reload("new")) == (401, 200)
