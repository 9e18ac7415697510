import base64
import gzip
import resource
import select
import signal
import socket
import tracemalloc
from contextlib import ExitStack
from datetime import UTC
from pathlib import Path

import pytest
from influxdb_client import InfluxDBClient

from minewater.core.gate import Gate
from minewater.daemon import ingest
from minewater.daemon.feeds import build_feeds
from minewater.daemon.ingest import MAX_BODY_BYTES
from tests.support.daemon import HIGH_INFLOW, MODELS, cli_json, reading, run_cli
from tests.support.timeline import make_site, water
from tests.support.waiting import http, until

FEED, VIEW = "feed-" + "f" * 20, "view-" + "v" * 20


def test_readings_reach_the_stations_alarms_metrics_and_page(daemon):
    running = daemon(HIGH_INFLOW + 'action = "<b>Pump</b>"\n[stations."<i>x"]')
    status, answer = running.post(reading(0, flow_m3s=0.07, Cl="<1"))
    assert (status, answer["accepted"], answer["rejected"]) == (200, 1, [])

    (alarm,) = until(lambda: running.get("/api/alarms"))
    assert (alarm["rule"], alarm["station"], alarm["level"]) == ("high-inflow", "sump", "warning")
    assert running.values("sump") == {"flow_m3s": 0.07, "Cl": "<1", "change": 0}
    assert running.metric("alarm_standing", rule="high-inflow") == 1
    page = running.get("/")
    assert "&lt;b&gt;Pump" in page
    assert "&lt;i&gt;x" in page


def test_bad_input_is_rejected_and_counted_and_the_rest_is_kept(daemon):
    running = daemon(HIGH_INFLOW)
    batch = [reading(0, Ca=-1, Mg=float("nan"), Cl=3), reading(1, "smup", Ca=1), 7, reading(2, K=1)]
    status, answer = running.post(batch)
    assert (status, answer["accepted"]) == (200, 2)
    assert [item["index"] for item in answer["rejected"]] == [0, 1, 2]

    for body in (b'{"station": ', b"\xff\xfe\xfd", b"[" * 10**5, reading(3, Ca=-1), []):
        assert running.post(body)[0] == 422
    assert running.post(b" " * (MAX_BODY_BYTES + 1))[0] == 413
    swollen = gzip.compress(b" " * (MAX_BODY_BYTES + 9))
    assert running.post(swollen, {"Content-Encoding": "gzip"})[0] == 413

    running.settle()
    assert running.values("sump") == {"Cl": 3, "K": 1, "change": 0}
    counts = {c: running.metric("rejected_total", cause=c) for c in ("value", "format", "size")}
    assert counts == {"value": 2, "format": 4, "size": 2}
    assert sum(event.get("type") == "rejected" for event in cli_json("journal", running.site)) == 9


def test_a_page_on_another_site_can_neither_write_nor_read(daemon):
    running = daemon(HIGH_INFLOW)
    body = reading(0, flow_m3s=1)
    assert running.post(body, {"Origin": "https://other.example"})[0] == 403
    assert running.post(body, {"Origin": "null"})[0] == 403
    assert running.post(body, {"Content-Type": "text/plain"})[0] == 415
    rebound = f"other.example:{running.port}"
    assert running.post(body, {"Host": rebound, "Origin": f"http://{rebound}"})[0] == 403
    assert http(f"{running.url}/api/stations", headers={"Host": rebound})[0] == 403
    running.settle()
    assert running.values("sump") == {}
    assert running.post(body, {"Origin": running.url})[0] == 200


