"""What the release with format 3 stored, and every release's backup, must open whole."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from minewater.daemon.kafka.messages import Envelope, Position, Report, Snapshot, decoded, unpack
from tests.stored.test_released import FORMAT_2, usual_water
from tests.support.daemon import cli, cli_json, reading
from tests.support.timeline import SOURCE_SITE, Timeline, water, weather_days
from tests.support.waiting import until

FORMAT_3 = FORMAT_2.with_name("format-3")
JOURNAL = list(map(json.loads, (FORMAT_3 / "journal.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture
def reopen(tmp_path, daemon):
    def reopen(sinks):
        shutil.copytree(FORMAT_3, tmp_path, dirs_exist_ok=True)
        for model in ("source", "flow"):
            shutil.copytree(FORMAT_2 / model, tmp_path / model)
        text = (FORMAT_3 / "site.toml").read_text()
        stations = text[text.index("[stations.sump]") : text.index("[[webhooks]]")]
        return daemon(stations + sinks, site_keys="keep_days = 36500")

    return reopen


def lacking(events, site):
    """Later releases give more fields."""
    fields = {name for event in events for name in event}
    kept = [{n: own[n] for n in own.keys() & fields} for own in cli_json("journal", site)]
    return [event for event in events if kept.count(event) != events.count(event)]


def test_a_format_3_site_goes_on_where_it_was_killed(reopen, receiver):
    running = reopen(receiver.toml())

    def standing():
        return {(a["station"], a["rule"]): a["status"] for a in running.get("/api/alarms")}

    shelf = next(event for event in JOURNAL if event.get("state") == "shelved")
    shelved = datetime.now(UTC) < datetime.fromisoformat(shelf["until"])
    expected = {
        ("sump", "high-inflow"): "acknowledged",
        ("sump", "goaf"): "unacknowledged",
        ("sump", "intrusion"): "unacknowledged",
        ("sump", "observation"): "unacknowledged",  # it came after the last checkpoint
        ("outfall", "silent"): "unacknowledged",
        ("outfall", "selenium"): "shelved" if shelved else "unacknowledged",
    }
    until(lambda: standing().items() >= expected.items())
    assert [own["note"] for own in running.get("/api/shelves")] == ["Resampling"] * shelved
    until(lambda: {("goaf", "raised"), ("observation", "raised")} <= set(receiver.steps()))
    assert lacking(JOURNAL, running.site) == []

    stations = {own["station"]: own for own in running.get("/api/stations")}
    latest = {"EC": ">2000", "Se": 0.072, "level_m": 1.7, "colour": 12}
    assert stations["outfall"]["values"].items() >= latest.items()
    assert stations["outfall"]["flags"] == {"EC": {"range": 4}}
    assert "the sample lacks Na+K, Cl, SO4, HCO3" in stations["sump"]["notes"]
    assert stations["sump"]["values"]["flow_m3s"] == 0.09
    assert stations["drain"]["values"]["flow.predicted"] == 0.01036141

    # The rest of the unfinished sample makes it whole.
    rest = {ion: mg_l for ion, mg_l in water("goaf").items() if ion not in ("Ca", "Mg")}
    running.post(reading(3600 * 33, **rest))
    until(lambda: "lacks" not in str(running.get("/api/stations")))

    running.post([weather_days(71)[-1], reading(3600 * 8, "outfall", Se="<0.001")])
    running.post([reading(3600 * h, flow_m3s=0.01, **usual_water(h)) for h in range(35, 65)])
    ended = {"high-inflow", "goaf", "intrusion", "selenium"}
    until(lambda: ended.isdisjoint(rule for _, rule in standing()))
    assert running.values("drain")["flow.missing_days"] == 0


def test_what_waited_for_influxdb_in_format_3_reaches_it(reopen, influx):
    reopen(influx.toml("backlog_days = 36500"))
    for field in ("level_m", "precip_mm"):
        sent = sum(field in event.get("values", ()) for event in JOURNAL)
        until(lambda field=field, sent=sent: influx_count(influx, field) == sent, 20)


def influx_count(influx, field):
    databases = {row["name"] for row in influx.query("SHOW DATABASES")}
    return influx.count("readings", field) if "minewater" in databases else 0


def test_kafka_s_messages_of_format_3_open():
    def opened(kind):
        return unpack((FORMAT_3 / f"kafka-{kind.__name__.lower()}").read_bytes(), kind)

    snapshot, report, envelope = map(opened, (Snapshot, Report, Envelope))
    assert (snapshot.position, snapshot.routed) == (Position(33, 1), {0: 8})
    assert (report.position, report.worker) == (Position(33, 1), "worker-1")
    sample, signals, alarm, rejected = report.events
    assert sample.values["Se"] == "<0.001" and signals.values["source.probability.goaf"] > 0.5
    assert [alarm] == list(report.notices) and "Ca is -1" in rejected.reason
    assert "goaf" in decoded(report.states)["sump"].standing

    line = Timeline(SOURCE_SITE)
    line.states = decoded(snapshot.states)
    line.restart(34 * 60)
    line.apply(*envelope.inputs)
    assert line.standing() >= {"goaf", "intrusion"}
    for hour in range(36, 66):
        line.read(hour * 60, **usual_water(hour))
    assert line.told("goaf") == ["acknowledged", "cleared"]
    assert line.told("intrusion") == ["raised", "cleared"]


@pytest.mark.parametrize("folder", [FORMAT_2, FORMAT_3], ids=lambda folder: folder.name)
def test_a_release_s_backup_restores_and_runs(folder, tmp_path, daemon):
    cli("restore", folder / "backup.zip", tmp_path, "--live")
    text = (tmp_path / "site.toml").read_text()
    running = daemon(text[text.index("[stations.met]") :], site_keys="keep_days = 36500")
    assert {a["rule"]: a["status"] for a in running.get("/api/alarms")}["high-inflow"] == (
        "acknowledged"
    )
    assert running.values("drain")["flow.predicted"] == 0.0091
    journal = cli_json("journal", running.site)
    readings = [event["values"] for event in journal if "type" not in event]
    assert len(readings) == 74 and readings[-1] == {"flow_m3s": 0.07, "Fe": "<0.5"}
    steps = [event["state"] for event in journal if event.get("rule") == "high-inflow"]
    assert steps == ["raised", "cleared", "raised", "acknowledged"]
