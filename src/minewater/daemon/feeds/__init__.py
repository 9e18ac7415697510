"""Where readings come from, besides posts of JSON and Kafka's readings topic."""

from minewater.core.errors import UserError
from minewater.daemon.feeds.feed import Feed
from minewater.daemon.feeds.folder import FolderFeed
from minewater.daemon.feeds.line_protocol import LineProtocolFeed
from minewater.daemon.feeds.open_meteo import WeatherFeed
from minewater.site.feeds import Folder, LineProtocol, Mqtt, OpenMeteo
from minewater.site.file import Site


def build_feeds(site: Site) -> list[Feed]:
    """Reads the secrets, and connects to nothing yet."""
    feeds: list[Feed] = []
    for name, settings in site.feeds.named():
        try:
            match settings:
                case LineProtocol():
                    feeds.append(LineProtocolFeed(name, settings, site))
                case Folder():
                    feeds.append(FolderFeed(name, settings, site))
                case OpenMeteo():
                    feeds.append(WeatherFeed(name, settings, site))
                case Mqtt():
                    from minewater.daemon.feeds.mqtt import MqttFeed  # its client is slow to import

                    feeds.append(MqttFeed(name, settings, site))
        except UserError as error:
            raise UserError(f"the feed {name}: {error}") from None
    return feeds
