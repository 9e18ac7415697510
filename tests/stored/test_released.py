"""What each released format stored must open whole. The folders beside this file never change."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from msgspec import msgpack

from minewater.daemon.kafka.messages import Position, Snapshot, decoded, unpack
from minewater.daemon.migrations.states import decode_state
from minewater.daemon.store.schema import DATABASE
from minewater.processors.signals import intrusion
from tests.support.daemon import cli_json, reading
from tests.support.timeline import SOURCE_SITE, Timeline, water, weather_days
from tests.support.waiting import until

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"format-{number}" for number in (1, 2))


def usual_water(hour):
    """With a last digit that moves, as water that never changes is a frozen analyser."""
    return {ion: mg_l + hour % 2 / 100 for ion, mg_l in water("sandstone").items()}


@pytest.fixture
def reopen(tmp_path, daemon, receiver):
    def reopen(folder):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
        text = (folder / "site.toml").read_text()
        stations = text[text.index("[stations.sump]") : text.index("[[webhooks]]")]
        return daemon(stations + receiver.toml(), site_keys="keep_days = 36500")

    return reopen


def test_a_format_1_site_goes_on_where_it_stopped(reopen, receiver):
    running = reopen(FORMAT_1)
    assert "high-inflow" in {alarm["rule"] for alarm in running.get("/api/alarms")}
    until(lambda: "high-inflow" in {alarm["rule"] for alarm in receiver.alarms})
    assert running.values("drain")["flow.predicted"] == 0.0091
    assert sum("type" not in event for event in cli_json("journal", running.site)) == 73

    running.post(weather_days(71)[-1])
    until(lambda: running.values("met") == weather_days(71)[-1]["values"])
    assert running.values("drain")["flow.missing_days"] == 0
    running.post(
        {"station": "sump", "time": "2025-03-12T00:00", "values": {"flow_m3s": 0.01, "SO4": 1250}}
    )
    until(lambda: "high-inflow" not in {alarm["rule"] for alarm in running.get("/api/alarms")})
    assert running.values("sump")["source.probability.goaf"] > 0.5


def test_format_1_s_signals_and_memory_of_the_usual_water_are_carried_over(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "state" / DATABASE)) as db:
        packed = dict(db.execute("SELECT name, state FROM stations"))
    for state in packed.values():
        opened, stored = decode_state(state), msgpack.decode(state)
        assert opened.signals == {n: tuple(v) for n, v in stored.get("signals", {}).items()}
        assert opened.notes == stored.get("notes", {})
    tracks = np.frombuffer(decode_state(packed["sump"]).tracks.water, intrusion.TRACK.dtype)
    stored = msgpack.decode(packed["sump"])["tracks"]
    assert len(stored) == 6
    for name, (first, newest, usual, *_, seeds) in stored.items():
        track = tracks[intrusion.SLOTS.index(name)]
        assert (track["first"], track["newest"], track["middle"]) == (first, newest, usual)
        assert track["readings"] > 0
        assert track["seeded"] or track["products"][: len(seeds)] == pytest.approx(seeds)


def test_a_format_2_site_goes_on_where_it_was_killed(reopen, receiver):
    running = reopen(FORMAT_2)

    def standing():
        return {alarm["rule"]: alarm["status"] for alarm in running.get("/api/alarms")}

    assert standing().items() >= {("high-inflow", "acknowledged"), ("intrusion", "unacknowledged")}
    until(lambda: {("high-inflow", "raised"), ("intrusion", "raised")} <= set(receiver.steps()))
    assert running.values("sump")["flow_m3s"] == 0.09  # it came after the last checkpoint
    assert running.values("drain")["flow.predicted"] == 0.01009671
    assert sum("type" not in event for event in cli_json("journal", running.site)) == 110

    running.post(weather_days(71)[-1])
    running.post([reading(3600 * h, flow_m3s=0.01, **usual_water(h)) for h in range(35, 65)])
    until(lambda: standing().keys().isdisjoint(("high-inflow", "intrusion")))
    assert running.values("drain")["flow.missing_days"] == 0


def test_what_was_stored_under_a_lab_s_spellings_moves_to_the_standard_names(reopen):
    running = reopen(FORMAT_2.with_name("format-2-names"))

    def standing():
        return {a["rule"]: (a["signal"], a["value"]) for a in running.get("/api/alarms")}

    assert standing().items() >= {("sulfate", ("SO4", 620)), ("selenium", ("Se", 0.072))}
    latest = {"SO4": 640, "Se": 0.075, "turbidity_ntu": 4.1}
    assert running.values("sump").items() >= latest.items()
    assert "Sulfate" not in running.values("sump")
    journal = [event for event in cli_json("journal", running.site) if "type" not in event]
    assert len(journal) == 14 and all(own["values"].keys() == latest.keys() for own in journal)
    assert journal[0]["values"]["Se"] == 0.01

    # The feed goes on as it was, and the baseline is not learned again.
    running.post(reading(3600 * 14, **{"Sulfate": 1, "Selenium (ug/L)": 9, "Turbidity (NTU)": 40}))
    until(lambda: standing().keys() & {"sulfate", "selenium", "turbid"} == {"turbid"})


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=lambda folder: folder.name)
def test_a_partition_s_snapshot_still_knows_its_alarms_and_its_usual_water(folder):
    snapshot, line = (
        unpack((folder / "kafka-snapshot").read_bytes(), Snapshot),
        Timeline(SOURCE_SITE),
    )
    assert snapshot.routed is None  # so an expired offset is not taken for a loss
    assert (snapshot.position, snapshot.origins) == (
        Position(33, 1),
        {"readings/0": Position(7, 1)},
    )
    line.states = decoded(snapshot.states)
    line.restart(34 * 60)
    line.read(34 * 60, **water("goaf"))
    assert line.standing() >= {"goaf", "intrusion"}
    for hour in range(35, 65):
        line.read(hour * 60, **usual_water(hour))
    assert line.told("goaf") == line.told("intrusion") == ["cleared"]
