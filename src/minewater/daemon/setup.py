"""All that the daemon takes from outside: the site file, and the models and secrets it names."""

from minewater.daemon.feeds import build_feeds
from minewater.daemon.sinks import build_sinks
from minewater.daemon.sinks.heartbeat import Pulse
from minewater.daemon.web.access import Access
from minewater.models.catalog import Catalog
from minewater.site.file import Site


class Setup:
    """Making one checks everything and connects to nothing, so a bad one costs nothing."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.access = Access(site.http, site.about.state_dir)
        self.sinks = build_sinks(site)
        self.feeds = build_feeds(site)
        self.catalog = Catalog.load(site)
        self.pulse = Pulse(site.heartbeat) if site.heartbeat else None
        if site.kafka:
            from minewater.daemon.kafka.connection import client_options

            client_options(site.kafka)
