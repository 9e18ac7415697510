"""The site file's tables about where readings come from."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from msgspec import Meta, field

from minewater.core.errors import quote
from minewater.site.channels import Address
from minewater.site.hints import Hints
from minewater.site.settings import Duration, Table, split_address, suggest

TOPIC_SLOTS = ("{station}", "{quantity}")
LEAST_WEATHER_GAP_S = 60.0


class Telemetry(Hints, kw_only=True):
    """A feed of messages, each of which may carry its sensor's own verdict."""

    good_quality: list[str] = []  # codes that mean good here, besides the usual words


class Mqtt(Telemetry, kw_only=True):
    broker: str
    topics: Annotated[list[str], Meta(min_length=1)]
    name: str | None = None
    client_id: Annotated[str, Meta(min_length=1, max_length=200)] | None = None
    tls: bool | None = None  # unless set, on for any host but this one
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password_env: str | None = None
    password_file: Path | None = None
    # JMESPath expressions, for a nested payload.
    records_path: str | None = None
    values_path: str | None = None
    time_path: str | None = None
    station_path: str | None = None
    quality_path: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, path in self.paths().items():
            _check_path(key, path)
        if not split_address("broker", self.broker)[1]:
            raise ValueError("`broker` needs a port other than 0")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, so remove `tls = false`")
        if self.has_secret("password") and not self.username:
            raise ValueError("a password needs a `username`")
        for topic in self.topics:
            levels = topic.split("/")
            plain = [level for level in levels if level not in ("+", "#", *TOPIC_SLOTS)]
            if not topic or "#" in levels[:-1] or re.search(r"[+#{}\0]", "".join(plain)):
                raise ValueError(
                    f"the topic {quote(topic)} is not usable: +, {{station}} and {{quantity}} "
                    "each fill a level, and # the last"
                )

    def paths(self) -> dict[str, str]:
        keys = (key for key in self.__struct_fields__ if key.endswith("_path"))
        return {key: path for key in keys if (path := getattr(self, key)) is not None}


def _check_path(key: str, path: str) -> None:
    try:
        nodes: list[Any] = [jmespath.compile(path).parsed]
    except (JMESPathError, RecursionError):
        raise ValueError(
            f"`{key}`: {quote(path)} is not JMESPath: write it like data.readings[0].time, "
            'with no $ before it, and "double quotes" round a key that has other signs'
        ) from None
    # The library would find a wrong function only when a message came.
    functions: dict[str, Any] = Functions.FUNCTION_TABLE
    for node in nodes:
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] != "function_expression":
            continue
        name, given = node["value"], len(node["children"])
        if name not in functions:
            hint = suggest(name, list(functions)) or "use one of its own"
            raise ValueError(f"`{key}`: JMESPath has no function {quote(name)}: {hint}")
        takes = functions[name]["signature"]
        if given < len(takes) or (given > len(takes) and not takes[-1].get("variadic")):
            raise ValueError(f"`{key}`: give {name}() {len(takes)} argument(s), not {given}")


class LineProtocol(Telemetry, kw_only=True):
    station_tag: str = "station"


class Folder(Hints, kw_only=True):
    path: Path
    name: str | None = None
    pattern: Annotated[str, Meta(min_length=1)] = "*"
    every: Duration = field(default_factory=lambda: Duration(2))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every.seconds <= 0:
            raise ValueError("`every` must be longer than zero")
        if Path(self.pattern).is_absolute() or re.search(r"[^/]\*\*|\*\*[^/]", self.pattern):
            raise ValueError('write `pattern` like "*.csv", or "**/*.csv" for subfolders too')


class OpenMeteo(Address, kw_only=True):
    default_url: ClassVar[str] = "https://api.open-meteo.com/v1/forecast"

    station: str
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    name: str | None = None
    elevation_m: float | None = None
    past_days: Annotated[int, Meta(ge=0, le=92)] = 14
    every: Duration = field(default_factory=lambda: Duration(3600))
    api_key_env: str | None = None
    api_key_file: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.every.seconds < LEAST_WEATHER_GAP_S:
            raise ValueError("`every` must be at least 1m: the service limits its callers")


class Feeds(Table, kw_only=True):
    """The site file's [feeds]."""

    mqtt: list[Mqtt] = []
    folder: list[Folder] = []
    open_meteo: list[OpenMeteo] = []
    line_protocol: LineProtocol = field(default_factory=LineProtocol)

    def __post_init__(self) -> None:
        names = [name for name, _ in self.named()]
        if len(set(names)) < len(names):
            raise ValueError("two feeds have the same `name`: give each its own")

    def named(self) -> Iterator[tuple[str, Mqtt | Folder | OpenMeteo | LineProtocol]]:
        yield "line-protocol", self.line_protocol
        kinds: dict[str, Sequence[Mqtt | Folder | OpenMeteo]]
        kinds = {"mqtt": self.mqtt, "folder": self.folder, "open-meteo": self.open_meteo}
        for kind, tables in kinds.items():
            for number, table in enumerate(tables, 1):
                yield table.name or f"{kind}-{number}", table
