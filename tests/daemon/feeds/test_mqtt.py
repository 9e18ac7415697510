import resource
import time
from datetime import datetime

import pytest
from paho.mqtt.publish import single

from tests.support.daemon import HIGH_INFLOW, cli_json, reading
from tests.support.mosquitto import PASSWORD, USER, Mosquitto
from tests.support.payloads import chirpstack, kepware, things_stack
from tests.support.waiting import until

TOPIC = "water/sump/data"


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as server:
        yield server


def journalled(running, quantity="n"):
    events = cli_json("journal", running.site)
    return [e["values"][quantity] for e in events if quantity in e.get("values", ())]


def subscribed(running, mosquitto):
    """Publish until a message gets through, as none does before the first subscription."""
    before = running.metric("feed_readings_total")
    until(
        lambda: (
            mosquitto.publish("plc/sump/hello", 1) or running.metric("feed_readings_total") > before
        )
    )


def test_nothing_is_lost_to_a_full_disk_a_crash_or_a_restarted_broker(daemon, mosquitto):
    mosquitto.publish(TOPIC, reading(0, n=-1, flow_m3s=9), retain=True)
    running = daemon(HIGH_INFLOW + mosquitto.toml())
    subscribed(running, mosquitto)

    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    mosquitto.publish(TOPIC, *(reading(n, n=n) for n in range(1, 30)))
    until(lambda: running.metric("feed_up", feed="mqtt-1") == 0)
    running.kill()
    mosquitto.publish(TOPIC, *(reading(n, n=n) for n in range(30, 60)))
    running.start()
    until(lambda: running.values("sump").get("n") == 59)

    mosquitto.stop()
    until(lambda: running.metric("feed_up", feed="mqtt-1") == 0)
    mosquitto.start()
    subscribed(running, mosquitto)
    mosquitto.publish(TOPIC, reading(60, n=60))
    until(lambda: running.values("sump")["n"] == 60)
    assert journalled(running) == [-1, *range(1, 61)]
    assert journalled(running, "flow_m3s") == [9]  # the retained message, at one connection only


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_a_switch_that_tripped_during_a_restart_raises_and_a_retained_zero_clears_nothing(
    runtime, request, daemon, mosquitto
):
    def restart_after(payload):
        running.settle()
        running.kill()
        mosquitto.stop()  # it forgets the session, so only what it retains is left
        mosquitto.start()
        mosquitto.publish("plc/sump/float_switch", payload, retain=True)
        running.start()
        until(lambda: running.values("sump").get("float_switch") == payload, 90)
        return running.get("/api/alarms")

    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    rule = '[stations.sump]\n[[rules]]\nid = "flooded"\nsignal = "float_switch"\nabove = 0.5\n'
    running = daemon(rule + mosquitto.toml() + kafka)
    subscribed(running, mosquitto)
    mosquitto.publish("plc/sump/float_switch", 0)
    until(lambda: "float_switch" in running.values("sump"), 90)
    (alarm,) = restart_after(1)
    assert "its age is unknown" in alarm["message"] and not alarm["resettable"]
    (alarm,) = restart_after(0)
    assert alarm["rule"] == "flooded" and alarm["resettable"]


@pytest.mark.parametrize("runtime", ["embedded", "kafka"])
def test_a_plc_s_value_alarms_over_tls_and_poison_stops_nothing(
    runtime, request, daemon, mosquitto
):
    kafka = request.getfixturevalue("kafka").toml() if runtime == "kafka" else ""
    keys = f'ca_file = "{mosquitto.ca_file}"\nusername = "{USER}"\npassword_env = "MQTT"\n'
    keys += 'columns = {FT101 = "flow_m3s"}\nunits = {FT101 = "L/s"}'
    text = HIGH_INFLOW + mosquitto.toml(keys, mosquitto.secure_port) + kafka
    running = daemon(text, env={"MQTT": PASSWORD})
    subscribed(running, mosquitto)
    mosquitto.publish(TOPIC, b"\xff{", b"[" * 10**5, b" " * 2**20 + b"1", 7)
    mosquitto.publish("plc/sump/FT101", 70)
    (alarm,) = until(lambda: running.get("/api/alarms"), 90)
    assert (alarm["rule"], alarm["value"]) == ("high-inflow", pytest.approx(0.07))
    until(lambda: running.metric("feed_rejected_total") == 4)


