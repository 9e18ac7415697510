"""Which of a site's alarms its routes carry, and which reach nobody."""

from collections.abc import Iterator

from minewater.core.events import LEVELS, SITE_STATION, Level
from minewater.site.built_in import DISK_RULE
from minewater.site.file import Site
from minewater.site.rules import Rule

TEST_RULE = "test-alarm"
SITE_RULES = (
    *("undelivered", "feed", "backlog", "site-file", "damaged", "disk-filling"),
    *("stalled", "mismatch", "lost"),  # on Kafka
)


def everyone_hears(site: Site) -> set[str]:
    """The rules that pass every filter. Word of a dead channel must have a second way out."""
    lonely = {
        rule.id
        for rule in site.all_rules()
        if rule.id == "undelivered" and _reach(site, rule.level, SITE_STATION, rule.role) < 2
    }
    return {DISK_RULE} | lonely


def unrouted(site: Site) -> list[str]:
    """One line for each level and role that reaches nobody, with its stations and rules."""
    if not any(site.routes()):
        return ["there is no channel, such as [[webhooks]], so alarms are shown but sent to nobody"]
    gaps: dict[tuple[Level, str], tuple[dict[str, None], dict[str, None]]] = {}
    unfiltered = everyone_hears(site)
    for rule in site.all_rules():
        for level, station, role in _cases(site, rule):
            if rule.id not in unfiltered and not _reach(site, level, station, role):
                stations, rules = gaps.setdefault((level, role), ({}, {}))
                stations[station] = rules[rule.id] = None
    return [
        f"no route takes {level} alarms {f'for the role {role}' if role else 'with no role'} "
        f"at {', '.join(stations)} (rules: {', '.join(rules)})"
        for worst in reversed(LEVELS)
        for (level, role), (stations, rules) in gaps.items()
        if level == worst
    ]


def _cases(site: Site, rule: Rule) -> Iterator[tuple[Level, str, str]]:
    stations = rule.stations or site.stations
    roles = [rule.role]
    while (role := site.roles.get(roles[-1])) and role.escalate_to not in (None, *roles):
        roles.append(str(role.escalate_to))
    for level in LEVELS if rule.id == "observation" else [rule.level]:  # the operator chooses
        for station in [SITE_STATION] if rule.id in SITE_RULES else stations:
            yield from ((level, station, name) for name in roles)


def _reach(site: Site, level: Level, station: str, role: str) -> int:
    return sum(route.takes(level, station, role) for _, _, route in site.routes())
