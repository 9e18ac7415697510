"""Runs a site on the demo's simulated mine with no pauses, prints its span, and goes on serving."""

import json
import sys
from datetime import UTC
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from minewater.core.readings import Reading
from minewater.core.times import day_start, site_day
from minewater.daemon.host import Host
from minewater.demo.story import OPENING, script
from minewater.site.last_good import SiteFile
from minewater.site.rules import Rule
from minewater.site.stations import Station
from minewater.site.storage import Storage

END = day_start(OPENING.toordinal() + 60, UTC)  # far enough into the story for an intrusion
STEPS_A_POST = 40


def awkward(name):
    """All that is special to PromQL, InfluxQL or a regular expression."""
    return name and f"""{name} "No. 1" (east/west) [it's] 北|$+*"""


def adjust(site):
    site.http.listen = sys.argv[2]
    sending = {reading.station: Station() for _, step in steps for reading in step}
    site.stations = {
        awkward(name): replace(station, weather=awkward(station.weather))
        for name, station in (sending | site.stations).items()
    }
    for storage in (station.storage for station in site.stations.values() if station.storage):
        storage.inflow_from = [*map(awkward, storage.inflow_from)]
    for rule in site.rules:
        rule.stations = rule.stations and [*map(awkward, rule.stations)]
    # Wherever the story has got to, one critical alarm stands.
    site.stations["dam"] = Station(storage=Storage([(0, 0), (50, 1e6)], 50))
    site.rules.append(
        Rule(id="spill", stations=["dam"], signal="level_m", above=2, level="critical")
    )
    return site


def gaugings(site, readings):
    """For each flow station that the script gives no gauge."""
    gauged = {reading.station for reading in readings if "flow_m3s" in reading.values}
    today = site_day(now, site.zone)
    return [
        Reading(name, day_start(day, site.zone), {"flow_m3s": 0.5}, now, whole_day=True)
        for name, station in site.stations.items()
        if station.flow_model and name not in gauged
        for day in range(today - 10, today)
    ]


async def feed():
    global now
    played = []
    for first in range(0, len(steps), STEPS_A_POST):
        some = steps[first : first + STEPS_A_POST]
        now = some[-1][0]
        readings = [replace(r, station=awkward(r.station)) for _, step in some for r in step]
        await host.submit(readings)
        played += readings
    rising = [Reading("dam", now - 600 * n, {"level_m": 3 - n / 100}, now) for n in range(30)]
    await host.submit([*gaugings(host.daemon.site, played), *reversed(rising)])
    await host.submit([])  # it is taken up once the rest has been applied
    print(json.dumps([start, now]), flush=True)


if __name__ == "__main__":
    now = start = next(script())[0]
    steps = list(takewhile(lambda step: step[0] < END, script()))
    host = Host(SiteFile(Path(sys.argv[1]), adjust), clock=lambda: now)
    host.serve(beside=feed)
