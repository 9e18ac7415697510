"""Publishes readings to the readings topic, for `minewater send`."""

import time
from collections.abc import Iterable
from contextlib import closing

from kafka import KafkaProducer

from minewater.core.batch import Batch
from minewater.core.errors import quote
from minewater.core.readings import Reading, too_early
from minewater.core.times import format_time
from minewater.daemon.client import Progress, in_chunks
from minewater.daemon.kafka.connection import TIMEOUT_S, client_options
from minewater.daemon.kafka.messages import HISTORY_HEADER
from minewater.daemon.kafka.topics import broker_errors_explained, ensure_topics
from minewater.site.file import Site
from minewater.site.kafka import Kafka

MESSAGE_BYTES = 900_000  # under a broker's default limit


def publish(
    site: Site, settings: Kafka, batches: Iterable[Batch[Reading]], history: bool, report: Progress
) -> int:
    """Return how many the workers will keep. All go to one partition, to stay in order."""
    ensure_topics(settings, site.about.name, only_readings=True)
    topic, zone, kept = settings.topic("readings"), site.zone, 0
    options = client_options(settings) | {"bootstrap_timeout_ms": TIMEOUT_S * 1000}
    with broker_errors_explained(settings), closing(KafkaProducer(**options)) as producer:

        def send(body: bytes, header: bytes | None) -> None:
            headers = [(HISTORY_HEADER, header)] if header else []
            producer.send(topic, body, key=b"minewater send", headers=headers).get()

        for chunk, body in in_chunks(batches, zone, MESSAGE_BYTES):
            send(body, b"true" if history else None)
            # Workers cannot answer. The files have passed their gate, but for the clock.
            now = time.time()
            refused = [
                (reading, early.reason)
                for reading in chunk.take(chunk.rows["time"] > now)
                if (early := too_early(reading, now, quote(format_time(reading.time, zone))))
            ]
            kept += len(chunk) - len(refused)
            report(len(chunk), refused)
        if history:
            send(b"[]", b"end")
    return kept
