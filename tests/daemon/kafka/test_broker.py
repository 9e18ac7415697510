"""The daemon on a real broker."""

import json
import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path

import confluent_kafka
import pytest
from kafka import TopicPartition

from minewater.core.batch import batch_of
from minewater.core.errors import UserError
from minewater.core.inputs import Health
from minewater.daemon.kafka.messages import Envelope, Report, pack, unpack
from minewater.daemon.kafka.topics import ensure_topics
from tests.support.daemon import HIGH_INFLOW, MODELS, DaemonProcess, cli_json, reading, run_cli
from tests.support.kafka import PASSWORD, USER, Cluster
from tests.support.timeline import FLOW_SITE, make_site, weather_days
from tests.support.waiting import http, until

FLOW = FLOW_SITE.replace('"toe-drain"', f'"{MODELS}/toe-drain"')
QUICK = 'partitions = 4\nstall_after = "15s"'


def workers_of(running):
    partitions = http(f"{running.url}/healthz")[1].get("partitions", [])
    return {partition["worker"] for partition in partitions}


def losses(running):
    return [alarm["message"] for alarm in running.get("/api/alarms") if alarm["rule"] == "lost"]


def listening_sockets(pid):
    own = {os.path.realpath(fd).rpartition("[")[2][:-1] for fd in Path(f"/proc/{pid}/fd").iterdir()}
    tables = "".join(Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return [row for row in map(str.split, tables.splitlines()) if row[3] == "0A" and row[9] in own]


def test_no_key_partitioner_codec_or_transaction_splits_a_window(daemon, kafka):
    running = daemon(FLOW + kafka.toml())
    days, topic = weather_days(60), f"{kafka.prefix}.readings"
    settings = {"bootstrap.servers": kafka.broker.address, "compression.type": "zstd"}
    librdkafka = confluent_kafka.Producer(settings | {"transactional.id": kafka.prefix})
    librdkafka.init_transactions()
    librdkafka.begin_transaction()
    librdkafka.produce(topic, json.dumps(days[0] | {"values": {"aborted": 1}}), "met")
    librdkafka.flush()
    librdkafka.abort_transaction()
    librdkafka.begin_transaction()
    for number, day in enumerate(days[:30]):
        librdkafka.produce(topic, json.dumps(day), ["met", None, f"wrong-{number}"][number % 3])
    librdkafka.commit_transaction()
    with kafka.producer() as java_like:
        java_like.send(topic, json.dumps(days[30:]).encode(), b"met").get()

    running.settle()
    assert running.values("drain")["flow.missing_days"] == 0
    assert "aborted" not in running.values("met")
    assert running.metric("readings_total") == 60
    assert running.metric("partition_attended") == 4


def test_poison_is_dead_lettered_with_its_reason_and_a_feed_cannot_command(daemon, kafka):
    running = daemon(HIGH_INFLOW + kafka.toml())
    command = Health(0.0, "backlog", "forged")
    poison = {
        b"{not json": "not valid JSON",
        None: "not valid JSON",
        b" " * (5 * 2**20): "4 MiB",
        json.dumps(reading(0, "smup", x=1)).encode(): "unknown station 'smup'",
        json.dumps([reading(0, Ca=-1, Mg=2)]).encode(): "cannot be negative",
        json.dumps({"type": "health", "rule": "backlog", "fault": "x"}).encode(): '"station"',
        pack(Envelope(batch_of([command]))): "not valid JSON",
    }
    kafka.produce(*poison, reading(1, flow_m3s=1))
    kafka.produce(b"stray", role="inputs")
    kafka.produce(b"stray", role="events")
    running.settle()

    reasons = {
        m.value[:999]: dict(m.headers)["reason"].decode() for m in kafka.messages("dead-letters")
    }
    assert all(why in reasons[(value or b"")[:999]] for value, why in poison.items())
    assert "feeds belong on the readings topic" in reasons[b"stray"]
    assert running.values("sump") == {"Mg": 2, "flow_m3s": 1, "change": 0}
    assert [alarm["rule"] for alarm in running.get("/api/alarms")] == ["high-inflow"]
    until(lambda: running.metric("rejected_total") == len(poison) + 1)


def test_silence_fires_on_an_idle_partition_and_the_worker_opens_no_port(daemon, kafka, receiver):
    running = daemon('[stations.sump]\nexpect_every = "0.2s"' + receiver.toml() + kafka.toml())
    assert until(receiver.steps) == [("silent", "raised")]
    (worker,) = until(lambda: workers_of(running) - {""})
    pid = int(worker.rpartition(":")[2])
    assert (len(listening_sockets(running.process.pid)), listening_sockets(pid)) == (1, [])

    os.kill(pid, signal.SIGKILL)
    running.post(reading(0, x=1))
    until(lambda: ("silent", "cleared") in receiver.steps())
    (worker,) = until(lambda: workers_of(running) - {worker, ""})
    running.process.terminate()
    assert running.process.wait(30) == 0
    assert not Path(f"/proc/{worker.rpartition(':')[2]}").exists()


def test_state_follows_a_site_to_kafka_to_a_rebuilt_cluster_and_back(
    daemon, kafka, receiver, tmp_path
):
    text = FLOW + HIGH_INFLOW + receiver.toml() + "[builtin.freshet]\nenabled = false"
    running, days = daemon(text), weather_days(63)
    running.post([*days[:60], reading(0, flow_m3s=1)])
    for day, table in zip(days[60:], (kafka.toml(), kafka.toml(), ""), strict=True):
        running.process.terminate()
        running.process.wait()
        if table:
            kafka.delete_topics()
        running.rewrite(text + table)
        running.start()
        assert running.post(day)[0] == 200
        running.settle()
        (drain,) = [s for s in running.get("/api/stations") if s["station"] == "drain"]
        assert (drain["time"][:10], drain["values"]["flow.missing_days"]) == (day["time"], 0)
    running.post(reading(1, flow_m3s=0))
    running.settle()
    assert receiver.steps() == [("high-inflow", "raised"), ("high-inflow", "cleared")]
    running.kill()
    running.rewrite(text + kafka.toml())
    assert "out of date" in run_cli("run", running.site, ok=False).stderr


def test_a_console_that_stops_first_fetches_what_the_stations_have_learned(daemon, kafka):
    running = daemon(FLOW + kafka.toml("partitions = 1"), flags=["--no-worker"])
    kafka.worker(running.site)
    days = weather_days(61)
    until(lambda: workers_of(running) - {""})
    running.post(days[:59])
    running.settle()
    running.post(days[59])  # it changes no alarm, so only a summary is reported
    running.settle()
    running.process.terminate()
    assert running.process.wait(30) == 0
    running.rewrite(FLOW)
    running.start()
    running.post(days[60])
    running.settle()
    assert running.values("drain")["flow.missing_days"] == 0


def test_a_transaction_on_the_inputs_topic_holds_up_no_partition(daemon, kafka):
    """Its marker takes an offset, so the agent must tell that gap from one of Faust's making."""
    running = daemon(HIGH_INFLOW + kafka.toml("partitions = 1"))
    settings = {"bootstrap.servers": kafka.broker.address, "transactional.id": kafka.prefix}
    stray = confluent_kafka.Producer(settings)
    stray.init_transactions()
    stray.begin_transaction()
    stray.produce(f"{kafka.prefix}.inputs", b"stray", partition=0)
    stray.commit_transaction()
    until(lambda: running.post(reading(0, y=1)) and losses(running))
    running.post(reading(0, x=7))
    running.settle()
    assert running.values("sump")["x"] == 7


def test_history_on_kafka_tells_only_of_what_stands(daemon, kafka, receiver, tmp_path):
    running = daemon(HIGH_INFLOW + receiver.toml() + kafka.toml())
    rows = [f"2020-01-{day:02},{day % 2}" for day in range(1, 10)]
    (tmp_path / "old.csv").write_text("\n".join(["date,flow_m3s", *rows, "2199-01-01,0"]))
    sent = run_cli("send", running.site, tmp_path / "old.csv", "--history")
    assert "9 readings stored, 1 rejected" in sent.stdout
    running.settle()
    assert [(a["state"], a["time"][:10]) for a in receiver.alarms] == [("raised", "2020-01-09")]


def test_no_worker_and_then_a_different_one_are_alarms(daemon, kafka, receiver, tmp_path):
    running = daemon(HIGH_INFLOW + receiver.toml() + kafka.toml(QUICK), flags=["--no-worker"])
    assert running.post(reading(0, flow_m3s=1))[0] == 200
    assert until(receiver.steps) == [("stalled", "raised")]
    assert http(f"{running.url}/healthz")[0] == 503
    assert running.metric("partition_lag", topic="inputs") == 4 + 1  # the starts, and the reading
    assert running.metric("lag_seconds") > 10

    other = tmp_path / "other.toml"
    other.write_text(running.site.read_text().replace("above = 0.05", "above = 0.06"))
    worker = kafka.worker(other)
    until(lambda: ("mismatch", "raised") in receiver.steps())
    assert {("stalled", "cleared"), ("high-inflow", "raised")} < set(receiver.steps())
    worker.terminate()
    assert worker.wait(30) == 0
    kafka.worker(running.site)
    until(lambda: ("mismatch", "cleared") in receiver.steps())


def test_without_its_broker_the_console_refuses_readings_says_so_and_recovers(
    daemon, kafka, receiver
):
    running = daemon(HIGH_INFLOW + receiver.toml() + kafka.toml(QUICK))
    running.post(reading(0, level_m=1))
    running.settle()
    until(lambda: not running.get("/api/alarms"))  # a worker that is slow to start raises one
    running.settle()
    receiver.alarms.clear()
    kafka.broker.stop()
    assert running.post(reading(1, level_m=2))[0] == 503
    running.kill()
    running.start(healthy=False)
    assert "Kafka has been out of use" in until(lambda: receiver.alarms)[0]["message"]
    kafka.broker.start()
    until(lambda: running.post(reading(2, flow_m3s=1))[0] == 200)
    until(lambda: {("stalled", "cleared"), ("high-inflow", "raised")} < set(receiver.steps()), 120)
    assert "Unable connect" not in running.log.read_text()  # a library says so at every retry


def test_a_worker_whose_saved_state_is_damaged_exits_rather_than_forget(kafka, tmp_path):
    (site := tmp_path / "site.toml").write_text(
        '[site]\nname = "Test"' + HIGH_INFLOW + kafka.toml()
    )
    ensure_topics(make_site(HIGH_INFLOW + kafka.toml()).kafka, "Test")
    kafka.produce(b"junk", role="state", partition=2)
    assert "saved state of partition 2" in run_cli("worker", site, ok=False).stderr


def test_sasl_over_tls(daemon, kafka, tmp_path):
    keys = f'tls = true\nca_file = "{kafka.broker.ca_file}"\nusername = "{USER}"\n'
    table = kafka.toml(keys + 'password_file = "password"', kafka.broker.secure_address)
    (tmp_path / "password").write_text(PASSWORD)
    (tmp_path / "sump.csv").write_text("date,flow_m3s\n2026-01-01,1\n")
    running = daemon(HIGH_INFLOW + table)
    run_cli("send", running.site, tmp_path / "sump.csv")
    running.settle()
    assert [alarm["rule"] for alarm in cli_json("journal", running.site, "--alarms")] == [
        "high-inflow"
    ]

    (tmp_path / "password").write_text(PASSWORD + "x")
    wrong = run_cli("worker", running.site, ok=False).stderr
    assert "cannot use Kafka" in wrong
    assert PASSWORD not in wrong + running.log.read_text()
    (tmp_path / "password").write_text(PASSWORD)
    running.rewrite(HIGH_INFLOW + table.replace("ca_file", "# ca_file"))
    assert "cannot use Kafka" in run_cli("worker", running.site, ok=False).stderr


def test_topics_are_created_right_and_a_wrong_one_is_named(kafka):
    def ensure(keys="partitions = 4", name="Test"):
        return ensure_topics(make_site(HIGH_INFLOW + kafka.toml(keys)).kafka, name)

    assert ensure() == ensure("")
    with pytest.raises(UserError, match="has 4 partitions, not 6"):
        ensure("partitions = 6")
    with pytest.raises(UserError, match="belong to a site of another name"):
        ensure(name="Other")

    with closing(kafka.broker.admin()) as admin:
        for role, configs, message in (
            ("state", {}, "cleanup.policy=delete|max.message.bytes"),
            ("readings", {}, "message.timestamp.type=CreateTime: set it to LogAppendTime"),
            ("readings", {"cleanup.policy": "compact"}, "cleanup.policy=compact: set it to delete"),
        ):
            kafka.delete_topics()
            topic = {"num_partitions": 4, "configs": configs}
            admin.create_topics({f"{kafka.prefix}.{role}": topic}, wait_for_metadata=True)
            with pytest.raises(UserError, match=message):
                ensure()


def test_a_flood_of_rejects_holds_nothing_up_and_expired_readings_are_an_alarm(daemon, kafka):
    running, topic = (
        daemon(HIGH_INFLOW + kafka.toml(), flags=["--no-worker"]),
        f"{kafka.prefix}.readings",
    )
    worker = kafka.worker(running.site)
    kafka.produce(reading(0, x=1))
    running.settle()
    worker.terminate()
    worker.wait()

    kafka.produce(reading(1, x=2))
    with closing(kafka.broker.admin()) as admin:
        admin.delete_records({TopicPartition(topic, 0): 2})
    with kafka.producer() as producer:
        for _ in range(10_000):
            producer.send(topic, json.dumps([reading(0, "smup", x=1)] * 5).encode(), partition=0)
    kafka.produce(reading(2, flow_m3s=1))
    kafka.worker(running.site)
    running.settle()
    until(
        lambda: (
            {a["rule"] for a in running.get("/api/alarms")} == {"high-inflow", "rejected", "lost"}
        )
    )


def test_a_week_of_quiet_is_no_stall_and_only_unread_readings_are_lost(daemon, kafka, tmp_path):
    """The broker keeps offsets for a minute. Two sites share the wait: one runs, one is down."""
    table = 'partitions = 2\nstall_after = "15s"'
    quiet = daemon(HIGH_INFLOW + kafka.toml(table))
    kafka.produce(reading(0, x=1))
    quiet.settle()
    workers = workers_of(quiet)

    with Cluster(kafka.broker) as other, ExitStack() as stack:
        (folder := tmp_path / "down").mkdir()
        down = DaemonProcess(folder, HIGH_INFLOW + other.toml(table))
        down.start()
        stack.callback(down.kill)
        other.produce(reading(0, x=1), partition=0)
        other.produce(reading(1, x=1), partition=1)
        down.settle()
        down.process.terminate()
        down.process.wait()
        other.produce(reading(2, x=1), reading(3, x=1), partition=1)
        other.expire("readings")

        assert other.routed() == {0: 1, 1: 1}
        until(lambda: not other.routed(), 120, every_s=1)
        assert kafka.routed() == {0: 1, 1: 0}
        assert workers_of(quiet) == workers
        assert http(f"{quiet.url}/healthz")[0] == 200

        down.start()
        assert until(lambda: losses(down)) == [
            f"2 messages of {other.prefix}.readings/1 expired unread"
        ]


def test_results_that_expire_while_the_console_is_down_are_lost(daemon, kafka):
    running = daemon(HIGH_INFLOW + kafka.toml("partitions = 1"), flags=["--no-worker"])
    kafka.worker(running.site)
    running.settle()
    running.kill()
    kafka.produce(reading(0, flow_m3s=1), reading(1, flow_m3s=0))
    settings = {"bootstrap.servers": kafka.broker.address, "group.id": kafka.prefix}
    with closing(confluent_kafka.Consumer(settings)) as events:
        events.assign([confluent_kafka.TopicPartition(f"{kafka.prefix}.events", 0, 0)])
        until(
            lambda: any(
                a.state == "cleared"
                for m in events.consume(100, 0.1)
                for a in unpack(m.value(), Report).notices
            )
        )
    kafka.expire("events")
    running.start()
    assert f"missing from {kafka.prefix}.events/0" in until(lambda: losses(running))[0]


@pytest.mark.parametrize("made_by", ["minewater", "someone else"])
def test_a_message_of_4_mib_is_taken_uncompressed(daemon, kafka, made_by):
    topic = f"{kafka.prefix}.readings"
    if made_by == "someone else":
        keys = {"num_partitions": 1, "configs": {"message.timestamp.type": "LogAppendTime"}}
        with closing(kafka.broker.admin()) as admin:
            admin.create_topics({topic: keys}, wait_for_metadata=True)
    running = daemon(HIGH_INFLOW + kafka.toml("partitions = 1"))
    with kafka.producer(max_request_size=2**23) as producer:
        producer.send(topic, json.dumps(reading(0, x=7)).encode().ljust(4 * 2**20), b"sump").get()
    running.settle()
    assert running.values("sump")["x"] == 7


def test_readings_behind_an_open_transaction_show_as_lag(daemon, kafka):
    running = daemon(HIGH_INFLOW + kafka.toml())
    settings = {"bootstrap.servers": kafka.broker.address, "transactional.id": kafka.prefix}
    careless = confluent_kafka.Producer(settings)
    careless.init_transactions()
    careless.begin_transaction()
    careless.produce(f"{kafka.prefix}.readings", b"[]", partition=0)
    careless.flush()
    kafka.produce(reading(0, flow_m3s=1))
    until(lambda: running.metric("partition_lag", topic="readings") == 2)
    careless.abort_transaction()
    running.settle()
    assert running.values("sump") == {"flow_m3s": 1, "change": 0}
