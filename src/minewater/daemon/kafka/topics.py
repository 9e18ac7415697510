"""Creates a site's topics, or checks that the ones there will do."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from kafka.admin import ConfigResource, ConfigResourceType, KafkaAdminClient
from kafka.errors import KafkaError, TopicAlreadyExistsError

from minewater.core.errors import UserError
from minewater.daemon.kafka.connection import (
    MAX_MESSAGE_BYTES,
    TIMEOUT_S,
    client_options,
    describe_error,
)
from minewater.daemon.kafka.messages import MAX_READINGS_MESSAGE_BYTES
from minewater.site.kafka import Kafka

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 8

# The broker's clock is a reading's `received`. The sender's could be years out.
_LOG = {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}
_LARGE = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
_READINGS_BYTES = MAX_READINGS_MESSAGE_BYTES + 2**20  # the broker also counts key and headers
NEEDED = {
    "readings": _LOG,
    "inputs": _LOG | _LARGE,
    "events": _LARGE | {"cleanup.policy": "delete"},
    "dead-letters": _LARGE | {"cleanup.policy": "delete"},
    "state": _LARGE | {"cleanup.policy": "compact"},
}
# Any consumer can read gzip. Only closed segments are compacted, and a new owner of a partition
# reads all of the state that is not.
_ON_CREATION = {
    "readings": {"max.message.bytes": str(_READINGS_BYTES)},
    "dead-letters": {"compression.type": "gzip"},
    "state": {"segment.bytes": str(2 * MAX_MESSAGE_BYTES), "segment.ms": "600000"},
}
_IN_STEP = ("inputs", "events", "state")


class Topics(NamedTuple):
    partitions: int
    identity: str  # changes if the events topic is deleted and made again


class BrokerUnreachable(UserError):
    pass


@contextmanager
def broker_errors_explained(settings: Kafka) -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise BrokerUnreachable(
            f"cannot use Kafka at {settings.bootstrap} ({describe_error(error)}): "
            "check that it is running, and the TLS and SASL keys under [kafka]"
        ) from None


def ensure_topics(settings: Kafka, site_name: str, only_readings: bool = False) -> Topics:
    """A feed's account may be allowed no topic but the readings."""
    roles = ["readings"] if only_readings else list(NEEDED)
    options = client_options(settings) | {"bootstrap_timeout_ms": TIMEOUT_S * 1000}
    with broker_errors_explained(settings), closing(KafkaAdminClient(**options)) as admin:
        existing = set(admin.list_topics())
        marker = _marker(settings, site_name, existing)
        names = {role: settings.topic(role) for role in roles}
        counts = _partition_counts(admin, [name for name in names.values() if name in existing])
        in_step = [counts[name] for name in map(settings.topic, _IN_STEP) if name in counts]
        wanted = settings.partitions or (in_step[0] if in_step else DEFAULT_PARTITIONS)

        new = {
            name: (wanted, NEEDED[role] | _ON_CREATION.get(role, {}))
            for role, name in names.items()
            if name not in existing
        }
        if marker not in existing and not only_readings:
            new[marker] = 1, {}
        if new:
            _create(admin, new, settings.replicas)
        for role, name in names.items():
            if name in counts:
                _check(admin, name, NEEDED[role])
                if role in _IN_STEP and counts[name] != wanted:
                    raise UserError(
                        f"the topic {name} has {counts[name]} partitions, not {wanted}, and the "
                        "number cannot change: correct `partitions`, or move to a new `prefix`"
                    )
        if names["readings"] in counts and not only_readings:
            _make_room(admin, names["readings"])
        (topic,) = admin.describe_topics([names.get("events", names["readings"])])
        return Topics(wanted, f"{topic['name']}@{topic['topic_id']}")


def _marker(settings: Kafka, site_name: str, existing: set[str]) -> str:
    """An empty topic that claims the prefix. Two sites on one would take each other's readings."""
    start = settings.topic("site-")
    marker = start + hashlib.sha256(site_name.encode()).hexdigest()[:12]
    for name in existing:
        if name.startswith(start) and name != marker:
            raise UserError(
                f"the topics {settings.topic('*')} belong to a site of another name: give this "
                f"one its own `prefix` under [kafka], or if it was renamed delete the topic {name}"
            )
    return marker


def _partition_counts(admin: Any, names: list[str]) -> dict[str, int]:
    return {t["name"]: len(t["partitions"]) for t in admin.describe_topics(names)} if names else {}


def _create(admin: Any, new: dict[str, tuple[int, dict[str, str]]], replicas: int | None) -> None:
    replicas = replicas or min(3, len(admin.describe_cluster()["brokers"]))
    # With one copy in step, an acknowledged reading would die with its broker.
    durable = {"min.insync.replicas": str(max(1, replicas - 1))}
    topics = {
        name: {"num_partitions": count, "replication_factor": replicas, "configs": keys | durable}
        for name, (count, keys) in new.items()
    }
    try:
        admin.create_topics(topics, wait_for_metadata=True)
    except TopicAlreadyExistsError:  # another worker is starting too
        admin.wait_for_topics(list(topics))


def _configs(admin: Any, name: str) -> Any:
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    return admin.describe_configs([resource], config_filter="all")["topic"][name]


def _make_room(admin: Any, name: str) -> None:
    """Raise a limit that the topic only inherits. One that someone set on it is their choice."""
    key = "max.message.bytes"
    limit = _configs(admin, name)[key]
    if int(limit["value"]) >= _READINGS_BYTES or limit["config_source"] == "DYNAMIC_TOPIC_CONFIG":
        return
    change = ConfigResource(ConfigResourceType.TOPIC, name, {key: str(_READINGS_BYTES)})
    if (answer := admin.alter_configs([change])["topic"][name]) != "OK":  # smaller ones still pass
        log.warning("%s refuses large messages: set %s=%d (%s)", name, key, _READINGS_BYTES, answer)


def _check(admin: Any, name: str, needed: dict[str, str]) -> None:
    found = _configs(admin, name)
    for key, value in needed.items():
        has = found[key]["value"]
        if has != value and not (value.isdecimal() and int(has) > int(value)):
            raise UserError(f"the topic {name} has {key}={has}: set it to {value}")