def test_each_token_opens_only_its_own_routes_and_reaches_no_log(daemon, tmp_path):
    (tmp_path / "feed").write_text(FEED + "\n")
    keys = 'feed_token_file = "feed"\nview_token_env = "VIEW"'
    running = daemon(HIGH_INFLOW, env={"VIEW": VIEW}, http_keys=keys)
    feed, view = ({"Authorization": f"Bearer {token}"} for token in (FEED, VIEW))
    browser = {"Authorization": "Basic " + base64.b64encode(f"me:{VIEW}".encode()).decode()}

    assert [running.post(reading(0, x=1), h)[0] for h in (None, view, feed)] == [401, 401, 200]
    for path in ("/", "/metrics", "/api/alarms", "/api/stations"):
        statuses = [http(running.url + path, None, h)[0] for h in (None, feed, view, browser)]
        assert statuses == [401, 401, 200, 200]
    (tmp_path / "sump.csv").write_text("date,x\n2026-01-01,1\n")
    assert "1 readings stored" in run_cli("send", running.site, tmp_path / "sump.csv").stdout

    with socket.create_connection(("127.0.0.1", running.port)) as garbled:
        garbled.sendall(f"GET / HTTP/1.1\r\nAuthorization: Bearer {VIEW}\0\r\n\r\n".encode())
        assert b" 400 " in garbled.recv(100)
    assert VIEW not in running.log.read_text()


def test_silence_is_noticed_by_the_wall_clock(daemon, receiver):
    daemon('[stations.sump]\nexpect_every = "0.1s"' + receiver.toml())
    assert until(receiver.steps) == [("silent", "raised")]


def test_a_second_daemon_on_the_same_state_is_refused(daemon):
    running = daemon(HIGH_INFLOW)
    assert "already running" in run_cli("run", running.site, ok=False).stderr
    assert running.post(reading(0, x=1))[0] == 200


def test_uploads_beyond_a_limit_must_wait_but_a_sensor_need_not(daemon):
    running, large = daemon(HIGH_INFLOW), [reading(n, x=n) for n in range(2000)]
    head = "POST /api/readings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with ExitStack() as uploads:
        for _ in range(4):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", running.port)))
            upload.sendall(f"{head}Content-Length: {MAX_BODY_BYTES}\r\n\r\n[".encode())
        until(lambda: running.post(large)[0] == 503)
        assert running.post(reading(0, flow_m3s=1))[0] == 200
    until(lambda: running.post(large)[0] == 200)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_delivers_what_it_has_and_keeps_its_alarms(daemon, receiver, stop):
    running = daemon(HIGH_INFLOW + receiver.toml())
    running.post(reading(0, flow_m3s=1))
    running.process.send_signal(stop)
    assert running.process.wait(20) == 0
    assert receiver.steps() == [("high-inflow", "raised")]
    running.start()
    (standing,) = running.get("/api/alarms")
    assert standing.items() >= receiver.alarms[0].items()
    assert "Traceback" not in running.log.read_text()


def test_a_disk_that_takes_no_more_refuses_readings_and_then_recovers(daemon):
    running = daemon(HIGH_INFLOW)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited))
    assert running.post(reading(0, flow_m3s=1))[0] == 503
    assert http(f"{running.url}/healthz")[0] == 503
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: http(f"{running.url}/healthz")[0] == 200)
    assert running.post(reading(0, flow_m3s=1))[0] == 200
    # `disk-full` may have raised meanwhile, and clears a moment after the disk is mended.
    until(lambda: [alarm["rule"] for alarm in running.get("/api/alarms")] == ["high-inflow"])


