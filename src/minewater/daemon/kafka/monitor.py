"""The console's view of the workers: lag, stalls, and workers that differ from it."""

from typing import NamedTuple

from minewater.core.times import format_duration
from minewater.core.words import say
from minewater.daemon.kafka.messages import Report
from minewater.daemon.kafka.progress import Progress, stuck_partitions
from minewater.daemon.runtime import PartitionStatus, Status


class Heartbeat(NamedTuple):
    at: float
    worker: str = ""
    differs_since: float | None = None


class WorkerMonitor:
    """Handed the time; it reads no clock."""

    def __init__(self, fingerprint: str, stall_s: float, now: float) -> None:
        self._fingerprint = fingerprint
        self._stall_s = stall_s
        self._started_at = now
        self._heartbeats: dict[int, Heartbeat] = {}
        self.routed, self.applied = Progress(now), Progress(now)
        self.polled_at: float | None = None
        self.broker_fault = ""

    def heard(self, partition: int, report: Report, now: float) -> None:
        differs_since = None
        if report.fingerprint != self._fingerprint:
            differs_since = self._heartbeat(partition).differs_since or now
        self._heartbeats[partition] = Heartbeat(now, report.worker, differs_since)

    def status(self, now: float) -> Status:
        since, partitions = now - self._stall_s, []
        for number, lag in sorted(self.applied.lag.items()):
            beat, count = self._heartbeat(number), len(self.applied.lag)
            unrouted = sum(behind for n, behind in self.routed.lag.items() if n % count == number)
            worker = beat.worker if beat.at >= since else ""
            same = beat.differs_since is None
            partitions.append(PartitionStatus(number, worker, same, unrouted, lag))

        stalled = {p.partition for p in partitions if self._heartbeat(p.partition).at < since}
        stalled |= stuck_partitions(self.routed, self.applied, len(partitions) or 1, since)
        fault, waited = "", format_duration(self._stall_s)
        if (self.polled_at or self._started_at) < since:
            fault = say("kafka-down", span=waited, why=self.broker_fault)
        elif stalled:
            fault = say("kafka-stalled", numbers=sorted(stalled), span=waited)
        odd = sorted(
            {b.worker for b in self._heartbeats.values() if (b.differs_since or now) < since}
        )
        mismatch = say("kafka-mismatch", workers=", ".join(odd))

        # Just after a start, hearing nothing is not yet news of either kind.
        sure = self._started_at < since or (partitions and all(p.worker for p in partitions))
        return Status(
            fault=fault or self.broker_fault,
            lag_s=self._lag_s(now),
            checked=self.polled_at,
            partitions=partitions,
            alarms={
                "stalled": fault or ("" if sure else None),
                "mismatch": mismatch if odd else "" if sure and self._all_same() else None,
            },
        )

    def _heartbeat(self, partition: int) -> Heartbeat:
        return self._heartbeats.get(partition) or Heartbeat(self._started_at)

    def _all_same(self) -> bool:
        return all(beat.differs_since is None for beat in self._heartbeats.values())

    def _lag_s(self, now: float) -> float:
        behind = [
            p for p in (self.routed, self.applied) if any(p.lag.values()) or self.broker_fault
        ]
        return max((now - progress.done_until for progress in behind), default=0.0)
