"""Where events go. A sink only tries; the courier owns order, waiting and retries."""

from minewater.daemon.sinks.influxdb import InfluxSink
from minewater.daemon.sinks.sink import Sink
from minewater.daemon.sinks.webhook import WebhookSink
from minewater.errors import UserError
from minewater.site import Site


def build_sinks(site: Site) -> list[Sink]:
    """Reads the secrets, and connects to nothing yet."""
    sinks: list[Sink] = []
    for number, settings in enumerate(site.webhooks, 1):
        try:
            sink = WebhookSink(settings, settings.name or f"webhook-{number}", site.zone)
            if any(sink.key == other.key or sink.name == other.name for other in sinks):
                raise UserError("another webhook has the same URL or name: remove one")
        except UserError as error:
            raise UserError(f"webhooks #{number}: {error}") from None
        sinks.append(sink)
    if site.influxdb:
        sinks.append(InfluxSink(site.influxdb, site.about.name))
    return sinks
