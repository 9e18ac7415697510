"""The daemon's Prometheus metrics."""

import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import timezone, tzinfo
from pathlib import Path
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from minewater.core.batch import SIGNALS, Batch
from minewater.core.events import LEVELS, Alarm, AlarmState, Event
from minewater.core.quantities import as_number
from minewater.core.readings import Cause, Rejected
from minewater.core.times import DAY_S
from minewater.daemon.feeds.feed import Feed
from minewater.daemon.overview import Overview, status_of
from minewater.daemon.runtime import PartitionStatus, Status
from minewater.daemon.sinks.courier import Courier
from minewater.daemon.store.outbox import Backlog
from minewater.site.file import Site

Samples = dict[tuple[str, ...], float]


class Metrics:
    """Counts events, and reads all else off the overview, so that nothing shown can go stale."""

    def __init__(self, overview: Overview, couriers: list[Courier], feeds: list[Feed]) -> None:
        self._feeds = feeds
        self._overview = overview
        self._couriers = couriers
        self._readings = 0
        # Series start at zero, or Prometheus would miss their first increase.
        self._rejected = Counter({(cause,): 0 for cause in get_args(Cause)})
        self._alarms = Counter(
            {(str(level), state): 0 for level in LEVELS for state in get_args(AlarmState)}
        )
        self._process = ProcessCollector(namespace="minewater", registry=None)

    def count(self, events: Batch[Event]) -> None:
        self._readings += int((events.rows["marks"] & SIGNALS == 0).sum())
        for _, event in events.others:
            if isinstance(event, Rejected):
                self._rejected[event.cause,] += 1
            elif isinstance(event, Alarm):
                self._alarms[event.level, event.state] += 1

    def render(self, now: float, status: Status, backlogs: dict[str, Backlog]) -> bytes:
        families = [
            *self._stations(now),
            *_storages(self._overview.site),
            *self._standing(),
            *self._sinks(now, backlogs),
            *_feeds(self._feeds, now),
            *_disk(self._overview.site.about.state_dir),
            _site_time(self._overview.site.zone, now),
            _family("ready", "1 while readings can be stored.", "", {(): not status.fault}),
            _family(
                "lag_seconds", "Wait of the oldest input not yet applied.", "", {(): status.lag_s}
            ),
            _family("readings_total", "Readings applied.", "", {(): self._readings}),
            _family("rejected_total", "Input rejected.", "cause", dict(self._rejected.items())),
            _family("alarms_total", "Transitions.", "level state", dict(self._alarms.items())),
            *_partitions(status.partitions),
            *self._process.collect(),
        ]
        return generate_latest(_Snapshot(families))

    def _stations(self, now: float) -> Iterator[Metric]:
        measured: Samples = {}
        signals: Samples = {}
        ages: Samples = {}
        for name, state in self._overview.states():
            measured |= {(name, key): as_number(v) for key, (_, v) in state.measured.items()}
            signals |= {(name, key): value for key, (_, value) in state.signals.items()}
            if (heard_at := state.heard_at) is not None:
                ages[name,] = now - heard_at
        yield _family("measurement", "Latest measured value.", "station quantity", measured)
        yield _family("signal", "Latest model output.", "station signal", signals)
        yield _family("station_age_seconds", "Time since a new reading.", "station", ages)

    def _standing(self) -> Iterator[Metric]:
        standing: Samples = {}
        unanswered: Samples = {}
        for alarm, state in self._overview.standing():
            labels = alarm.station, alarm.rule, alarm.level
            waits = status_of(alarm, state) == "unacknowledged"  # observations share their labels
            standing[labels], unanswered[labels] = 1, waits or unanswered.get(labels, False)
        names = "station rule level"
        yield _family("alarm_standing", "1 while it stands.", names, standing)
        yield _family("alarm_unacknowledged", "0 once acknowledged or shelved.", names, unanswered)
        shelves = Counter((s["station"], s["rule"], s["level"]) for s in self._overview.shelves())
        yield _family("shelves", "Shelves and maintenance in force.", names, dict(shelves.items()))

    def _sinks(self, now: float, backlogs: dict[str, Backlog]) -> Iterator[Metric]:
        up: Samples = {}
        depth: Samples = {}
        age: Samples = {}
        failures: Samples = {}
        set_aside: Samples = {}
        for courier in self._couriers:
            labels = (courier.sink.name,)
            backlog = backlogs.get(courier.sink.key, Backlog(0, now))
            depth[labels], age[labels] = backlog.events, now - backlog.oldest
            failures[labels], set_aside[labels] = courier.failures, courier.set_aside
            up[labels] = not courier.fault
        yield _family("sink_up", "1 while it has no fault.", "sink", up)
        yield _family("outbox_depth", "Events waiting for delivery.", "sink", depth)
        yield _family("outbox_age_seconds", "Wait of the oldest of them.", "sink", age)
        yield _family("delivery_failures_total", "Failed attempts.", "sink", failures)
        yield _family("set_aside_total", "Events refused for good.", "sink", set_aside)


