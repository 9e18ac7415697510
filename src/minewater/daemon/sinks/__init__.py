"""Where events go. A sink only tries; the courier owns order, grouping, pace and retries."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from minewater.core.errors import UserError
from minewater.daemon.sinks.alertmanager import AlertmanagerChannel
from minewater.daemon.sinks.apprise import AppriseChannel
from minewater.daemon.sinks.channel import Channel
from minewater.daemon.sinks.courier import Courier
from minewater.daemon.sinks.dingtalk import DingTalk
from minewater.daemon.sinks.feishu import Feishu
from minewater.daemon.sinks.pagerduty import PagerDutyChannel
from minewater.daemon.sinks.sink import Sink
from minewater.daemon.sinks.slack import Slack
from minewater.daemon.sinks.teams import Teams
from minewater.daemon.sinks.webhook import WebhookChannel
from minewater.daemon.sinks.wecom import WeCom
from minewater.daemon.store.outbox import INFLUXDB, Addressee
from minewater.site.file import Site

# By the key of their tables in the site file.
CHANNELS: dict[str, Callable[[str, Any, Site], Channel]] = {
    "webhooks": WebhookChannel,
    "slack": Slack,
    "teams": Teams,
    "dingtalk": DingTalk,
    "wecom": WeCom,
    "feishu": Feishu,
    "pagerduty": PagerDutyChannel,
    "alertmanager": AlertmanagerChannel,
    "apprise": AppriseChannel,
}


def build_channels(site: Site) -> list[Channel]:
    """Reads the secrets, and connects to nothing yet."""
    channels: list[Channel] = []
    for key, number, settings in site.routes():
        kind = "webhook" if key == "webhooks" else key
        try:
            channel = CHANNELS[key](kind, settings, site)
            channel.name = settings.name or f"{kind}-{number}"
            if any(channel.key == other.key or channel.name == other.name for other in channels):
                raise UserError("another channel has the same address or name: remove one")
        except UserError as error:
            raise UserError(f"{key} #{number}: {error}") from None
        channels.append(channel)
    return channels


def build_sinks(site: Site) -> list[Sink]:
    sinks: list[Sink] = [*build_channels(site)]
    if site.influxdb:
        from minewater.daemon.sinks.influxdb import InfluxSink  # its client is slow to import

        sinks.append(InfluxSink(site.influxdb, site.about.name))
    return sinks


def addressees(sinks: list[Sink]) -> dict[str, Addressee]:
    return {sink.key: Addressee(sink.wants, sink.incident_per_call) for sink in sinks}


def courier_for(sink: Sink, state_dir: Path, *arguments: Any) -> Courier:
    """The other arguments are a Courier's."""
    if sink.key != INFLUXDB:
        return Courier(sink, *arguments)
    from minewater.daemon.sinks.influx_courier import InfluxCourier  # slow to import

    return InfluxCourier(state_dir, sink, *arguments)
