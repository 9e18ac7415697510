"""Publishes readings to the readings topic, for `minewater send`."""

import time
from collections.abc import Sequence
from contextlib import closing

from kafka import KafkaProducer

from minewater.core.gate import Gate
from minewater.core.readings import Reading
from minewater.daemon.client import Progress, in_chunks
from minewater.daemon.kafka.connection import TIMEOUT_S, client_options
from minewater.daemon.kafka.messages import HISTORY_HEADER
from minewater.daemon.kafka.topics import broker_errors_explained, ensure_topics
from minewater.site.file import Kafka, Site

MESSAGE_BYTES = 900_000  # under a broker's default limit


def publish(
    site: Site, settings: Kafka, readings: Sequence[Reading], history: bool, report: Progress
) -> int:
    """Return how many the workers will keep. All go to one partition, to stay in order."""
    ensure_topics(settings, site.about.name, only_readings=True)
    topic, zone, kept = settings.topic("readings"), site.zone, 0
    options = client_options(settings) | {"bootstrap_timeout_ms": TIMEOUT_S * 1000}
    with broker_errors_explained(settings), closing(KafkaProducer(**options)) as producer:

        def send(body: bytes, header: bytes | None) -> None:
            headers = [(HISTORY_HEADER, header)] if header else []
            producer.send(topic, body, key=b"minewater send", headers=headers).get()

        for chunk, body in in_chunks([r.to_json(zone) for r in readings], MESSAGE_BYTES):
            send(body, b"true" if history else None)
            # Workers cannot answer, so ask their gate here what it will say.
            verdicts = Gate(zone, site.stations, time.time()).admit_all(chunk)
            refused = [(at, no.reason) for at, (_, no) in zip(chunk, verdicts, strict=True) if no]
            kept += len(chunk) - len(refused)
            report(len(chunk), refused)
        if history:
            send(b"[]", b"end")
    return kept