def _storages(site: Site) -> Iterator[Metric]:
    """What their `storage.*` signals are to be held against."""
    storages = {name: own.storage for name, own in site.stations.items() if own.storage}
    volumes: Samples = {(name,): own.capacity_m3 for name, own in storages.items()}
    levels: Samples = {(name,): own.spill_level_m for name, own in storages.items()}
    pumps: Samples = {
        (name, pump): m3s for name, s in storages.items() for pump, m3s in s.capacities_m3s.items()
    }
    yield _family("storage_capacity_cubic_meters", "Volume at which it spills.", "station", volumes)
    yield _family("storage_spill_level_meters", "Level at which it spills.", "station", levels)
    yield _family("pump_capacity_cubic_meters_per_second", "As stated.", "station pump", pumps)


def _feeds(feeds: list[Feed], now: float) -> Iterator[Metric]:
    up: Samples = {(feed.name,): not feed.fault for feed in feeds}
    readings: Samples = {(feed.name,): feed.readings for feed in feeds}
    rejected: Samples = {(feed.name,): feed.rejected for feed in feeds}
    ages: Samples = {(feed.name,): now - feed.heard_at for feed in feeds if feed.heard_at}
    yield _family("feed_up", "1 while it has no fault.", "feed", up)
    yield _family("feed_readings_total", "Readings stored.", "feed", readings)
    yield _family("feed_rejected_total", "Input rejected.", "feed", rejected)
    yield _family("feed_age_seconds", "Time since it stored a reading.", "feed", ages)


def _disk(state_dir: Path) -> Iterator[Metric]:
    try:
        usage = shutil.disk_usage(state_dir)
    except OSError:  # the other metrics matter most when the folder has gone
        return
    yield _family("disk_free_bytes", "Room left for the state folder.", "", {(): usage.free})
    yield _family("disk_size_bytes", "Size of the disk that holds it.", "", {(): usage.total})


def _site_time(zone: tzinfo, now: float) -> Metric:
    """The labels give the site's day as InfluxQL takes it, which knows only named zones."""
    fixed = zone.utcoffset(None) if isinstance(zone, timezone) else None
    day_offset_s = -fixed.total_seconds() % DAY_S if fixed else 0
    labels = getattr(zone, "key", "UTC"), f"{day_offset_s:.0f}s"
    return _family("site_time_seconds", "The daemon's clock.", "timezone day_offset", {labels: now})


def _partitions(partitions: list[PartitionStatus]) -> Iterator[Metric]:
    lag: Samples = {}
    attended: Samples = {}
    for status in partitions:
        number = str(status.partition)
        lag[number, "readings"], lag[number, "inputs"] = status.readings_lag, status.inputs_lag
        attended[number,] = bool(status.worker)
    if partitions:
        yield _family("partition_lag", "Kafka messages waiting.", "partition topic", lag)
        yield _family("partition_attended", "1 while a worker runs it.", "partition", attended)


class _Snapshot:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


def _family(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"minewater_{name}", meaning, labels=labels.split())
    for label_values, value in samples.items():
        family.add_metric(label_values, value)
    return family
