"""The engine on a fake clock that counts minutes."""

import tomllib
from datetime import UTC, date, datetime
from itertools import islice

from minewater.core.events import SITE_STATION, Alarm, Signals
from minewater.core.gate import Gate
from minewater.core.inputs import AcceptNormal, Command, Start, Tick
from minewater.core.words.messages import untranslated
from minewater.daemon.migrations.states import decode_state
from minewater.daemon.overview import Overview
from minewater.demo import simulator
from minewater.models.catalog import Catalog
from minewater.processors.alarms.uneventful import catch_up
from minewater.processors.engine import Engine
from minewater.processors.state import encode_state
from minewater.site.file import parse_site
from tests.support.daemon import MODELS

ZERO = datetime(2026, 6, 1, tzinfo=UTC).timestamp()
DAY = 24 * 60

FLOW_SITE = """
[stations.met]
[stations.drain]
flow_model = "toe-drain"
weather = "met"
"""
SOURCE_SITE = """
[stations.sump]
source_model = "source"
[[rules]]
id = "goaf"
signal = "source.probability.goaf"
above = 0.5
clear = 0.3
"""


def water(source):
    return dict(zip(simulator.IONS, simulator.WATERS[source], strict=True))


def weather_days(days):
    return [
        {"station": "met", "time": day.date.isoformat(), "values": day.weather()}
        for day in islice(simulator.days(date(2025, 1, 1), seed=5), days)
    ]


def make_site(text, zone="UTC"):
    return parse_site(tomllib.loads(f'[site]\nname = "Test"\ntimezone = "{zone}"\n{text}'), MODELS)


def make_engine(text, zone="UTC", stations=None):
    site = make_site(text, zone)
    return Engine(site, Catalog.load(site), stations)


def seconds(minute):
    return ZERO + 60 * minute


def through_disk(states):
    return {name: decode_state(encode_state(state)) for name, state in states.items()}


def caught_up(states):
    """Copies whose watches have their true times, so that two runs can be compared."""
    states = through_disk(states)
    for state in states.values():
        catch_up(state)
    return states


def _words(event):
    """Whatever any test makes the engine say must be in the catalogue, and so have its Chinese."""
    if event.station == SITE_STATION:  # tests make up the daemon's faults
        return ""
    return event.note if isinstance(event, Signals) else getattr(event, "message", "")


class Timeline:
    def __init__(self, text, zone="UTC"):
        self.engine = make_engine(text, zone)
        self.states, self.events, self.notices = {}, [], []
        self.apply(Start(ZERO))

    def outcome(self, inputs):
        return self.engine.apply(self.states, inputs)

    def apply(self, *inputs):
        outcome = self.outcome(inputs)
        self.states |= outcome.states
        self.events += outcome.events
        self.notices += outcome.notices
        english = [part for event in outcome.events for part in untranslated(_words(event))]
        assert not english, english
        return list(outcome.events)

    def post(self, records, received=0, history=False):
        site = self.engine.site
        gate = Gate(site.zone, site.stations, seconds(received), history)
        return self.apply(*(part for record in records for part in gate.admit(record) if part))

    def read(self, minute, received=None, station="sump", history=False, **values):
        time = datetime.fromtimestamp(seconds(minute), UTC).isoformat()
        record = {"station": station, "time": time, "values": values}
        return self.post([record], minute if received is None else received, history)

    def flows(self, *values, start=0, **options):
        """One reading a minute."""
        for minute, value in enumerate(values):
            self.read(start + minute, flow_m3s=value, **options)

    def do(self, minute, verb, rule="", station="sump", by="Li", until=0, **more):
        self.apply(Command(seconds(minute), station, verb, by, rule, until=seconds(until), **more))

    def told(self, rule=None):
        return [notice.state for notice in self.notices if rule in (None, notice.rule)]

    def tick(self, minute):
        self.apply(Tick(seconds(minute)))

    def restart(self, minute, text=None):
        self.engine = make_engine(text) if text else self.engine
        self.states = through_disk(self.states)
        self.apply(Start(seconds(minute)))

    def alarms(self, rule=None):
        return [
            (event.state, round((event.time - ZERO) / 60, 3))
            for event in self.events
            if isinstance(event, Alarm) and rule in (None, event.rule)
        ]

    def accept(self, minute, rule, station="sump"):
        self.apply(AcceptNormal(seconds(minute), station, "Li", rule))

    def message(self, rule):
        """That of the rule's latest step."""
        return [e.message for e in self.events if isinstance(e, Alarm) and e.rule == rule][-1]

    def overview(self):
        return Overview(self.engine.rulebook, lambda: self.states)

    def listed(self, rule):
        return [alarm for alarm in self.overview().listing(False) if alarm["rule"] == rule]

    def signals(self):
        return [event for event in self.events if isinstance(event, Signals)]

    def standing(self, station="sump"):
        return {alarm.rule for alarm in self.states[station].standing.values()}
