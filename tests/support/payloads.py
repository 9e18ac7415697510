"""An MQTT feed with no broker, and messages laid out as other products send them."""

import json

from minewater.core.readings import Reading, Rejected
from minewater.daemon.feeds.mqtt import MqttFeed
from tests.support.daemon import HIGH_INFLOW
from tests.support.timeline import ZERO, make_site

T, ISO = ZERO - 7200, "2026-05-31T22:00:00.000000000Z"


def mqtt_feed(keys=""):
    topics = '["water/{station}", "plc/{station}/{quantity}", "any/#"]'
    table = f'[[feeds.mqtt]]\nbroker = "127.0.0.1:1883"\ntopics = {topics}\n{keys}'
    site = make_site(f"[stations.weir]\n{HIGH_INFLOW}\n{table}")
    return MqttFeed("test", site.feeds.mqtt[0], site)


def read(payload, keys="", topic="water/sump", retained=False):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return mqtt_feed(keys).read(topic, body, ZERO, retained)


def kept(*arguments):
    inputs = read(*arguments)
    assert all(isinstance(one, Reading) for one in inputs), inputs
    return [(one.station, one.time, one.values) for one in inputs]


def lost(*arguments):
    (rejected,) = read(*arguments)
    assert isinstance(rejected, Rejected), rejected
    return rejected


def kepware(tags, time=T, good=True):
    values = [{"id": tag, "v": v, "q": good, "t": int(time * 1000)} for tag, v in tags.items()]
    return {"timestamp": int(time * 1000) + 60_000, "values": values}


def things_stack(time=ISO, **event):
    ids = {"device_id": "weir", "application_ids": {"application_id": "mine"}}
    return {"end_device_ids": ids, "received_at": time, **event}


def chirpstack(time=ISO, **event):
    return {"time": time, "deviceInfo": {"deviceName": "weir", "devEui": "0a0b"}, **event}
