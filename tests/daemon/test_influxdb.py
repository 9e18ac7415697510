import asyncio
import json
import math
import re
import signal
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minewater.core.batch import batch_of
from minewater.core.readings import Reading, Rejected
from minewater.daemon.sinks import build_sinks
from minewater.daemon.sinks.influx_lines import value_lines
from minewater.daemon.sinks.sink import Unreachable
from minewater.daemon.store.database import Store
from minewater.daemon.store.outbox import INFLUXDB, Addressee
from minewater.daemon.store.recent import Commit, Rows
from minewater.processors.engine import Outcome
from tests.support.daemon import HIGH_INFLOW, reading
from tests.support.post import Post, step
from tests.support.record import add, compact
from tests.support.services import Influx
from tests.support.timeline import ZERO, make_site
from tests.support.vendors import Vendor
from tests.support.waiting import http, until


def write(url, events):
    async def once():
        try:
            readings = batch_of(event for event in events if isinstance(event, Reading))
            lines = value_lines("Test mine", Rows([Commit(99, ZERO, readings)]).cells())
            set_aside = await sink.write(lines) if readings else 0
            return set_aside + (await sink.send(events) if len(events) > len(readings) else 0)
        finally:
            await sink.close()

    (sink,) = build_sinks(make_site(f'{HIGH_INFLOW}[influxdb]\nurl = "{url}"'))
    return asyncio.run(once())


def test_awkward_text_stays_text_and_bounds_survive(daemon, influx):
    station, quantity, action = 'a b,c="d" 一', 'x y,z="1"', 'Say "stop"\\\nreadings bad=1'
    text = HIGH_INFLOW + f"action = {json.dumps(action)}\n[stations.{json.dumps(station)}]"
    running = daemon(text + influx.toml())
    running.post([reading(0, station, flow_m3s=7, Cl="<0.5", **{quantity: 1})])
    running.settle()
    assert influx.query("SELECT * FROM readings") == [
        {"time": "2023-11-14T22:13:20Z", "site": "Test mine", "station": station}
        | {"flow_m3s": 7, "Cl": 0.25, "Cl.reported": "<0.5", quantity: 1}
    ]
    assert [alarm["action"] for alarm in influx.query("SELECT * FROM alarms")] == [action]


def test_a_point_of_the_wrong_type_is_set_aside_and_later_ones_land(daemon, influx):
    influx.query("CREATE DATABASE minewater")
    assert (
        http(f"{influx.url}/write?db=minewater", b'readings Ca="x" 1700000000000000000')[0] == 204
    )
    running = daemon(HIGH_INFLOW + influx.toml())
    running.post([reading(1, Mg=1), reading(2, Ca=2), reading(3, Mg=3)])
    running.post(reading(4, Mg=4))
    running.settle()
    assert [row["Mg"] for row in influx.query("SELECT Mg FROM readings")] == [1, 3, 4]
    assert running.metric("set_aside_total", sink="influxdb") == 1


def test_a_frozen_influxdb_delays_no_webhook_and_loses_nothing(daemon, influx, receiver):
    running = daemon(HIGH_INFLOW + influx.toml() + receiver.toml())
    influx.process.send_signal(signal.SIGSTOP)
    running.post(reading(0, flow_m3s=1))
    until(receiver.steps)
    until(lambda: running.metric("delivery_failures_total", sink="influxdb"))
    influx.process.send_signal(signal.SIGCONT)
    running.settle()
    assert len(influx.query("SELECT * FROM readings, alarms")) == 2


def test_a_wrong_password_loses_nothing_and_a_small_body_limit_is_met(daemon, tmp_path):
    with Influx(tmp_path / "locked", "auth-enabled = true\nmax-body-size = 2000") as influx:
        influx.query("CREATE USER mine WITH PASSWORD 'right-word' WITH ALL PRIVILEGES")
        (tmp_path / "token").write_text("wrong-word")
        running = daemon(HIGH_INFLOW + influx.toml('username = "mine"\ntoken_file = "token"'))
        running.post([reading(second, Ca=1) for second in range(200)])
        until(lambda: "HTTP 401" in running.log.read_text())
        running.kill()
        (tmp_path / "token").write_text("right-word")
        running.start()
        running.settle()
        assert len(influx.query("SELECT * FROM readings", u="mine", p="right-word")) == 200
        assert "-word" not in running.log.read_text()


