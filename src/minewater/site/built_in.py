"""The rules that every site has, and how a site file may tune them."""

from msgspec import field
from msgspec.structs import replace

from minewater.core.events import Level
from minewater.core.times import DAY_S, HOUR_S
from minewater.core.words import say
from minewater.site.rules import Rule
from minewater.site.settings import Duration, Table

OBSERVATION, MAINTENANCE = "observation", "maintenance"
SENSOR_FAULT, WEATHER_GAP = "sensor-fault", "weather-gap"
SITE_FILE, DAMAGED = "site-file", "damaged"
OVERFLOW, DRAW_DOWN = "overflow", "draw-down"
DISK_FILLING = "disk-filling"
LIMIT, LIMIT_NEAR, LIMIT_UNJUDGED = "limit", "limit-near", "limit-unjudged"
SAMPLE_DUE, SAMPLE_MISSED = "sample-due", "sample-missed"
DISK_RULE = "disk-full"  # raised outside the engine, so it has no rule here


class Tuning(Table):
    enabled: bool = True
    level: Level | None = None
    action: str | None = None
    role: str | None = None
    latch: bool | None = None
    raise_for: Duration | None = field(name="for", default=None)
    clear_for: Duration | None = None


_RULES = (
    Rule(id="silent"),
    Rule(id=SENSOR_FAULT),
    Rule(id="change", level="advisory", signal="change.rare", above=0.5),
    Rule(id="surge", signal="surge", above=0.5),
    Rule(
        id=OVERFLOW,  # its stage makes it critical when the pumps cannot hold the inflow
        signal="storage.overflow",
        above=0.5,
        clear_for=Duration(HOUR_S / 6),
    ),
    Rule(
        id=DRAW_DOWN,
        signal="storage.spill_probability",
        above=0.2,
        clear=0.1,
        clear_for=Duration(DAY_S),  # one forecast may be kinder than the next
    ),
    Rule(
        id="freshet",
        level="advisory",
        signal="freshet",
        above=0.5,
        clear_for=Duration(14 * DAY_S),  # a cold spell does not end the melt
    ),
    Rule(id=WEATHER_GAP, signal="flow.gap", above=0.5),
    Rule(id="unexplained-flow", signal="flow.unexplained", above=0),
    Rule(id="intrusion", signal="source.intrusion", above=0.5),
    Rule(
        id="unknown-water",
        signal="source.unknown",
        above=0.5,
        clear_for=Duration(HOUR_S),  # water on the edge of the known flickers in and out
    ),
    # The rulebook makes a rule like each of these five for every limit of the permit.
    Rule(id=LIMIT),
    Rule(id=LIMIT_NEAR, level="advisory"),
    Rule(id=LIMIT_UNJUDGED, level="advisory"),
    Rule(id=SAMPLE_DUE, level="advisory"),
    Rule(id=SAMPLE_MISSED, level="advisory"),
    Rule(id=OBSERVATION),
    Rule(id=MAINTENANCE, level="advisory"),
    Rule(id="rejected"),
    Rule(id="feed"),
    Rule(id="no-signal"),
    Rule(id="undelivered"),
    Rule(id="backlog"),
    Rule(id="stalled", level="critical"),
    Rule(id=SITE_FILE),
    Rule(id=DAMAGED, level="critical"),
    Rule(id=DISK_FILLING),
    Rule(id="lost"),
    Rule(id="mismatch"),
)
BUILT_IN = tuple(replace(rule, action=say(f"do-{rule.id}")) for rule in _RULES)
