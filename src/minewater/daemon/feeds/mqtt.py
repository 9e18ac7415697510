"""Subscribes to an MQTT broker, and acknowledges a message only once it is stored."""

import asyncio
import hashlib
import logging
import re
import sys
import threading
import time
from collections import deque
from typing import Any, NamedTuple

import msgspec
from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from minewater.core.errors import quote
from minewater.core.gate import MAX_VALUES
from minewater.core.inputs import Input
from minewater.core.readings import Cause, Rejected
from minewater.core.words import say
from minewater.daemon.feeds.envelopes import Opener, decode
from minewater.daemon.feeds.feed import Feed, Inlet
from minewater.daemon.feeds.telemetry import Interpreter
from minewater.daemon.tls import certificate_fault, tls_context
from minewater.site.feeds import TOPIC_SLOTS, Mqtt
from minewater.site.file import Site
from minewater.site.settings import is_loopback, split_address

log = logging.getLogger(__name__)

KEEPALIVE_S = 20
LONGEST_RECONNECT_S = 10
MAX_PAYLOAD_BYTES = 2**20
MOST_WAITING_BYTES = 8 * 2**20  # past this the socket is not read, and the broker must hold on
MESSAGE_OVERHEAD_BYTES = 1000
MANY_CUTS, CUTS_WITHIN_S = 4, 600
CLOSED = say("broker-closed")
TAKEN_OVER = say("broker-taken-over")
_SHARED = re.compile(r"^\$(share/[^/]+|queue|exclusive)/")  # no message's own topic has this


class Arrival(NamedTuple):
    message: MQTTMessage
    at: float
    connection: int


