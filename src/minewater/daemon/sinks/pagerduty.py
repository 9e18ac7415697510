"""PagerDuty, by its Events API v2.

An acknowledged incident is silent, so each call for attention opens its own, keyed by its id.
"""

from typing import Any

from minewater.core.events import Alarm, episode
from minewater.core.times import format_time
from minewater.core.words import say
from minewater.daemon.sinks.channel import Channel
from minewater.daemon.sinks.sink import Unreachable
from minewater.daemon.sinks.wording import as_text
from minewater.daemon.store.outbox import CALLS
from minewater.site.channels import PagerDuty
from minewater.site.file import Site

SEVERITIES = {"advisory": "info", "warning": "warning", "critical": "critical"}
FOLLOW_UPS = {"cleared": "resolve", "acknowledged": "acknowledge", "shelved": "acknowledge"}
SUMMARY_BYTES = 1024
DETAILS_BYTES = 100_000  # of the 512 KB that an event may be


class PagerDutyChannel(Channel):
    gap_s = 0.5
    incident_per_call = True

    def __init__(self, kind: str, settings: PagerDuty, site: Site) -> None:
        self._routing_key = settings.secret("routing_key") or ""
        super().__init__(kind, settings, site, self._routing_key)

    async def deliver(self, alarms: list[Alarm]) -> None:
        (alarm,) = alarms
        if alarm.state in CALLS:
            event = self._trigger(alarm)
        elif alarm.state in FOLLOW_UPS:
            event = {"event_action": FOLLOW_UPS[alarm.state], "dedup_key": episode(alarm)}
        else:
            return
        if b'"success"' not in await self.http.call(event | {"routing_key": self._routing_key}):
            raise Unreachable(say("not-from", service="PagerDuty"))

    def _trigger(self, alarm: Alarm) -> dict[str, Any]:
        link = self.wording.link
        return {
            "event_action": "trigger",
            "dedup_key": alarm.id,
            "payload": {
                "summary": self.wording.summary(alarm, SUMMARY_BYTES),
                "source": as_text(alarm.station),
                "group": as_text(alarm.site),
                "class": as_text(alarm.rule),
                "severity": SEVERITIES[alarm.level],
                "timestamp": format_time(alarm.time, self.site.zone),
                "custom_details": {"message": self.wording.text([alarm], DETAILS_BYTES)},
            },
            "links": [{"href": link}] if link else [],
        }
