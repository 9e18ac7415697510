"""The site file: its keys, their checks, and its secrets."""

import re
import tomllib
from collections.abc import Iterator
from datetime import tzinfo
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field, inspect

from minewater.core.errors import UserError, quote
from minewater.core.events import SITE_STATION
from minewater.core.quantities import check_name
from minewater.core.series.display import Display, display
from minewater.core.series.registry import fractions_of, measured_as
from minewater.core.times import parse_duration, parse_zone
from minewater.site import drills
from minewater.site.built_in import BUILT_IN, DISK_RULE, MAINTENANCE, OBSERVATION, Tuning
from minewater.site.channels import Delivery
from minewater.site.feeds import Feeds
from minewater.site.formulas import Formulas
from minewater.site.kafka import Kafka
from minewater.site.limits import standardised
from minewater.site.permit import Limit, ReportSettings, check_permit, with_standard_limits
from minewater.site.plan import Plan
from minewater.site.rules import Role, Rule
from minewater.site.settings import Days, Duration, Table, is_loopback, split_address, suggest
from minewater.site.stations import Station


class About(Table):
    name: Annotated[str, Meta(min_length=1)]
    timezone: str = "UTC"
    state_dir: Path = Path("state")
    keep_days: Days | None = None  # for good
    keep_alarm_days: Days | None = None
    role: str = ""  # for rules that name none
    units: dict[str, str] = {}  # how people see each quantity; those of the rules are filled in

    def __post_init__(self) -> None:
        parse_zone(self.timezone)


class Http(Table):
    listen: str = "127.0.0.1:8750"
    feed_token_env: str | None = None
    feed_token_file: Path | None = None
    view_token_env: str | None = None
    view_token_file: Path | None = None
    operate_token_env: str | None = None
    operate_token_file: Path | None = None
    sign_on_header: str | None = None  # in which a proxy names the person
    sign_on_from: list[str] = []  # that proxy's addresses

    def __post_init__(self) -> None:
        host, _ = self.address
        tokens = self.has_secret("feed_token"), self.has_secret("view_token")
        some = any(tokens) or self.has_secret("operate_token")
        if not all(tokens) and (some or not is_loopback(host)):
            why = "tokens come as a pair" if some else f"{host} is not a loopback address"
            raise ValueError(f"{why}: set both feed_token_env and view_token_env (or _file)")

    @property
    def address(self) -> tuple[str, int]:
        return split_address("listen", self.listen)


class Site(Delivery, kw_only=True, dict=True):
    about: About = field(name="site")
    stations: Annotated[dict[str, Station], Meta(min_length=1)]
    http: Http = field(default_factory=Http)
    feeds: Feeds = field(default_factory=Feeds)
    source_groups: dict[str, list[str]] = {}
    rules: list[Rule] = []
    limits: list[Limit] = []
    report: ReportSettings = field(default_factory=ReportSettings)
    roles: dict[str, Role] = {}
    builtin: dict[str, Tuning] = {}
    kafka: Kafka | None = None
    plan: Plan | None = None

    def __post_init__(self) -> None:
        for name, station in self.stations.items():
            if check_name(name) == SITE_STATION:
                raise ValueError(f"the station name {SITE_STATION} is reserved")
            if station.weather is not None:
                self._check_station(station.weather, f"stations.{name}.weather")
            for source in station.feeders:
                self._check_station(source, f"stations.{name}.storage.inflow_from")
        self.formulas  # noqa: B018 (it checks them)
        for name, members in self.source_groups.items():
            if not (check_name(name) and check_name(f"source.group.{name}") and members):
                raise ValueError(f"source_groups.{name} is empty: list the sources that it sums")
        for name, feed in self.feeds.named():
            if feed.station is not None:
                self._check_station(feed.station, f"the feed {name}")
        taken = {rule.id: f"tune it under [builtin.{rule.id}]" for rule in BUILT_IN}
        taken[DISK_RULE] = "it is the daemon's own, so choose another id"
        for rule in self.rules:
            if rule.id in taken:
                raise ValueError(f"there is already a rule {quote(rule.id)}: {taken[rule.id]}")
            taken[rule.id] = "give each its own id"
            if not rule.conditions and not rule.observation:
                raise ValueError(
                    f"rule {quote(rule.id)} needs `signal`, `all`, `any` or `observation`"
                )
            for name in filter(
                None, (*(rule.stations or ()), *(c.station for c in rule.conditions))
            ):
                self._check_station(name, f"rule {quote(rule.id)}")
        named = {f"rule {quote(rule.id)}": rule.role for rule in self.all_rules()}
        named |= {
            f"roles.{check_name(name)}": role.escalate_to or "" for name, role in self.roles.items()
        }
        for place, role in named.items():
            if role and role not in self.roles:
                fix = suggest(role, list(self.roles)) or f"add [roles.{role}]"
                raise ValueError(f"{place} names the unknown role {quote(role)}: {fix}")
        check_permit(self.limits, self.report, self.stations, self._check_station)
        if self.plan:
            self.plan.check(self.stations)
        self.check_routes(list(self.stations), list(self.roles))

    def _check_station(self, name: str, place: str) -> None:
        if name not in self.stations:
            raise ValueError(
                f"{place} names the unknown station {quote(name)}: "
                + (suggest(name, list(self.stations)) or f"add [stations.{name}]")
            )

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.stations)

    def joins(self) -> Iterator[tuple[str, str]]:
        """Each station with another whose values it needs."""
        for name, station in self.stations.items():
            steps = self.formulas.at.get(name, ())
            others = (
                station.weather,
                *station.feeders,
                *(at for step in steps for at, _ in step.reads),
            )
            yield from ((name, other) for other in others if other)
        for rule in self.rules:
            named = (condition.station for condition in rule.conditions if condition.station)
            yield from product(rule.stations or self.stations, named)

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.about.timezone)

    @property
    def watched(self) -> frozenset[str]:
        """The signals that the site's own rules name, with their other fractions."""
        return frozenset(
            n for rule in self.rules for signal in rule.signals for n in fractions_of(signal)
        ).union(*(limit.needs for limit in self.limits))

    def display(self, name: str) -> Display:
        """How people at this site see a series."""
        units = self.about.units
        return display(name, units.get(name) or units.get(measured_as(name), ""))

    def all_rules(self) -> list[Rule]:
        """The site's own rules, then the built-in ones that it leaves on, as it tunes them."""
        rules: list[Rule] = [*self.rules]
        for rule in BUILT_IN:
            tuning = msgspec.structs.asdict(self.builtin.get(rule.id, Tuning()))
            enabled = tuning.pop("enabled")
            changes = {key: value for key, value in tuning.items() if value is not None}
            if not rule.signal and not changes.keys() <= {"level", "action", "role"}:
                raise ValueError(
                    f"builtin.{rule.id} takes only `enabled`, `level`, `action` and `role`"
                )
            if not enabled and rule.id in (OBSERVATION, MAINTENANCE):
                raise ValueError(f"builtin.{rule.id} cannot be turned off: only people raise it")
            if enabled:
                rules.append(msgspec.structs.replace(rule, **changes))
        return [msgspec.structs.replace(rule, role=rule.role or self.about.role) for rule in rules]


