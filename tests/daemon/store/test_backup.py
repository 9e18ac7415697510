import json
import resource
import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from minewater.core.readings import Reading
from minewater.daemon.store.database import DATABASE, Store
from minewater.daemon.store.journal import read_journal
from minewater.site.file import load_site
from tests.support.daemon import HIGH_INFLOW, MODELS, DaemonProcess, cli, reading
from tests.support.mosquitto import Mosquitto
from tests.support.timeline import FLOW_SITE, weather_days
from tests.support.waiting import http, until

STATE = f"state/{DATABASE}"


def journal(site_path):
    return list(read_journal(load_site(site_path).about.state_dir, alarms_only=False))


def move_to(running, folder):
    running.kill()
    running.site = folder / "site.toml"
    running.start()


def members(archive):
    with zipfile.ZipFile(archive) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


@pytest.fixture
def site(tmp_path):
    """A site that has run, and is now stopped."""
    folder = tmp_path / "mine"
    shutil.copytree(MODELS / "toe-drain", folder / "toe-drain")
    (folder / "site.toml").write_text('[site]\nname = "Test mine"\n' + FLOW_SITE)
    Store(folder / "state", {}).close()
    return folder


@pytest.fixture
def archive(site, tmp_path):
    cli("backup", site, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_restored_backup_has_the_same_alarms_windows_and_journal(daemon, receiver, tmp_path):
    shutil.copytree(MODELS / "toe-drain", tmp_path / "toe-drain")
    receiver.answer = lambda alarm: (503, {})
    running, days = daemon(FLOW_SITE + HIGH_INFLOW + receiver.toml()), weather_days(61)
    running.post([*days[:60], reading(0, flow_m3s=1)])
    until(lambda: running.metric("alarm_unacknowledged", rule="high-inflow") == 1)
    answer = {"station": "sump", "rule": "high-inflow", "by": "Li"}
    assert http(f"{running.url}/api/commands/acknowledge", answer)[0] == 200
    until(lambda: running.metric("alarm_unacknowledged", rule="high-inflow") == 0)

    def seen():
        return running.get("/api/alarms"), running.get("/api/stations"), journal(running.site)

    def next_day():
        """Its flow rests on the whole 60-day window."""
        before = running.values("drain")
        running.post(days[60])
        return until(lambda: (now := running.values("drain")) != before and now)

    cli("backup", running.site, tmp_path / "backup.zip")
    original, flow = seen(), next_day()
    assert (
        "not empty" in cli("restore", "--live", tmp_path / "backup.zip", tmp_path, ok=False).stderr
    )
    assert running.values("drain") == flow

    cli("restore", "--live", tmp_path / "backup.zip", tmp_path / "restored")
    shutil.rmtree(tmp_path / "toe-drain")
    move_to(running, tmp_path / "restored")
    assert seen() == original
    assert next_day() == flow
    assert flow["flow.missing_days"] == 0
    receiver.answer = lambda alarm: (200, {})
    until(lambda: ("high-inflow", "raised") in receiver.steps())


def test_a_backup_under_load_is_of_one_moment_and_has_all_that_was_acknowledged(daemon, tmp_path):
    running, acknowledged, posting = daemon(HIGH_INFLOW), [], True

    def post():
        for second in count():
            if not posting or second == 20_000:
                return
            assert running.post(reading(second, flow_m3s=(second % 2) / 10))[0] == 200
            acknowledged.append(second)

    with ThreadPoolExecutor(1) as thread:
        poster = thread.submit(post)
        try:
            at_least = until(lambda: len(acknowledged) > 20 and len(acknowledged))
            cli("backup", running.site, tmp_path / "backup.zip")
        finally:
            posting = False
        poster.result()
    cli("restore", "--live", tmp_path / "backup.zip", tmp_path / "restored")

    readings = [event for event in journal(tmp_path / "restored") if isinstance(event, Reading)]
    steps = [e for e in journal(tmp_path / "restored") if getattr(e, "rule", "") == "high-inflow"]
    with closing(Store(tmp_path / "restored" / "state", {})) as store:
        states = store.states()
        for _, alarmed in store.since_checkpoint():
            states |= alarmed
        assert states["sump"].measured["flow_m3s"][0] == readings[-1].time
        assert len(readings) + sum(len(b.inputs) for b in store.unapplied()) >= at_least
    assert len(steps) == len(readings) - 1  # each reading after the first raises or clears


def test_on_kafka_a_restored_console_catches_up_from_the_topics(daemon, kafka, tmp_path):
    running = daemon(HIGH_INFLOW + kafka.toml("partitions = 1"), flags=["--no-worker"])
    kafka.worker(running.site)
    running.post(reading(0, flow_m3s=0.01))
    until(lambda: running.values("sump"))
    assert "Kafka's topics" in cli("backup", running.site, tmp_path / "backup.zip").stderr
    running.post(reading(1, flow_m3s=1))
    alarms, entries = until(lambda: running.get("/api/alarms")), journal(running.site)

    cli("restore", "--live", tmp_path / "backup.zip", tmp_path / "restored")
    assert len(journal(tmp_path / "restored")) < len(entries)
    move_to(running, tmp_path / "restored")
    assert until(lambda: running.get("/api/alarms")) == alarms
    assert journal(running.site) == entries


def test_secrets_stay_out_and_are_named(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_URL", "http://127.0.0.1:1/hush-1")
    (site / "toe-drain" / "token").write_text("hush-2")
    (site / "state" / ".env").write_text("hush-3")
    with (site / "site.toml").open("a") as file:
        file.write("""
            [[slack]]
            url_env = "SLACK_URL"
            [[webhooks]]
            url = "http://127.0.0.1:1/hook?key=in-the-open"
            [influxdb]
            url = "http://127.0.0.1:1"
            token_file = "toe-drain/token"
        """)
    result = cli("backup", site, tmp_path)
    (archive,) = tmp_path.glob("minewater-*.zip")
    assert result.stdout == f"{archive}\n"
    assert not any(b"hush" in content for content in members(archive).values())
    assert archive.stat().st_mode & 0o777 == 0o600
    assert result.stderr.splitlines() == [
        "In the backup: webhooks #1.url. If it holds a key, use url_env or url_file instead.",
        "Not in the backup: the environment variable SLACK_URL (slack #1.url_env).",
        f"Not in the backup: {site}/toe-drain/token (influxdb.token_file).",
    ]
    assert cli("restore", "--live", archive, tmp_path / "restored").stderr == result.stderr


def test_models_and_state_from_elsewhere_are_restored_inside_the_folder(site, tmp_path):
    text = f"[site]\nname = 'Test mine'\nstate_dir = '{site}/state'  # the fast disk\n"
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/north.toml").write_text(text + FLOW_SITE.replace("toe-", "../mine/toe-"))
    assert "in place of" in cli("backup", tmp_path / "etc/north.toml", tmp_path / "b.zip").stderr
    shutil.rmtree(site)
    (restored := tmp_path / "restored").mkdir()
    cli("restore", "--live", tmp_path / "b.zip", restored)
    cli("check", restored)
    assert 'state_dir = "state"  # the fast disk' in (restored / "site.toml").read_text()
    assert (restored / STATE).exists()
    assert not site.exists()


def test_a_backup_overwrites_nothing_and_a_failed_one_leaves_nothing(site, archive, tmp_path):
    before = archive.read_bytes()
    assert "already exists" in cli("backup", site, archive, ok=False).stderr
    assert "make it first" in cli("backup", site, tmp_path / "no/b.zip", ok=False).stderr
    next(site.glob("toe-drain/*.npz")).write_bytes(b"half a model")
    assert "toe-drain is damaged" in cli("backup", site, tmp_path, ok=False).stderr
    (site / STATE).unlink()
    assert "there is no state" in cli("backup", site, tmp_path, ok=False).stderr
    assert (archive.read_bytes(), set(tmp_path.iterdir())) == (before, {site, archive})


def test_a_backup_with_no_room_does_not_blame_the_live_state(site, tmp_path):
    with closing(sqlite3.connect(site / STATE)) as db, db:
        db.execute("INSERT INTO recent VALUES (1, 0, 0, zeroblob(20000000))")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        result = cli("backup", site, tmp_path, ok=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "is there room" in result.stderr
    assert set(tmp_path.iterdir()) == {site}


def changed_state(statement):
    def change(files):
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            db.deserialize(files[STATE])
            db.execute(statement)
            return {STATE: db.serialize()}

    return change


def foreign_state(files):
    return {"site.toml": files["site.toml"].replace(b"[site]", b'[site]\nstate_dir = "../../mine"')}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda files: {"backup.json": None}, "did not make it"),
        (lambda files: {"backup.json": b"[]"}, "no backup"),
        (lambda files: {"backup.json": json.dumps({"format": 2})}, "upgrade"),
        (lambda files: {"../../stray": b""}, "outside its folder"),
        (foreign_state, "outside its folder"),
        (lambda files: {"site.toml": None}, "site.toml"),
        (lambda files: {"toe-drain/model.json": None}, "no model"),
        (lambda files: {STATE: None}, "cannot use"),
        (lambda files: {STATE: b""}, "damaged"),
        (lambda files: {STATE: files[STATE][:-16384] + bytes(16384)}, "damaged"),
        (changed_state("PRAGMA user_version = 99"), "upgrade"),
        (changed_state("INSERT INTO stations VALUES ('met', x'c1')"), "damaged"),
    ],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(site, archive, tmp_path, change, why):
    files = members(archive)
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in (files | change(files)).items():
            if content is not None:
                packed.writestr(name, content)
    assert why in cli("restore", "--live", archive, tmp_path / "restored", ok=False).stderr
    assert set(tmp_path.iterdir()) == {site, archive}


def test_a_cut_or_corrupted_archive_is_refused(archive, tmp_path):
    whole, restored = archive.read_bytes(), tmp_path / "restored"
    restored.mkdir()
    middle = len(whole) // 2
    for broken in (b"", whole[:middle], whole[:middle] + bytes(64) + whole[middle + 64 :]):
        archive.write_bytes(broken)
        assert "damaged" in cli("restore", "--live", archive, restored, ok=False).stderr
        assert not any(restored.iterdir())


def test_restore_must_be_told_what_it_makes(archive, tmp_path):
    for flags in (), ("--live", "--drill"):
        assert "--drill" in cli("restore", *flags, archive, tmp_path / "copy", ok=False).stderr
    assert not (tmp_path / "copy").exists()


def test_a_drill_runs_beside_the_live_site_and_takes_and_tells_nothing(daemon, receiver, tmp_path):
    (tmp_path / "drop").mkdir()
    with Mosquitto(tmp_path / "mosquitto") as broker:
        feeds = f'[[feeds.folder]]\npath = "{tmp_path}/drop"\n{broker.toml()}'
        live = daemon(HIGH_INFLOW + feeds + receiver.toml())
        live.post(reading(0, flow_m3s=0.01))
        live.settle()
        cli("backup", live.site, tmp_path / "backup.zip")
        said = cli("restore", "--drill", tmp_path / "backup.zip", tmp_path / "copy").stdout
        drill = DaemonProcess(tmp_path / "drop", "")
        drill.site, drill.url = tmp_path / "copy" / "site.toml", said.split()[-1]
        drill.start()
        try:
            for second in range(1, 21):
                broker.publish("water/sump/data", reading(second, level_m=second))
            until(lambda: live.metric("readings_total") == 21)
            cli("observe", drill.site, "sump", "only a drill", "--level", "critical")
            until(lambda: drill.get("/api/alarms"))
            assert drill.values("sump").keys() <= {"flow_m3s", "change"}
            assert drill.metric("outbox_depth") == 0
        finally:
            drill.kill()
    assert live.get("/api/alarms") == receiver.alarms == []