class MqttFeed(Feed):
    def __init__(self, name: str, settings: Mqtt, site: Site) -> None:
        super().__init__(name, site)
        self._interpreter = Interpreter(settings, site)
        self._opener = Opener(settings, self._interpreter)
        self._address = split_address("broker", settings.broker)
        self._patterns = {p: _filter(p) for p in (_SHARED.sub("", t) for t in settings.topics)}
        # The broker keeps the session under this id, so it must outlive restarts.
        digest = hashlib.sha256(repr((site.about.name, name)).encode()).hexdigest()
        client_id = settings.client_id or f"minewater{digest[:14]}"
        client = Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True
        )
        if settings.username:
            client.username_pw_set(settings.username, settings.secret("password"))
        remote = settings.tls is None and not is_loopback(self._address[0])
        if settings.tls or settings.ca_file or settings.cert_file or remote:
            client.tls_set_context(tls_context(settings))
        client.reconnect_delay_set(1, LONGEST_RECONNECT_S)
        self._client = client
        self._filters = sorted({_filter(topic) for topic in settings.topics})
        self._connection = 0
        self._fault = ""  # of the connection as it now is
        self._cuts: deque[float] = deque(maxlen=MANY_CUTS)  # when it was last closed on us
        self._waiting: deque[Arrival] = deque()
        self._waiting_bytes = 0
        self._room = threading.Condition()
        self._stopping = False

    async def run(self, inlet: Inlet) -> None:
        client, wake = self._client, asyncio.Event()
        self._listen(asyncio.get_running_loop(), wake, inlet)
        client.connect_async(*self._address, keepalive=KEEPALIVE_S)
        client.loop_start()
        try:
            while True:
                await wake.wait()
                wake.clear()
                with self._room:
                    batch, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
                    self._room.notify()
                if inputs := await asyncio.to_thread(self._read, batch):
                    await self.store(inlet, inputs)
                for message, _, connection in batch:
                    if connection == self._connection:  # the number may now be another message's
                        client.ack(message.mid, message.qos)
        finally:
            with self._room:
                self._stopping = True
                self._room.notify()
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)

    def _listen(self, loop: asyncio.AbstractEventLoop, wake: asyncio.Event, inlet: Inlet) -> None:
        """These run on the client's own thread."""
        client, filters = self._client, self._filters
        refusal, working = "", False

        def report(fault: str) -> None:
            if not self._stopping:
                loop.call_soon_threadsafe(self._report_connection, fault)

        def connected(_: Client, __: Any, ___: Any, code: Any, ____: Any) -> None:
            nonlocal refusal
            refusal = say("broker-refuses", why=code) * code.is_failure
            if not refusal:  # always, as a restarted broker may have lost the session
                client.subscribe([(topic, 1) for topic in filters])

        def subscribed(_: Client, __: Any, ___: int, codes: Any, ____: Any) -> None:
            nonlocal working
            working = True
            refused = [t for t, v in zip(filters, codes, strict=False) if v.is_failure]
            report(say("broker-refuses-topic", topic=quote(refused[0])) if refused else "")

        def lost(*_: Any) -> None:
            nonlocal working
            if working:
                self._cuts.append(time.monotonic())
            self._connection, working = self._connection + 1, False
            report(refusal or CLOSED)

        def unreachable(*_: Any) -> None:
            error = sys.exception()
            why = certificate_fault(error, "ca_file") or getattr(error, "strerror", None) or error
            report(say("broker-unreachable", why=why))

        def arrived(_: Client, __: Any, message: MQTTMessage) -> None:
            arrival = Arrival(message, inlet.clock(), self._connection)
            with self._room:
                self._room.wait_for(
                    lambda: self._waiting_bytes < MOST_WAITING_BYTES or self._stopping
                )
                self._waiting.append(arrival)
                self._waiting_bytes += len(message.payload) + MESSAGE_OVERHEAD_BYTES
                if len(self._waiting) == 1 and not self._stopping:
                    loop.call_soon_threadsafe(wake.set)

        client.on_connect, client.on_subscribe, client.on_message = connected, subscribed, arrived
        client.on_disconnect, client.on_connect_fail = lost, unreachable

    def _report_connection(self, fault: str | None = None) -> None:
        """Two clients with one id take the connection from each other, and share its messages."""
        self._fault = self._fault if fault is None else fault
        left_s = self._cuts[0] + CUTS_WITHIN_S - time.monotonic() if self._cuts else 0
        taken_over = len(self._cuts) == MANY_CUTS and left_s > 0
        if not self._stopping:
            self.report(TAKEN_OVER if taken_over and self._fault in ("", CLOSED) else self._fault)
        if taken_over and fault is not None:
            asyncio.get_running_loop().call_later(left_s + 1, self._report_connection)

    def _read(self, batch: deque[Arrival]) -> list[Input]:
        return [
            given
            for message, at, _ in batch
            for given in self.read(message.topic, bytes(message.payload), at, message.retain)
        ]

    def read(self, topic: str, payload: bytes, now: float, retained: bool = False) -> list[Input]:
        """Never raises: the broker would only send the same message again."""
        pattern = next((p for p, f in self._patterns.items() if topic_matches_sub(f, topic)), None)
        # The session may remember a topic that the site file has dropped. An empty payload only
        # erases what the broker has retained.
        if pattern is None or not payload:
            return []
        slots = dict(zip(pattern.split("/"), topic.split("/"), strict=False))
        station, quantity = (slots.get(slot) for slot in TOPIC_SLOTS)
        names, document = self._interpreter.names, None
        cause: Cause = "format"
        try:
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise ValueError(say("message-too-large", mib=MAX_PAYLOAD_BYTES >> 20))
            if quantity and names.translator.is_missing(payload.decode(errors="replace")):
                return []  # a bare mark such as ERR, which is not JSON
            document = decode(payload)
            messages = self._opener.messages(document, station, quantity, now)
            inputs = self._interpreter.inputs(messages, now, retained)
            msgspec.json.encode(inputs)  # JSON can spell half a character, which cannot be stored
            return inputs
        except UnicodeError:
            reason = say("holds-no-unicode")
        except ValueError as error:
            reason = str(error)
        except Exception as error:
            log.exception("%s: a message on %s could not be read", self.name, quote(topic))
            cause, reason = "internal", say("unreadable", error=type(error).__name__)
        lost = (names.quantity(quantity),) if quantity else names.within(document)
        known = names.known(names.station(station))
        reason = f"on {quote(topic)}: {reason}"
        return [Rejected(cause, reason, known, now, tuple(filter(None, lost))[:MAX_VALUES])]


def _filter(pattern: str) -> str:
    return "/".join("+" if level in TOPIC_SLOTS else level for level in pattern.split("/"))