def load_site(path: Path) -> Site:
    """Read a site file, or the site.toml in a folder."""
    return site_from(site_text(site_file(path)), site_file(path))


def site_file(path: Path) -> Path:
    return path / "site.toml" if path.is_dir() else path


def site_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: save the site file as UTF-8") from None


def site_from(text: str, path: Path) -> Site:
    try:
        return parse_site(drills.cut_off(tomllib.loads(text), path.parent), path.parent)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def reloaded(old: Site, new: Site) -> Site:
    """Return the new site, if a running process can change to it."""
    fixed = {
        "site.name": (old.about.name, new.about.name),
        "site.state_dir": (old.about.state_dir, new.about.state_dir),
        "http.listen": (old.http.listen, new.http.listen),
        "[kafka]": (old.kafka, new.kafka),
    }
    for key, (was, now) in fixed.items():
        if was != now:
            raise UserError(f"a change to {key} needs a restart")
    return new


def parse_site(document: dict[str, Any], folder: Path) -> Site:
    def decode(kind: type, raw: Any) -> Any:
        if kind is Duration:
            return Duration(parse_duration(raw))
        if not isinstance(raw, str):
            raise ValueError("expected a path in quotes")
        return folder / raw

    def convert(table: object, kind: Any, place: str) -> Any:
        try:
            return msgspec.convert(table, kind, dec_hook=decode)
        except msgspec.ValidationError as error:
            raise UserError(_explain(str(error), kind, place)) from None

    document = with_standard_limits(standardised(document))
    # msgspec's own message would not name the station, the role or the built-in rule.
    for section, kind in (("stations", Station), ("roles", Role), ("builtin", Tuning)):
        if isinstance(document.get(section), dict):
            for name, table in document[section].items():
                convert(table, kind, f"{section}.{name}")
                if kind is Tuning and name not in (ids := [rule.id for rule in BUILT_IN]):
                    raise UserError(f"builtin.{name}: the built-in rules are {', '.join(ids)}")
    site: Site = convert(document, Site, "")
    if "state_dir" not in document["site"]:
        site.about.state_dir = folder / site.about.state_dir
    return site


def _explain(message: str, kind: Any, place: str) -> str:
    """Put msgspec's "WHAT - at `$.where`" in the words of a TOML file."""
    message, _, inner = message.partition(" - at `$")
    place = (place + inner.rstrip("`")).lstrip(".")
    place = re.sub(r"\[(\d+)\]", lambda index: f" #{int(index[1]) + 1}", place)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message):
        keys = _keys(inspect.type_info(kind), re.findall(r"\.(\w+)", inner))
        hint = suggest(unknown[1], keys) or "remove it"
        if f"{unknown[1]}_env" in keys:
            hint = f"secrets stay out of this file, so use {unknown[1]}_env or {unknown[1]}_file"
        message = f"unknown key {quote(unknown[1])}: {hint}"
    message = message.replace("Object missing required field", "add the missing key")
    if message.startswith("Invalid enum value") and "level" in place.rpartition(".")[2]:
        message = message.replace("Invalid enum value", "use advisory, warning or critical, not")
    return f"{place}: {message}" if place else message


def _keys(kind: inspect.Type, path: list[str]) -> list[str]:
    """Those of the table that the path leads to, through any lists and named tables."""
    match kind:
        case inspect.StructType(fields=fields) if path:
            return _keys(next(f.type for f in fields if f.encode_name == path[0]), path[1:])
        case inspect.StructType(fields=fields):
            return [f.encode_name for f in fields]
        case inspect.ListType(item_type=inner) | inspect.DictType(value_type=inner):
            return _keys(inner, path)
        case inspect.UnionType(types=kinds):
            return [key for one in kinds for key in _keys(one, path)]
    return []
