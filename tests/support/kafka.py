"""A real Apache Kafka broker, with a plain listener and one for SASL over TLS."""

import itertools
import json
import socket
import subprocess
from contextlib import closing

import pytest
import trustme
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import KafkaAdminClient

from tests.support.daemon import MINEWATER
from tests.support.waiting import free_port, until
from tools.kafka.broker import JARS, prepare

USER, PASSWORD = "mine", "deep-down-1"
_numbers = itertools.count()


class Broker:
    def __init__(self, folder):
        if not JARS.is_dir():
            pytest.skip("Kafka is not here: `make test` fetches it with Java 17 and Maven")
        self.port, secure, controller = free_port(), free_port(), free_port()
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"127.0.0.1:{secure}"
        self.ca_file, self._log = folder / "ca.pem", folder / "log"
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        key = subprocess.check_output(
            ["openssl", "pkey"], input=certificate.private_key_pem.bytes()
        )
        (folder / "key.pem").write_bytes(key + certificate.cert_chain_pems[0].bytes())
        settings = {
            "listeners": f"PLAINTEXT://{self.address},SASL_SSL://{self.secure_address},"
            f"CONTROLLER://127.0.0.1:{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "offsets.retention.minutes": 1,  # the least, in place of a week
            "offsets.retention.check.interval.ms": 500,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "key.pem",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        }
        account = ["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"]
        self._command = prepare(folder, self.port, controller, settings, account)

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)

        def listening():
            assert self.process.poll() is None, self._log.read_text()
            return socket.create_connection(("127.0.0.1", self.port)).close() is None

        until(listening, 120)
        self.admin().close()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=90_000)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Cluster:
    def __init__(self, broker):
        self.broker = broker
        self.prefix = f"test{next(_numbers)}"
        self.workers = []

    def toml(self, keys="partitions = 4", address=None):
        address = address or self.broker.address
        return f'\n[kafka]\nbootstrap = "{address}"\nprefix = "{self.prefix}"\n{keys}\n'

    def worker(self, site):
        with (site.parent / "workers.log").open("a") as log:
            self.workers.append(subprocess.Popen([*MINEWATER, "worker", site], stderr=log))
        return self.workers[-1]

    def producer(self, **options):
        return closing(KafkaProducer(bootstrap_servers=self.broker.address, **options))

    def produce(self, *values, role="readings", partition=0):
        with self.producer(max_request_size=2**23, compression_type="gzip") as producer:
            for value in values:
                body = (
                    value if value is None or type(value) is bytes else json.dumps(value).encode()
                )
                producer.send(f"{self.prefix}.{role}", body, b"key", partition=partition).get()

    def messages(self, role):
        topic = f"{self.prefix}.{role}"
        with closing(KafkaConsumer(bootstrap_servers=self.broker.address)) as consumer:
            parts = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            consumer.assign(parts)
            consumer.seek_to_beginning()
            count = sum(consumer.end_offsets(parts).values())
            return list(itertools.islice(consumer, count))

    def expire(self, role):
        """Remove all that a topic holds, as its retention would."""
        topic = f"{self.prefix}.{role}"
        with closing(KafkaConsumer(bootstrap_servers=self.broker.address)) as consumer:
            parts = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            ends = consumer.end_offsets(parts)
        with closing(self.broker.admin()) as admin:
            admin.delete_records(ends)

    def routed(self):
        """The offsets that the broker holds for the routers' group, by partition."""
        group = f"{self.prefix}.router"
        with closing(self.broker.admin()) as admin:
            found = admin.list_group_offsets(group)[group]
        return {part.partition: at.offset for part, at in found.items()}

    def delete_topics(self):
        with closing(self.broker.admin()) as admin:
            if names := [
                name for name in admin.list_topics() if name.startswith(f"{self.prefix}.")
            ]:
                admin.delete_topics(names)
            until(lambda: not set(names) & set(admin.list_topics()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        if self.broker.process.poll() is not None:
            self.broker.start()
        self.delete_topics()