def test_the_daemon_serves_both_models_without_the_training_libraries(daemon):
    running = daemon(f"""
        [stations.sump]
        source_model = "{MODELS}/source"
        flow_model = "{MODELS}/toe-drain"
        weather = "sump"
    """)
    running.post(reading(0, temp_mean_c=1, precip_mm=0, **water("goaf")))
    until(lambda: {"flow.missing_days", "source.unknown"} <= running.values("sump").keys())
    loaded = Path(f"/proc/{running.process.pid}/maps").read_text()
    assert [name for name in ("numpy", "tensorflow", "sklearn") if f"/{name}/" in loaded] == [
        "numpy"
    ]


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_only_an_operator_can_accept_a_new_normal(runtime, request, daemon, receiver, tmp_path):
    for role in ("feed", "view", "operate"):
        (tmp_path / role).write_text(f"{role}-{role[0] * 20}")
    keys = "".join(f'{role}_token_file = "{role}"\n' for role in ("feed", "view", "operate"))
    text = f'[stations.sump]\nsource_model = "{MODELS}/source"' + receiver.toml()
    text += request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    running, feed = daemon(text, http_keys=keys), {"Authorization": f"Bearer {FEED}"}
    levels = [1000] * 30 + [1900] * 9
    running.post([reading(3600 * hour, EC=level) for hour, level in enumerate(levels)], feed)
    until(lambda: ("intrusion", "raised") in receiver.steps())

    command = {"station": "sump", "by": "Li"}
    assert http(f"{running.url}/api/commands/accept-normal", command, feed)[0] == 401
    assert "no station 'smup'" in run_cli("accept", running.site, "smup", ok=False).stderr
    run_cli("accept", running.site, "sump", "--by", "Li")
    until(lambda: any("Li accepted" in alarm["message"] for alarm in receiver.alarms))


def test_a_command_that_is_wrongly_compressed_is_refused(daemon):
    running = daemon(HIGH_INFLOW)
    url = f"{running.url}/api/commands/acknowledge"
    assert http(url, b"not gzip", {"Content-Encoding": "gzip"})[0] == 400


def test_chunked_uploads_share_the_room_that_others_have(daemon):
    def begin_upload():
        link = links.enter_context(socket.create_connection(("127.0.0.1", running.port)))
        head = "POST /api/readings HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n"
        link.sendall(f"{head}Content-Type: application/json\r\n\r\n".encode())
        link.sendall(b"%x\r\n%s\r\n" % (15 * 2**20, b" " * 15 * 2**20))
        return link

    running = daemon(HIGH_INFLOW)
    with ExitStack() as links:
        uploads = [begin_upload() for _ in range(5)]
        refused, _, _ = select.select(uploads, [], [], 30)
        assert b"503" in refused[0].recv(20)
        assert running.post(reading(0, flow_m3s=0.01))[0] == 200


def test_a_body_of_empty_objects_is_refused_before_it_fills_memory():
    body = b"[" + b"{}," * (5 * 2**20) + b"{}]"
    tracemalloc.start()
    status = ingest.take(body, Gate(UTC), 0).status
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert status == 413 and peak_bytes < 2**20


def test_influxdb_s_clients_are_greeted_and_may_give_the_token_as_a_password(daemon):
    tokens = {"FEED": "f" * 20, "VIEW": "v" * 20}
    keys = 'feed_token_env = "FEED"\nview_token_env = "VIEW"'
    running = daemon(HIGH_INFLOW, env=tokens, http_keys=keys)
    with InfluxDBClient(running.url, token=tokens["FEED"]) as client:
        assert client.ping() and client.version() == "1.8.0"
    assert http(f"{running.url}/health")[1]["status"] == "pass"

    def post(path, body, password=tokens["FEED"]):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return http(f"{running.url}{path}?db=mine&u=plc&p={password}", body, form)[0]

    assert post("/query", b"q=CREATE+DATABASE+%22mine%22") == 200
    assert post("/query", b"q=SELECT+*+FROM+sump") == 400
    assert post("/write", b"sump flow_m3s=1") == 204
    assert post("/write", b"sump flow_m3s=1", tokens["VIEW"]) == post("/api/readings", b"{}") == 401
    assert tokens["FEED"] not in running.log.read_text()


@pytest.mark.parametrize(("fields", "status"), [(5000, 400), (1_100_000, 413)])
def test_a_line_with_too_many_fields_is_refused_unread(fields, status):
    (feed,) = build_feeds(make_site("[stations.sump]"))
    intake = feed.take(b"sump " + b",".join([b"x=1"] * fields), "s", 0)
    assert (intake.status, [given.cause for given in intake.inputs]) == (status, ["size"])
