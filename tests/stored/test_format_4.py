"""What the release with format 4 stored must open whole: state, record, models and accounts."""

import json
import shutil

import pytest

from minewater.daemon.kafka.messages import Envelope, Position, Report, Snapshot, decoded, unpack
from minewater.daemon.store.accounts import ACCOUNTS, is_password, read_accounts
from tests.stored.test_format_3 import lacking
from tests.stored.test_released import FORMAT_2, usual_water
from tests.support.daemon import cli, cli_json, reading
from tests.support.timeline import SOURCE_SITE, Timeline, water, weather_days
from tests.support.waiting import until

FORMAT_4 = FORMAT_2.with_name("format-4")
DAY_S = 86400


def printed(name):
    return list(map(json.loads, (FORMAT_4 / f"{name}.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture
def site(tmp_path):
    shutil.copytree(FORMAT_4, tmp_path, dirs_exist_ok=True)
    return tmp_path / "site.toml"


def test_a_format_4_site_goes_on_where_it_was_killed(site, daemon, receiver):
    (site.parent / "state" / ACCOUNTS).unlink()  # so that nobody need sign in
    text = site.read_text()
    stations = text[text.index("[stations.sump]") : text.index("[[webhooks]]")]
    running = daemon(stations + receiver.toml())

    def standing():
        return {(a["station"], a["rule"]): a["status"] for a in running.get("/api/alarms")}

    expected = {
        ("sump", "goaf"): "unacknowledged",
        ("sump", "observation"): "unacknowledged",
        ("sump-3", "overflow"): "acknowledged",
        ("outfall", "limit"): "unacknowledged",
    }
    until(lambda: standing().items() >= expected.items())
    until(lambda: {("goaf", "raised"), ("overflow", "raised")} <= set(receiver.steps()))
    assert lacking(printed("journal"), running.site) == []

    # The formula's window, the flow model's weather and the sump's levels are remembered.
    days = weather_days(71)
    running.post([days[-1], reading(720 * 6, "sump-3", level_m=1.6, pumped_m3s=0.25)])
    until(lambda: running.values("sump-3")["level_m"] == 1.6)
    rain_mm = sum(day["values"]["precip_mm"] for day in days[-3:])
    assert running.values("met")["rain_3d_mm"] == pytest.approx(rain_mm)
    assert running.values("drain")["flow.missing_days"] == 0
    assert running.values("sump-3")["storage.inflow_m3s"] == pytest.approx(1300 / 3600, rel=0.01)

    # So are the month's samples, with the amendment.
    running.post(reading(4 * DAY_S, "outfall", Se_total=0.035))
    until(lambda: running.values("outfall")["Se_total"] == 0.035)
    assert "60 µg/L" in str(running.get("/api/alarms"))

    running.post([reading(3600 * h, **usual_water(h)) for h in range(35, 65)])
    until(lambda: standing().keys().isdisjoint({("sump", "goaf"), ("sump", "intrusion")}))


def test_the_record_and_the_backup_of_format_4_hold_every_value(site):
    restored = site.parent / "restored"
    cli("restore", FORMAT_4 / "backup.zip", restored, "--live")
    for folder in (site.parent, restored):
        assert cli_json("export", folder) == printed("export")
        account = read_accounts(folder / "state")["control"]
        assert account.role == "operator" and is_password("kept for good", account.password_hash)


def test_kafka_s_messages_of_format_4_open():
    def opened(kind):
        return unpack((FORMAT_4 / f"kafka-{kind.__name__.lower()}").read_bytes(), kind)

    snapshot, report, envelope = map(opened, (Snapshot, Report, Envelope))
    assert (snapshot.position, snapshot.routed) == (Position(33, 1), {0: 8})
    assert water("goaf") in [getattr(event, "values", None) for event in report.events]
    assert "goaf" in {alarm.rule for alarm in report.notices}
    assert "goaf" in decoded(report.states)["sump"].standing

    line = Timeline(SOURCE_SITE)
    line.states = decoded(snapshot.states)
    line.restart(34 * 60)
    line.apply(*envelope.inputs)
    for hour in range(36, 66):
        line.read(hour * 60, **usual_water(hour))
    assert line.told("goaf") == ["acknowledged", "cleared"]
    assert line.told("intrusion")[-1] == "cleared"
