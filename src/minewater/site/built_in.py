"""The rules that every site has, and how a site file may tune them."""

from msgspec import field

from minewater.core.events import Level
from minewater.core.times import DAY_S, HOUR_S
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


BUILT_IN: tuple[Rule, ...] = (
    Rule(id="silent", action="Check the sensor, its power and its link. Inspect the station."),
    Rule(
        id=SENSOR_FAULT,
        action="Rules on it cannot see. Inspect the station, and check the sensor or the lab.",
    ),
    Rule(
        id="change",
        level="advisory",
        action="The readings have left their usual behaviour. Look at the trends.",
        signal="change.rare",
        above=0.5,
    ),
    Rule(
        id="surge",
        action="Find where the water comes from, and check the pumps. Accept it if safe.",
        signal="surge",
        above=0.5,
    ),
    Rule(
        id=OVERFLOW,  # its stage makes it critical when the pumps cannot hold the inflow
        action="Start every pump and check that it runs. Warn those below, and find the water.",
        signal="storage.overflow",
        above=0.5,
        clear_for=Duration(HOUR_S / 6),
    ),
    Rule(
        id=DRAW_DOWN,
        action="Treat or release that much in time, within the permit, or divert the inflow.",
        signal="storage.spill_probability",
        above=0.2,
        clear=0.1,
        clear_for=Duration(DAY_S),  # one forecast may be kinder than the next
    ),
    Rule(
        id="freshet",
        level="advisory",
        action="Check ditches, ponds and pumps for the spring melt.",
        signal="freshet",
        above=0.5,
        clear_for=Duration(14 * DAY_S),  # a cold spell does not end the melt
    ),
    Rule(
        id=WEATHER_GAP,
        action="Flow alarms cannot be relied on. Mend the weather feed, and send the missing days.",
        signal="flow.gap",
        above=0.5,
    ),
    Rule(
        id="unexplained-flow",
        action="More water than the weather explains. Look for a leak or a new inflow.",
        signal="flow.unexplained",
        above=0,
    ),
    Rule(
        id="intrusion",
        action="Sample the new water, and inspect the inflow. Accept it if safe.",
        signal="source.intrusion",
        above=0.5,
    ),
    Rule(
        id="unknown-water",
        action="Sample again, and ask the hydrogeologist where this water is from.",
        signal="source.unknown",
        above=0.5,
        clear_for=Duration(HOUR_S),  # water on the edge of the known flickers in and out
    ),
    # The rulebook makes a rule like each of these five for every limit of the permit.
    Rule(id=LIMIT, action="Check the result, cut the discharge, and report as the permit asks."),
    Rule(id=LIMIT_NEAR, level="advisory", action="Treat more or release less, and sample again."),
    Rule(
        id=LIMIT_UNJUDGED,
        level="advisory",
        action="Ask the lab for a result that can be judged, or sample again.",
    ),
    Rule(id=SAMPLE_DUE, level="advisory", action="Take the sample, or ask the lab for its result."),
    Rule(id=SAMPLE_MISSED, level="advisory", action="Sample now, and note the gap for the report."),
    Rule(id=OBSERVATION, action="Inspect the place, and follow the response plan for this level."),
    Rule(id=MAINTENANCE, level="advisory", action="Watch this station by other means."),
    Rule(id="rejected", action="Read the reasons with `minewater journal`, and fix the feed."),
    Rule(id="feed", action="Mend the feed, or correct or remove the file that it refused."),
    Rule(id="no-signal", action="Check the rule's signal name, and the feed that should carry it."),
    Rule(id="undelivered", action="Check the receiver and the network. Pass alarms on by hand."),
    Rule(id="backlog", action="Restore InfluxDB. Its oldest waiting data is being dropped."),
    Rule(
        id="stalled",
        level="critical",
        action="Stations are not being watched. Restore Kafka or the workers, and inspect by hand.",
    ),
    Rule(id=SITE_FILE, action="Older settings are running. Correct the site file, and reload."),
    Rule(
        id=DAMAGED,
        level="critical",
        action="Alarms may be lost. Inspect the stations, check the disk, and then reset this.",
    ),
    Rule(id=DISK_FILLING, action="Make room on the disk, or enlarge it, or set keep_days."),
    Rule(id="lost", action="Readings were lost. Send them again, and lengthen the retention."),
    Rule(id="mismatch", action="Give each worker the console's site file and models, and restart."),
)
