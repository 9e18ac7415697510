"""Prometheus Alertmanager, by its API v2. It forgets, so what stands is said again and again."""

import asyncio
import logging
import time
from datetime import UTC
from typing import Any

import msgspec

from minewater.core.events import Alarm
from minewater.core.times import DAY_S, MINUTE_S, format_time
from minewater.core.words import say
from minewater.daemon.sinks.channel import Channel
from minewater.daemon.sinks.coverage import TEST_RULE
from minewater.daemon.sinks.onward import Onward, failing
from minewater.daemon.sinks.sink import Outlook, Unreachable
from minewater.daemon.store.outbox import CALLS
from minewater.site.channels import Alertmanager
from minewater.site.file import Site

log = logging.getLogger(__name__)

HEARTBEAT = "MinewaterHeartbeat"
HEARTBEATS_MISSED = 3
# Long, so that a dead daemon does not look like an all-clear.
ALARM_LASTS_S = DAY_S
TEST_LASTS_S = 15 * MINUTE_S
TEST_WATCH_S, TEST_LOOK_S = 3.0, 0.1
DESCRIPTION_BYTES = 8000


class Held(msgspec.Struct, rename="camel"):
    """An alert that Alertmanager has."""

    labels: dict[str, str]
    annotations: dict[str, str]
    updated_at: str


class AlertmanagerChannel(Channel):
    incident_per_call = True  # it would take news under the same labels for a repeat

    def __init__(self, kind: str, settings: Alertmanager, site: Site) -> None:
        super().__init__(kind, settings, site)
        self.http = self.endpoint("/api/v2/alerts")
        self._onward = Onward(self.endpoint("/metrics"))
        self._shared = settings.shared
        self.refresh_s = self._every_s = settings.every.seconds
        self._ours = {"source": "minewater", "site": site.about.name}

    async def deliver(self, alarms: list[Alarm]) -> None:
        (alarm,) = alarms
        if alarm.state in CALLS:
            lasts_s = TEST_LASTS_S if alarm.rule == TEST_RULE else ALARM_LASTS_S
            await self.http.call([self._alert(alarm, lasts_s)])
        elif alarm.state == "cleared":
            await self.http.call([self._alert(alarm, 0)])

    async def refresh(self, outlook: Outlook) -> None:
        alerts = [self._alert(a, ALARM_LASTS_S) for a in outlook.standing if self.wants(a)]
        if outlook.healthy:
            labels = self._ours | {"alertname": HEARTBEAT, "severity": "none"}
            span = _span(time.time(), HEARTBEATS_MISSED * self._every_s)
            alerts.append({"labels": labels} | span)
        if alerts:
            await self.http.call(alerts)
        await self._resolve_all_but([alert["labels"] for alert in alerts])
        if not self._shared and (fault := await self._onward.fault()) != self.onward_fault:
            log.warning("%s: %s", self.name, fault or "Alertmanager reports no more failures")
            self.onward_fault = fault

    async def test(self, alarm: Alarm, hold_s: float) -> str:
        before = None if self._shared else await self._onward.tally()
        await self.deliver([alarm])
        began = time.monotonic()
        await asyncio.sleep(hold_s)
        while before and (now := await self._onward.tally()):
            if failed := now.failed - before.failed:
                raise Unreachable(failing(list(failed)))
            if now.tried - before.tried:
                return "Alertmanager has since sent a notification"
            if time.monotonic() - began >= TEST_WATCH_S:
                return "Alertmanager has told nobody: check its routes, and --hold past group_wait"
            await asyncio.sleep(TEST_LOOK_S)
        return "whether Alertmanager told anyone is not known"

    async def close(self) -> None:
        await super().close()
        await self._onward.metrics.close()

    async def _resolve_all_but(self, wanted: list[dict[str, str]]) -> None:
        """Each call makes a new alert there, and leaves the old one behind."""
        answer = await self.http.call(query={"filter": 'source="minewater"'})
        try:
            held = msgspec.json.decode(answer, type=list[Held])
        except msgspec.DecodeError:
            raise Unreachable(say("not-from", service="Alertmanager")) from None
        strays = [
            # It ends by Alertmanager's own clock, which ours may be ahead of.
            {"labels": alert.labels, "annotations": alert.annotations}
            | dict.fromkeys(("startsAt", "endsAt"), alert.updated_at)
            for alert in held
            if self._ours.items() <= alert.labels.items()
            and alert.labels not in wanted
            and alert.labels.get("alertname") not in (HEARTBEAT, TEST_RULE)
        ]
        if strays:
            await self.http.call(strays)

    def _alert(self, alarm: Alarm, lasts_s: float) -> dict[str, Any]:
        labels = {"alertname": alarm.rule, "station": alarm.station, "severity": alarm.level}
        labels["call"] = alarm.raised_id if alarm.state == "cleared" else alarm.id
        alert = {
            "labels": self._ours | labels | ({"role": alarm.role} if alarm.role else {}),
            "annotations": {
                "summary": self.wording.title(alarm),
                "description": self.wording.text([alarm], DESCRIPTION_BYTES),
            },
        }
        link = {"generatorURL": self.wording.link} if self.wording.link else {}
        return alert | link | _span(alarm.time, lasts_s)


def _span(since: float, lasts_s: float) -> dict[str, str]:
    now = time.time()
    return {
        "startsAt": format_time(min(since, now), UTC),
        "endsAt": format_time(now + lasts_s, UTC),
    }