def test_the_worst_flag_and_the_operator_are_written(influx):
    flagged = Reading("sump", ZERO, {"EC": 9.0, "pH": 7.0}, flags={"EC": {"spike": 3, "range": 4}})
    said = {"role": "shift", "by": "Li", "note": "on my way", "raised_id": "r1"}
    write(influx.url, [flagged, step("acknowledged", **said)])
    (row,) = influx.query("SELECT * FROM readings")
    assert (row["EC.flag"], "pH.flag" in row) == (4, False)
    assert said.items() <= influx.query("SELECT * FROM alarms")[0].items()


def test_a_line_that_influxdb_3_cannot_parse_is_set_aside_and_the_rest_land():
    def answer(_, lines):
        if b"Ca=" in lines:
            why = {"error_message": "No fields were provided", "line_number": 1}
            return 400, {}, {"error": "line protocol parsing error", "data": why}
        stored.extend(lines.splitlines())
        return 204, {}, ""

    stored = []
    with closing(Vendor()) as server:
        server.answer = answer
        readings = [Reading("sump", ZERO, {name: 1.0}) for name in ("Mg", "Ca", "Na", "K")]
        assert (write(f"http://{server.address}", readings), len(stored)) == (1, 3)


def test_a_sign_in_page_is_not_a_write():
    with closing(Vendor()) as server, pytest.raises(Unreachable, match="not from InfluxDB"):
        server.faults = [(200, {}, "<html>Sign in</html>")]
        write(f"http://{server.address}", [step()])


def test_an_outage_loses_nothing_though_the_record_is_compacted(daemon, influx, tmp_path):
    with closing(Store(tmp_path / "state", {})) as store:
        add(store, Reading("sump", ZERO - 1, {"Ca": 99.0}))  # before InfluxDB was named
    with closing(Store(tmp_path / "state", {INFLUXDB: Addressee()})) as store:
        for number, second in enumerate((0, 1, 2, 1, 3)):
            compact(store, tmp_path / "state")
            add(store, Reading("sump", ZERO + second, {"Ca": float(number)}))
        assert store.backlogs()[INFLUXDB] == (5, 1e9)
    running = daemon(HIGH_INFLOW + influx.toml())
    running.post(reading(0, Ca=20))
    running.settle()
    assert [row["Ca"] for row in influx.query("SELECT Ca FROM readings")] == [20, 0, 3, 2, 4]


@given(st.lists(st.floats() | st.integers(-(10**10), 10**10).map(lambda n: n / 1e6), min_size=1))
@settings(deadline=None, max_examples=60)
def test_every_number_is_written_to_its_last_bit(numbers):
    readings = batch_of(Reading("a b", -n / 1e6, {"x": one}) for n, one in enumerate(numbers, 1))
    lines = value_lines("M", Rows([Commit(len(numbers), ZERO, readings)]).cells())
    found = re.findall(r"readings,site=M,station=a\\ b x=(\S+) (\S+)\n", lines.text.decode())
    finite = [(one, -1000 * n) for n, one in enumerate(numbers, 1) if math.isfinite(one)]
    assert [(float(one), int(time)) for one, time in found] == finite


def test_a_flood_of_rejections_leaves_no_value_waiting_behind_it(influx, tmp_path):
    with closing(Post(tmp_path / "state", influx.toml())) as post:
        for events in ([Rejected("value", "bad")] * 5000, [Reading("sump", 1.0, {"Ca": 1.0})]):
            post.store.checkpoint(Outcome(events=batch_of(events)), 1.0)
        post.wait(5)
    assert influx.count("readings", "Ca") == 1