def test_a_wrong_password_and_an_unknown_certificate_are_named_and_no_secret_is(daemon, mosquitto):
    login = f'username = "{USER}"\npassword_env = "MQTT"\n'
    feeds = [
        mosquitto.toml(login + keys, mosquitto.secure_port)
        for keys in (f'ca_file = "{mosquitto.ca_file}"', "tls = true")
    ]
    running = daemon(HIGH_INFLOW + "".join(feeds), env={"MQTT": "not-this-one"})
    for words in ("mqtt-1: the broker refuses the connection", "certificate verify failed"):
        until(lambda words=words: words in running.log.read_text())
    assert "not-this-one" not in running.log.read_text()


def test_nested_payloads_are_read_and_neither_a_mark_nor_a_join_clears_an_alarm(daemon, mosquitto):
    table = f'[[feeds.mqtt]]\nbroker = "127.0.0.1:{mosquitto.port}"\n'
    products = table + 'topics = ["products/#", "plc/{station}/{quantity}"]\nno_data = [-888]\n'
    paths = 'topics = ["own"]\nvalues_path = "d"\ntime_path = "h.w"\nstation_path = "h.s"\n'
    then = int(time.time()) - 7200
    own = {"h": {"w": then, "s": "weir"}, "d": {"Selenium (ug/L)": 72}}
    mosquitto.publish("own", own, retain=True)
    running = daemon(f"[stations.weir]\n{HIGH_INFLOW}{products}{table}{paths}")
    until(lambda: running.values("weir").get("Se") == 0.072)
    subscribed(running, mosquitto)
    mosquitto.publish(
        "products/all",
        kepware({"Plc.Sump.flow_m3s": 0.07}, then),
        kepware({"Plc.Sump.flow_m3s": -999999}, then + 1),
        kepware({"Plc.Sump.flow_m3s": -888}, then + 2),
        things_stack(then, join_accept={}),
        things_stack(then + 1, uplink_message={"f_cnt": 7, "decoded_payload": {"EC": 910}}),
        chirpstack(then + 2, margin=6, batteryLevel=75),
        chirpstack(then + 3, fCnt=7, dr=5, object={"EC": 920}),
    )
    until(lambda: running.values("weir").get("EC") == 920)
    events = cli_json("journal", running.site)
    weir = [e for e in events if {"Se", "EC"} & e.get("values", {}).keys()]
    assert [(datetime.fromisoformat(e["time"]).timestamp() - then, e["values"]) for e in weir] == [
        (0, {"Se": 0.072}),
        (1, {"EC": 910}),
        (3, {"EC": 920}),
    ]
    assert [(a["rule"], a["value"]) for a in running.get("/api/alarms")] == [("high-inflow", 0.07)]
    assert running.metric("feed_rejected_total") == 0


def test_a_shared_subscription_gives_readings(daemon, mosquitto):
    running = daemon(HIGH_INFLOW + mosquitto.toml().replace('"water/', '"$share/mine/water/'))
    until(lambda: mosquitto.publish(TOPIC, reading(0, n=1)) or running.values("sump").get("n"))
    assert running.metric("rejected_total") == 0


def test_a_connection_that_keeps_being_taken_over_stays_a_fault(daemon, mosquitto):
    def take_over():
        single(TOPIC, "", hostname="127.0.0.1", port=mosquitto.port, client_id="twin")
        return "another client" in running.log.read_text()

    running = daemon(HIGH_INFLOW + mosquitto.toml('client_id = "twin"'))
    until(take_over)
    until(lambda: mosquitto.publish(TOPIC, reading(0, n=1)) or running.values("sump").get("n"))
    assert running.metric("feed_up", feed="mqtt-1") == 0
