"""The site file's tables about where alarms and data go."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from msgspec import field

from minewater.core.errors import UserError, quote
from minewater.core.events import LEVELS, SITE_STATION, Level
from minewater.core.quantities import check_name
from minewater.site.settings import Days, Duration, Table, check_url, suggest

LANGUAGES = ("en", "zh")
LONGEST_LINK = 300  # it is never shortened, so it must leave room in the smallest message
NO_PROXY = "none"


class Messages(Table):
    language: str = "en"
    link: str = ""

    def __post_init__(self) -> None:
        _check_language(self.language)
        if self.link:
            check_url(self.link)
        if len(self.link.encode()) > LONGEST_LINK:
            raise ValueError(f"`link` must be at most {LONGEST_LINK} characters")


class Outbound(Table, kw_only=True):
    """A table that the daemon calls out to."""

    proxy: str | None = None
    proxy_env: str | None = None
    proxy_file: Path | None = None

    def __post_init__(self) -> None:
        if self.proxy is not None:
            if self.has_secret("proxy"):
                raise ValueError("give only one of `proxy`, `proxy_env` and `proxy_file`")
            check_proxy(self.proxy, "`proxy`")


class Address(Outbound, kw_only=True):
    """A URL, which may itself be a secret."""

    default_url: ClassVar[str] = ""

    url: str | None = None
    url_env: str | None = None
    url_file: Path | None = None
    timeout: Duration = field(default_factory=lambda: Duration(10))

    def __post_init__(self) -> None:
        super().__post_init__()
        given = (self.url is not None) + self.has_secret("url")
        if given > 1 or not (given or self.default_url):
            raise ValueError("give exactly one of `url`, `url_env` and `url_file`")
        if self.url is not None:
            self.check(self.url)
        if self.timeout.seconds <= 0:
            raise ValueError("`timeout` must be longer than zero")

    def check(self, url: str) -> None:
        check_url(url)

    def read_url(self) -> str:
        url = self.url or self.secret("url") or self.default_url
        try:
            self.check(url)
        except ValueError as error:
            raise UserError(str(error)) from None
        return url


class Route(Address, kw_only=True):
    """A channel, and which alarms go to it."""

    name: str | None = None
    min_level: Level = "advisory"
    stations: list[str] | None = None
    roles: list[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stations == [] or self.roles == []:
            raise ValueError("`stations` or `roles` is empty: name some, or leave it out for all")

    def takes(self, level: Level, station: str, *roles: str) -> bool:
        return (
            LEVELS.index(level) >= LEVELS.index(self.min_level)
            and (not self.stations or station in (*self.stations, SITE_STATION))
            and (not self.roles or any(role in self.roles for role in roles))
        )


class Webhook(Route, kw_only=True):
    secret_env: str | None = None
    secret_file: Path | None = None


class Worded(Route, kw_only=True):
    """A channel whose messages are for people."""

    language: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language is not None:
            _check_language(self.language)


class SignedChat(Worded, kw_only=True):
    secret_env: str | None = None
    secret_file: Path | None = None


class PagerDuty(Worded, kw_only=True):
    default_url: ClassVar[str] = "https://events.pagerduty.com/v2/enqueue"

    routing_key_env: str | None = None
    routing_key_file: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_secret("routing_key"):
            raise ValueError("give the integration key in `routing_key_env` or `routing_key_file`")


class Alertmanager(Worded, kw_only=True):
    every: Duration = field(default_factory=lambda: Duration(60))
    shared: bool = False  # its failed notifications may then be other people's

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_every(self.every)


class Apprise(Worded, kw_only=True):
    def check(self, url: str) -> None:
        """Apprise has its own schemes, and judges the URL when the channel is built."""
        if is_web(url):
            check_url(url)


class Heartbeat(Address, kw_only=True):
    every: Duration = field(default_factory=lambda: Duration(60))

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_every(self.every)


class InfluxDB(Outbound, kw_only=True):
    url: str
    bucket: str = "minewater"
    username: str | None = None
    token_env: str | None = None
    token_file: Path | None = None
    backlog_days: Days = 7  # for which what it lacks outlasts a shorter keep_days

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.bucket)
        check_url(self.url)
        if "@" in urlsplit(self.url).netloc:
            raise ValueError("take the password out of `url`: use `username` and `token_env`")


class Delivery(Table, kw_only=True):
    """These are top-level keys of the site file."""

    messages: Messages = field(default_factory=Messages)
    webhooks: list[Webhook] = []
    slack: list[Worded] = []
    teams: list[Worded] = []
    dingtalk: list[SignedChat] = []
    wecom: list[Worded] = []
    feishu: list[SignedChat] = []
    pagerduty: list[PagerDuty] = []
    alertmanager: list[Alertmanager] = []
    apprise: list[Apprise] = []
    heartbeat: Heartbeat | None = None
    influxdb: InfluxDB | None = None

    def routes(self) -> Iterator[tuple[str, int, Route]]:
        """Each channel, with its table's key and its number among those tables."""
        for key in Delivery.__struct_fields__:
            if isinstance(tables := getattr(self, key), list):
                yield from ((key, number, route) for number, route in enumerate(tables, 1))

    def check_routes(self, stations: list[str], roles: list[str]) -> None:
        """Raise ValueError if a route names what the site lacks."""
        for key, number, route in self.routes():
            for kind, named, known in (
                ("station", route.stations, [*stations, SITE_STATION]),
                ("role", route.roles, [*roles, ""]),
            ):
                for name in named or ():
                    if name not in known:
                        raise ValueError(
                            f"{key} #{number} names the unknown {kind} {quote(name)}: "
                            + (suggest(name, known) or f"add [{kind}s.{name}]")
                        )


def is_web(url: str) -> bool:
    return url.lower().startswith(("http:", "https:"))


def check_proxy(proxy: str, place: str) -> None:
    """The message never repeats the URL, which may hold a password."""
    if proxy == NO_PROXY:
        return
    try:
        check_url(proxy)
        if "@" in proxy and "@" not in urlsplit(proxy).netloc:  # a / ? or # ended the host early
            raise ValueError
    except ValueError:
        raise ValueError(
            f"{place} must look like http://host:port or http://user:password@host:port, "
            "with any punctuation in the password percent-encoded"
        ) from None


def _check_language(language: str) -> None:
    if language not in LANGUAGES:
        raise ValueError('`language` must be "en" or "zh"')


def _check_every(every: Duration) -> None:
    if not 0 < every.seconds <= 3600:
        raise ValueError("`every` must be longer than zero, and at most 1h")
